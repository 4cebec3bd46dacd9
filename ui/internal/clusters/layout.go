package clusters

import (
	"fmt"

	"fleetdeck/internal/base/printable"
	"fleetdeck/ui/internal/screen"
)

// groupLine is a row that belongs to a group itself, and is drawn across the columns: its heading with its strip,
// or the count of the members that were left out.
type groupLine struct {
	group     *group
	isHeading bool
	// label is the part that the cursor highlights.
	label screen.Text
	strip screen.Text
}

func (l groupLine) draw(theme *screen.Theme, width int, hasCursor bool) string {
	labelWidth := min(screen.Width(l.label.Text)+1, width)
	strip := theme.Cell(l.strip, width-labelWidth)
	if hasCursor {
		return theme.Cell(screen.Cursor.Text(screen.CursorMark+l.label.Text), labelWidth) + strip
	}
	return theme.Cell(l.label.Tone.Text(" "+l.label.Text), labelWidth) + strip
}

// layout is the rows of some groups and of their members.
type layout struct {
	rows []screen.Row
	// groupLines has the rows that are no members, by their index.
	groupLines map[int]groupLine
}

// layoutInputs are what a layout depends on, besides the groups.
type layoutInputs struct {
	rows     *rowMaker
	selected map[string]bool
	atCursor string
	width    int
}

func layOut(groups []*group, in layoutInputs) *layout {
	l := &layout{groupLines: map[int]groupLine{}}
	labels := headingLabels(groups, in.selected, in.width/3)
	const margins = 2
	room := max(in.width-widthOfWidest(labels)-margins, 1)
	for i, g := range groups {
		l.add(g.headingID(), groupLine{group: g, isHeading: true, label: screen.Strong.Text(labels[i]), strip: g.strip(room)})
		listed, omitted := g.listed(in.atCursor)
		l.rows = append(l.rows, in.rows.ofAll(listed)...)
		if omitted > 0 {
			l.add(g.omittedID(), groupLine{group: g, label: screen.Warn.Textf("   and %d more to look at", omitted)})
		}
	}
	return l
}

func (l *layout) add(id string, line groupLine) {
	l.groupLines[len(l.rows)] = line
	l.rows = append(l.rows, screen.Row{ID: id})
}

// headingLabels gives each group its mark, its title and its size, all at one width.
func headingLabels(groups []*group, selected map[string]bool, maxTitleWidth int) []string {
	titles := make([]string, len(groups))
	sizes := make([]string, len(groups))
	for i, g := range groups {
		titles[i] = printable.Line(g.title)
		sizes[i] = g.size(selected)
	}
	titles = screen.Shorten(titles, maxTitleWidth)
	titleWidth := widthOfWidest(titles)
	sizeWidth := widthOfWidest(sizes)
	labels := make([]string, len(groups))
	for i, g := range groups {
		mark := screen.UnfoldedMark
		if g.isFolded {
			mark = screen.FoldedMark
		}
		labels[i] = fmt.Sprintf("%s %s  %*s  ", mark, screen.Fit(titles[i], titleWidth), sizeWidth, sizes[i])
	}
	return labels
}

func widthOfWidest(texts []string) int {
	widest := 0
	for _, text := range texts {
		widest = max(widest, screen.Width(text))
	}
	return widest
}
