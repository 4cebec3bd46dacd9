package kinds

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/app/matrix"
	"fleetdeck/ui/internal/screen"
)

// answerCells each have a symbol, a blank and a word.
var answerCells = map[matrix.Answer]screen.Text{
	matrix.Served:        screen.Good.Text("✓ served"),
	matrix.OtherVersion:  screen.Warn.Text("~ other"),
	matrix.Absent:        screen.Bad.Text("- absent"),
	matrix.Unknown:       screen.Faint.Text("? unknown"),
	matrix.SchemaPending: screen.Faint.Text("… reading"),
	matrix.SchemaUnknown: screen.Warn.Text("? schema"),
	matrix.OtherSchema:   screen.Warn.Text("≠ schema"),
}

// cellOf numbers the other schemas of a kind from the second on.
func cellOf(answer matrix.Answer) screen.Text {
	if answer > matrix.OtherSchema {
		cell := answerCells[matrix.OtherSchema]
		return cell.Tone.Textf("%s %d", cell.Text, answer.SchemaIndex())
	}
	return answerCells[answer]
}

func widestCell(rows []*matrix.Row) int {
	schemaCount := 0
	for _, row := range rows {
		schemaCount = max(schemaCount, len(row.Schemas))
	}
	return max(minHeadingWidth, screen.Width(cellOf(matrix.SchemaAnswer(schemaCount-1)).Text))
}

// answerCell gives the answer of a column. Where the others differ among themselves, it gives the exceptions:
// by name if they fit, and else by number.
func answerCell(answers *matrix.Matrix, row *matrix.Row, c *column) screen.Text {
	if !c.isOthers {
		return cellOf(answers.Answer(row, c.members[0]))
	}
	shares, isMixed := answers.Exceptions(row, c.members)
	first := cellOf(shares[0].Answer)
	if !isMixed {
		return first
	}
	var named, counted []string
	for _, share := range shares {
		symbol, word, _ := strings.Cut(cellOf(share.Answer).Text, " ")
		asManyAsCouldFit := share.Members[:min(len(share.Members), c.width)]
		named = append(named, symbol+" "+strings.Join(asManyAsCouldFit.Names(), ", "))
		counted = append(counted, fmt.Sprintf("%s %d %s", symbol, len(share.Members), word))
	}
	if text := strings.Join(named, "  "); screen.Width(text) < c.width {
		return first.Tone.Text(text)
	}
	text := strings.Join(counted, "  ")
	if example := text + ": " + shares[0].Members.Example(); len(shares) == 1 && screen.Width(example) < c.width {
		return first.Tone.Text(example)
	}
	return first.Tone.Text(text)
}

// countCell says on how many members a kind is served.
func countCell(row *matrix.Row, memberCount int) screen.Text {
	tone := screen.Faint
	if row.Differs {
		tone = screen.Plain
	}
	return tone.Textf(" %d/%d", row.Serving, memberCount)
}

func widestLabel(rows []*matrix.Row) int {
	widest := 0
	for _, row := range rows {
		width := screen.Width(row.Name)
		if note := row.Note(); note != "" {
			width += len(note) + 1
		}
		widest = max(widest, width)
	}
	return widest
}

// minGroupWidth is what is left of a group that has been cut, with its slash.
const minGroupWidth = 3

// drawLabel draws a kind, and at the right edge when it is removed. Where room is short, that is just "! 1.25".
func drawLabel(theme *screen.Theme, row *matrix.Row, width int) string {
	note := row.Note()
	if note == "" {
		return drawKind(theme, row.GroupVersionKind, width)
	}
	note = " " + note + " "
	if screen.Width(row.Kind)+1+minGroupWidth+len(row.Version)+len(note) > width {
		note = " ! " + cmp.Or(row.Lifecycle.RemovedIn, row.Lifecycle.DeprecatedIn, "scope") + " "
	}
	noteWidth := min(len(note), width/2)
	return drawKind(theme, row.GroupVersionKind, width-noteWidth) + theme.Cell(screen.Warn.Text(note), noteWidth)
}

// drawKind draws a kind and its API version, such as "Deployment apps/v1".
// It cuts the end of the group first, since the version is what tells two rows of one kind apart.
func drawKind(theme *screen.Theme, gvk schema.GroupVersionKind, width int) string {
	maxKindWidth := max(width-len(gvk.Version)-minGroupWidth, width/2)
	kindWidth := min(screen.Width(gvk.Kind)+1, maxKindWidth) // with the space after it
	groupWidth := width - kindWidth - len("/") - len(gvk.Version)
	apiVersion := gvk.Version
	if gvk.Group != "" && groupWidth > 0 {
		apiVersion = strings.TrimSpace(screen.Fit(gvk.Group, groupWidth)) + "/" + gvk.Version
	}
	return theme.Cell(screen.Plain.Text(gvk.Kind), kindWidth-1) + " " + theme.Cell(screen.Faint.Text(apiVersion), width-kindWidth)
}
