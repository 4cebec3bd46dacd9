package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile"
)

// display tells on stderr how a run stands: on a terminal in lines that are redrawn, elsewhere in a line for each change.
type display struct {
	mu    sync.Mutex
	drawn int
	told  map[string]bool
}

// above prints something that stays, above the lines that are redrawn.
func (a *app) above(print func()) {
	a.display.mu.Lock()
	defer a.display.mu.Unlock()
	if a.display.drawn > 0 {
		a.err.raw(ansi.CursorUp(a.display.drawn) + ansi.EraseScreenBelow)
		a.display.drawn = 0
	}
	print()
}

func (a *app) draw(progress *reconcile.Progress) {
	lines := report.Waves(progress.Stops)
	for _, name := range slices.Sorted(maps.Keys(progress.Waits)) {
		lines = append(lines, name+": "+progress.Waits[name])
	}
	width, height, err := term.GetSize(int(a.err.file.Fd()))
	a.above(func() {
		if err != nil || width < 20 || height < 4 || progress.Finished {
			now := map[string]bool{}
			for _, line := range lines {
				if now[line] = true; !a.display.told[line] {
					a.err.line(line)
				}
			}
			a.display.told = now
			return
		}
		if most := height / 2; len(lines) > most {
			lines = append(lines[:most-1], fmt.Sprintf("and %d more", len(lines)-most+1))
		}
		if len(progress.Results) > 0 {
			lines = append(lines, report.Tally(progress.Results))
		}
		for _, line := range lines {
			a.err.raw(ansi.Truncate(printable.Line(line), width-1, "…") + "\n")
		}
		a.display.drawn = len(lines)
	})
}

// follow shows a run until it has finished, and then how it ended.
func (a *app) follow(run *reconcile.Run, err error) error {
	if err != nil {
		return err
	}
	ctx, finished := context.WithCancel(context.Background())
	go func() {
		run.Wait()
		finished()
	}()
	for progress := run.Progress(); err == nil && !progress.Finished; progress, err = run.Next(ctx, progress.Revision) {
		a.draw(progress)
		async.Sleep(ctx, 100*time.Millisecond)
	}
	progress := run.Wait()
	a.draw(progress)
	return a.printOutcome(progress)
}

// printProgress is for a run whose results were not printed as they came.
func (a *app) printProgress(progress *reconcile.Progress) error {
	for _, result := range progress.Results {
		a.out.line(result.String())
	}
	return a.printOutcome(progress)
}

func (a *app) printOutcome(progress *reconcile.Progress) error {
	a.err.problems("error", progress.Errors)
	id := progress.Run
	if len(progress.Results) == 0 {
		id = ""
	}
	if a.json() {
		if err := printJSON(a.out, struct {
			Run     string              `json:"run"`
			Results []reconcile.Result  `json:"results"`
			Errors  []reconcile.Problem `json:"errors"`
		}{id, list(progress.Results), list(progress.Errors)}); err != nil {
			return err
		}
	} else if id != "" {
		a.out.line("Run " + id + ": " + report.Tally(progress.Results) + ".")
	}
	if progress.Halted != "" && slices.ContainsFunc(progress.Results, func(r reconcile.Result) bool { return r.Outcome == reconcile.Done }) {
		a.err.line("To take back what a named bundle wrote: fleetdeck undo " + id)
	}
	return verdict(!progress.Succeeded(), false)
}
