package changes

import (
	"fleetdeck/internal/app/report"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

// listRow is the line of one change in the list, such as "● ~ Deployment shop/web    2 of 5".
type listRow struct {
	// flag shows that the change is selected or skipped.
	flag   string
	action screen.Text
	name   screen.Text
	// count says on how many members the change is pending.
	count screen.Text
}

func newListRow(plan *reconcile.Plan, change *reconcile.Change, rowMarks *marks) listRow {
	row := listRow{
		flag:   " ",
		action: screen.ActionTone(change.Action).Text(report.Mark(change.Action)),
		name:   screen.Plain.Text(change.String()),
		count:  screen.Faint.Textf(" %d of %d ", len(change.Members), len(plan.Members)),
	}
	if len(plan.Bundles) > 1 {
		row.count.Text = " " + change.Bundle + " " + row.count.Text
	}
	switch {
	case rowMarks.isKeptHandEdit(change):
		row.action = screen.Faint.Text(report.HandMark)
		row.name.Tone = screen.Faint
	case rowMarks.selected[change.ID]:
		row.flag = screen.SelectedMark
	case rowMarks.isSkipped(change):
		row.flag = "x"
		row.name.Tone = screen.Faint
		row.count.Text = " skipped "
	}
	return row
}

func (r listRow) draw(theme *screen.Theme, width int, atCursor bool) string {
	if !atCursor {
		return r.join(theme, " ", width)
	}
	// The whole line gets the tone of the cursor.
	r.action.Tone = screen.Plain
	r.name.Tone = screen.Plain
	r.count.Tone = screen.Plain
	return theme.Paint(screen.Cursor, r.join(theme, screen.CursorMark, width))
}

// join puts the parts together, and gives the name the width that the others leave.
func (r listRow) join(theme *screen.Theme, gutter string, width int) string {
	const gutterWidth, flagWidth, actionWidth = 1, 2, 2
	countWidth := len(r.count.Text)
	nameWidth := width - gutterWidth - flagWidth - actionWidth - countWidth
	return gutter + r.flag + " " +
		theme.Cell(r.action, actionWidth) + theme.Cell(r.name, nameWidth) + theme.Cell(r.count, countWidth)
}
