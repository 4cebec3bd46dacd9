package cli

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/spf13/cobra"

	"fleetdeck/internal/app/report"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/history"
)

func (a *app) historyCommand() *cobra.Command {
	var local bool
	cmd := &cobra.Command{
		Use: "history [RUN]", Short: "List the runs of this machine and of the clusters' revisions, or show one", Args: arguments(0, 1),
		ValidArgsFunction: completing(runNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return a.showRun(cmd.Context(), args[0], local)
			}
			return a.listRuns(cmd.Context(), local)
		},
	}
	cmd.Flags().BoolVar(&local, "local", false, "read only this machine's journal, and ask no cluster")
	return cmd
}

// stateNamespaces are where revisions are looked for on a member that does not let us look everywhere.
func (a *app) stateNamespaces() []string {
	namespaces := []string{a.stateNamespace}
	for _, bundle := range a.settings.Bundles {
		namespaces = append(namespaces, bundle.StateNamespace)
	}
	return slices.DeleteFunc(namespaces, func(name string) bool { return name == "" })
}

func (a *app) past(ctx context.Context, local bool) (*reconcile.Past, error) {
	past := &reconcile.Past{}
	if !local {
		members, err := a.openFleet(ctx, false)
		if err == nil {
			defer members.Close()
			return a.engine(members).History(ctx, a.stateNamespaces())
		}
		past.Errors = []reconcile.Problem{{Message: err.Error() + "; --local reads the journal alone"}}
	}
	runs, err := journal().List()
	if slices.Reverse(runs); err != nil {
		past.Errors = append(past.Errors, reconcile.Problem{Message: err.Error()})
	}
	slices.SortStableFunc(runs, func(a, b history.Run) int { return b.Started.Compare(a.Started) })
	past.Runs = runs
	return past, nil
}

func (a *app) listRuns(ctx context.Context, local bool) error {
	past, err := a.past(ctx, local)
	if err != nil {
		return err
	}
	rows := [][]string{slices.Clone(report.RunHeadings)}
	for i, run := range past.Runs {
		past.Runs[i].Bundles, past.Runs[i].Members, rows = list(run.Bundles), list(run.Members), append(rows, report.RunCells(run))
	}
	if !a.json() {
		a.out.table(rows)
	} else if err := printJSON(a.out, struct {
		Runs   []history.Run       `json:"runs"`
		Errors []reconcile.Problem `json:"errors"`
	}{list(past.Runs), list(past.Errors)}); err != nil {
		return err
	}
	a.err.problems("warning", past.Notices)
	a.err.problems("error", past.Errors)
	return verdict(len(past.Errors) > 0, false)
}

func (a *app) showRun(ctx context.Context, id string, local bool) error {
	run, err := journal().Read(id)
	if errors.Is(err, fs.ErrNotExist) && !local {
		members, openErr := a.openFleet(ctx, false)
		if openErr != nil {
			return openErr
		}
		defer members.Close()
		run, err = a.engine(members).Recall(ctx, id, a.stateNamespaces())
	}
	if err != nil {
		return err
	}
	if run.Bundles, run.Members = list(run.Bundles), list(run.Members); a.json() {
		return printJSON(a.out, struct {
			Runs []history.Run `json:"runs"`
		}{[]history.Run{run}})
	}
	a.out.diff("", report.Past(run))
	return nil
}

func (a *app) undoCommand() *cobra.Command {
	job := &applying{app: a}
	cmd := &cobra.Command{
		Use: "undo RUN", Short: "Plan the reverse of a run, show it, ask, and write it", Args: arguments(1, 1),
		ValidArgsFunction: completing(runNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			if a.readOnly {
				return reconcile.ErrReadOnly
			}
			members, err := a.openFleet(cmd.Context(), false)
			if err != nil {
				return err
			}
			defer members.Close()
			engine := a.engine(members)
			plan, err := engine.Undo(cmd.Context(), args[0], a.stateNamespaces())
			if err != nil {
				return err
			}
			return job.approve(cmd.Context(), engine, plan)
		},
	}
	job.declare(cmd)
	return cmd
}
