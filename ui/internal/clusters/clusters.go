// Package clusters is the Clusters view, which lists the members of the fleet and their state.
package clusters

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/browse"
	"fleetdeck/ui/internal/screen"
)

const detailHeight = 4

// View lists the members. Those that the operator selects here narrow the other views.
type View struct {
	screen.Filtered
	screen.Table
	builtFrom screen.RowMemo[uint64]
	// sortOrder is an index into sortOrders.
	sortOrder int
}

// Title returns the text of the tab, with the number of members that are ready.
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

func (v *View) buildRows(s *screen.State) {
	inputs := screen.Inputs[uint64]{Data: s.Version, Filter: v.FilterText}
	if v.builtFrom.Is(inputs) {
		return
	}
	v.builtFrom.Set(inputs)
	members := slices.Clone(s.Fleet.Members)
	compare := sortOrders[v.sortOrder].compare
	slices.SortStableFunc(members, func(a, b *fleet.Member) int { return compare(s.Plan, a, b) })
	rows := make([]screen.Row, len(members))
	for i, member := range members {
		rows[i] = memberRow(s, member)
	}
	v.Set(headings, screen.MatchingRows(v.FilterText, rows))
}

// ShowMember clears the filter, and puts the cursor on a member.
func (v *View) ShowMember(s *screen.State, name string) {
	v.FilterText = ""
	v.buildRows(s)
	v.MoveTo(name)
}

// Draw implements screen.Screen.
func (v *View) Draw(s *screen.State, width, height int) []string {
	v.buildRows(s)
	switch {
	case len(s.Fleet.Members) == 0:
		const hint = "Add a context to your kubeconfig and it appears here, " +
			"or start again with other --kubeconfig, --context or -l flags."
		return s.Theme.Empty(width, height, "No clusters.", hint)
	case v.Len() == 0:
		return s.NoMatch(width, height, v.FilterText)
	}
	detail := screen.Detail{Lines: describeMember(s, s.Fleet.Member(v.ID())), Height: detailHeight}
	return v.DrawWithDetail(s.Theme, width, height, detail)
}

// describeMember returns a member's address, its problems, its source, its labels and its variables.
func describeMember(s *screen.State, member *fleet.Member) []screen.Text {
	lines := []screen.Text{screen.Strong.Textf("%s  %s", member.Name, member.Server)}
	if member.Cause != "" {
		age := printable.Age(s.Now.Sub(member.Since))
		lines = append(lines, screen.Bad.Lines(fmt.Sprintf("%s for %s: %s", member.State, age, member.Cause))...)
	}
	if note := report.MemberNote(s.Fleet, member); note != member.Cause {
		lines = append(lines, screen.Warn.Text(strings.TrimPrefix(note, member.Cause+"; ")))
	}
	lines = append(lines, screen.Warn.Texts(member.Catalog.Failures())...)
	lines = append(lines, screen.Faint.Text("from "+member.Source))
	if len(member.Labels) > 0 {
		lines = append(lines, screen.Faint.Text("labels: "+labels.Set(member.Labels).String()))
	}
	return append(lines, screen.Faint.Text("variables: "+describeVariables(member)))
}

func describeVariables(member *fleet.Member) string {
	all := member.Variables()
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		pairs = append(pairs, name+"="+all[name].Text)
	}
	return strings.Join(pairs, ", ")
}

// Perform implements screen.Screen.
func (v *View) Perform(s *screen.State, action keymap.Action) screen.Effect {
	v.buildRows(s)
	v.Move(action)
	switch action {
	case keymap.Sort:
		v.sortOrder = (v.sortOrder + 1) % len(sortOrders)
		s.Version++
		return screen.Effect{Message: "Sorted by " + sortOrders[v.sortOrder].name + "."}
	case keymap.Back:
		s.SelectedMembers = nil
		s.Version++
		return screen.Effect{}
	}
	if member := s.Fleet.Member(v.ID()); member != nil {
		return performOnMember(s, action, member)
	}
	return screen.Effect{}
}

// performOnMember carries out the actions that need a member at the cursor.
func performOnMember(s *screen.State, action keymap.Action, member *fleet.Member) screen.Effect {
	switch {
	case action == keymap.Select:
		toggleSelected(s, member.Name)
	case action == keymap.Open && member.State == fleet.Ready:
		return screen.Effect{Open: browse.Kinds(member.Name)}
	case action == keymap.Open, action == keymap.Details:
		return screen.Effect{Open: screen.NewPage("Cluster", describeMember(s, member))}
	case action == keymap.Shell:
		return openShell(s, member)
	case action == keymap.SignIn:
		return signIn(s, member)
	}
	return screen.Effect{}
}

func toggleSelected(s *screen.State, name string) {
	selected := map[string]bool{}
	maps.Copy(selected, s.SelectedMembers)
	if selected[name] {
		delete(selected, name)
	} else {
		selected[name] = true
	}
	s.SelectedMembers = selected
	s.Version++
}
