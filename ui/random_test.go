package ui

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/fleet"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/keymap"
)

func TestRandomUseNeverPanicsOverflowsOrWrites(t *testing.T) {
	eu := Get(t, "eu")
	us := Get(t, "us")
	box := Sandbox(t)
	space := NewSpace(eu, us)
	link := us.Link(0)
	awkwardConfig := Annotated(ConfigMap("c0", "\x1b]0;x\a\t"), "meta.helm.sh/release-name", "👩‍👩‍👧")
	eu.Apply("other", space.In(Deployment("web", "画像:1")+awkwardConfig))
	euRequests := eu.Requests("")
	usRequests := us.Requests("")
	contexts := []sandbox.Context{
		eu.Context(),
		{Name: "東京-本番-" + strings.Repeat("長い", 30), Address: link.Address},
		{Name: "down\x1b]0;x\a", Address: sandbox.FreeAddress()},
		{Name: strings.Repeat("a", 79) + "1", Address: eu.Address, User: "viewer"},
		{Name: strings.Repeat("a", 79) + "2", Address: us.Address, User: "viewer"},
	}
	kubeconfig := Kubeconfig(t, contexts...)
	d := newDriver(t, fleet.Options{Kubeconfigs: []string{kubeconfig}}, space)
	d.saveManifests(Deployment("web", "web:2"), ConfigMap("c0", "1"))
	d.waitFor("Clusters 4/5")

	keys := harmlessKeys()
	linkChanges := []func(){link.Cut, link.Restore, link.Restore}
	manifests := []string{ConfigMap("c0", strings.Repeat("界\n", 99)), Secret("s", "a: b"), "broken: ["}
	random := rand.New(rand.NewPCG(8, 8))
	seen := map[keymap.Scope]bool{}
	for range 20 * Rounds(1) { // chance alone seldom gets as far as the pods
		d.send(tea.WindowSizeMsg{Width: 120, Height: 30})
		for _, key := range []string{"esc", "esc", "1", "esc", "esc", "4", "esc", "/", string(space), "enter"} {
			d.send(keyPress(key))
		}
		d.waitFor("›Deployment " + string(space))
		d.send(keyPress("enter"))
		d.waitFor("no pods")
		d.send(tea.WindowSizeMsg{Width: 20 + random.IntN(150), Height: 6 + random.IntN(30)})
		for range 20 {
			seen[d.navigation.top().Scope()] = true
			d.send(keyPress(pickOne(random, keys)))
		}
	}
	for step := range 6000 * Rounds(1) {
		switch choice := random.IntN(200); {
		case choice < 4:
			d.send(tea.WindowSizeMsg{Width: random.IntN(30), Height: random.IntN(12)})
		case choice < 12:
			d.send(tea.WindowSizeMsg{Width: 20 + random.IntN(240), Height: 6 + random.IntN(60)})
		case choice < 22:
			d.send(tea.MouseMsg{X: random.IntN(120), Y: random.IntN(20), Button: tea.MouseButton(1 + random.IntN(7))})
		case choice == 22:
			count := random.IntN(len(contexts)+3) % (len(contexts) + 1) // none and one are twice as likely as the rest
			Write(t, kubeconfig, string(box.Kubeconfig(contexts[:count]...)))
		case choice == 23:
			changeLink := pickOne(random, linkChanges)
			changeLink()
		case choice == 24:
			d.saveManifests(Deployment("web", fmt.Sprint("web:", step)), pickOne(random, manifests))
		case choice < 40:
			d.runFor(10 * time.Millisecond)
		default:
			d.send(keyPress(pickOne(random, keys)))
		}
		seen[d.navigation.top().Scope()] = true
	}
	for _, scope := range []keymap.Scope{
		keymap.Clusters, keymap.Kinds, keymap.Changes, keymap.Workloads, keymap.History, keymap.Choice, keymap.Page,
		keymap.Releases, keymap.Pods,
	} {
		if !seen[scope] {
			t.Errorf("the keys never reached %s", scope)
		}
	}
	Check(t, Contains(euRequests(sandbox.Event.DryRun), string(space)))
	Check(t, Equal(fmt.Sprint(euRequests(sandbox.Event.Writes), usRequests(sandbox.Event.Writes)), "[] []"))
}

// harmlessKeys returns keys that neither confirm a write nor leave the dashboard. Enter and esc are listed more often.
func harmlessKeys() []string {
	keys := []string{"enter", "enter", "enter", "esc", "esc", "backspace", "é", "界"}
	for _, binding := range (keymap.Map{}).Bindings() {
		leaves := binding.Action == keymap.Quit || binding.Action == keymap.Suspend
		isDeliberate := binding.Deliberate || binding.Keys[0] == "o" // o sorts in one view, but is deliberate in a run
		if !leaves && !isDeliberate {
			keys = append(keys, binding.Keys[0])
		}
	}
	return keys
}

func pickOne[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }
