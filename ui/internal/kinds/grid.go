package kinds

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"fleetdeck/internal/app/matrix"
	"fleetdeck/internal/base/roster"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/screen"
)

const (
	preferredLabelWidth = 32
	labelPadding        = 4
)

// sharing says when members that answer alike have one column.
type sharing int

const (
	shareIfCrowded sharing = iota
	shareAlways
	shareNever
)

// arrangement is how the operator wants the columns.
type arrangement struct {
	sharing sharing
	// areOthersOpen gives each cohort a column, however many there are.
	areOthersOpen bool
	// opened names the members whose shared column has been opened.
	opened map[string]bool
}

// grid has a row for each kind, a column for each member or cohort, and a cursor on one cell.
// It draws only the visible cells. The headings of the columns and the labels of the rows never scroll away.
type grid struct {
	matrix    *matrix.Matrix
	rows      []*matrix.Row
	rowCursor screen.List
	columns   columnSet

	// isCrowded is true if the members are more than a few and do not fit.
	// sharesColumns is true if those that answer alike have one column.
	isCrowded, sharesColumns bool
	// isSummary is true if the rows that differ come first, and each row counts the members that serve it.
	isSummary bool
	// labelWidth and countWidth are the widths of what lies left of the columns.
	width, labelWidth, countWidth int
}

// layOut replaces the content, and divides a width between the labels and the columns.
func (g *grid) layOut(answers *matrix.Matrix, rows []*matrix.Row, wish arrangement, width int) {
	g.matrix = answers
	g.width = width
	g.columns.matrix = answers
	g.columns.headings.update(answers.Members, width)
	g.columns.minWidth = widestCell(rows)

	fullLabelWidth := max(widestLabel(rows)+labelPadding, preferredLabelWidth)
	minLabelWidth := min(fullLabelWidth, width*2/5)
	memberWidth := max(g.columns.headings.width, g.columns.minWidth) + columnPadding
	isMany := len(answers.Members) > roster.MaxListed
	g.isCrowded = isMany && minLabelWidth+memberWidth*len(answers.Members) > width
	g.sharesColumns = wish.sharing == shareAlways || wish.sharing == shareIfCrowded && g.isCrowded
	columns := g.newColumns(rows, wish)

	g.isSummary = g.isCrowded || g.sharesColumns
	g.countWidth = 0
	if g.isSummary {
		g.countWidth = 2*len(strconv.Itoa(len(answers.Members))) + len("/") + columnPadding
		matrix.SortDifferingFirst(rows)
	}
	// The labels may take two fifths of the width, or all that the columns leave.
	room := width - g.countWidth
	g.labelWidth = min(fullLabelWidth, max(minLabelWidth, room-g.columns.widthUpTo(columns, room)))
	if g.sharesColumns && isMany && !wish.areOthersOpen && len(wish.opened) == 0 {
		columns = g.columns.mergeOverflow(columns, room-g.labelWidth)
	}
	g.columns.set(columns)
	g.setRows(rows)
}

func (g *grid) newColumns(rows []*matrix.Row, wish arrangement) []*column {
	cohorts := []matrix.Cohort{g.matrix.Members}
	if g.sharesColumns {
		cohorts = g.matrix.Cohorts(rows)
	}
	var columns []*column
	for _, cohort := range cohorts {
		var closed matrix.Cohort
		start := len(columns)
		for i, member := range cohort {
			if g.sharesColumns && !wish.opened[member.Name] {
				closed = append(closed, member)
			} else {
				columns = append(columns, &column{members: cohort[i : i+1]})
			}
		}
		if len(closed) > 0 {
			columns = slices.Insert(columns, start, &column{members: closed})
		}
	}
	return columns
}

func (g *grid) setRows(rows []*matrix.Row) {
	g.rows = rows
	names := make([]string, len(rows))
	for i, row := range rows {
		names[i] = row.Name
	}
	g.rowCursor.SetIDs(names)
}

// otherSharing returns the setting that turns shared columns into one for each member, or back.
func (g *grid) otherSharing() sharing {
	switch {
	case g.sharesColumns != g.isCrowded:
		return shareIfCrowded
	case g.sharesColumns:
		return shareNever
	}
	return shareAlways
}

func (g *grid) hasCells() bool { return len(g.rows) > 0 && len(g.columns.list) > 0 }

// current returns the row and the column at the cursor. The grid must have cells.
func (g *grid) current() (*matrix.Row, *column) {
	return g.rows[g.rowCursor.Index()], g.columns.current()
}

func (g *grid) move(action keymap.Action) {
	switch action {
	case keymap.Left:
		g.columns.cursor.Move(keymap.Up)
	case keymap.Right:
		g.columns.cursor.Move(keymap.Down)
	default:
		g.rowCursor.Move(action)
	}
}

func (g *grid) click(x, linesBelowCursor int) {
	g.rowCursor.Click(x, linesBelowCursor)
	g.columns.click(x - g.labelWidth - g.countWidth)
}

// scroll brings the column at the cursor into sight. The grid must have cells.
func (g *grid) scroll() { g.columns.scroll(g.width - g.labelWidth - g.countWidth) }

// draw returns the line of headings and the visible rows. It comes after scroll.
func (g *grid) draw(theme *screen.Theme, height int, labelHeading string) []string {
	out := []string{g.drawHeadings(theme, labelHeading)}
	from, to := g.rowCursor.Window(height - 1)
	for index := from; index < to; index++ {
		out = append(out, g.drawRow(theme, index))
	}
	return out
}

func (g *grid) drawHeadings(theme *screen.Theme, labelHeading string) string {
	if count := len(g.columns.list); len(g.columns.visible()) < count {
		labelHeading += fmt.Sprintf("  %d-%d of %d", g.columns.first+1, g.columns.end, count)
	}
	line := theme.Cell(screen.Faint.Text(labelHeading), g.labelWidth) + theme.Cell(screen.Faint.Text(" ON"), g.countWidth)
	for _, each := range g.columns.visible() {
		line += theme.Cell(screen.Strong.Text(" "+each.heading), each.width-1) + " "
	}
	return line
}

func (g *grid) drawRow(theme *screen.Theme, index int) string {
	row := g.rows[index]
	var line strings.Builder
	line.WriteString(g.rowCursor.Gutter(index) + drawLabel(theme, row, g.labelWidth-1))
	line.WriteString(theme.Cell(countCell(row, len(g.matrix.Members)), g.countWidth))
	for _, each := range g.columns.visible() {
		cell := answerCell(g.matrix, row, each)
		gutter := " "
		if index == g.rowCursor.Index() && each == g.columns.current() {
			cell.Tone = screen.Cursor
			gutter = screen.CursorMark
		}
		line.WriteString(theme.Cell(cell.Tone.Text(gutter+cell.Text), each.width))
	}
	return line.String()
}
