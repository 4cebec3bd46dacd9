package fields

import (
	"encoding/json"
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

// Line is one printable line of a diff. Its Mark is '+', '-', ' ' for context, '!' for a caution, or 0 for a heading.
type Line struct {
	Mark byte
	Text string
	// Picked are the words of Text that the other side of the change does not have.
	Picked []Range
	// Comment follows the text, as in YAML.
	Comment string
	// Path is that of the field which the line shows, if it shows one.
	Path string
}

// CommentMark stands between the text of a line and its comment.
const CommentMark = "  # "

// MarkWidth is how many bytes String puts before the text of a line that has a mark.
const MarkWidth = 2

func (l Line) String() string {
	switch {
	case l.Mark == 0:
		return l.Text
	case l.Comment != "":
		return string(l.Mark) + " " + l.Text + CommentMark + l.Comment
	}
	return string(l.Mark) + " " + l.Text
}

// contextLines is how many unchanged lines are shown around a change in a long value.
const contextLines = 3

// elision stands for the unchanged lines that are left out.
const elision = "..."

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
			lines = append(lines, Line{Mark: ' ', Text: elision})
		}
		for _, line := range hunk.Lines {
			text, ended := strings.CutSuffix(line.Content, "\n")
			if !ended && line.Kind != udiff.Equal && endsDiffer {
				text += "  (no line break at the end)"
			}
			lines = append(lines, Line{Mark: marks[line.Kind], Text: printable.Line(text)})
		}
	}
	return pickWords(lines)
}
