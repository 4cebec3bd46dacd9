// Package clusters is the view of the members and their state.
package clusters

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/version"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/browse"
	"fleetdeck/ui/internal/screen"
)

// View lists the members.
type View struct {
	screen.Filtered
	screen.Table
	built screen.Memo[screen.Inputs]
	order int
}

var headings = []string{"", screen.ClusterColumn, "STATE", "VERSION", "LATENCY", "CHANGES", "NOTE", "SOURCE", "LABELS"}

// orders put first what needs attention.
var orders = []struct {
	name    string
	compare func(s *screen.State, a, b *fleet.Member) int
}{
	{"name", func(*screen.State, *fleet.Member, *fleet.Member) int { return 0 }},
	{"state", func(_ *screen.State, a, b *fleet.Member) int { return strings.Compare(b.Problem(), a.Problem()) }},
	{"version", func(_ *screen.State, a, b *fleet.Member) int { return slices.Compare(release(a), release(b)) }},
	{"latency", func(_ *screen.State, a, b *fleet.Member) int { return cmp.Compare(b.Latency, a.Latency) }},
	{"changes", func(s *screen.State, a, b *fleet.Member) int {
		return s.Plan.Members[b.Name].Changes - s.Plan.Members[a.Name].Changes
	}},
}

func release(m *fleet.Member) []uint {
	if parsed, err := version.ParseGeneric(m.Version); err == nil {
		return parsed.Components()
	}
	return nil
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
	members := slices.Clone(s.Fleet.Members)
	slices.SortStableFunc(members, func(a, b *fleet.Member) int { return orders[v.order].compare(s, a, b) })
	rows := make([]screen.Row, len(members))
	for i, m := range members {
		var flag screen.Text
		if s.Chosen[m.Name] {
			flag = screen.Accent.Say("●")
		}
		rows[i] = screen.Row{ID: m.Name, Cells: []screen.Text{
			flag, screen.Plain.Say(m.Name), state(m), screen.Plain.Say(m.Version), screen.Plain.Say(latency(m)), pending(s, m),
			screen.Warn.Say(report.MemberNote(s.Fleet, m)), screen.Faint.Say(source(m)), screen.Faint.Say(labels.Set(m.Labels).String()),
		}}
	}
	v.Set(headings, screen.Matching(v.Text, rows))
}

// Show puts the cursor on a member, whatever the filter was.
func (v *View) Show(s *screen.State, name string) {
	v.Text = ""
	v.build(s)
	v.Jump(name)
}

func source(m *fleet.Member) string {
	if hub, _, found := strings.Cut(m.Source, ", Secret "); found {
		return hub
	}
	return filepath.Base(m.Source)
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
	if note := report.MemberNote(s.Fleet, m); note != m.Cause {
		lines = append(lines, screen.Warn.Say(strings.TrimPrefix(note, m.Cause+"; ")))
	}
	for _, failure := range m.Catalog.Failures() {
		lines = append(lines, screen.Warn.Say(failure))
	}
	return append(lines, screen.Faint.Say("from "+m.Source), screen.Faint.Say(labels.Set(m.Labels).String()))
}

// Perform implements screen.Screen.
func (v *View) Perform(s *screen.State, action keymap.Action) screen.Effect {
	v.build(s)
	v.Move(action)
	switch member := s.Fleet.Member(v.ID()); {
	case action == keymap.Sort:
		v.order = (v.order + 1) % len(orders)
		s.Version++
		return screen.Effect{Say: "Sorted by " + orders[v.order].name + "."}
	case action == keymap.Back:
		s.Chosen = nil
		s.Version++
	case member == nil:
	case action == keymap.Select:
		chosen := map[string]bool{member.Name: true}
		if maps.Copy(chosen, s.Chosen); s.Chosen[member.Name] {
			delete(chosen, member.Name)
		}
		s.Chosen = chosen
		s.Version++
	case action == keymap.Open && member.State == fleet.Ready:
		return screen.Effect{Open: browse.Kinds(member.Name)}
	case action == keymap.Open, action == keymap.Details:
		return screen.Effect{Open: screen.NewPage("Cluster", detail(s, member))}
	case action == keymap.Shell:
		return shell(s, member)
	case action == keymap.SignIn:
		return signIn(s, member)
	}
	return screen.Effect{}
}
