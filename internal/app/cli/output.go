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

// output is stdout or stderr. All but raw make their text printable.
type output struct {
	file *os.File

	mu      sync.Mutex
	failure error
}

func (o *output) raw(text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, err := o.file.WriteString(text); err != nil && o.failure == nil {
		o.failure = err
	}
}

// Write is for the log of libraries.
func (o *output) Write(p []byte) (int, error) {
	o.text(string(p))
	return len(p), nil
}

func (o *output) terminal() bool { return term.IsTerminal(int(o.file.Fd())) }

func (o *output) line(text string) { o.raw(printable.Line(text) + "\n") }

func (o *output) text(text string) { o.raw(strings.Join(printable.Lines(text), "\n") + "\n") }

func (o *output) problems(label string, problems []reconcile.Problem) {
	for _, problem := range problems {
		o.text(label + ": " + strings.ReplaceAll(problem.String(), "\n", "\n  "))
	}
}

func (o *output) diff(indent string, lines []fields.Line) {
	renderer := lipgloss.NewRenderer(o.file)
	colours := map[byte]lipgloss.Color{'+': "2", '-': "1"}
	var text strings.Builder
	for _, line := range lines {
		painted := line.String()
		if colour, ok := colours[line.Mark]; ok && o.terminal() {
			painted = renderer.NewStyle().Foreground(colour).Render(painted)
		}
		text.WriteString(indent + painted + "\n")
	}
	o.raw(text.String())
}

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
			line.WriteString(cell + strings.Repeat(" ", widths[i]-ansi.StringWidth(cell)+2))
		}
		text.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	o.raw(text.String())
}

// printJSON also escapes the control characters that JSON would let through.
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
		if r != '\n' && printable.Acts(r) {
			fmt.Fprintf(&text, `\u%04x`, r)
		} else {
			text.WriteRune(r)
		}
	}
	o.raw(text.String())
	return nil
}

// list makes a nil slice print as [], not null.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
