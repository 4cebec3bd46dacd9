package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/spf13/cobra"

	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/roster"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/history"
)

// historyJSON is the output of `history`.
type historyJSON struct {
	Runs   []history.Run       `json:"runs"`
	Errors []reconcile.Problem `json:"errors"`
}

// historyRunJSON is the output of `history RUN`. It has exactly one run.
type historyRunJSON struct {
	Runs []history.Run `json:"runs"`
}

type historyCommand struct {
	*app
	local bool
}

func newHistoryCommand(a *app) *cobra.Command {
	c := &historyCommand{app: a}
	cmd := &cobra.Command{
		Use:   "history [RUN]",
		Short: "List past runs, or show what one of them changed",
		Long: `List past runs, the newest first, or show what one of them changed. A run is one
apply, restart, scale, uninstall or undo.

Your own runs come from the journal on this machine, with their diffs. Those of
others come from the revisions that named bundles keep in the clusters. The
journal drops its oldest runs beyond 256 MiB, unless journalLimit in
~/.config/fleetdeck/config.yaml gives another size.`,
		Example: `  # List the runs
  fleetdeck history

  # Show one run
  fleetdeck history 20270102-045707-zjou

  # List this machine's runs without contacting a cluster
  fleetdeck history --local`,
		Args:              argumentCount(0, 1),
		ValidArgsFunction: completeFirstArgument(runIDs),
		RunE:              c.run,
	}
	cmd.Flags().BoolVar(&c.local, "local", false, "read only this machine's journal, and ask no cluster")
	return cmd
}

func (c *historyCommand) run(cmd *cobra.Command, args []string) error {
	if len(args) == 1 {
		return c.showRun(cmd.Context(), args[0])
	}
	return c.listRuns(cmd.Context())
}

func (c *historyCommand) listRuns(ctx context.Context) error {
	past, members, err := c.readRuns(ctx)
	if err != nil {
		return err
	}
	if c.flags.wantsJSON() {
		if err := printJSON(c.stdout, historyJSON{Runs: runsAsJSON(past.Runs...), Errors: nonNil(past.Errors)}); err != nil {
			return err
		}
	} else {
		c.stdout.table(runsTable(past.Runs, members))
	}
	c.stderr.problems("warning", report.ProblemsToPrint(members, past.Notices))
	c.stderr.problems("error", report.ProblemsToPrint(members, past.Errors))
	if len(past.Errors) > 0 {
		return exitIncomplete
	}
	return nil
}

// readRuns reads the journal and the members' revisions. If the fleet cannot be opened, it gives the journal with that error.
// The roster is nil if no fleet was opened.
func (c *historyCommand) readRuns(ctx context.Context) (*reconcile.Past, *roster.Roster, error) {
	if c.local {
		return readJournal(), nil, nil
	}
	members, err := c.connect(ctx)
	if err != nil {
		past := readJournal()
		past.Errors = slices.Insert(past.Errors, 0, reconcile.Problem{Message: err.Error() + "; --local reads the journal alone"})
		return past, nil, nil
	}
	defer members.Close()
	past, err := c.newEngine(members).History(ctx, c.stateNamespaces())
	return past, report.Roster(members.Snapshot().Members), err
}

func (c *historyCommand) showRun(ctx context.Context, id string) error {
	run, err := c.readRun(ctx, id)
	if err != nil {
		return err
	}
	if c.flags.wantsJSON() {
		return printJSON(c.stdout, historyRunJSON{Runs: runsAsJSON(run)})
	}
	c.stdout.diff("", report.RunDetails(run))
	return nil
}

// readRun asks the members only for a run that the journal does not have.
func (c *historyCommand) readRun(ctx context.Context, id string) (history.Run, error) {
	run, err := journal().Read(id)
	if !errors.Is(err, fs.ErrNotExist) {
		return run, err
	}
	noteIfTrimmed(c.stderr, id)
	if c.local {
		return run, fmt.Errorf("no run %s is in this machine's journal; without --local the clusters are asked too", id)
	}
	members, err := c.connect(ctx)
	if err != nil {
		return history.Run{}, err
	}
	defer members.Close()
	return c.newEngine(members).Recall(ctx, id, c.stateNamespaces())
}

// readJournal lists the runs of this machine, the newest first.
func readJournal() *reconcile.Past {
	runs, err := journal().List()
	slices.Reverse(runs) // of two that started together, the later in the journal comes first
	slices.SortStableFunc(runs, func(a, b history.Run) int { return b.Started.Compare(a.Started) })
	past := &reconcile.Past{Runs: runs}
	if err != nil {
		past.Errors = []reconcile.Problem{{Message: err.Error()}}
	}
	return past
}

// runsAsJSON returns runs in which no list prints as null.
func runsAsJSON(runs ...history.Run) []history.Run {
	printed := []history.Run{}
	for _, run := range runs {
		run.Bundles = nonNil(run.Bundles)
		run.Members = nonNil(run.Members)
		printed = append(printed, run)
	}
	return printed
}

func runsTable(runs []history.Run, members *roster.Roster) [][]string {
	rows := [][]string{slices.Clone(report.RunHeadings)}
	for _, run := range runs {
		rows = append(rows, report.RunCells(run, members.Describe))
	}
	return rows
}
