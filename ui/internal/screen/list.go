package screen

import (
	"slices"

	"fleetdeck/keymap"
)

// Symbols that show the state of a row without relying on colour.
const (
	// CursorMark starts the line at the cursor.
	CursorMark = "›"
	// SelectedMark flags a selected row.
	SelectedMark = "●"
	// FoldedMark and UnfoldedMark start the heading of a group whose rows are hidden or shown.
	FoldedMark   = "▸"
	UnfoldedMark = "▾"
)

// List is a cursor and a scroll position over rows, which it knows only by their IDs.
// The cursor stays on the same ID when the rows are reordered.
type List struct {
	ids    []string
	cursor int
	// top and height are the first row and the size of the last Window.
	top, height int
}

// SetIDs replaces the rows.
func (l *List) SetIDs(ids []string) {
	current := l.ID()
	l.ids = ids
	l.MoveTo(current)
	l.cursor = clamp(l.cursor, len(ids)-1)
}

// ID returns the ID of the row at the cursor, which is empty if there are no rows.
func (l *List) ID() string {
	if l.cursor >= len(l.ids) {
		return ""
	}
	return l.ids[l.cursor]
}

// Index returns the position of the cursor.
func (l *List) Index() int { return l.cursor }

// Len returns the number of rows.
func (l *List) Len() int { return len(l.ids) }

// MoveTo puts the cursor on the row with that ID, if there is one.
func (l *List) MoveTo(id string) {
	if i := slices.Index(l.ids, id); i >= 0 {
		l.cursor = i
	}
}

// Move carries out the actions that move a cursor, and ignores the others.
func (l *List) Move(action keymap.Action) {
	l.cursor = clamp(l.cursor+distance(action, l.height, len(l.ids)), len(l.ids)-1)
}

// Window scrolls as little as is needed to show the cursor, and returns the range of rows to draw.
func (l *List) Window(height int) (from, to int) {
	l.height = max(height, 0)
	l.top = max(l.top, l.cursor-l.height+1) // down to the cursor
	l.top = min(l.top, l.cursor)            // up to the cursor
	l.top = clamp(l.top, len(l.ids)-l.height)
	return l.top, l.windowEnd()
}

// IsShown reports whether a row lies in the last Window.
func (l *List) IsShown(i int) bool { return l.top <= i && i < l.windowEnd() }

func (l *List) windowEnd() int { return min(l.top+l.height, len(l.ids)) }

// Click implements Clicker.
func (l *List) Click(_, linesBelowCursor int) {
	if i := l.cursor + linesBelowCursor; l.IsShown(i) {
		l.cursor = i
	}
}

// Copy implements Copier, for rows whose ID is their name.
func (l *List) Copy() string { return l.ID() }

// Gutter returns the first character of row i: CursorMark at the cursor, and a space elsewhere.
func (l *List) Gutter(i int) string {
	if i == l.cursor {
		return CursorMark
	}
	return " "
}

// distance returns the number of lines by which an action moves down, when height of total lines are visible.
func distance(action keymap.Action, height, total int) int {
	page := max(height-1, 1)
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
		return -total
	case keymap.Bottom:
		return total
	}
	return 0
}

// clamp limits an index to the range from 0 to last. It returns 0 if last is negative.
func clamp(index, last int) int { return max(0, min(index, last)) }
