package fleet

import "maps"

// EventType is what happened to a member.
type EventType string

// The events. Changed means other settings or labels; for a member's state, follow the snapshots.
const (
	Added   EventType = "added"
	Changed EventType = "changed"
	Removed EventType = "removed"
)

// Event carries the member as it is now, or for Removed as it was last.
type Event struct {
	Type   EventType
	Member *Member
}

// eventsBetween lists what happened from one snapshot to another, the removals first.
func eventsBetween(last, next *Snapshot) []Event {
	var events []Event
	for _, member := range last.Members {
		if next.Member(member.Name) == nil {
			events = append(events, Event{Type: Removed, Member: member})
		}
	}
	for _, member := range next.Members {
		old := last.Member(member.Name)
		switch {
		case old == nil:
			events = append(events, Event{Type: Added, Member: member})
		case !old.settings.equal(member.settings), !maps.Equal(old.Labels, member.Labels), !maps.Equal(old.Vars, member.Vars):
			events = append(events, Event{Type: Changed, Member: member})
		}
	}
	return events
}
