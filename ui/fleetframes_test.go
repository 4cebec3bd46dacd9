package ui

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/history"
	"fleetdeck/ui/internal/pods"
	"fleetdeck/ui/internal/runs"
	"fleetdeck/ui/internal/workloads"
)

// troubledFleet is a model of a labelled fleet that is in sync and healthy, but for a few members.
// The smallest has only one member that is down.
type troubledFleet struct {
	*model
	health *inspect.FleetHealth
}

func newTroubledFleet(t testing.TB, size int) troubledFleet {
	snapshot := labelledFleet(t, size)
	plan := &reconcile.Plan{Bundles: []string{"shop"}, Settled: true, Members: map[string]reconcile.Standing{}}
	f := troubledFleet{
		model:  staticModel(t, snapshot, plan, sampleTime),
		health: &inspect.FleetHealth{Members: map[string]*inspect.MemberHealth{}},
	}
	for _, member := range snapshot.Members {
		plan.Members[member.Name] = reconcile.Standing{}
		f.health.Members[member.Name] = &inspect.MemberHealth{
			ReadAt:    sampleTime.Add(-3 * time.Minute),
			Nodes:     inspect.Tally{Total: 12},
			Workloads: inspect.Tally{Total: 31},
		}
	}
	f.takeDown(func(member *fleet.Member) bool { return member.Name == "prod-ap-1" })
	if size > 4 {
		plan.Members["prod-us-3"] = reconcile.Standing{Changes: 2}
		f.health.Members["prod-eu-7"].Nodes = inspect.Tally{Total: 12, Troubled: 1, Troubles: []string{"Node node-4: NotReady"}}
		f.health.Members["prod-eu-7"].Workloads = inspect.Tally{Total: 31, Troubled: 2, Troubles: []string{
			"Deployment shop/web: 1 of 2 ready", "StatefulSet shop/orders: 2 of 3 ready",
		}}
		f.health.Members["staging-us-2"].Nodes = inspect.Tally{Errors: []string{"cannot read nodes"}, IsForbidden: true}
	}
	f.publish()
	f.Update(tea.WindowSizeMsg{Width: 120, Height: 30})
	f.View()
	return f
}

// publish does what the arrival of new snapshots does.
func (f troubledFleet) publish() {
	f.health.Revision++
	f.actions.clusters.ShowHealth(f.health)
	f.state.Fleet = new(*f.state.Fleet)
	f.state.Version++
}

func (f troubledFleet) takeDown(isChosen func(*fleet.Member) bool) {
	for _, member := range f.state.Fleet.Members {
		if isChosen(member) {
			member.State = fleet.Unreachable
			member.Cause = "connection refused"
			member.Since = sampleTime.Add(-2 * time.Minute)
		}
	}
	f.publish()
}

func (f troubledFleet) names(prefix string) []string {
	var names []string
	for _, member := range f.state.Fleet.Members {
		if strings.HasPrefix(member.Name, prefix) {
			names = append(names, member.Name)
		}
	}
	return names
}

// after presses keys, and returns the frame without its colours.
func (f troubledFleet) after(keys string) string {
	press(f.model, keys)
	return ansi.Strip(f.View())
}

// showWorkloads opens the Workloads view on workloads whose new image has reached staging, and one member's hotfix.
func (f troubledFleet) showWorkloads(count int) *inspect.Workloads {
	images := func(tag string) discovery.Workload {
		return discovery.Workload{Desired: 2, Ready: 2, Health: discovery.Healthy, Images: []string{"web:" + tag}}
	}
	row := inspect.Row{Workload: images("1.8.2")}
	for _, name := range f.names("") {
		instance := inspect.Instance{Member: name, Workload: images("1.9.0"), HasOtherImages: true}
		switch {
		case name == "prod-us-1":
			instance.Workload = images("1.8.3-hotfix")
		case strings.HasPrefix(name, "prod-"):
			instance = inspect.Instance{Member: name, Workload: row.Workload}
		}
		row.Instances = append(row.Instances, instance)
	}
	snapshot := &inspect.Workloads{}
	for i := range count {
		kind := schema.GroupVersionKind{Kind: "Deployment"}
		row.Ref = inspect.Ref{GroupVersionKind: kind, Namespace: "shop", Name: fmt.Sprint("web-", i)}
		snapshot.Rows = append(snapshot.Rows, row)
		row.Instances = row.Instances[:len(row.Instances)-1] // so that no two rows have the same members
	}
	press(f.model, "4")
	f.navigation.top().(*workloads.View).Show(snapshot)
	return snapshot
}

// showPods opens the pods of a workload that crash-loops in staging.
func (f troubledFleet) showPods() *inspect.Pods {
	f.showWorkloads(1)
	press(f.model, "enter")
	snapshot := podsOfFleet(f.names(""))
	f.navigation.top().(*pods.View).Show(snapshot)
	f.View()
	return snapshot
}

// showRun opens a run that is done in staging, and that waits in production, where one member has failed.
func (f troubledFleet) showRun() {
	progress := &reconcile.Progress{Run: "20260304-102800-k3xq", Waits: map[string]string{}}
	for _, name := range slices.Concat(f.names("staging-"), f.names("prod-")) {
		stop := reconcile.Stop{Wave: "production", Member: name, Phase: reconcile.Checking}
		result := reconcile.Result{Member: name, Action: reconcile.Update, Ref: sampleWeb, Outcome: reconcile.Done}
		switch {
		case strings.HasPrefix(name, "staging-"):
			stop.Wave = "canary"
			stop.Phase = reconcile.Healthy
		case name == "prod-us-1":
			stop.Phase = reconcile.Troubled
			result.Outcome = reconcile.Failed
		default:
			progress.Waits[name] = "Deployment shop/web: 1 of 2 ready"
		}
		progress.Stops = append(progress.Stops, stop)
		progress.Results = append(progress.Results, result)
	}
	f.state.Run = &reconcile.Run{}
	f.state.Progress = progress
	press(f.model, "R")
}

func (f troubledFleet) showHistory() {
	press(f.model, "5")
	f.navigation.top().(*runs.View).Show(&reconcile.Past{Runs: []history.Run{
		{ID: "20260304-102800-k3xq", Started: sampleTime, Members: f.names("prod-")[1:], Outcome: "done"},
	}})
}

func TestFramesOfFleets(t *testing.T) {
	for _, size := range fleetSizes {
		f := newTroubledFleet(t, size)
		requireFrame(t, fmt.Sprint("clusters-of-", size), f.model, 80, 24)
		requireFrame(t, fmt.Sprint("clusters-of-", size), f.model, 120, 30)
		f.showWorkloads(2)
		requireFrame(t, fmt.Sprint("workloads-of-", size), f.model, 120, 16)
		f.showHistory()
		requireFrame(t, fmt.Sprint("history-of-", size), f.model, 120, 10)
		f.showRun()
		requireFrame(t, fmt.Sprint("run-of-", size), f.model, 120, 16)
	}
}

func TestClustersAreGroupedByAnyLabelTheVersionOrTheState(t *testing.T) {
	f := newTroubledFleet(t, 40)
	Check(t, Contains(f.after("b j enter"), "▸ region=ap  13  ✗✓", "▸ region=eu  14  !✓", "▸ region=us  13  ~?✓"))
	Check(t, Contains(f.after("b /version enter enter"), "›▸ v1.34  24", "▸ v1.32  14", "▸ v1.24   2"))
	Check(t, Contains(f.after("b k enter"), "›▸ unreachable   1  ✗", "▸ ready        39  !~?✓"))
	Check(t, Lacks(f.after("b g enter"), "▸"))
	Check(t, Contains(f.after("g"), "›prod-ap-1 ", "39 ready · 1 unreachable"))
}

func TestAStripHasACellForEachMember(t *testing.T) {
	f := newTroubledFleet(t, 200)
	Check(t, Contains(f.after(""), " 50  ?"+strings.Repeat("✓", 49)+" "))
}

func TestAGroupFoldsAndIsSelectedAsAWhole(t *testing.T) {
	f := newTroubledFleet(t, 40)
	Check(t, Contains(f.after("space"), "● 30", "only 30 clusters"))
	Check(t, Contains(f.after("j space"), "● 29/30"))
	Check(t, Contains(f.after("k space"), "only 30 clusters"))
	Check(t, Lacks(f.after("space"), "●", "prod-ap-2 "))
	Check(t, Contains(f.after("enter"), "›▾ env=prod", "prod-ap-2 "))
	Check(t, Contains(f.after("j j j j j z"), "›▸ env=prod"))
	Check(t, Contains(f.after("w"), "env=prod, down: 1 cluster", "env=prod, healthy: 27 clusters", "prod-ap-2"))
	Check(t, Contains(f.after("esc /region=eu enter g space"), "▾ env=prod", "prod-eu-2 ", "only 10 clusters"))
}

func TestTheCursorStaysOnAMemberThatMovesOrRecovers(t *testing.T) {
	f := newTroubledFleet(t, 40)
	Check(t, Contains(f.after("j j"), "›   prod-eu-7 ", "Node node-4: NotReady"))
	f.takeDown(func(member *fleet.Member) bool { return strings.HasPrefix(member.Name, "prod-ap-") })
	Check(t, Contains(f.after(""), "›   prod-eu-7 ", "and 6 more to look at"))
	f.health.Members["prod-eu-7"] = &inspect.MemberHealth{}
	f.publish()
	Check(t, Contains(f.after(""), "›   prod-eu-7 "))
	Check(t, Contains(f.after("b /state enter enter"), "›   prod-eu-7 "))
	Check(t, Contains(f.after(": staging-eu-2 enter"), "›   staging-eu-2 "))
}

func TestWhatWasNotReadIsNeverShownAsHealthy(t *testing.T) {
	f := newTroubledFleet(t, 40)
	Check(t, Contains(f.after("/staging-us-2 enter"), "env=staging  1  ?", "? forbidden", "1 not fully read"))
	Check(t, Contains(f.after("G v"), "nodes forbidden, 31/31 workloads healthy; read 3m ago", "cannot read nodes"))
	f.state.Fleet.Member("staging-eu-1").Epoch++
	f.publish()
	Check(t, Contains(f.after("esc esc /staging-eu-1 enter"), "env=staging  1  ?", "1 not fully read · 1 being read"))
}

func TestSortingByChangesSaysIfThereAreNone(t *testing.T) {
	m := staticModel(t, labelledFleet(t, 4), &reconcile.Plan{Settled: true}, sampleTime)
	m.Update(tea.WindowSizeMsg{Width: 120, Height: 30})
	press(m, "o o o o")
	Check(t, Contains(plainText(m.View()), "Sorted by changes, which no cluster has."))
}

func TestFourClustersGetAColumnOnlyForTrouble(t *testing.T) {
	f := newTroubledFleet(t, 4)
	Check(t, Lacks(f.after("G"), "NODES", "WORKLOADS", "health read"))
	Check(t, Contains(f.after(""), "3 ready · 1 unreachable    v1.34 3 · v1.32 1"))
	Check(t, Contains(f.after(""), "12/12 nodes ready, 31/31 workloads healthy; read 3m ago"))
	f.health.Members["staging-eu-1"].Workloads.Troubled = 2
	f.publish()
	Check(t, Contains(f.after(""), "WORKLOADS", "! 2 unhealthy", "›staging-eu-1", "health read 3m ago"))
}

func TestTheSameProblemOnManyMembersIsOneLine(t *testing.T) {
	f := newTroubledFleet(t, 200)
	f.takeDown(func(member *fleet.Member) bool { return member.Labels["env"] == "prod" && member.Name != "prod-ap-2" })
	const problem = "env=prod, all 150 but prod-ap-2: unreachable for up to 2m: connection refused"
	Check(t, Contains(f.after(""), problem, "! more"))
	f.status.hasPlan = true
	for _, name := range f.names("staging-") {
		f.state.Plan.Errors = append(f.state.Plan.Errors, reconcile.Problem{Member: name, Message: "no such folder"})
	}
	f.publish()
	Check(t, Contains(f.after("!"), "error: "+problem, "error: env=staging, all 50: no such folder", "! all 2"))
	Check(t, Contains(f.after("w"), "no such folder: 50 clusters", "staging-ap-1"))
}

func TestWordedSetsAreOneKeyFromTheirNames(t *testing.T) {
	f := newTroubledFleet(t, 40)
	f.showWorkloads(1)
	Check(t, Contains(f.after("w"), "runs web:1.8.3-hotfix: 1 cluster", "runs web:1.9.0: 10 clusters", "staging-us-3"))
	f.showHistory()
	Check(t, Contains(f.after("w"), "run 20260304-102800-k3xq: 29 clusters", "prod-ap-2"))
	f.showRun()
	Check(t, Contains(f.after("w"), "10 clusters", "staging-us-3", "1 of 2 ready: 29 clusters"))
	Check(t, Contains(f.after("esc enter"), "The run on 10 clusters", "staging-us-3"))
	Check(t, Contains(f.after("enter"), "The run on staging-ap-1", "✓ done"))
}

// BenchmarkFleetKeyToFrame measures the time from a key to its frame with 1,000 members, of which a third are down.
// In the "news" cases fresh snapshots arrive before each key.
func BenchmarkFleetKeyToFrame(b *testing.B) {
	opens := map[string]func(troubledFleet) (renew func()){
		"folded": func(f troubledFleet) func() { return f.publish },
		"unfolded": func(f troubledFleet) func() {
			press(f.model, "z")
			return f.publish
		},
		"workloads": func(f troubledFleet) func() {
			snapshot := f.showWorkloads(100)
			return func() {
				f.publish()
				f.navigation.top().(*workloads.View).Show(new(*snapshot))
			}
		},
		"pods": func(f troubledFleet) func() {
			snapshot := f.showPods()
			return func() {
				f.publish()
				f.navigation.top().(*pods.View).Show(new(*snapshot))
			}
		},
		"run": func(f troubledFleet) func() {
			f.showRun()
			return func() {
				f.publish()
				f.state.Progress = new(*f.state.Progress)
			}
		},
	}
	for name, open := range opens {
		for _, news := range []bool{false, true} {
			b.Run(fmt.Sprintf("%s/news=%t", name, news), func(b *testing.B) {
				f := newTroubledFleet(b, 1000)
				f.takeDown(func(member *fleet.Member) bool { return member.Labels["region"] == "ap" })
				f.Update(tea.WindowSizeMsg{Width: 250, Height: 60})
				renew := open(f)
				for i := 0; b.Loop(); i++ {
					if news {
						renew()
					}
					press(f.model, []string{"j", "k"}[i%2])
				}
			})
		}
	}
}
