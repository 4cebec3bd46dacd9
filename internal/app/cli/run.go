package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/async"
	"fleetdeck/reconcile"
)

// progressInterval is the least time between two updates of a run's progress.
const progressInterval = 100 * time.Millisecond

var errNotShown = errors.New("the plan could not be shown, so it was not applied")

// runJSON is the output of the commands that write.
type runJSON struct {
	Run     string              `json:"run"`
	Results []reconcile.Result  `json:"results"`
	Errors  []reconcile.Problem `json:"errors"`
	Notices []reconcile.Problem `json:"notices"`
}

// runPrinter prints a run: its plan, its progress, its results and its outcome.
type runPrinter struct {
	stdout, stderr *output
	json           bool
	display        progressDisplay
	// undoable is what an undo of the run takes back. It is empty if that is nothing.
	undoable string
	// hasGivenAdvice is true once blockedAdvice is printed, since a run may show several plans.
	hasGivenAdvice bool
}

// planOutput is where a plan is printed as text. That is stderr if stdout is for JSON.
func (p *runPrinter) planOutput() *output {
	if p.json {
		return p.stderr
	}
	return p.stdout
}

func (p *runPrinter) showPlan(shown shownPlan) {
	p.display.printAbove(func() {
		shown.printText(p.planOutput(), p.stderr)
		if shown.hasBlocked() && !p.hasGivenAdvice {
			p.hasGivenAdvice = true
			p.stderr.line(blockedAdvice)
		}
		p.stderr.problems("warning", shown.notices())
	})
}

// checkShownForAnswer waits until all that was printed has been written, for the operator to answer to.
// It returns errNotShown if any of it was lost.
func (p *runPrinter) checkShownForAnswer(ctx context.Context) error {
	for _, destination := range []*output{p.stdout, p.stderr} {
		destination.flush(ctx)
		if err := destination.failure(); err != nil {
			return fmt.Errorf("%w: %w", errNotShown, err)
		}
	}
	return nil
}

// checkShownInAdvance returns errNotShown if a plan that was approved in advance could not be printed, or its
// results cannot be. A reader that is slow or has left, as a pager or head may, has chosen not to look, and stops nothing.
func (p *runPrinter) checkShownInAdvance(ctx context.Context) error {
	for _, destination := range []*output{p.stdout, p.planOutput()} {
		if !destination.hasReader() {
			destination.flush(ctx)
		}
		if err := destination.failure(); err != nil && !isReaderGone(err) {
			return fmt.Errorf("%w: %w", errNotShown, err)
		}
	}
	return nil
}

func (p *runPrinter) printResult(result reconcile.Result) {
	p.display.printAbove(func() { p.stdout.line(result.String()) })
}

// follow shows a run until it has finished, even after an interrupt, and then prints its outcome.
func (p *runPrinter) follow(run *reconcile.Run) error {
	running, finished := context.WithCancel(context.Background())
	go async.Guard(func() {
		run.Wait()
		finished()
	})
	progress := run.Progress()
	for !progress.Finished {
		p.display.update(progress)
		async.Sleep(running, progressInterval)
		next, err := run.Next(running, progress.Revision)
		if err != nil {
			break
		}
		progress = next
	}
	final := run.Wait()
	p.display.update(final)
	return p.printOutcome(final)
}

// printFinished prints a run whose results were not printed as they came.
func (p *runPrinter) printFinished(progress *reconcile.Progress) error {
	for _, result := range progress.Results {
		p.printResult(result)
	}
	return p.printOutcome(progress)
}

// printDeclined says that the operator did not agree. As JSON, that is a run without results.
func (p *runPrinter) printDeclined() error {
	p.stderr.line("Nothing was written.")
	if p.json {
		if err := p.printOutcome(&reconcile.Progress{Finished: true}); err != nil {
			return err
		}
	}
	return exitNo
}

// printOutcome prints how a run ended, and returns exitIncomplete unless it succeeded.
func (p *runPrinter) printOutcome(progress *reconcile.Progress) error {
	p.stderr.problems("note", progress.Notices)
	p.stderr.problems("error", progress.Errors)
	id := progress.Run
	if len(progress.Results) == 0 {
		id = ""
	}
	if p.json {
		outcome := runJSON{
			Run:     id,
			Results: nonNil(progress.Results),
			Errors:  nonNil(progress.Errors),
			Notices: nonNil(progress.Notices),
		}
		if err := printJSON(p.stdout, outcome); err != nil {
			return err
		}
	} else if id != "" {
		p.stdout.line("Run " + id + ": " + report.Tally(progress.Results) + ".")
	}
	isDone := func(result reconcile.Result) bool { return result.Outcome == reconcile.Done }
	if progress.Halted != "" && p.undoable != "" && slices.ContainsFunc(progress.Results, isDone) {
		p.stderr.line("To take back " + p.undoable + ": fleetdeck undo " + id)
	}
	if !progress.Succeeded() {
		return exitIncomplete
	}
	return nil
}
