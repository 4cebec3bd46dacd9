package changes

import (
	"slices"

	"fleetdeck/internal/app/review"
	"fleetdeck/reconcile"
)

// marks records what the operator has seen, selected, skipped and chosen to remove.
// Each set holds the IDs of changes, so a change loses its marks when its content is edited.
type marks struct {
	seen     changeSet
	selected changeSet
	skipped  changeSet
	// skippedOn has the members on which a change is skipped, if it is not skipped as a whole.
	skippedOn map[string]map[string]bool
	// removals are the hand edits that the operator wants removed.
	removals changeSet
}

func newMarks() *marks {
	return &marks{
		seen:      changeSet{},
		selected:  changeSet{},
		skipped:   changeSet{},
		skippedOn: map[string]map[string]bool{},
		removals:  changeSet{},
	}
}

// toggleSelected selects all of some groups, unless all are selected.
func (m *marks) toggleSelected(groups []*review.Group) {
	changes := review.Changes(groups)
	m.selected.set(changes, !m.selected.hasAll(changes))
	m.skipped.set(changes, false)
}

// toggleSkipped skips all of some groups, unless all are skipped.
func (m *marks) toggleSkipped(groups []*review.Group) {
	changes := review.Changes(groups)
	areSkipped := !slices.ContainsFunc(groups, func(group *review.Group) bool { return !m.isSkipped(group) })
	m.skipped.set(changes, !areSkipped)
	m.selected.set(changes, false)
	for _, change := range changes {
		delete(m.skippedOn, change.ID)
	}
}

// toggleSkippedOn skips a group on some of its members, unless it is skipped on all of them.
func (m *marks) toggleSkippedOn(group *review.Group, members []string) {
	skipped := m.skippedMembers(group)
	areSkipped := !slices.ContainsFunc(members, func(member string) bool { return !skipped[member] })
	for _, member := range members {
		skipped[member] = !areSkipped
	}
	m.skipped.set(group.Changes, false)
	for _, change := range group.Changes {
		if m.skippedOn[change.ID] == nil {
			m.skippedOn[change.ID] = map[string]bool{}
		}
		for _, member := range change.Members {
			m.skippedOn[change.ID][member] = skipped[member]
		}
	}
}

// isSkipped is true if any of the group's changes is skipped as a whole, so that a variant which joins it is skipped too.
func (m *marks) isSkipped(group *review.Group) bool {
	return slices.ContainsFunc(group.Changes, func(change *reconcile.Change) bool { return m.skipped[change.ID] })
}

// skippedMembers returns those on which a group is left out of approvals.
func (m *marks) skippedMembers(group *review.Group) map[string]bool {
	members := map[string]bool{}
	isSkipped := m.isSkipped(group)
	for _, change := range group.Changes {
		if !isSkipped && m.skippedOn[change.ID] == nil {
			continue
		}
		for _, member := range change.Members {
			if isSkipped || m.skippedOn[change.ID][member] {
				members[member] = true
			}
		}
	}
	return members
}

// withoutSkipped returns the groups on the members where they are not skipped.
func (m *marks) withoutSkipped(groups []*review.Group) []*review.Group {
	var kept []*review.Group
	for _, group := range groups {
		if skipped := m.skippedMembers(group); len(skipped) > 0 {
			group = group.Only(func(member string) bool { return !skipped[member] })
		}
		if group != nil {
			kept = append(kept, group)
		}
	}
	return kept
}

// isKeptHandEdit reports whether a group is a hand edit that the operator has not turned into a removal.
// It is listed, but cannot be approved.
func (m *marks) isKeptHandEdit(group *review.Group) bool {
	return group.IsHandEdit && !m.removals.hasAll(group.Changes)
}

// asListed returns a group as the list shows it, where a hand edit may have become a removal.
func (m *marks) asListed(group *review.Group) *review.Group {
	if group.IsHandEdit && !m.isKeptHandEdit(group) {
		return group.AsRemoval()
	}
	return group
}

func (m *marks) countSeen(groups []*review.Group) int {
	count := 0
	for _, group := range groups {
		if m.seen.hasAll(group.Changes) {
			count++
		}
	}
	return count
}

// changeSet holds changes by their IDs.
type changeSet map[string]bool

func (s changeSet) hasAll(changes []*reconcile.Change) bool {
	return !slices.ContainsFunc(changes, func(change *reconcile.Change) bool { return !s[change.ID] })
}

func (s changeSet) set(changes []*reconcile.Change, isIn bool) {
	for _, change := range changes {
		if isIn {
			s[change.ID] = true
		} else {
			delete(s, change.ID)
		}
	}
}
