package changes

import (
	"fleetdeck/internal/app/report"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

// memberList is a screen with the members of one change, on which it can be approved for only some of them.
type memberList struct {
	screen.Filtered
	screen.Table
	approver *approver
	plan     *reconcile.Plan
	change   *reconcile.Change
	selected map[string]bool
}

func newMemberList(approver *approver, plan *reconcile.Plan, change *reconcile.Change) *memberList {
	return &memberList{approver: approver, plan: plan, change: change, selected: map[string]bool{}}
}

// Scope implements screen.Screen.
func (m *memberList) Scope() keymap.Scope { return keymap.Members }

func (m *memberList) buildRows() {
	var rows []screen.Row
	for _, name := range m.change.Members {
		if !screen.Matches(m.FilterText, name) {
			continue
		}
		flag := " "
		if m.selected[name] {
			flag = screen.SelectedMark
		}
		rows = append(rows, screen.Row{ID: name, Cells: []screen.Text{screen.Plain.Text(flag), screen.Plain.Text(name)}})
	}
	m.Set([]string{"", screen.ClusterColumn}, rows)
}

// Draw implements screen.Screen.
func (m *memberList) Draw(s *screen.State, width, height int) []string {
	m.buildRows()
	if m.Len() == 0 {
		return s.NoMatch(width, height, m.FilterText)
	}
	return m.DrawWithTitle(s.Theme, width, height, report.Heading(m.change))
}

// Perform implements screen.Screen.
func (m *memberList) Perform(s *screen.State, action keymap.Action) screen.Effect {
	m.buildRows()
	if m.Len() == 0 {
		return screen.Effect{}
	}
	switch action {
	case keymap.Select:
		toggle(m.selected, m.ID())
	case keymap.Approve:
		narrowed := m.change.Only(m.selectedOrCurrent()...)
		effect := m.approver.summarise(s, m.plan, []*reconcile.Change{narrowed}, true)
		effect.Close = effect.Open != nil // the summary takes the place of this screen
		return effect
	case keymap.Open, keymap.ShowYAML:
		return screen.Effect{Open: newYAMLPage(m.change, m.ID())}
	default:
		m.Move(action)
	}
	return screen.Effect{}
}

// selectedOrCurrent returns the listed members that are selected, or the member at the cursor if there are none.
func (m *memberList) selectedOrCurrent() []string {
	var names []string
	for _, name := range m.change.Members {
		if m.selected[name] && screen.Matches(m.FilterText, name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return []string{m.ID()}
	}
	return names
}
