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
	eu, us, box := Get(t, "eu"), Get(t, "us"), Sandbox(t)
	space, link := NewSpace(eu, us), us.Link(0)
	eu.Apply("other", space.In(Deployment("web", "画像:1")+Annotated(ConfigMap("c0", "\x1b]0;x\a\t"), "meta.helm.sh/release-name", "👩‍👩‍👧")))
	requests := []func(func(sandbox.Event) bool) []string{eu.Requests(""), us.Requests("")}
	contexts := []sandbox.Context{
		eu.Context(), {Name: "東京-本番-" + strings.Repeat("長い", 30), Address: link.Address}, {Name: "down\x1b]0;x\a", Address: sandbox.FreeAddress()},
		{Name: strings.Repeat("a", 79) + "1", Address: eu.Address, User: "viewer"}, {Name: strings.Repeat("a", 79) + "2", Address: us.Address, User: "viewer"},
	}
	kubeconfig := Kubeconfig(t, contexts...)
	d := drive(t, fleet.Options{Kubeconfigs: []string{kubeconfig}}, space)
	d.save(Deployment("web", "web:2"), ConfigMap("c0", "1"))
	d.await("Clusters 4/5")

	keys := []string{"enter", "enter", "enter", "esc", "esc", "backspace", "é", "界"}
	for _, b := range (keymap.Map{}).Bindings() {
		if !b.Deliberate && b.Action != keymap.Quit && b.Action != keymap.Suspend && b.Keys[0] != "o" {
			keys = append(keys, b.Keys[0])
		}
	}
	random, seen := rand.New(rand.NewPCG(8, 8)), map[keymap.Scope]bool{}
	for step := range 6000 * Rounds(1) {
		switch choice := random.IntN(200); {
		case choice < 4:
			d.send(tea.WindowSizeMsg{Width: random.IntN(30), Height: random.IntN(12)})
		case choice < 12:
			d.send(tea.WindowSizeMsg{Width: 20 + random.IntN(240), Height: 6 + random.IntN(60)})
		case choice < 22:
			d.send(tea.MouseMsg{X: random.IntN(120), Y: random.IntN(20), Button: tea.MouseButton(1 + random.IntN(7))})
		case choice == 22:
			Write(t, kubeconfig, string(box.Kubeconfig(contexts[:random.IntN(len(contexts)+3)%(len(contexts)+1)]...)))
		case choice == 23:
			[]func(){link.Cut, link.Restore, link.Restore}[random.IntN(3)]()
		case choice == 24:
			d.save(Deployment("web", fmt.Sprint("web:", step)), []string{ConfigMap("c0", strings.Repeat("界\n", 99)), Secret("s", "a: b"), "broken: ["}[random.IntN(3)])
		case choice < 40:
			d.work(10 * time.Millisecond)
		default:
			d.send(keyPress(keys[random.IntN(len(keys))]))
		}
		seen[d.focus().Scope()] = true
	}
	for _, scope := range []keymap.Scope{keymap.Clusters, keymap.Kinds, keymap.Changes, keymap.Workloads, keymap.History, keymap.Choice, keymap.Page} {
		if !seen[scope] {
			t.Errorf("the keys never reached %s", scope)
		}
	}
	Check(t, Contains(requests[0](sandbox.Event.DryRun), string(space)))
	Check(t, Equal(fmt.Sprint(requests[0](sandbox.Event.Writes), requests[1](sandbox.Event.Writes)), "[] []"))
}
