package ui

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/dev/tty"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/history"
	"fleetdeck/reconcile/manifest"
	"fleetdeck/ui/internal/runs"
	"fleetdeck/ui/internal/screen"
	"fleetdeck/ui/internal/workloads"
)

// sample has made-up snapshots, so that its frames are the same on every machine.
func sample(t *testing.T) *model {
	now := time.Date(2026, 3, 4, 10, 30, 0, 0, time.Local)
	const arn = "arn:aws:eks:%s:123456789012:cluster/shop-production-blue-with-a-long-name"
	names := []string{fmt.Sprintf(arn, "eu-west-1"), fmt.Sprintf(arn, "us-east-2"), "prod-ap", "staging", "東京-本番"}
	snapshot := &fleet.Snapshot{}
	plan := &reconcile.Plan{Bundles: []string{"shop"}, Settled: true, Members: map[string]reconcile.Standing{}}
	for i, name := range names {
		catalog, err := discovery.Fetch(t.Context(), canned(12-i), nil)
		Check(t, err)
		snapshot.Members = append(snapshot.Members, &fleet.Member{
			Name: name, Source: "/home/me/.kube/config", Server: "https://cluster.example", State: fleet.Ready, Version: fmt.Sprintf("v1.%d.3", 30+i),
			Latency: time.Duration(20+i*31) * time.Millisecond, Catalog: catalog, Labels: map[string]string{"env": "prod"}, Protected: i < 2, Hub: i == 3,
		})
		plan.Members[name] = reconcile.Standing{Changes: 3 - min(i, 3), Protected: i < 2}
	}
	*snapshot.Members[2] = fleet.Member{Name: "prod-ap", Source: "hub staging, Secret clusters/ap", State: fleet.Unreachable, Cause: "connection refused", Since: now.Add(-2 * time.Minute)}
	web := reconcile.Ref{Kind: "Deployment", Namespace: "shop", Name: "web"}
	plan.Changes = []*reconcile.Change{
		{ID: "1", Bundle: "shop", Ref: web, Action: reconcile.Update, Members: names[:2], Warnings: []string{"the image has no digest"},
			Fields: []reconcile.Field{{Path: Image, From: json.RawMessage(`"registry.example/web:1.8.2"`), To: json.RawMessage(`"registry.example/web:1.9.0"`), Owner: "kubectl-set"}}},
		{ID: "2", Bundle: "shop", Ref: reconcile.Ref{Kind: "Service", Namespace: "shop", Name: "legacy"}, Action: reconcile.Delete, Members: names[:2], Reason: "has left the manifests"},
		{ID: "3", Bundle: "shop", Ref: reconcile.Ref{Kind: "CollaSet", Namespace: "shop", Name: "cache"}, Action: reconcile.Blocked, Members: names[:1], Reason: "kind not served there"},
	}
	m := staticModel(t, snapshot, plan, now)
	m.state.Run, m.state.Progress = &reconcile.Run{}, &reconcile.Progress{
		Run: "20260304-102800-k3xq", Finished: true, Halted: "staging", Errors: []reconcile.Problem{{Message: "halted at staging: not healthy within 5m0s: Deployment shop/web: 1 of 2 ready"}},
		Stops:   []reconcile.Stop{{Wave: "canary", Member: "staging", Phase: reconcile.Troubled}, {Wave: "production", Member: names[0], Phase: reconcile.Untouched}, {Wave: "production", Member: names[1], Phase: reconcile.Untouched}},
		Results: []reconcile.Result{{Member: "staging", Ref: web, Outcome: reconcile.Done}, {Member: names[0], Ref: web, Outcome: reconcile.Skipped}, {Member: names[1], Ref: web, Outcome: reconcile.Skipped}},
	}
	return m
}

func fill(m *model) {
	healthy := discovery.Workload{Desired: 3, Ready: 3, Health: discovery.Healthy, Images: []string{"registry.example/web:1.8.2"}}
	odd := discovery.Workload{Desired: 2, Ready: 1, Health: discovery.Progressing, Reason: "1 of 2 ready", Images: []string{"registry.example/web:1.9.0"}}
	switch view := m.focus().(type) {
	case *workloads.View:
		view.Show(&inspect.Workloads{Rows: []inspect.Row{{
			Ref:       inspect.Ref{GroupVersionKind: schema.GroupVersionKind{Kind: "Deployment"}, Namespace: "shop", Name: "web"},
			Workload:  discovery.Workload{Desired: 8, Ready: 7, Health: discovery.Progressing, Images: healthy.Images},
			Instances: []inspect.Instance{{Member: "a", Workload: healthy}, {Member: "b", Workload: healthy}, {Member: "staging", Workload: odd, Odd: true}},
		}, {
			Ref: inspect.Ref{GroupVersionKind: schema.GroupVersionKind{Kind: "StatefulSet"}, Namespace: "shop", Name: "orders"}, Workload: healthy, Instances: []inspect.Instance{{Member: "a"}},
		}}})
	case *runs.View:
		view.Show(&reconcile.Past{Runs: []history.Run{
			{ID: "20260304-102800-k3xq", Started: m.state.Now, User: "ci@runner", Bundles: []string{"shop"}, Members: []string{"staging"}, Outcome: "halted"},
			{ID: "20260303-091500-b7mm", Started: m.state.Now.AddDate(0, 0, -1), User: "ci@runner", Bundles: []string{"shop"}, Members: []string{"prod-ap", "staging", "東京-本番"}, Outcome: "done"},
		}})
	}
}

// With $PICTURES naming a folder, each frame is also drawn there, to be looked at.
func TestFrames(t *testing.T) {
	for name, keys := range map[string]string{
		"clusters": "1 j j", "kinds": "2 G l", "changes": "3 j space k", "summary": "3 A", "workloads": "4", "history": "5", "run": "R", "help": "3 ?", "palette": ": p r",
	} {
		for _, size := range []tea.WindowSizeMsg{{Width: 80, Height: 24}, {Width: 250, Height: 30}} {
			m := sample(t)
			m.Update(size)
			for key := range strings.FieldsSeq(keys) {
				m.Update(keyPress(key))
				m.View()
			}
			fill(m)
			frame, file := m.View(), fmt.Sprintf("%s-%dx%d", name, size.Width, size.Height)
			Check(t, fits(frame, size.Width, size.Height))
			var text strings.Builder
			for line := range strings.Lines(ansi.Strip(frame)) {
				text.WriteString(strings.TrimRight(line, " \n") + "\n")
			}
			Golden(t, filepath.Join("testdata", file+".txt"), text.String())
			if folder := os.Getenv("PICTURES"); folder != "" {
				Write(t, filepath.Join(folder, file+".svg"), tty.Picture(frame, size.Width, size.Height, false))
			}
		}
	}
}

func TestThemesDifferInColourOnlyAndASCIIKeepsTheColumns(t *testing.T) {
	m, frames := sample(t), map[string]bool{}
	plain := ansi.Strip(m.View())
	for _, name := range Themes() {
		m.state.Theme = screen.NewTheme(colours(), screen.Palettes[name])
		frames[m.View()] = true
		Check(t, Equal(ansi.Strip(m.View()), plain))
		if folder := os.Getenv("PICTURES"); folder != "" {
			Write(t, filepath.Join(folder, "theme-"+name+".svg"), tty.Picture(m.View(), 80, 24, name == "light"))
		}
	}
	Check(t, Equal(len(frames), "4"))
	m.options.ASCII = true
	for i, line := range strings.Split(ansi.Strip(m.View()), "\n") {
		if len(line) != ansi.StringWidth(strings.Split(plain, "\n")[i]) {
			t.Errorf("%q is not ASCII, or has another width", line)
		}
	}
}

func TestASummaryThatCannotBeSeenCannotBeConfirmed(t *testing.T) {
	for height, want := range map[int]string{3: "false", 24: "true"} {
		m := sample(t)
		for _, msg := range []tea.Msg{tea.WindowSizeMsg{Width: 80, Height: height}, keyPress("3"), keyPress("A")} {
			m.Update(msg)
		}
		m.typing.idle = time.Second
		m.Update(keyPress("y"))
		Check(t, Equal(m.prompt != nil, want)) // it asks for the word of the protected members
	}
}

func TestLongNamesStayDistinct(t *testing.T) {
	var names []string
	for _, region := range []string{"eu-west-1", "eu-west-2", "東京-1", "東京-2"} {
		for _, colour := range []string{"blue", "green"} {
			names = append(names, "arn:aws:eks:"+region+":123456789012:cluster/"+colour+"-"+strings.Repeat("x", 40))
		}
	}
	for width := 4; width < 100; width++ {
		seen := map[string]bool{}
		for _, short := range screen.Shorten(names, width) {
			if seen[short] || ansi.StringWidth(short) > width {
				t.Fatalf("at width %d: %q", width, screen.Shorten(names, width))
			}
			seen[short] = true
		}
	}
}

func TestAPanicInTheEngineGivesTheTerminalBack(t *testing.T) {
	if kubeconfig := os.Getenv("PANIC_WITH"); kubeconfig != "" {
		members, err := fleet.Open(t.Context(), fleet.Options{Kubeconfigs: []string{kubeconfig}, Live: true})
		Check(t, err)
		engine := reconcile.New(members, reconcile.Options{Transition: func(*fleet.Member, *unstructured.Unstructured, *unstructured.Unstructured) (bool, error) {
			panic("on purpose")
		}})
		live := engine.Watch(t.Context(), reconcile.Spec{Bundles: []reconcile.Bundle{{Manifests: manifest.Source{Paths: []string{filepath.Dir(kubeconfig)}}}}})
		_, err = Run(t.Context(), Options{Fleet: members, Engine: engine, Plan: live})
		t.Fatalf("the dashboard has ended: %v", err)
	}
	kubeconfig := Kubeconfig(t, Get(t, "eu").Context())
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "PANIC_WITH="+kubeconfig)
	terminal, err := tty.Start(cmd, 100, 200)
	Check(t, err)
	defer terminal.Close()
	Eventually(t, func() error { return Contains(terminal.Screen(), "Clusters 1/1") })
	Write(t, filepath.Join(filepath.Dir(kubeconfig), "a.yaml"), Namespace("default"))
	Check(t, Equal(fmt.Sprint(terminal.Wait(), terminal.Restored()), "2 true"))
	Check(t, Contains(terminal.Screen(), "panic: on purpose"))
}
