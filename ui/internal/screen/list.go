package screen

import (
	"slices"

	"fleetdeck/keymap"
)

// List is a cursor over rows. It stays on the same row, by identity, when they are reordered.
type List struct {
	ids    []string
	index  int
	top    int
	height int
}

// SetIDs replaces the rows.
func (l *List) SetIDs(ids []string) {
	if i := slices.Index(ids, l.ID()); i >= 0 {
		l.index = i
	}
	l.ids = ids
	l.index = max(0, min(l.index, len(ids)-1))
}

// ID is that of the row at the cursor; empty if there are no rows.
func (l *List) ID() string {
	if l.index >= len(l.ids) {
		return ""
	}
	return l.ids[l.index]
}

// Index is that of the row at the cursor.
func (l *List) Index() int { return l.index }

// Len counts the rows.
func (l *List) Len() int { return len(l.ids) }

// Jump moves to a row by its identity.
func (l *List) Jump(id string) {
	if i := slices.Index(l.ids, id); i >= 0 {
		l.index = i
	}
}

// Move answers the actions that move a cursor, and ignores the others.
func (l *List) Move(action keymap.Action) {
	l.index = max(0, min(l.index+distance(action, l.height, len(l.ids)), len(l.ids)-1))
}

func distance(action keymap.Action, page, all int) int {
	page = max(page-1, 1)
	switch action {
	case keymap.Up:
		return -1
	case keymap.Down:
		return 1
	case keymap.PageUp:
		return -page
	case keymap.PageDown:
		return page
	case keymap.Top:
		return -all
	case keymap.Bottom:
		return all
	}
	return 0
}

// Window returns the rows to draw so that the cursor is among them.
func (l *List) Window(height int) (from, to int) {
	l.height = max(height, 0)
	l.top = max(0, min(max(l.top, l.index-l.height+1), l.index, len(l.ids)-l.height))
	return l.top, min(l.top+l.height, len(l.ids))
}

// Click implements Clicker.
func (l *List) Click(_, lines int) {
	if i := l.index + lines; l.top <= i && i < min(l.top+l.height, len(l.ids)) {
		l.index = i
	}
}

// Copy implements Copier, for rows whose identity is their name.
func (l *List) Copy() string { return l.ID() }

// CursorMark starts the line at the cursor.
const CursorMark = "›"

// Gutter marks the row at the cursor without relying on colour.
func (l *List) Gutter(i int) string {
	if i == l.index {
		return CursorMark
	}
	return " "
}
