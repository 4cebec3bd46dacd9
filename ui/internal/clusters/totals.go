package clusters

import (
	"maps"
	"slices"
	"time"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/base/printable"
	"fleetdeck/ui/internal/screen"
)

// totals count the members of the whole fleet, whatever the filter.
type totals struct {
	byState   map[fleet.State]int
	byVersion map[string]int
	// A member counts for each of these that is true of it.
	pending, handEdited, unread, beingRead int
	// A member counts for the more urgent of these.
	unhealthy, warned int
	// oldestReading is zero until the health of some member has been read.
	oldestReading time.Time
}

func countTotals(entries []*entry) totals {
	t := totals{byState: map[fleet.State]int{}, byVersion: map[string]int{}}
	for _, e := range entries {
		t.byState[e.State]++
		if e.minorVersion != "" {
			t.byVersion[e.minorVersion]++
		}
		if e.State != fleet.Ready {
			continue
		}
		if e.standing.Changes > 0 {
			t.pending++
		}
		if e.standing.HandEdits > 0 {
			t.handEdited++
		}
		if e.condition == unhealthy {
			t.unhealthy++
		}
		if e.condition == warned {
			t.warned++
		}
		t.countReading(e.health)
	}
	return t
}

// countReading takes nil for a member that has not been read yet.
func (t *totals) countReading(health *inspect.MemberHealth) {
	if health == nil {
		t.beingRead++
		return
	}
	if !health.IsComplete() {
		t.unread++
	}
	if t.oldestReading.IsZero() || health.ReadAt.Before(t.oldestReading) {
		t.oldestReading = health.ReadAt
	}
}

// drawSections puts sections of the totals side by side, on as many lines as that takes.
func drawSections(theme *screen.Theme, width int, sections ...[]screen.Text) []string {
	const gap = "    "
	var lines []string
	var line []screen.Text
	for _, section := range sections {
		if len(section) == 0 {
			continue
		}
		if len(line) > 0 {
			line = append(line, screen.Plain.Text(gap))
		}
		section = withDots(section)
		if len(line) > 0 && screen.Width(screen.Join(slices.Concat(line, section)...).Text) >= width {
			lines = append(lines, " "+theme.Cell(screen.Join(line[:len(line)-1]...), width-1))
			line = nil
		}
		line = append(line, section...)
	}
	return append(lines, " "+theme.Cell(screen.Join(line...), width-1))
}

func withDots(parts []screen.Text) []screen.Text {
	var dotted []screen.Text
	for _, part := range parts {
		dotted = append(dotted, screen.Faint.Text(" · "), part)
	}
	return dotted[1:]
}

func (t totals) states() []screen.Text {
	var parts []screen.Text
	for _, state := range statesInOrder {
		if count := t.byState[state]; count > 0 {
			parts = append(parts, stateCell(state).Tone.Textf("%d %s", count, state))
		}
	}
	return parts
}

func (t totals) versions() []screen.Text {
	var parts []screen.Text
	for _, version := range slices.SortedFunc(maps.Keys(t.byVersion), byVersion.compareValues) {
		parts = append(parts, screen.Plain.Textf("%s %d", version, t.byVersion[version]))
	}
	return parts
}

func (t totals) health(now time.Time) []screen.Text {
	var parts []screen.Text
	if t.unhealthy > 0 {
		parts = append(parts, screen.Bad.Textf("%d unhealthy", t.unhealthy))
	}
	if t.warned > 0 {
		parts = append(parts, screen.Warn.Textf("%d with a warning", t.warned))
	}
	if t.pending > 0 {
		parts = append(parts, screen.Warn.Textf("%d pending", t.pending))
	}
	if t.handEdited > 0 {
		parts = append(parts, screen.Warn.Textf("%d edited by hand", t.handEdited))
	}
	if t.unread > 0 {
		parts = append(parts, screen.Faint.Textf("%d not fully read", t.unread))
	}
	if t.beingRead > 0 {
		parts = append(parts, screen.Faint.Textf("%d being read", t.beingRead))
	}
	if !t.oldestReading.IsZero() {
		parts = append(parts, screen.Faint.Text(describeAge(now, t.oldestReading)))
	}
	return parts
}

// describeAge counts in minutes, so that an idle screen is seldom drawn anew.
func describeAge(now, readAt time.Time) string {
	if age := now.Sub(readAt); age >= time.Minute {
		return "read " + printable.Age(age) + " ago"
	}
	return "just read"
}
