// Package clusters is the view of the members and their state.
package clusters

import (
	"fmt"
	"path/filepath"

	"k8s.io/apimachinery/pkg/labels"

	"fleetdeck/fleet"
	"fleetdeck/internal/printable"
	"fleetdeck/internal/report"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/screen"
)

// View lists the members.
type View struct {
	screen.Filtered
	screen.Table
	built screen.Memo[screen.Inputs]
}

// Title counts the members that are ready.
func (v *View) Title(s *screen.State) string {
	ready := 0
	for _, member := range s.Fleet.Members {
		if member.State == fleet.Ready {
			ready++
		}
	}
	return fmt.Sprintf("Clusters %d/%d", ready, len(s.Fleet.Members))
}

// Scope implements screen.Screen.
func (v *View) Scope() keymap.Scope { return keymap.Clusters }

func (v *View) build(s *screen.State) {
	if !v.built.Changed(screen.Inputs{Version: s.Version, Filter: v.Text}) {
		return
	}
	var rows []screen.Row
	for _, m := range s.Fleet.Members {
		if v.Text != "" && !screen.Matches(v.Text, m.Name, string(m.State), labels.Set(m.Labels).String()) {
			continue
		}
		rows = append(rows, screen.Row{ID: m.Name, Cells: []screen.Text{
			screen.Plain.Say(m.Name), state(m), screen.Plain.Say(m.Version), screen.Plain.Say(latency(m)), pending(s, m),
			screen.Faint.Say(filepath.Base(m.Source)), screen.Warn.Say(report.MemberNote(s.Fleet, m)),
		}})
	}
	v.Set([]string{screen.ClusterColumn, "STATE", "VERSION", "LATENCY", "CHANGES", "SOURCE", "NOTE"}, rows)
}

func state(m *fleet.Member) screen.Text {
	switch m.State {
	case fleet.Ready:
		return screen.Good.Say("✓ ready")
	case fleet.Connecting:
		return screen.Faint.Say("… connecting")
	}
	return screen.Bad.Say("✗ " + string(m.State))
}

func latency(m *fleet.Member) string {
	if m.State != fleet.Ready {
		return ""
	}
	return fmt.Sprintf("%d ms", m.Latency.Milliseconds())
}

func pending(s *screen.State, m *fleet.Member) screen.Text {
	if len(s.Plan.Bundles) == 0 {
		return screen.Text{}
	}
	switch standing, covered := s.Plan.Members[m.Name]; {
	case m.State == fleet.Connecting, covered && standing.Planning:
		return screen.Faint.Say("planning")
	case m.State != fleet.Ready, standing.Failed && standing.Changes == 0:
		return screen.Faint.Say("unknown")
	case !covered:
		return screen.Faint.Say("no bundle")
	case standing.InSync():
		return screen.Good.Say("in sync")
	default:
		return screen.Warn.Sayf("%d pending", standing.Changes)
	}
}

// Draw implements screen.Screen.
func (v *View) Draw(s *screen.State, width, height int) []string {
	v.build(s)
	switch {
	case len(s.Fleet.Members) == 0:
		return s.Theme.Empty(width, height, "No clusters.", "Add a context to your kubeconfig and it appears here, or start again with other --kubeconfig, --context or -l flags.")
	case v.Len() == 0:
		return s.NoMatch(width, height, v.Text)
	}
	table := func(height int) []string { return v.Table.Draw(s.Theme, width, height) }
	return s.Theme.WithDetail(width, height, 4, table, detail(s, s.Fleet.Member(v.ID())))
}

func detail(s *screen.State, m *fleet.Member) []screen.Text {
	lines := []screen.Text{screen.Strong.Sayf("%s  %s", m.Name, m.Server)}
	if m.Cause != "" {
		lines = append(lines, screen.Bad.Lines(fmt.Sprintf("%s for %s: %s", m.State, printable.Age(s.Now.Sub(m.Since)), m.Cause))...)
	}
	for _, failure := range m.Catalog.Failures() {
		lines = append(lines, screen.Warn.Say(failure))
	}
	if len(m.Labels) > 0 {
		lines = append(lines, screen.Plain.Say(labels.Set(m.Labels).String()))
	}
	return append(lines, screen.Faint.Say("from "+m.Source))
}

// Perform implements screen.Screen.
func (v *View) Perform(s *screen.State, action keymap.Action) screen.Effect {
	v.build(s)
	v.Move(action)
	if member := s.Fleet.Member(v.ID()); member != nil && action == keymap.Open {
		return screen.Effect{Open: screen.NewPage("Cluster", detail(s, member))}
	}
	return screen.Effect{}
}
