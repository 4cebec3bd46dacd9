package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"fleetdeck/internal/app/matrix"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/base/roster"
	"fleetdeck/internal/k8s/fields"
)

const (
	// kindsPipeWidth is the width that the table of kinds may take where there is no terminal.
	kindsPipeWidth = 160
	// minCohortColumns is how many cohorts get a column, however narrow the terminal is.
	minCohortColumns = 4
	// maxExceptionsNamed is how many members a cell of the column "others" names for one answer.
	maxExceptionsNamed = 3
)

// kindsColumn is a heading, and a cell for each row.
type kindsColumn []string

func newKindsColumn(heading string, rows []*matrix.Row, cell func(*matrix.Row) string) kindsColumn {
	column := kindsColumn{heading}
	for _, row := range rows {
		column = append(column, cell(row))
	}
	return column
}

// printKinds prints a column for each member if they are few, fit, or wide is set. Otherwise cohorts share columns.
func printKinds(out *output, answers *matrix.Matrix, rows []*matrix.Row, wide bool) {
	width := kindsPipeWidth
	if terminalWidth, _, err := term.GetSize(int(out.file.Fd())); err == nil && terminalWidth > 0 {
		width = terminalWidth
	}
	if notes := noteColumns(rows); notes != nil {
		width -= columnGap + widthOfColumns(notes)
	}
	columns := kindLabelColumns(rows)
	for _, member := range answers.Members {
		columns = append(columns, answerColumn(matrix.MemberHeading(member), answers, rows, matrix.Cohort{member}))
	}
	if wide || len(answers.Members) <= roster.MaxListed || widthOfColumns(columns) <= width {
		printKindsColumns(out, columns, rows)
	} else {
		printCohorts(out, answers, rows, width)
	}
	for _, row := range rows {
		printSchemaDifferences(out, answers, row)
	}
}

// printCohorts prints the rows that differ first. Below the table it says who is in a column, where the heading does not.
func printCohorts(out *output, answers *matrix.Matrix, rows []*matrix.Row, width int) {
	rows = slices.Clone(rows)
	matrix.SortDifferingFirst(rows)
	serving := func(row *matrix.Row) string { return fmt.Sprintf("%d/%d", row.Serving, len(answers.Members)) }
	columns := append(kindLabelColumns(rows), newKindsColumn("ON", rows, serving))
	var legend []string
	uses := map[string]int{}
	cohorts := answers.Cohorts(rows)
	for i, members := range cohorts {
		heading := answers.Heading(members)
		uses[heading]++
		if uses[heading] > 1 {
			heading += fmt.Sprintf(" #%d", uses[heading])
		}
		column := answerColumn(heading, answers, rows, members)
		// It is counted twice, to leave as much room again for the column of the others.
		hasRoom := i < minCohortColumns || widthOfColumns(append(slices.Clip(columns), column, column)) <= width
		takesTheRest := !hasRoom && i < len(cohorts)-1
		if takesTheRest {
			members = matrix.Merge(cohorts[i:])
			column = answerColumn(matrix.OthersHeading(members), answers, rows, members)
		}
		columns = append(columns, column)
		legend = append(legend, explainHeading(column[0], members, answers.Roster())...)
		if takesTheRest {
			break
		}
	}
	printKindsColumns(out, columns, rows)
	if len(legend) > 0 && len(rows) > 0 {
		out.line("")
		for _, line := range legend {
			out.line(line)
		}
	}
}

// explainHeading returns a line on who is in a column, or none if its heading says all, as "50 · v1.24" may.
func explainHeading(heading string, members matrix.Cohort, all *roster.Roster) []string {
	description := all.DescribeExactly(members.Names())
	_, shared, _ := strings.Cut(heading, " · ")
	isPlain := description == printable.Join(", ", shared, fmt.Sprintf("all %d", len(members)))
	if len(members) == 1 || isPlain {
		return nil
	}
	return []string{heading + ": " + description}
}

func kindLabelColumns(rows []*matrix.Row) []kindsColumn {
	return []kindsColumn{
		newKindsColumn("APIVERSION", rows, func(row *matrix.Row) string { return row.GroupVersion().String() }),
		newKindsColumn("KIND", rows, func(row *matrix.Row) string { return row.Kind }),
	}
}

// answerColumn gives the answer of some members. Where they differ, it names those whose answer is not the commonest.
func answerColumn(heading string, answers *matrix.Matrix, rows []*matrix.Row, members matrix.Cohort) kindsColumn {
	return newKindsColumn(heading, rows, func(row *matrix.Row) string {
		shares, isMixed := answers.Exceptions(row, members)
		if !isMixed {
			return shares[0].Answer.String()
		}
		var parts []string
		for _, share := range shares {
			parts = append(parts, share.Answer.String()+": "+printable.FirstFew(share.Members.Names(), maxExceptionsNamed))
		}
		return strings.Join(parts, "; ")
	})
}

func widthOfColumns(columns []kindsColumn) int {
	total := -columnGap // none follows the last column
	for _, column := range columns {
		widest := 0
		for _, cell := range column {
			widest = max(widest, ansi.StringWidth(cell))
		}
		total += widest + columnGap
	}
	return total
}

// noteColumns returns the column that says when a kind is removed, or none if no row has a note.
func noteColumns(rows []*matrix.Row) []kindsColumn {
	if !slices.ContainsFunc(rows, func(row *matrix.Row) bool { return row.Note() != "" }) {
		return nil
	}
	return []kindsColumn{newKindsColumn("NOTE", rows, (*matrix.Row).Note)}
}

// printKindsColumns prints the columns, and then the notes.
func printKindsColumns(out *output, columns []kindsColumn, rows []*matrix.Row) {
	lines := make([][]string, len(rows)+1)
	for _, column := range slices.Concat(columns, noteColumns(rows)) {
		for i, cell := range column {
			lines[i] = append(lines[i], cell)
		}
	}
	out.table(lines)
}

// printSchemaDifferences prints how each of a kind's other schemas differs from the commonest.
func printSchemaDifferences(out *output, answers *matrix.Matrix, row *matrix.Row) {
	holders := answers.SchemaHolders(row)
	for i := 1; i < len(holders); i++ {
		out.line("")
		out.line(fmt.Sprintf("%s: %s", row.Name, matrix.SchemaAnswer(i)))
		out.diff("  ", []fields.Line{
			{Mark: '-', Text: printable.Line("on " + answers.Roster().DescribeExactly(holders[0]))},
			{Mark: '+', Text: printable.Line("on " + answers.Roster().DescribeExactly(holders[i]))},
		})
		out.diff("  ", fields.Diff(row.Schemas[0].Differences(row.Schemas[i])))
	}
}
