package changes

import "fleetdeck/reconcile"

// marks records what the operator has selected, skipped and chosen to remove.
// Each set holds the IDs of changes, so a change loses its marks when its content is edited.
type marks struct {
	selected map[string]bool
	skipped  map[string]bool
	// handEdits are all the hand edits of the plan, and removals are those that the operator wants removed.
	handEdits map[string]bool
	removals  map[string]bool
}

func newMarks() *marks {
	return &marks{selected: map[string]bool{}, skipped: map[string]bool{}, removals: map[string]bool{}}
}

func (m *marks) setHandEdits(handEdits []*reconcile.Change) {
	m.handEdits = map[string]bool{}
	for _, change := range handEdits {
		m.handEdits[change.ID] = true
	}
}

func (m *marks) toggleSelected(change *reconcile.Change) {
	toggle(m.selected, change.ID)
	delete(m.skipped, change.ID)
}

func (m *marks) toggleSkipped(change *reconcile.Change) {
	toggle(m.skipped, change.ID)
	delete(m.selected, change.ID)
}

func (m *marks) isSkipped(change *reconcile.Change) bool { return m.skipped[change.ID] }

// isKeptHandEdit reports whether a change is a hand edit that the operator has not turned into a removal.
// It is listed, but cannot be approved.
func (m *marks) isKeptHandEdit(change *reconcile.Change) bool {
	return m.handEdits[change.ID] && !m.removals[change.ID]
}

func toggle(set map[string]bool, key string) {
	if set[key] {
		delete(set, key)
	} else {
		set[key] = true
	}
}
