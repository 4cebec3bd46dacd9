package changes

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/internal/app/review"
	"fleetdeck/reconcile"
)

// marks records what the operator has seen, selected, skipped and chosen to remove.
// A change loses its marks when its content is edited, except for a skip, which must not lapse unnoticed.
type marks struct {
	seen     changeSet
	selected memberSet
	// selectedByHeading has the changes that were selected through their heading, which does not count as consent.
	selectedByHeading changeSet
	// skippedOn has the skipped members by the ID of an object, so that a skip holds when an update turns into a create.
	skippedOn map[string]sets.Set[string]
	// skippedRows has the IDs of the groups that are skipped as a whole, also on members that join them later. Each maps to
	// the members for which the operator has ended the skip.
	skippedRows map[string]sets.Set[string]
	// removals are the hand edits that the operator wants removed.
	removals memberSet
}

func newMarks() *marks {
	return &marks{
		seen:              changeSet{},
		selected:          memberSet{},
		selectedByHeading: changeSet{},
		skippedOn:         map[string]sets.Set[string]{},
		skippedRows:       map[string]sets.Set[string]{},
		removals:          memberSet{},
	}
}

// toggleSelected selects all that a line stands for, or deselects it if all is selected. On a single row it also ends a skip.
func (m *marks) toggleSelected(line entry) {
	changes := review.Changes(line.groups)
	m.selected.set(line.groups, !m.selected.hasAll(changes))
	m.selectedByHeading.set(changes, line.kind != groupEntry)
	if line.kind == groupEntry && m.isSkipped(line.groups[0]) {
		m.unskip(line.groups[0])
	}
}

// areSelectedSeparately reports whether every change that needs consent was selected by its own
// row, and not through a heading.
func (m *marks) areSelectedSeparately(changes []*reconcile.Change) bool {
	return !slices.ContainsFunc(changes, func(c *reconcile.Change) bool { return c.Needs != 0 && m.selectedByHeading[c.ID] })
}

// toggleSkipped skips all of some groups, unless all are skipped.
func (m *marks) toggleSkipped(groups ...*review.Group) {
	areSkipped := m.areSkipped(groups)
	for _, group := range groups {
		if areSkipped {
			m.unskip(group)
		} else {
			m.skip(group)
		}
	}
}

// skip skips a group on its members. If the group has been narrowed to some members, the others are not skipped.
func (m *marks) skip(group *review.Group) {
	if m.skippedOn[group.ObjectID] == nil {
		m.skippedOn[group.ObjectID] = sets.New[string]()
	}
	m.skippedOn[group.ObjectID].Insert(group.Members...)
	if group == group.Whole() {
		m.skippedRows[group.ID] = sets.New[string]()
	}
}

// unskip ends the skip of a group's members.
func (m *marks) unskip(group *review.Group) {
	m.skippedOn[group.ObjectID].Delete(group.Members...)
	if group == group.Whole() {
		delete(m.skippedRows, group.ID)
	}
	if unskipped, isRowSkipped := m.skippedRows[group.ID]; isRowSkipped {
		unskipped.Insert(group.Members...)
	}
}

func (m *marks) areSkipped(groups []*review.Group) bool {
	return !slices.ContainsFunc(groups, func(group *review.Group) bool { return !m.isSkipped(group) })
}

// isSkipped reports whether a group is skipped on all its members.
func (m *marks) isSkipped(group *review.Group) bool {
	return !slices.ContainsFunc(group.Members, func(member string) bool { return !m.isSkippedOn(group, member) })
}

func (m *marks) isSkippedOn(group *review.Group, member string) bool {
	if m.skippedOn[group.ObjectID].Has(member) {
		return true
	}
	unskipped, isRowSkipped := m.skippedRows[group.ID]
	return isRowSkipped && !unskipped.Has(member)
}

// skippedMembers returns those on which a group is left out of approvals.
func (m *marks) skippedMembers(group *review.Group) map[string]bool {
	if m.skippedOn[group.ObjectID] == nil { // nothing of the object has ever been skipped
		return nil
	}
	members := map[string]bool{}
	for _, member := range group.Members {
		if m.isSkippedOn(group, member) {
			members[member] = true
		}
	}
	return members
}

// countSkipped counts the groups that are skipped on any member.
func (m *marks) countSkipped(groups []*review.Group) int {
	count := 0
	for _, group := range groups {
		if len(m.skippedMembers(group)) > 0 {
			count++
		}
	}
	return count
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

// memberSet holds changes by their IDs, each with the members on which it was marked.
// Those are nil for a change of a whole row, which keeps its mark when members join it.
type memberSet map[string]sets.Set[string]

func (s memberSet) hasAll(changes []*reconcile.Change) bool {
	return !slices.ContainsFunc(changes, func(change *reconcile.Change) bool {
		members, isIn := s[change.ID]
		return !isIn || members != nil && !members.HasAll(change.Members...)
	})
}

func (s memberSet) set(groups []*review.Group, isIn bool) {
	for _, group := range groups {
		for _, change := range group.Changes {
			switch {
			case !isIn:
				delete(s, change.ID)
			case group == group.Whole():
				s[change.ID] = nil
			default:
				s[change.ID] = s[change.ID].Union(sets.New(change.Members...))
			}
		}
	}
}
