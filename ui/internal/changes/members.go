package changes

import (
	"fleetdeck/internal/app/report"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

// members lists the members of one change, to approve it for only some.
type members struct {
	screen.Filtered
	screen.Table
	view     *View
	plan     *reconcile.Plan
	change   *reconcile.Change
	selected map[string]bool
	listed   []string
}

func newMembers(view *View, plan *reconcile.Plan, change *reconcile.Change) *members {
	return &members{view: view, plan: plan, change: change, selected: map[string]bool{}}
}

func (m *members) Scope() keymap.Scope { return keymap.Members }

func (m *members) build() {
	var rows []screen.Row
	m.listed = nil
	for _, name := range m.change.Members {
		if screen.Matches(m.Text, name) {
			flag := " "
			if m.selected[name] {
				flag, m.listed = "●", append(m.listed, name)
			}
			rows = append(rows, screen.Row{ID: name, Cells: []screen.Text{screen.Plain.Say(flag), screen.Plain.Say(name)}})
		}
	}
	m.Set([]string{"", screen.ClusterColumn}, rows)
}

func (m *members) Draw(s *screen.State, width, height int) []string {
	if m.build(); m.Len() == 0 {
		return s.NoMatch(width, height, m.Text)
	}
	title := s.Theme.Cell(screen.Accent.Say(" "+report.Heading(m.change)), width)
	return append([]string{title}, m.Table.Draw(s.Theme, width, height-1)...)
}

func (m *members) Perform(s *screen.State, action keymap.Action) screen.Effect {
	if m.build(); m.Len() == 0 {
		return screen.Effect{}
	}
	switch action {
	case keymap.Select:
		toggle(m.selected, m.ID())
	case keymap.Approve:
		if len(m.listed) == 0 {
			m.listed = []string{m.ID()}
		}
		effect := m.view.summarise(s, m.plan, []*reconcile.Change{m.change.Only(m.listed...)}, true)
		effect.Close = effect.Open != nil
		return effect
	case keymap.Open, keymap.ShowYAML:
		return screen.Effect{Open: wholeObject(m.change, m.ID())}
	default:
		m.Move(action)
	}
	return screen.Effect{}
}
