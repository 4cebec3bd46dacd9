package cli

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile"
)

// A terminal that is smaller than this gets no lines that are redrawn.
const (
	minRedrawWidth  = 20
	minRedrawHeight = 4
)

// progressDisplay shows on stderr how a run stands. On a terminal it redraws a few lines in place;
// elsewhere it prints a line when that line changes. It is safe for concurrent use.
type progressDisplay struct {
	stderr *output

	mu sync.Mutex
	// drawnLines counts the lines on the terminal that the next output must erase.
	drawnLines int
	// printed has the lines of the last update, where nothing is redrawn.
	printed map[string]bool
}

// printAbove erases the lines that are redrawn, and calls write for output that stays. The next update draws them below it.
func (d *progressDisplay) printAbove(write func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.erase()
	write()
}

func (d *progressDisplay) update(progress *reconcile.Progress) {
	lines := report.WaveProgress(progress.Stops)
	for _, member := range slices.Sorted(maps.Keys(progress.Waits)) {
		lines = append(lines, member+": "+progress.Waits[member])
	}
	width, height, err := term.GetSize(int(d.stderr.file.Fd()))
	canRedraw := err == nil && width >= minRedrawWidth && height >= minRedrawHeight
	if canRedraw && !progress.Finished && d.stderr.isStalled() {
		return // frames would only pile up
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	d.erase()
	if !canRedraw || progress.Finished {
		d.printChanged(lines)
		return
	}
	if most := height / 2; len(lines) > most {
		shown := most - 1
		lines = append(lines[:shown], fmt.Sprintf("and %d more", len(lines)-shown))
	}
	if len(progress.Results) > 0 {
		lines = append(lines, report.Tally(progress.Results))
	}
	d.draw(lines, width)
}

func (d *progressDisplay) erase() {
	if d.drawnLines > 0 {
		d.stderr.raw(ansi.CursorUp(d.drawnLines) + ansi.EraseScreenBelow)
		d.drawnLines = 0
	}
}

// draw cuts each line short of the terminal's width, since one that wraps could not be erased by counting.
func (d *progressDisplay) draw(lines []string, width int) {
	for _, line := range lines {
		d.stderr.raw(ansi.Truncate(printable.Line(line), width-1, "…") + "\n")
	}
	d.drawnLines = len(lines)
}

// printChanged prints the lines that the last update did not have.
func (d *progressDisplay) printChanged(lines []string) {
	current := map[string]bool{}
	for _, line := range lines {
		current[line] = true
		if !d.printed[line] {
			d.stderr.line(line)
		}
	}
	d.printed = current
}
