package changes

import (
	"fmt"
	"strings"

	"fleetdeck/internal/app/review"
	"fleetdeck/internal/base/printable"
	"fleetdeck/ui/internal/screen"
)

const (
	seenMark    = "•"
	skippedMark = "x"
)

// listRow is one line of the list, such as "● ~ Deployment shop/web    +1 -1  2 of 5".
type listRow struct {
	// flag shows that the row is selected, skipped or seen.
	flag   screen.Text
	action screen.Text
	// names are ever shorter ways to name the row.
	names    []string
	nameTone screen.Tone
	// notice is what sets the row apart, such as its variants.
	notice screen.Text
	size   string
	// count says on how many members the row is pending. It gives way to the name, at once if that is all of them.
	count   string
	isOnAll bool
}

func newListRow(line entry, memberCount int, rowMarks *marks) listRow {
	var row listRow
	if line.kind == groupEntry {
		row = newGroupRow(line.groups[0], memberCount, rowMarks)
	} else {
		row = newHeadingRow(line)
	}
	changes := review.Changes(line.groups)
	switch {
	case rowMarks.areSkipped(line.groups):
		row.flag = screen.Plain.Text(skippedMark)
		row.nameTone = screen.Faint
		row.notice = screen.Faint.Text("skipped")
	case rowMarks.selected.hasAll(changes):
		row.flag = screen.Plain.Text(screen.SelectedMark)
	case rowMarks.seen.hasAll(changes):
		row.flag = screen.Faint.Text(seenMark)
	}
	return row
}

func newGroupRow(group *review.Group, memberCount int, rowMarks *marks) listRow {
	group = rowMarks.asListed(group)
	kind := group.ShortKind()
	row := listRow{
		action:  screen.ActionTone(group.Action).Text(group.Mark()),
		names:   []string{printable.Object(kind, group.Namespace, group.Name), kind + " " + group.Name},
		size:    group.Size(),
		count:   fmt.Sprintf("%d of %d", len(group.Members), memberCount),
		isOnAll: len(group.Members) >= memberCount,
	}
	if kind == "CRD" {
		plural, _, _ := strings.Cut(group.Name, ".")
		row.names = append(row.names, kind+" "+plural)
	}
	switch held := group.Changes[0].Held; {
	case group.VariantCount() > 1:
		row.notice = screen.Warn.Text(printable.Count(group.VariantCount(), "variant"))
	case held != "":
		row.notice = screen.Bad.Text(string(held))
	case group.HasOddValues():
		row.notice = screen.Warn.Text("odd value")
	}
	if skipped := len(rowMarks.skippedMembers(group)); skipped > 0 {
		row.notice = screen.Warn.Textf("%d skipped", skipped)
	}
	if group.IsHandEdit {
		row.action.Tone = screen.Faint
		row.nameTone = screen.Faint
		row.size = ""
	}
	return row
}

func newHeadingRow(line entry) listRow {
	row := listRow{action: screen.Accent.Text(screen.UnfoldedMark)}
	if line.isFolded {
		row.action.Text = screen.FoldedMark
	}
	if line.kind == labelsEntry {
		count := len(line.groups)
		row.names = []string{
			fmt.Sprintf("%d change only labels or annotations", count), fmt.Sprintf("%d change only labels", count),
		}
		return row
	}
	row.names = []string{line.bundle}
	row.nameTone = screen.Accent
	row.count = printable.Count(len(line.groups), "change")
	return row
}

func (r listRow) draw(theme *screen.Theme, width int, atCursor bool) string {
	const startWidth = 5 // the cursor, the flag and the action, with their blanks
	name, figures := r.fit(width - startWidth)
	parts := []screen.Text{
		r.flag.Tone.Text(screen.Fit(r.flag.Text, 2)),
		r.action.Tone.Text(screen.Fit(r.action.Text, 2)),
		r.nameTone.Text(name),
	}
	line := screen.Join(append(parts, figures...)...)
	if atCursor {
		return theme.Cell(screen.Cursor.Text(screen.CursorMark+line.Text), width)
	}
	return " " + theme.Cell(line, width-1)
}

// fit returns the longest name that fits beside the figures, padded up to them. If none does, it cuts the middle of the shortest.
func (r listRow) fit(width int) (name string, figures []screen.Text) {
	figures = r.figures(true)
	room := width - screen.Width(screen.Join(figures...).Text)
	wanted := r.names[len(r.names)-1]
	if r.isOnAll {
		wanted = r.names[0]
	}
	if screen.Width(printable.Line(wanted)) > room {
		figures = r.figures(false)
		room = width - screen.Width(screen.Join(figures...).Text)
	}
	for _, name = range r.names {
		if screen.Width(printable.Line(name)) <= room {
			break
		}
	}
	return screen.Fit(screen.Shorten([]string{name}, room)[0], room), figures
}

func (r listRow) figures(withCount bool) []screen.Text {
	all := []screen.Text{r.notice, screen.Faint.Text(r.size)}
	if strings.Contains(r.size, "!") {
		all[1].Tone = screen.Bad
	}
	if withCount {
		all = append(all, screen.Faint.Text(r.count))
	}
	var figures []screen.Text
	for _, figure := range all {
		if figure.Text != "" {
			figures = append(figures, figure.Tone.Text(" "+figure.Text+" "))
		}
	}
	return figures
}
