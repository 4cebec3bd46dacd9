package clusters

import (
	"fmt"
	"slices"
	"strings"

	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/ui/internal/screen"
)

// maxListedWhenFolded is how many members a folded group lists.
const maxListedWhenFolded = 5

// group is the listed members that have one label value, version or state.
type group struct {
	title    string
	entries  []*entry
	isFolded bool
}

// headingID and omittedID name the rows that belong to the group itself. No member has such a name.
func (g *group) headingID() string { return "\x00heading " + g.title }
func (g *group) omittedID() string { return "\x00omitted " + g.title }

// listed returns the members that have a row. In a folded group those are the most urgent of the ones that stand out,
// and the one at the cursor. omitted counts those that stand out too, and have no row.
func (g *group) listed(atCursor string) (entries []*entry, omitted int) {
	if !g.isFolded {
		return g.entries, 0
	}
	standingOut := g.standingOut()
	mostUrgent := standingOut[:min(len(standingOut), maxListedWhenFolded)]
	omitted = len(standingOut)
	for _, e := range g.entries {
		if e.Name != atCursor && !slices.Contains(mostUrgent, e) {
			continue
		}
		entries = append(entries, e)
		if slices.Contains(standingOut, e) {
			omitted--
		}
	}
	return entries, omitted
}

// standingOut returns, the most urgent first, the members that need attention, and those with changes, hand edits
// or a failed reading, unless most of the group is like them.
func (g *group) standingOut() []*entry {
	byCondition := g.byCondition()
	standingOut := slices.Concat(byCondition[down], byCondition[unhealthy], byCondition[warned])
	unreadable := slices.DeleteFunc(byCondition[unread], func(e *entry) bool { return !e.hasFailedReading() })
	for _, alike := range [][]*entry{byCondition[pending], byCondition[handEdited], unreadable} {
		if 2*len(alike) <= len(g.entries) {
			standingOut = append(standingOut, alike...)
		}
	}
	return standingOut
}

func (g *group) needsAttention() bool { return slices.ContainsFunc(g.entries, (*entry).needsAttention) }

func (g *group) byCondition() [conditionCount][]*entry {
	var byCondition [conditionCount][]*entry
	for _, e := range g.entries {
		byCondition[e.condition] = append(byCondition[e.condition], e)
	}
	return byCondition
}

// size gives "150", and with a selection "● 150" or "● 3/150".
func (g *group) size(selected map[string]bool) string {
	count := 0
	for _, e := range g.entries {
		if selected[e.Name] {
			count++
		}
	}
	switch count {
	case 0:
		return fmt.Sprint(len(g.entries))
	case len(g.entries):
		return fmt.Sprint(screen.SelectedMark, " ", count)
	}
	return fmt.Sprint(screen.SelectedMark, " ", count, "/", len(g.entries))
}

// strip draws a cell for each member, the most urgent first. If they are too many for the width, the longest runs of
// one condition are cut short and count their rest, so that every condition stays in sight.
func (g *group) strip(width int) screen.Text {
	byCondition := g.byCondition()
	maxRun := width
	for maxRun > 1 && stripWidth(byCondition, maxRun) > width {
		maxRun--
	}
	var runs []screen.Text
	for c, entries := range byCondition {
		cell := conditionStyles[c].cell
		count, rest := cutRun(len(entries), maxRun)
		runs = append(runs, cell.Tone.Text(strings.Repeat(cell.Text, count)), screen.Faint.Text(rest))
	}
	return screen.Join(runs...)
}

func stripWidth(byCondition [conditionCount][]*entry, maxRun int) int {
	width := 0
	for _, entries := range byCondition {
		count, rest := cutRun(len(entries), maxRun)
		width += count + len(rest)
	}
	return width
}

// cutRun returns how many cells of a run are drawn, and the text that counts the others.
func cutRun(length, maxRun int) (count int, rest string) {
	if length <= maxRun {
		return length, ""
	}
	return maxRun, fmt.Sprintf(" +%d ", length-maxRun)
}

// namedSets has a set for each condition that members of the group are in, the most urgent first.
func (g *group) namedSets() []screen.NamedSet {
	var sets []screen.NamedSet
	for c, entries := range g.byCondition() {
		if len(entries) > 0 {
			names := slices.Sorted(slices.Values(namesOf(entries)))
			sets = append(sets, screen.NamedSet{Title: g.title + ", " + conditionStyles[c].words, Names: names})
		}
	}
	return sets
}

// describe explains the cells of the strip, and says who is in each condition. It only counts those in the commonest.
func (g *group) describe(describeNames report.Describer) []screen.Text {
	byCondition := g.byCondition()
	commonest := slices.MaxFunc(byCondition[:], func(a, b []*entry) int { return len(a) - len(b) })
	heading := []screen.Text{screen.Strong.Text(g.title + "  " + printable.Count(len(g.entries), "cluster"))}
	var others []screen.Text
	for c, entries := range byCondition {
		style := conditionStyles[c]
		count := style.cell.Tone.Textf("%s %d %s", style.cell.Text, len(entries), style.words)
		switch {
		case len(entries) == 0:
		case entries[0] == commonest[0]:
			heading = append(heading, screen.Plain.Text("  "), count)
		default:
			names := slices.Sorted(slices.Values(namesOf(entries)))
			others = append(others, screen.Join(count, screen.Plain.Text(": "+describeNames(names))))
		}
	}
	lines := append([]screen.Text{screen.Join(heading...)}, others...)
	source := g.entries[0].Source
	if !slices.ContainsFunc(g.entries, func(e *entry) bool { return e.Source != source }) {
		lines = append(lines, screen.Faint.Text("from "+source))
	}
	return lines
}
