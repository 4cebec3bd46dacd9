package screen

import (
	"slices"
	"strings"

	"fleetdeck/internal/base/printable"
)

// HeadingHeight is how many lines of a table stand above its rows.
const HeadingHeight = 1

// ClusterColumn is the heading of a column of member names. A Table keeps the names distinct when it shortens them.
const ClusterColumn = "CLUSTER"

// objectNameColumn is the heading that servers give to the names of objects. Generated names differ at their end, which is kept.
const objectNameColumn = "NAME"

const (
	columnGap = 2

	// A column shrinks no further than these widths, which keep a row's name and state readable.
	minColumnWidth     = 14
	minNameColumnWidth = 22
	minLastColumnWidth = 10

	noColumn = -1
)

// Row is one line of a Table.
type Row struct {
	ID    string
	Cells []Text
}

// Matches reports whether each word of filter occurs in one of the cells. It ignores case.
func (r Row) Matches(filter string) bool {
	const usualCellCount = 16
	texts := make([]string, 0, usualCellCount)
	for _, cell := range r.Cells {
		texts = append(texts, cell.Text)
	}
	return Matches(filter, texts...)
}

// Table is a List with columns. It draws only the visible rows, and leaves out a column whose cells are all empty.
type Table struct {
	List
	headings []string
	rows     []Row
	// fullWidths are the widths at which no cell of a column is cut.
	fullWidths []int
	// shortNames caches the cells of ClusterColumn, shortened to shortNamesWidth.
	shortNames      []string
	shortNamesWidth int
}

// Set replaces the content. Each row must have a cell for each heading.
func (t *Table) Set(headings []string, rows []Row) {
	t.headings = headings
	t.rows = rows
	t.shortNames = nil
	t.fullWidths = make([]int, len(headings))
	ids := make([]string, len(rows))
	for i, row := range rows {
		ids[i] = row.ID
		for column, cell := range row.Cells {
			t.fullWidths[column] = max(t.fullWidths[column], Width(printable.Line(cell.Text)))
		}
	}
	for column, heading := range headings {
		if t.fullWidths[column] > 0 {
			t.fullWidths[column] = max(t.fullWidths[column], Width(heading))
		}
	}
	t.SetIDs(ids)
}

// Draw returns the headings and the rows that fit.
func (t *Table) Draw(theme *Theme, width, height int) []string {
	widths := t.columnWidths(width - 1)
	shortenedColumn := t.shortenNames(widths)
	cells := make([]Text, len(t.headings))
	for column, heading := range t.headings {
		cells[column] = Faint.Text(heading)
	}
	out := []string{" " + joinCells(theme, cells, widths)}
	objectNames := slices.Index(t.headings[:len(widths)], objectNameColumn)
	from, to := t.Window(height - HeadingHeight)
	for i := from; i < to; i++ {
		copy(cells, t.rows[i].Cells)
		if shortenedColumn != noColumn {
			cells[shortenedColumn] = cells[shortenedColumn].Tone.Text(t.shortNames[i])
		}
		if objectNames != noColumn {
			name := cells[objectNames]
			cells[objectNames] = name.Tone.Text(cutMiddle(printable.Line(name.Text), widths[objectNames]))
		}
		if i != t.cursor {
			out = append(out, " "+joinCells(theme, cells, widths))
			continue
		}
		for column := range cells {
			cells[column] = cells[column].inTone(Plain) // the whole line gets the tone of the cursor
		}
		out = append(out, theme.Paint(Cursor, Fit(CursorMark+joinCells(theme, cells, widths), width)))
	}
	return out
}

// ShownMembers implements MemberShower, for a table with a ClusterColumn.
func (t *Table) ShownMembers() []string {
	column := slices.Index(t.headings, ClusterColumn)
	var names []string
	for i := t.top; i < t.windowEnd(); i++ {
		if cells := t.rows[i].Cells; 0 <= column && column < len(cells) {
			names = append(names, cells[column].Text)
		}
	}
	return names
}

// DrawWithTitle draws the table below a title.
func (t *Table) DrawWithTitle(theme *Theme, width, height int, title string) []string {
	out := []string{theme.Cell(Accent.Text(" "+title), width)}
	return append(out, t.Draw(theme, width, height-1)...)
}

// DrawWithDetail draws the table above a detail. See Theme.WithDetail.
func (t *Table) DrawWithDetail(theme *Theme, width, height int, detail Detail) []string {
	return theme.WithDetail(width, height, detail, func(height int) []string { return t.Draw(theme, width, height) })
}

// columnWidths returns the widths of as many columns as fit into total. It drops columns from the right.
func (t *Table) columnWidths(total int) []int {
	nameColumn := max(slices.Index(t.headings, ClusterColumn), 0)
	for count := len(t.fullWidths); count > 0; count-- {
		if widths, fits := shrinkColumns(t.fullWidths[:count], nameColumn, total); fits {
			return widths
		}
	}
	return nil
}

// shortenNames fills shortNames if ClusterColumn is shown at less than its full width, and returns that column.
// Otherwise it returns noColumn.
func (t *Table) shortenNames(widths []int) (column int) {
	column = slices.Index(t.headings, ClusterColumn)
	isShown := 0 <= column && column < len(widths)
	if !isShown || widths[column] == t.fullWidths[column] {
		return noColumn
	}
	if t.shortNames == nil || t.shortNamesWidth != widths[column] {
		names := make([]string, len(t.rows))
		for i, row := range t.rows {
			names[i] = row.Cells[column].Text
		}
		t.shortNames = Shorten(names, widths[column])
		t.shortNamesWidth = widths[column]
	}
	return column
}

// shrinkColumns takes room from the widest columns first, until all fit into total or none can shrink further.
func shrinkColumns(fullWidths []int, nameColumn, total int) (widths []int, fits bool) {
	widths = make([]int, len(fullWidths))
	needed := -columnGap // no gap follows the last column
	for column, full := range fullWidths {
		widths[column] = min(full, total)
		if widths[column] > 0 {
			needed += widths[column] + columnGap
		}
	}
	for ; needed > total; needed-- {
		widest := widestShrinkableColumn(widths, nameColumn, total)
		if widest == noColumn {
			return nil, false
		}
		widths[widest]--
	}
	return widths, true
}

// widestShrinkableColumn returns the widest column that is above its minimum, and among equals the last.
func widestShrinkableColumn(widths []int, nameColumn, total int) int {
	widest := noColumn
	for column, width := range widths {
		minimum := minColumnWidth
		switch column {
		case nameColumn:
			minimum = min(minNameColumnWidth, total/3)
		case len(widths) - 1:
			minimum = minLastColumnWidth
		}
		isWidest := widest == noColumn || width >= widths[widest]
		if width > minimum && isWidest {
			widest = column
		}
	}
	return widest
}

// joinCells draws one line of a table. It leaves out the columns that have no width.
func joinCells(theme *Theme, cells []Text, widths []int) string {
	parts := make([]string, 0, len(widths))
	for column, width := range widths {
		if width > 0 {
			parts = append(parts, theme.Cell(cells[column], width))
		}
	}
	return strings.Join(parts, strings.Repeat(" ", columnGap))
}
