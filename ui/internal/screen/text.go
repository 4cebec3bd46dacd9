package screen

import (
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
)

// Text is a line or a cell with its tone. It may hold control characters, which the widgets escape as they draw it.
type Text struct {
	Text string
	Tone Tone
	// Spans are the parts in other tones, in order and apart. They count only in a text without control characters.
	Spans []Span
}

// Span is the part of a text from the byte Start up to the byte End.
type Span struct {
	Start, End int
	Tone       Tone
}

// Join makes one printable text of several, each of which keeps its tone. It does not keep their spans.
func Join(parts ...Text) Text {
	var text strings.Builder
	var spans []Span
	for _, part := range parts {
		start := text.Len()
		text.WriteString(printable.Line(part.Text))
		if last := len(spans) - 1; last >= 0 && spans[last].Tone == part.Tone {
			spans[last].End = text.Len()
		} else {
			spans = append(spans, Span{Start: start, End: text.Len(), Tone: part.Tone})
		}
	}
	return Text{Text: text.String(), Spans: spans}
}

// inTone returns the whole of the text in one tone.
func (t Text) inTone(tone Tone) Text { return tone.Text(t.Text) }

// printable returns the text with its control characters escaped.
func (t Text) printable() Text {
	if escaped := printable.Line(t.Text); escaped != t.Text {
		return t.Tone.Text(escaped)
	}
	return t
}

// cut returns the bytes from start up to end, after an indent.
func (t Text) cut(indent string, start, end int) Text {
	part := t.Tone.Text(indent + t.Text[start:end])
	for _, span := range t.Spans {
		if span.Start < end && start < span.End {
			span.Start = max(span.Start, start) - start + len(indent)
			span.End = min(span.End, end) - start + len(indent)
			part.Spans = append(part.Spans, span)
		}
	}
	return part
}

// Width returns the number of terminal cells that text takes.
func Width(text string) int {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf || text[i] < ' ' {
			return ansi.StringWidth(text)
		}
	}
	return len(text)
}

// Fit cuts or pads text to exactly width. The text may hold colour codes.
func Fit(text string, width int) string {
	if width <= 0 {
		return ""
	}
	textWidth := Width(text)
	if textWidth > width {
		text = ansi.Truncate(text, width, "…")
		textWidth = Width(text)
	}
	return text + strings.Repeat(" ", max(0, width-textWidth))
}

// WrapInMargins makes lines printable, and breaks them to fit into width with a margin of one cell on each side.
// Nothing is cut off, and each continuation of a line is indented.
func WrapInMargins(lines []Text, width int) []Text {
	const (
		margins  = 2
		minWidth = 4
		indent   = "  "
	)
	width = max(width-margins, minWidth)
	wrapped := make([]Text, 0, len(lines))
	for _, line := range lines {
		line = line.printable()
		if Width(line.Text) <= width {
			wrapped = append(wrapped, line)
			continue
		}
		end := 0
		partIndent := ""
		for _, part := range breakLine(line.Text, width-len(indent)) {
			start := end + max(0, strings.Index(line.Text[end:], part)) // a break between words drops the blanks
			end = min(start+len(part), len(line.Text))
			wrapped = append(wrapped, line.cut(partIndent, start, end))
			partIndent = indent
		}
	}
	return wrapped
}

// breakLine breaks prose between words, and likewise a comment after a line that fits.
// It breaks any other line of a diff or of YAML anywhere, and keeps every space of it.
func breakLine(text string, width int) []string {
	isDiffOrYAML := strings.ContainsAny(text[:1], "+- ")
	commentStart := strings.LastIndex(text, fields.CommentMark)
	breaksInComment := commentStart >= 0 && Width(text[:commentStart]) <= width
	if !isDiffOrYAML || breaksInComment {
		text = ansi.Wrap(text, width, "") // it lets a line that ends in a hyphen run over
	}
	return strings.Split(ansi.Hardwrap(text, width, true), "\n")
}

// Pad adds empty lines up to height.
func Pad(lines []string, height int) []string {
	for len(lines) < height {
		lines = append(lines, "")
	}
	return lines
}
