package fleet

import (
	"context"
	"iter"
	"maps"
)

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

// Subscribe yields the current members as Added, and then each change, until ctx ends.
// A slow reader holds nothing up: it gets the net change since it last looked.
func (f *Fleet) Subscribe(ctx context.Context) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for last := (&Snapshot{}); ; {
			next, err := f.Next(ctx, last.Revision)
			if err != nil {
				return
			}
			for _, member := range last.Members {
				if next.Member(member.Name) == nil && !yield(Event{Removed, member}) {
					return
				}
			}
			for _, member := range next.Members {
				event := Event{Added, member}
				if old := last.Member(member.Name); old != nil {
					if event.Type = Changed; old.settings.digest == member.settings.digest && maps.Equal(old.Labels, member.Labels) {
						continue
					}
				}
				if !yield(event) {
					return
				}
			}
			last = next
		}
	}
}
