// Package meter shows how far a download or a build has come, and estimates the time that is left.
//
// It imports only the standard library, since it is compiled before anything can show progress.
package meter

import (
	"fmt"
	"io"
	"math"
	"os"
	"time"
)

const (
	// The least time between two updates of the line on a terminal, and between two lines elsewhere.
	terminalInterval = 100 * time.Millisecond
	logInterval      = 15 * time.Second

	// There is no estimate until the work has gone on for this long, and this share of it is done.
	minElapsed = 3 * time.Second
	minShare   = 0.02

	clearLine = "\r\x1b[K"
)

// Meter reports on one piece of work. On a terminal it rewrites one line. Elsewhere it prints a line now and then.
type Meter struct {
	out        io.Writer
	isTerminal bool
	label      string
	started    time.Time
	lastShown  time.Time // zero until something has been shown
}

// Start returns a meter whose lines begin with label. It shows nothing yet.
func Start(out io.Writer, label string) *Meter {
	return &Meter{out: out, isTerminal: isTerminal(out), label: label, started: time.Now()}
}

func isTerminal(out io.Writer) bool {
	file, isFile := out.(*os.File)
	if !isFile || os.Getenv("TERM") == "dumb" {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// Update shows a status, unless the last one is too recent. share is how much of the work is done, or 0 if that is unknown.
func (m *Meter) Update(status string, share float64) {
	interval := logInterval
	if m.isTerminal {
		interval = terminalInterval
	}
	if time.Since(m.lastShown) >= interval {
		m.Show(status + estimate(time.Since(m.started), share))
	}
}

// Show shows a status at once.
func (m *Meter) Show(status string) {
	m.lastShown = time.Now()
	if m.isTerminal {
		_, _ = fmt.Fprintf(m.out, "%s%s: %s", clearLine, m.label, status)
	} else {
		_, _ = fmt.Fprintf(m.out, "%s: %s\n", m.label, status)
	}
}

// End says how the work has ended, and leaves the cursor on a new line. A meter that has shown nothing stays silent.
func (m *Meter) End(err error) {
	if m.lastShown.IsZero() {
		return
	}
	outcome := "done in"
	if err != nil {
		outcome = "stopped after"
	}
	m.Show(fmt.Sprint(outcome, " ", time.Since(m.started).Round(time.Second)))
	if m.isTerminal {
		_, _ = fmt.Fprintln(m.out)
	}
}

// estimate returns the end of a status, such as ", about 4 min left". It assumes that the work keeps its pace so far.
func estimate(elapsed time.Duration, share float64) string {
	if elapsed < minElapsed || share < minShare || share >= 1 {
		return ""
	}
	seconds := elapsed.Seconds() * (1 - share) / share
	if seconds > 90 {
		return fmt.Sprintf(", about %.0f min left", seconds/60)
	}
	return fmt.Sprintf(", about %.0f s left", math.Ceil(seconds/5)*5)
}
