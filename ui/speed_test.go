package ui

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/fleet"
	"fleetdeck/reconcile"
)

// BenchmarkKeyToFrame measures the time from a key to its frame, with 1,000 members, 300 kinds and 10,000 changes.
// In the "news" cases a fresh snapshot arrives before each key, so every row is rebuilt.
func BenchmarkKeyToFrame(b *testing.B) {
	snapshot := largeFleet(b, 1000)
	plan := largePlan(snapshot)
	for _, tested := range []struct{ key, name string }{{"1", "clusters"}, {"2", "kinds"}, {"3", "changes"}} {
		benchmarkView(b, tested.name, tested.key, snapshot, plan)
	}
}

// BenchmarkKeyToFrameAtTenThousand is BenchmarkKeyToFrame with 10,000 members and no bundle.
func BenchmarkKeyToFrameAtTenThousand(b *testing.B) {
	snapshot := largeFleet(b, 10_000)
	benchmarkView(b, "clusters", "1", snapshot, &reconcile.Plan{Settled: true})
	benchmarkView(b, "kinds", "2", snapshot, &reconcile.Plan{Settled: true})
}

func benchmarkView(b *testing.B, name, viewKey string, snapshot *fleet.Snapshot, plan *reconcile.Plan) {
	const keysPerDirection = 200
	directions := []string{"j", "k"}
	for _, news := range []bool{false, true} {
		b.Run(fmt.Sprintf("%s/news=%t", name, news), func(b *testing.B) {
			m := staticModel(b, snapshot, plan, time.Now())
			m.Update(tea.WindowSizeMsg{Width: 250, Height: 60})
			m.Update(keyPress(viewKey))
			for i := 0; b.Loop(); i++ {
				if news {
					m.state.Version++
					m.state.SetPlan(new(*m.state.Review))
				}
				m.Update(keyPress(directions[i/keysPerDirection%2]))
				m.View()
			}
		})
	}
}

func largeFleet(b *testing.B, size int) *fleet.Snapshot {
	snapshot := &fleet.Snapshot{}
	for i := range size {
		snapshot.Members = append(snapshot.Members, &fleet.Member{
			Name:    fmt.Sprintf("arn:aws:eks:eu-west-1:123456789012:cluster/member-%04d", i),
			State:   fleet.Ready,
			Catalog: sampleCatalog(b, 300-i%5),
			Version: "v1.34.3",
			Labels:  map[string]string{"env": "prod"},
		})
	}
	return snapshot
}

// largePlan returns a plan in which every change is pending on every member.
func largePlan(snapshot *fleet.Snapshot) *reconcile.Plan {
	const changeCount = 10_000
	plan := &reconcile.Plan{Bundles: []string{"shop"}, Settled: true, Members: map[string]reconcile.Standing{}}
	var names []string
	for _, member := range snapshot.Members {
		names = append(names, member.Name)
		plan.Members[member.Name] = reconcile.Standing{Changes: changeCount}
	}
	for i := range changeCount {
		plan.Changes = append(plan.Changes, &reconcile.Change{
			ID:      fmt.Sprint(i),
			Ref:     reconcile.Ref{Kind: "Deployment", Namespace: "shop", Name: fmt.Sprint("web-", i)},
			Action:  reconcile.Update,
			Members: names,
			Fields:  []reconcile.Field{{Path: "spec.replicas", From: json.RawMessage("1"), To: json.RawMessage("2")}},
		})
	}
	return plan
}
