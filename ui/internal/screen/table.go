package screen

import (
	"slices"
	"strings"

	"fleetdeck/internal/base/printable"
)

// Row is one line of a Table.
type Row struct {
	ID    string
	Cells []Text
}

// Table draws only the rows in sight. A column with nothing in it is left out.
type Table struct {
	List
	headings []string
	rows     []Row
	natural  []int
	// short holds the column headed ClusterColumn, shortened to shortWidth.
	short      []string
	shortWidth int
}

// ClusterColumn heads a column of members' names, which stay distinct when it is narrow.
const ClusterColumn = "CLUSTER"

// Set replaces the content. Each row has a cell for each heading.
func (t *Table) Set(headings []string, rows []Row) {
	t.headings, t.rows, t.natural, t.short = headings, rows, make([]int, len(headings)), nil
	ids := make([]string, len(rows))
	for i, row := range rows {
		ids[i] = row.ID
		for column, cell := range row.Cells {
			t.natural[column] = max(t.natural[column], Width(printable.Line(cell.Text)))
		}
	}
	for column, heading := range headings {
		if t.natural[column] > 0 {
			t.natural[column] = max(t.natural[column], Width(heading))
		}
	}
	t.SetIDs(ids)
}

const gap = 2

// widths takes room from the widest columns first, down to a floor that keeps a row's name
// and state readable. When that is not enough, it drops the last column and starts again.
func (t *Table) widths(total int) []int {
	const floor, nameFloor, lastFloor = 14, 22, 10
	name := max(slices.Index(t.headings, ClusterColumn), 0)
	for count := len(t.natural); count > 0; count-- {
		widths, excess := make([]int, count), -gap-total
		for i := range widths {
			if widths[i] = min(t.natural[i], total); widths[i] > 0 {
				excess += widths[i] + gap
			}
		}
		for ; excess > 0; excess-- {
			widest := -1
			for i, width := range widths {
				least := floor
				switch i {
				case name:
					least = min(nameFloor, total/3)
				case count - 1:
					least = lastFloor
				}
				if width > least && (widest < 0 || width >= widths[widest]) {
					widest = i
				}
			}
			if widest < 0 {
				break
			}
			widths[widest]--
		}
		if excess <= 0 {
			return widths
		}
	}
	return nil
}

// Draw returns the headings and the rows that fit.
func (t *Table) Draw(theme *Theme, width, height int) []string {
	widths := t.widths(width - 1)
	names := slices.Index(t.headings, ClusterColumn)
	if names >= len(widths) || names >= 0 && widths[names] == t.natural[names] {
		names = -1
	}
	if names >= 0 && (t.short == nil || t.shortWidth != widths[names]) {
		all := make([]string, len(t.rows))
		for i, row := range t.rows {
			all[i] = row.Cells[names].Text
		}
		t.short, t.shortWidth = Shorten(all, widths[names]), widths[names]
	}
	line := func(cell func(column int) Text) string {
		var parts []string
		for column, width := range widths {
			if width > 0 {
				parts = append(parts, theme.Cell(cell(column), width))
			}
		}
		return strings.Join(parts, strings.Repeat(" ", gap))
	}
	out := []string{" " + line(func(column int) Text { return Text{t.headings[column], Faint} })}
	from, to := t.Window(height - 1)
	for i := from; i < to; i++ {
		text := t.Gutter(i) + line(func(column int) Text {
			cell := t.rows[i].Cells[column]
			if column == names {
				cell.Text = t.short[i]
			}
			if i == t.index {
				cell.Tone = Plain
			}
			return cell
		})
		if i == t.index {
			text = theme.Paint(Cursor, Fit(text, width))
		}
		out = append(out, text)
	}
	return out
}
