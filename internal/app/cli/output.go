package cli

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile"
)

// columnGap is the number of spaces between the columns of a table.
const columnGap = 2

// diffColours are the terminal's own green, red and yellow, by the mark of a line.
var diffColours = map[byte]lipgloss.Color{'+': "2", '-': "1", '!': "3"}

// output is stdout or stderr, and is safe for concurrent use. Every method but raw escapes
// control characters, so that text from a file or a member cannot act on the terminal.
type output struct {
	file *os.File
	// hasJSONLines has printJSON put each value on one line.
	hasJSONLines bool

	// backlog takes the text once a run is near. Until then it is nil, and printing waits for the write.
	backlog atomic.Pointer[backlog]
	// writeErr is the first error of a write.
	writeErr atomic.Pointer[error]
}

// decouple makes printing return at once from now on, so that a reader that stalls cannot stall a run.
// Outputs that lead to the same place share a backlog, which keeps their text in order.
func decouple(stdout, stderr *output) {
	if !stdout.isTerminal() {
		stdout.write("") // finds an output that takes nothing, even if nothing is printed before the run ends
	}
	stdout.backlog.Store(&backlog{})
	stderr.backlog.Store(&backlog{})
	if stdout.leadsToSamePlace(stderr) {
		stderr.backlog.Store(stdout.backlog.Load())
	}
}

// leadsToSamePlace reports whether two outputs are one terminal, pipe or file.
func (o *output) leadsToSamePlace(other *output) bool {
	info, err := o.file.Stat()
	otherInfo, otherErr := other.file.Stat()
	return err == nil && otherErr == nil && os.SameFile(info, otherInfo)
}

func (o *output) raw(text string) {
	if waiting := o.backlog.Load(); waiting != nil {
		waiting.add(o, text)
		return
	}
	o.write(text)
}

func (o *output) write(text string) {
	if _, err := o.file.WriteString(text); err != nil {
		o.fail(err)
	}
}

func (o *output) fail(err error) { o.writeErr.CompareAndSwap(nil, &err) }

// failure returns why some text was lost, or nil.
func (o *output) failure() error {
	if err := o.writeErr.Load(); err != nil {
		return *err
	}
	return nil
}

// isReaderGone reports whether a write failed because the reader of a pipe has had enough, as head does.
func isReaderGone(err error) bool { return errors.Is(err, syscall.EPIPE) }

// flush waits until all that was printed has been written, or until ctx ends.
func (o *output) flush(ctx context.Context) {
	if waiting := o.backlog.Load(); waiting != nil {
		waiting.awaitEmpty(ctx)
	}
}

// drain is flush for the end of a command. Once ctx has ended it still waits, but not for a reader that has stalled.
func (o *output) drain(ctx context.Context) {
	o.flush(ctx)
	waiting := o.backlog.Load()
	if waiting == nil {
		return
	}
	if emptied := waiting.awaitEmptyOrStalled(); !emptied {
		o.fail(errors.New("nothing reads them; `fleetdeck history` has the run"))
	}
}

// isStalled reports whether the reader has stopped taking text.
func (o *output) isStalled() bool {
	waiting := o.backlog.Load()
	return waiting != nil && waiting.isStalled()
}

// hasReader reports whether a person or a program sets the pace of the output, unlike that of a file.
func (o *output) hasReader() bool {
	info, err := o.file.Stat()
	return o.isTerminal() || err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0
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
		problem.Member = printable.Line(problem.Member)
		o.text(label + ": " + strings.ReplaceAll(problem.String(), "\n", "\n  "))
	}
}

// diff prints the lines of a diff, in colour on a terminal.
func (o *output) diff(indent string, lines []fields.Line) {
	renderer := lipgloss.NewRenderer(o.file)
	isTerminal := o.isTerminal()
	var text strings.Builder
	for _, line := range lines {
		shown := line.String()
		if colour, hasColour := diffColours[line.Mark]; hasColour && isTerminal {
			shown = coloured(line, renderer.NewStyle().Foreground(colour))
		}
		text.WriteString(indent + shown + "\n")
	}
	o.raw(text.String())
}

// coloured returns a line of a diff in a style, with the words that have changed in reverse.
func coloured(line fields.Line, style lipgloss.Style) string {
	whole := line.String()
	var text strings.Builder
	end := 0
	for _, picked := range line.Picked {
		text.WriteString(style.Render(whole[end : fields.MarkWidth+picked.Start]))
		text.WriteString(style.Reverse(true).Render(line.Text[picked.Start:picked.End]))
		end = fields.MarkWidth + picked.End
	}
	return text.String() + style.Render(whole[end:])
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
