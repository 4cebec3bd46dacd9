package changes

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/internal/app/review"
	"fleetdeck/reconcile"
)

// marks records what the operator has seen, selected, skipped and chosen to remove.
// Each set holds the IDs of changes, so a change loses its marks when its content is edited.
type marks struct {
	seen     changeSet
	selected memberSet
	// selectedByHeading has those that were selected with all the others under a heading, which gives no consent.
	selectedByHeading changeSet
	// skipped has the changes of the rows that are skipped as a whole.
	skipped changeSet
	// skippedOn says, by change and member, where a part of a row was skipped or taken in again. It wins over skipped.
	skippedOn map[string]map[string]bool
	// removals are the hand edits that the operator wants removed.
	removals memberSet
}

func newMarks() *marks {
	return &marks{
		seen:              changeSet{},
		selected:          memberSet{},
		selectedByHeading: changeSet{},
		skipped:           changeSet{},
		skippedOn:         map[string]map[string]bool{},
		removals:          memberSet{},
	}
}

// toggleSelected selects all that a line stands for, unless all is selected. A row that is selected by itself is taken in again.
func (m *marks) toggleSelected(line entry) {
	changes := review.Changes(line.groups)
	m.selected.set(line.groups, !m.selected.hasAll(changes))
	m.selectedByHeading.set(changes, line.kind != groupEntry)
	if line.kind == groupEntry && m.isSkipped(line.groups[0]) {
		m.setSkipped(line.groups[0], false)
	}
}

// arePicked reports whether each of some selected changes that needs consent was selected by itself.
func (m *marks) arePicked(changes []*reconcile.Change) bool {
	return !slices.ContainsFunc(changes, func(c *reconcile.Change) bool { return c.Needs != 0 && m.selectedByHeading[c.ID] })
}

// toggleSkipped skips all of some groups, unless all are skipped.
func (m *marks) toggleSkipped(groups ...*review.Group) {
	areSkipped := m.areSkipped(groups)
	for _, group := range groups {
		m.setSkipped(group, !areSkipped)
	}
}

// setSkipped leaves alone the members that a group has been narrowed from.
func (m *marks) setSkipped(group *review.Group, isSkipped bool) {
	if group == group.Whole() {
		m.skipped.set(group.Changes, isSkipped)
		for _, change := range group.Changes {
			delete(m.skippedOn, change.ID)
		}
		return
	}
	for _, change := range group.Changes {
		if m.skippedOn[change.ID] == nil {
			m.skippedOn[change.ID] = map[string]bool{}
		}
		for _, member := range change.Members {
			m.skippedOn[change.ID][member] = isSkipped
		}
	}
}

func (m *marks) areSkipped(groups []*review.Group) bool {
	return !slices.ContainsFunc(groups, func(group *review.Group) bool { return !m.isSkipped(group) })
}

// isSkipped reports whether a group is skipped on all its members.
func (m *marks) isSkipped(group *review.Group) bool {
	if !slices.ContainsFunc(group.Changes, func(change *reconcile.Change) bool { return m.skippedOn[change.ID] != nil }) {
		return m.isRowSkipped(group)
	}
	return len(m.skippedMembers(group)) == len(group.Members)
}

// isRowSkipped is true if any change of the group's row is skipped as a whole, so that a variant which joins it is skipped too.
func (m *marks) isRowSkipped(group *review.Group) bool {
	return slices.ContainsFunc(group.Whole().Changes, func(change *reconcile.Change) bool { return m.skipped[change.ID] })
}

// skippedMembers returns those on which a group is left out of approvals.
func (m *marks) skippedMembers(group *review.Group) map[string]bool {
	members := map[string]bool{}
	isRowSkipped := m.isRowSkipped(group)
	for _, change := range group.Changes {
		if !isRowSkipped && m.skippedOn[change.ID] == nil {
			continue
		}
		for _, member := range change.Members {
			if isSkipped, isSet := m.skippedOn[change.ID][member]; isSkipped || !isSet && isRowSkipped {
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
