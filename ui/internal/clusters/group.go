package clusters

import (
	"fmt"
	"slices"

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

// rowID names one of the rows that belong to the group itself, of which the heading is 0. No member has such a name.
func (g *group) rowID(line int) string { return fmt.Sprintf("\x00%d %s", line, g.title) }

// listed returns the members that have a row. In a folded group those are the most urgent of the ones that stand out,
// and the one at the cursor. omitted counts those that stand out too, and have no row.
func (g *group) listed(atCursor string) (entries []*entry, omitted int) {
	if !g.isFolded {
		return g.entries, 0
	}
	byCondition := g.byCondition()
	standingOut := slices.Concat(byCondition[down], byCondition[unhealthy], byCondition[warned])
	if 2*len(byCondition[pending]) <= len(g.entries) {
		standingOut = append(standingOut, byCondition[pending]...)
	}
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

// strip draws a cell for each member, the most urgent first, in lines of a width.
// If they need more than maxLines, it ends by counting the rest.
func (g *group) strip(width, maxLines int) []screen.Text {
	const restWidth = len(" +1000")
	cells := make([]screen.Text, 0, len(g.entries))
	for c, entries := range g.byCondition() {
		cells = append(cells, slices.Repeat([]screen.Text{conditionStyles[c].cell}, len(entries))...)
	}
	if room := width * maxLines; len(cells) > room {
		cells = append(cells[:room-restWidth], screen.Faint.Textf(" +%d", len(cells)-room+restWidth))
	}
	var lines []screen.Text
	for line := range slices.Chunk(cells, width) {
		lines = append(lines, screen.Join(line...))
	}
	return lines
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
