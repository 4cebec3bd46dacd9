package fields

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"sigs.k8s.io/yaml"

	"fleetdeck/internal/base/printable"
)

// Shown is a Difference made safe to show and to store. A side that is missing is nil.
type Shown struct {
	Path     string
	From, To json.RawMessage
	// Owner is the other manager that would lose the field.
	Owner string
}

// Line is one printable line of a diff. Its Mark is '+', '-', ' ' for context, or 0 for a heading.
type Line struct {
	Mark byte
	Text string
}

func (l Line) String() string {
	if l.Mark == 0 {
		return l.Text
	}
	return string(l.Mark) + " " + l.Text
}

// contextLines is how many unchanged lines are shown around a change in a long value.
const contextLines = 3

// Diff shows the fields of one object that differ.
func Diff(differing []Shown) []Line {
	var lines []Line
	for _, field := range differing {
		lines = append(lines, field.Lines()...)
	}
	return lines
}

// Lines gives the path and then the two values, or a line diff of them if both have several lines.
func (s Shown) Lines() []Line {
	heading := s.Path
	if s.Owner != "" {
		heading += "  (taken from " + s.Owner + ")"
	}
	lines := []Line{{Text: printable.Line(heading)}}
	from := valueText(s.From)
	to := valueText(s.To)
	if from == to { // the same text in different types
		from = string(s.From)
		to = string(s.To)
	}
	if strings.Contains(from, "\n") && strings.Contains(to, "\n") {
		return append(lines, TextDiff(from, to, contextLines)...)
	}
	return slices.Concat(lines, Marked('-', from), Marked('+', to))
}

// valueText writes a value as YAML, and a string without quotes where that is safe to read.
func valueText(value json.RawMessage) string {
	if len(value) == 0 || string(value) == "null" {
		return ""
	}
	var text string
	if err := json.Unmarshal(value, &text); err == nil {
		// Where the eye could miss blanks or a last line break, the quotes stay.
		trimmed := strings.TrimSpace(text)
		isPaddedLine := text != trimmed && !strings.Contains(trimmed, "\n")
		if text == "" || isPaddedLine {
			return string(value)
		}
		return text
	}
	asYAML, err := yaml.JSONToYAML(value)
	if err != nil {
		return string(value)
	}
	if strings.Count(string(asYAML), "\n") == 1 {
		return strings.TrimSuffix(string(asYAML), "\n")
	}
	return string(asYAML)
}

// YAML writes an object with sorted keys.
func YAML(object map[string]any) string {
	if object == nil {
		return ""
	}
	text, err := yaml.Marshal(object)
	if err != nil { // YAML cannot carry some control characters as the library writes them
		text, _ = json.MarshalIndent(object, "", "  ")
		return string(text) + "\n"
	}
	return string(text)
}

// Marked gives each line of text the same mark.
func Marked(mark byte, text string) []Line {
	if text == "" {
		return nil
	}
	var lines []Line
	for _, line := range printable.Lines(text) {
		lines = append(lines, Line{Mark: mark, Text: line})
	}
	return lines
}

// TextDiff compares two texts by line, and keeps context lines around each change.
func TextDiff(from, to string, context int) []Line {
	if from == to {
		return Marked(' ', from)
	}
	diff, err := udiff.ToUnifiedDiff("", "", from, udiff.Lines(from, to), context)
	if err != nil {
		return append(Marked('-', from), Marked('+', to)...)
	}
	endsDiffer := strings.HasSuffix(from, "\n") != strings.HasSuffix(to, "\n")
	marks := map[udiff.OpKind]byte{udiff.Delete: '-', udiff.Insert: '+', udiff.Equal: ' '}
	var lines []Line
	for i, hunk := range diff.Hunks {
		if i > 0 {
			lines = append(lines, Line{Mark: ' ', Text: "..."})
		}
		for _, line := range hunk.Lines {
			text, ended := strings.CutSuffix(line.Content, "\n")
			if !ended && line.Kind != udiff.Equal && endsDiffer {
				text += "  (no line break at the end)"
			}
			lines = append(lines, Line{Mark: marks[line.Kind], Text: printable.Line(text)})
		}
	}
	return lines
}
