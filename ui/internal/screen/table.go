package screen

import (
	"slices"
	"strings"

	"fleetdeck/internal/printable"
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

// widths takes room from the widest columns first, and drops the last ones when that is not enough.
func (t *Table) widths(total int) []int {
	const narrowest = 10
	widths := slices.Clone(t.natural)
	for i := range widths {
		widths[i] = min(widths[i], total)
	}
	for len(widths) > 0 {
		need := -gap
		for _, width := range widths {
			if width > 0 {
				need += width + gap
			}
		}
		switch widest := slices.Max(widths); {
		case need <= total:
			return widths
		case widest > narrowest:
			for i := len(widths) - 1; ; i-- {
				if widths[i] == widest {
					widths[i]--
					break
				}
			}
		default:
			widths = widths[:len(widths)-1]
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
