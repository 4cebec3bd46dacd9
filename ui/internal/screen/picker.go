package screen

import "fleetdeck/keymap"

// Picker is a screen for choosing one row of a table.
type Picker struct {
	Filtered
	Table
	Title    string
	Headings []string
	// Rows is asked again whenever a snapshot changes.
	Rows func(*State) []Row
	// None says what to do when there are no rows.
	None string
	Pick func(s *State, id string) Effect

	built Memo[Inputs]
}

// Scope implements Screen.
func (p *Picker) Scope() keymap.Scope { return keymap.Choice }

func (p *Picker) build(s *State) {
	if p.built.Changed(Inputs{s.Version, p.Text}) {
		p.Set(p.Headings, Matching(p.Text, p.Rows(s)))
	}
}

// Matching keeps the rows in whose cells each word of filter is found.
func Matching(filter string, rows []Row) []Row {
	if filter == "" {
		return rows
	}
	var kept []Row
	var texts []string
	for _, row := range rows {
		texts = texts[:0]
		for _, cell := range row.Cells {
			texts = append(texts, cell.Text)
		}
		if Matches(filter, texts...) {
			kept = append(kept, row)
		}
	}
	return kept
}

// Draw implements Screen.
func (p *Picker) Draw(s *State, width, height int) []string {
	switch p.build(s); {
	case p.Len() == 0 && p.Text != "":
		return s.NoMatch(width, height, p.Text)
	case p.Len() == 0:
		return s.Theme.Empty(width, height, p.None, "Press "+s.Keys.Key(keymap.Back)+" to go back.")
	}
	return append([]string{s.Theme.Cell(Accent.Say(" "+p.Title), width)}, p.Table.Draw(s.Theme, width, height-1)...)
}

// Perform implements Screen.
func (p *Picker) Perform(s *State, action keymap.Action) Effect {
	p.build(s)
	if p.Move(action); action == keymap.Open && p.Len() > 0 {
		return p.Pick(s, p.ID())
	}
	return Effect{}
}
