package cli

import (
	"context"
	"maps"
	"slices"
	"time"

	"fleetdeck/internal/report"
	"fleetdeck/reconcile"
)

// follow tells what a run waits for until it has finished, and then how it ended.
func (a *app) follow(run *reconcile.Run, err error) error {
	if err != nil {
		return err
	}
	ctx, finished := context.WithCancel(context.Background())
	go func() {
		run.Wait()
		finished()
	}()
	told := map[string]string{}
	for progress := run.Progress(); err == nil; progress, err = run.Next(ctx, progress.Revision) {
		for _, name := range slices.Sorted(maps.Keys(progress.Waits)) {
			if wait := progress.Waits[name]; told[name] != wait {
				told[name] = wait
				a.err.line(name + ": " + wait)
			}
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
		}
	}
	return a.printOutcome(run.Wait())
}

// printProgress is for a run whose results were not printed as they came.
func (a *app) printProgress(progress *reconcile.Progress) error {
	for _, result := range progress.Results {
		a.out.line(report.Result(result))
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
	return verdict(!progress.Succeeded(), false)
}
