package rollout

import (
	"slices"
	"strings"

	"fleetdeck/internal/app/report"
	"fleetdeck/ui/internal/screen"
)

// mergedRow is the rows of many members that are equal but for the member.
type mergedRow struct {
	screen.NamedSet
	rows []screen.Row
}

// mergeRows makes one row of those that many members have alike, and also returns what each such row stands for, by its ID.
func mergeRows(headings []string, rows []screen.Row, describe report.Describer) ([]screen.Row, map[string]mergedRow) {
	column := slices.Index(headings, screen.ClusterColumn)
	otherCells := func(row screen.Row) string {
		texts := make([]string, 0, len(row.Cells))
		for i, cell := range row.Cells {
			if i != column && cell.Text != "" {
				texts = append(texts, cell.Text)
			}
		}
		return strings.Join(texts, "  ")
	}
	var shown []screen.Row
	merged := map[string]mergedRow{}
	for _, alike := range report.MergeAlike(rows, otherCells) {
		if len(alike) == 1 {
			shown = append(shown, alike[0])
			continue
		}
		set := screen.NamedSet{Title: otherCells(alike[0])}
		for _, row := range alike {
			set.Names = append(set.Names, row.Cells[column].Text)
		}
		row := screen.Row{ID: "\x00" + set.Title, Cells: slices.Clone(alike[0].Cells)} // no member has such a name
		row.Cells[column] = screen.Strong.Text(describe(set.Names))
		shown = append(shown, row)
		merged[row.ID] = mergedRow{NamedSet: set, rows: alike}
	}
	return shown, merged
}
