package screen

import "fleetdeck/keymap"

// Picker is a screen for choosing one row of a table.
type Picker struct {
	Filtered
	Table
	Title    string
	Headings []string
	// Rows is called again whenever a snapshot or the filter changes.
	Rows func(*State) []Row
	// EmptyMessage is shown when there are no rows.
	EmptyMessage string
	// OnPick receives the ID of the row that the operator opens.
	OnPick func(s *State, id string) Effect

	builtFrom RowMemo[uint64]
}

// Scope implements Screen.
func (p *Picker) Scope() keymap.Scope { return keymap.Choice }

func (p *Picker) buildRows(s *State) {
	inputs := Inputs[uint64]{Data: s.Version, Filter: p.FilterText}
	if p.builtFrom.Is(inputs) {
		return
	}
	p.builtFrom.Set(inputs)
	p.Set(p.Headings, MatchingRows(p.FilterText, p.Rows(s)))
}

// Draw implements Screen.
func (p *Picker) Draw(s *State, width, height int) []string {
	p.buildRows(s)
	switch {
	case p.Len() == 0 && p.FilterText != "":
		return s.NoMatch(width, height, p.FilterText)
	case p.Len() == 0:
		return s.Theme.Empty(width, height, p.EmptyMessage, s.KeyHint(keymap.Back, "go back"))
	}
	return p.DrawWithTitle(s.Theme, width, height, p.Title)
}

// Perform implements Screen.
func (p *Picker) Perform(s *State, action keymap.Action) Effect {
	p.buildRows(s)
	p.Move(action)
	if action == keymap.Open && p.Len() > 0 {
		return p.OnPick(s, p.ID())
	}
	return Effect{}
}
