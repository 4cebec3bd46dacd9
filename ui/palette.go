package ui

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sahilm/fuzzy"

	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/browse"
	"fleetdeck/ui/internal/screen"
)

var actionsNotInPalette = []keymap.Action{
	keymap.Select, keymap.Approve, keymap.ApproveAll, keymap.Skip, keymap.Drop, keymap.Abort, keymap.Undo, keymap.Palette,
	keymap.SelectUnhealthy, keymap.Restart, keymap.Scale,
}

// isOfferedInPalette reports whether the palette lists an action.
// A fuzzy match may be a near miss, so it lists none that is deliberate or that decides what is written.
func isOfferedInPalette(binding keymap.Binding) bool {
	return !binding.Deliberate && !slices.Contains(actionsNotInPalette, binding.Action)
}

// paletteEntry is an action, a member, a kind or a category of kinds that the palette can go to.
type paletteEntry struct {
	group, name, hint string
	onPick            func() screen.Effect
}

// isSameAs reports whether two entries read the same.
func (e paletteEntry) isSameAs(other paletteEntry) bool {
	return e.group == other.group && e.name == other.name && e.hint == other.hint
}

// kindEntry returns the entry that lists the objects of a kind on all members.
func kindEntry(kind inspect.ResolvedKind) paletteEntry {
	listed := kind.FullName
	if kind.Version != "" {
		listed += " in " + kind.Version
	}
	return paletteEntry{
		group:  "kind",
		name:   kind.Kind,
		hint:   "list " + listed + " on all clusters",
		onPick: func() screen.Effect { return screen.Effect{Open: browse.Objects(kind.GroupVersionKind, "", true)} },
	}
}

// categoryEntry returns the entry that lists the objects of a category's kinds on all members.
func categoryEntry(name string, kinds []inspect.ResolvedKind) paletteEntry {
	return paletteEntry{
		group:  "category",
		name:   name,
		hint:   "list " + printable.Count(len(kinds), "kind") + " on all clusters",
		onPick: func() screen.Effect { return screen.Effect{Open: browse.Category(name, kinds)} },
	}
}

// paletteEntries implements fuzzy.Source, to search by name.
type paletteEntries []paletteEntry

func (e paletteEntries) String(i int) string { return e[i].name }
func (e paletteEntries) Len() int            { return len(e) }

// palette is a screen that finds an entry by its name, or by a few of its letters. It is open for as long as its question is.
type palette struct {
	screen.Filtered
	screen.Table
	entries     paletteEntries
	kinds       inspect.KindIndex
	closeScreen func()

	builtFrom screen.Memo[string]
	// listed has the entry of each row.
	listed []paletteEntry
}

// newPalette returns a palette of some entries, and of the kinds and their categories.
func newPalette(entries []paletteEntry, kinds inspect.KindIndex, closeScreen func()) *palette {
	for _, kind := range kinds.Listable() {
		entries = append(entries, kindEntry(kind))
	}
	for _, name := range kinds.Categories() {
		entries = append(entries, categoryEntry(name, kinds.InCategory(name)))
	}
	return &palette{entries: entries, kinds: kinds, closeScreen: closeScreen}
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
	if p.Len() == 0 {
		return screen.Effect{}
	}
	return p.listed[p.Index()].onPick()
}

// buildRows lists the entries that match, with the cursor on the best one.
func (p *palette) buildRows() {
	if p.builtFrom.Is(p.FilterText) {
		return
	}
	p.builtFrom.Set(p.FilterText)
	p.listed = p.matches(strings.TrimSpace(p.FilterText))
	rows := make([]screen.Row, len(p.listed))
	for i, entry := range p.listed {
		rows[i] = screen.Row{ID: strconv.Itoa(i), Cells: []screen.Text{
			screen.Faint.Text(entry.group),
			screen.Plain.Text(entry.name),
			screen.Faint.Text(entry.hint),
		}}
	}
	p.Set([]string{"", "GO TO", ""}, rows)
	p.Move(keymap.Top)
}

// matches returns first what kubectl takes the text for, then the entries of that very name, and then the fuzzy matches.
// Without a text it returns all entries.
func (p *palette) matches(text string) []paletteEntry {
	if text == "" {
		return p.entries
	}
	var exact, named, near []paletteEntry
	if kinds := p.kinds.InCategory(text); len(kinds) > 0 {
		exact = append(exact, categoryEntry(strings.ToLower(text), kinds))
	}
	for _, kind := range p.kinds.Named(text) {
		exact = append(exact, kindEntry(kind))
	}
	for _, match := range fuzzy.FindFrom(text, p.entries) {
		switch entry := p.entries[match.Index]; {
		case slices.ContainsFunc(exact, entry.isSameAs):
		case strings.EqualFold(entry.name, text):
			named = append(named, entry)
		default:
			near = append(near, entry)
		}
	}
	return slices.Concat(exact, named, near)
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
