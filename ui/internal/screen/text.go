package screen

import (
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"fleetdeck/internal/base/printable"
)

// Text is a line or a cell with its tone. It may hold control characters, which the widgets escape as they draw it.
type Text struct {
	Text string
	Tone Tone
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
		text := printable.Line(line.Text)
		if Width(text) <= width {
			wrapped = append(wrapped, line.Tone.Text(text))
			continue
		}
		for i, part := range breakLine(text, width-len(indent)) {
			if i > 0 {
				part = indent + part
			}
			wrapped = append(wrapped, line.Tone.Text(part))
		}
	}
	return wrapped
}

// breakLine breaks prose between words. It breaks a line of a diff or of YAML anywhere, and keeps every space of it.
func breakLine(text string, width int) []string {
	isDiffOrYAML := strings.ContainsAny(text[:1], "+- ")
	if isDiffOrYAML {
		return strings.Split(ansi.Hardwrap(text, width, true), "\n")
	}
	return strings.Split(ansi.Wrap(text, width, ""), "\n")
}

// Pad adds empty lines up to height.
func Pad(lines []string, height int) []string {
	for len(lines) < height {
		lines = append(lines, "")
	}
	return lines
}
