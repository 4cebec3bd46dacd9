package ui

import (
	"slices"
	"strconv"

	"github.com/sahilm/fuzzy"

	"fleetdeck/keymap"
	"fleetdeck/ui/internal/screen"
)

var actionsNotInPalette = []keymap.Action{
	keymap.Select, keymap.Approve, keymap.ApproveAll, keymap.Skip, keymap.Drop, keymap.Abort, keymap.Undo, keymap.Palette,
}

// isOfferedInPalette reports whether the palette lists an action.
// A fuzzy match may be a near miss, so it lists none that is deliberate or that decides what is written.
func isOfferedInPalette(binding keymap.Binding) bool {
	return !binding.Deliberate && !slices.Contains(actionsNotInPalette, binding.Action)
}

// paletteEntry is an action, a member or a kind that the palette can go to.
type paletteEntry struct {
	category, name, hint string
	onPick               func() screen.Effect
}

// paletteEntries implements fuzzy.Source, to search by name.
type paletteEntries []paletteEntry

func (e paletteEntries) String(i int) string { return e[i].name }
func (e paletteEntries) Len() int            { return len(e) }

// palette is a screen that finds an entry by a few of its letters. It is open for as long as its question is.
type palette struct {
	screen.Filtered
	screen.Table
	entries     paletteEntries
	closeScreen func()
	builtFrom   screen.Memo[string]
}

// question returns the prompt in which the operator types the letters.
func (p *palette) question() *screen.Question {
	return &screen.Question{
		Prompt:   ":",
		OnChange: func(text string) { p.FilterText = text },
		OnCancel: p.closeScreen,
		OnAnswer: func(*screen.State, string) screen.Effect { return p.pick() },
	}
}

// pick goes to the entry at the cursor. It closes the palette first, so that an action reaches the screen below.
func (p *palette) pick() screen.Effect {
	p.buildRows()
	p.closeScreen()
	i, err := strconv.Atoi(p.ID())
	if err != nil { // nothing matches
		return screen.Effect{}
	}
	return p.entries[i].onPick()
}

// buildRows lists the entries that match, with the cursor on the best one. Without a filter it lists all.
func (p *palette) buildRows() {
	if p.builtFrom.Is(p.FilterText) {
		return
	}
	p.builtFrom.Set(p.FilterText)
	var rows []screen.Row
	if p.FilterText == "" {
		for i := range p.entries {
			rows = append(rows, p.row(i))
		}
	} else {
		for _, match := range fuzzy.FindFrom(p.FilterText, p.entries) {
			rows = append(rows, p.row(match.Index))
		}
	}
	p.Set([]string{"", "GO TO", ""}, rows)
	p.Move(keymap.Top)
}

// row returns the row of an entry. Its ID is the index of the entry.
func (p *palette) row(index int) screen.Row {
	entry := p.entries[index]
	return screen.Row{ID: strconv.Itoa(index), Cells: []screen.Text{
		screen.Faint.Text(entry.category),
		screen.Plain.Text(entry.name),
		screen.Faint.Text(entry.hint),
	}}
}

// Scope implements screen.Screen.
func (p *palette) Scope() keymap.Scope { return keymap.Choice }

// Draw implements screen.Screen.
func (p *palette) Draw(s *screen.State, width, height int) []string {
	p.buildRows()
	if p.Len() == 0 {
		return s.Theme.Empty(width, height, "Nothing matches.", "Type a few letters of an action, a cluster or a kind.")
	}
	return p.Table.Draw(s.Theme, width, height)
}

// Perform implements screen.Screen.
func (p *palette) Perform(_ *screen.State, action keymap.Action) screen.Effect {
	p.buildRows()
	p.Move(action)
	return screen.Effect{}
}
