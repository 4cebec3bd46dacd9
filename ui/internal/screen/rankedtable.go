package screen

import "fleetdeck/keymap"

// RankedTable is a Table whose most urgent row is first, and changes as members answer.
// Its cursor stays on the first row until the operator acts, and from then on with its row.
type RankedTable struct {
	Table
	isCursorPlaced bool
}

// Set replaces the content, as Table.Set does.
func (t *RankedTable) Set(headings []string, rows []Row) {
	t.Table.Set(headings, rows)
	if len(rows) == 0 {
		t.isCursorPlaced = false
	}
	if !t.isCursorPlaced {
		t.Table.Move(keymap.Top)
	}
}

// Move is to be given every action, also those that move no cursor.
func (t *RankedTable) Move(action keymap.Action) {
	t.isCursorPlaced = t.Len() > 0
	t.Table.Move(action)
}

// Click implements Clicker.
func (t *RankedTable) Click(x, linesBelowCursor int) {
	t.isCursorPlaced = t.Len() > 0
	t.Table.Click(x, linesBelowCursor)
}
