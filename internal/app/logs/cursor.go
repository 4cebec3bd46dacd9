package logs

import "time"

const (
	// lookBack is how much earlier than the newest line a log is asked for again. A container's stdout and stderr get
	// their timestamps apart, so a later line may have a slightly earlier one.
	lookBack = time.Second
	// untimedSearch is how long a log without timestamps is searched for the place where it broke off.
	untimedSearch = 2 * time.Second
)

// cursor is the place up to which a container's log has been read. A time alone cannot say that, since a kubelet
// starts at a whole second, and many lines may have one timestamp.
type cursor struct {
	isSet bool
	// anchor is the first line with the newest timestamp. In a log without timestamps it is the first line.
	anchor entry
	// following counts the lines after the anchor that a kubelet would send again.
	following int
}

func (c *cursor) advance(line entry) {
	switch {
	case !c.isSet, line.time.After(c.anchor.time):
		*c = cursor{isSet: true, anchor: line}
	case line.time.IsZero(), !line.time.Before(c.since()):
		c.following++
	}
}

func (c *cursor) isTimed() bool { return !c.anchor.time.IsZero() }

// since is from when to ask for the log, to go on from the cursor.
func (c *cursor) since() time.Time { return c.anchor.time.Add(-lookBack).Truncate(time.Second) }

// replay finds a cursor in a log that is sent again.
type replay struct {
	cursor  cursor
	started time.Time
	// hasFound is true once the anchor has come, and from the start if there is none.
	hasFound bool
	isOver   bool
}

func newReplay(from cursor, now time.Time) *replay {
	return &replay{cursor: from, started: now, hasFound: !from.isSet, isOver: !from.isSet}
}

// isRepeat reports whether a line has been read before. It must be given each line in turn.
func (r *replay) isRepeat(line entry, now time.Time) bool {
	givesUp := !r.hasFound && !r.cursor.isTimed() && now.Sub(r.started) > untimedSearch
	switch {
	case r.isOver:
	case givesUp, line.time.After(r.cursor.anchor.time):
		r.isOver = true
	case !r.hasFound:
		r.hasFound = line.equals(r.cursor.anchor)
	case r.cursor.following > 0:
		r.cursor.following--
	default:
		r.isOver = true
	}
	return !r.isOver
}
