package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile"
)

// columnGap is the number of spaces between the columns of a table.
const columnGap = 2

// diffColours are the terminal's own green and red, by the mark of a line.
var diffColours = map[byte]lipgloss.Color{'+': "2", '-': "1"}

// output is stdout or stderr, and is safe for concurrent use. Every method but raw escapes
// control characters, so that text from a file or a member cannot act on the terminal.
type output struct {
	file *os.File

	mu sync.Mutex
	// writeErr is the first error of a write. Main reports it when the command has ended.
	writeErr error
}

func (o *output) raw(text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, err := o.file.WriteString(text)
	if o.writeErr == nil {
		o.writeErr = err
	}
}

// Write makes an output the destination of package log, which libraries use.
func (o *output) Write(p []byte) (int, error) {
	o.text(string(p))
	return len(p), nil
}

func (o *output) isTerminal() bool { return term.IsTerminal(int(o.file.Fd())) }

// line prints text as one line, whatever it contains.
func (o *output) line(text string) { o.raw(printable.Line(text) + "\n") }

// text prints text that may have several lines.
func (o *output) text(text string) { o.raw(strings.Join(printable.Lines(text), "\n") + "\n") }

// problems prints each problem after a label such as "error", with its further lines indented.
func (o *output) problems(label string, problems []reconcile.Problem) {
	for _, problem := range problems {
		o.text(label + ": " + strings.ReplaceAll(problem.String(), "\n", "\n  "))
	}
}

// diff prints the lines of a diff, in colour on a terminal.
func (o *output) diff(indent string, lines []fields.Line) {
	renderer := lipgloss.NewRenderer(o.file)
	var text strings.Builder
	for _, line := range lines {
		shown := line.String()
		if colour, hasColour := diffColours[line.Mark]; hasColour && o.isTerminal() {
			shown = renderer.NewStyle().Foreground(colour).Render(shown)
		}
		text.WriteString(indent + shown + "\n")
	}
	o.raw(text.String())
}

// table prints rows in aligned columns. The first row has the headings. It escapes the cells in place.
func (o *output) table(rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i := range row {
			row[i] = printable.Line(row[i])
			widths[i] = max(widths[i], ansi.StringWidth(row[i]))
		}
	}
	var text strings.Builder
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			padding := widths[i] - ansi.StringWidth(cell) + columnGap
			line.WriteString(cell + strings.Repeat(" ", padding))
		}
		text.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	o.raw(text.String())
}

// printJSON prints a command's result. It also escapes the control characters that JSON would let through.
func printJSON[T any](o *output, value T) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	var text strings.Builder
	text.Grow(encoded.Len())
	for _, r := range encoded.String() {
		if r != '\n' && printable.IsUnsafe(r) {
			fmt.Fprintf(&text, `\u%04x`, r)
		} else {
			text.WriteRune(r)
		}
	}
	o.raw(text.String())
	return nil
}

// nonNil makes a nil slice print as [], not null.
func nonNil[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
