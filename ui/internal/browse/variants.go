package browse

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"fleetdeck/internal/app/compare"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/screen"
)

const (
	// maxNotes is how many lines below its title a comparison spends on the members that have no row.
	maxNotes = 4
	allLines = math.MaxInt
)

var variantHeadings = []string{"VARIANT", "COUNT", "CLUSTERS", "DIFFERS IN"}

// variantID is the variant's first member, which changes less than its number as further members answer.
func variantID(variant compare.Variant) string { return variant.Names[0] }

func variantRow(index int, variant compare.Variant) screen.Row {
	mark := screen.Good.Text("✓ 1")
	tone := screen.Plain
	if index > 0 {
		mark = screen.Warn.Textf("≠ %d", index+1)
		tone = screen.Warn
	}
	return screen.Row{ID: variantID(variant), Cells: []screen.Text{
		mark,
		screen.Plain.Text(strconv.Itoa(len(variant.Names))),
		tone.Text(variant.Description),
		screen.Plain.Text(variant.Summary),
	}}
}

// variantMatches looks for a filter in the names of a variant's members, and in its fields and their values.
func variantMatches(filter string, variant compare.Variant) bool {
	if filter == "" {
		return true
	}
	texts := append(slices.Clone(variant.Names), variant.Description)
	for _, field := range variant.Fields {
		texts = append(texts, field.Path, string(field.To))
	}
	return screen.Matches(filter, texts...)
}

func variantTitle(result *compare.Result, index int) screen.Text {
	if index == 0 {
		return screen.Strong.Text("variant 1, without what servers fill in")
	}
	other := screen.Good.Textf("+ variant %d: %s", index+1, result.Variants[index].Description)
	return screen.Join(screen.Bad.Text("- variant 1"), screen.Plain.Text(", "), other)
}

// variantLines returns up to limit lines of how a variant differs from the largest, or of the content of the largest.
func variantLines(result *compare.Result, index, limit int) []screen.Text {
	if index > 0 {
		diff := result.Variants[index].Diff
		return screen.DiffLines(diff[:min(limit, len(diff))])
	}
	lines := strings.SplitAfterN(result.YAML, "\n", min(limit, len(result.YAML))+1)
	return screen.YAMLLines(strings.Join(lines[:min(limit, len(lines))], ""))
}

// comparisonNote tells of members that have no variant, or that could not be compared like the rest.
type comparisonNote struct {
	compare.Set
	tone               screen.Tone
	mark, title, cause string
}

func (n comparisonNote) line() screen.Text {
	return n.tone.Text(printable.Join(": ", n.mark+" "+n.title+" on "+n.Description, n.cause))
}

func comparisonNotes(result *compare.Result) []comparisonNote {
	notes := []comparisonNote{
		{Set: result.Missing, tone: screen.Warn, mark: "-", title: "Missing"},
		{Set: result.Waiting, tone: screen.Faint, mark: "…", title: "No answer yet"},
	}
	for _, note := range result.Unread {
		notes = append(notes, comparisonNote{Set: note.Set, tone: screen.Bad, mark: "✗", title: "Not read", cause: note.Text})
	}
	for _, note := range result.OtherVersions {
		notes = append(notes, comparisonNote{Set: note.Set, tone: screen.Plain, mark: "~", title: "Read as " + note.Text})
	}
	for _, note := range result.NotCompared {
		cause := note.String()
		notes = append(notes, comparisonNote{Set: note.Set, tone: screen.Plain, mark: "~", title: "Not compared", cause: cause})
	}
	return slices.DeleteFunc(notes, func(note comparisonNote) bool { return len(note.Names) == 0 })
}

// comparisonHeader returns the title of a comparison, and as many of its notes as may stand below that.
func comparisonHeader(s *screen.State, result *compare.Result) []screen.Text {
	lines := []screen.Text{screen.Accent.Text(result.Headline())}
	notes := comparisonNotes(result)
	for i, note := range notes {
		if i == maxNotes-1 && len(notes) > maxNotes {
			return append(lines, screen.Bad.Textf("… and %d more. %s", len(notes)-i, s.KeyHint(keymap.Names, "list them")))
		}
		lines = append(lines, note.line())
	}
	return lines
}
