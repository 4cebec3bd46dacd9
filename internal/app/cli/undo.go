package cli

import (
	"github.com/spf13/cobra"

	"fleetdeck/reconcile"
)

type undoCommand struct {
	*app
	approvalFlags approvalFlags
}

func newUndoCommand(a *app) *cobra.Command {
	c := &undoCommand{app: a}
	cmd := &cobra.Command{
		Use:   "undo RUN",
		Short: "Roll back a run",
		Long: `Roll back a run. It plans the reverse of what the run wrote, shows that, asks,
and writes. "fleetdeck history" lists the runs.

A named bundle can be rolled back from any machine, for its last ten runs on
each cluster. A scale can be undone only while this machine's journal has it. A
restart, and an apply of manifests without a name, cannot be undone.

Exit status: 0 done; 1 you declined; 2 an error, or not all was written.`,
		Example: `  # Roll back a run on every cluster that it changed
  fleetdeck undo 20270102-045707-zjou

  # Roll it back on one protected cluster, without a question
  fleetdeck undo 20270102-045707-zjou --context prod-eu --yes --allow-protected`,
		Args:              argumentCount(1, 1),
		ValidArgsFunction: completeFirstArgument(runIDs),
		RunE:              trimmingJournal(a.stderr, c.run),
	}
	c.approvalFlags.declare(cmd.Flags())
	return cmd
}

func (c *undoCommand) run(cmd *cobra.Command, args []string) error {
	if c.flags.readOnly {
		return reconcile.ErrReadOnly
	}
	return c.approvePlanOf(cmd.Context(), c.approvalFlags, func(engine *reconcile.Engine) (*reconcile.Plan, error) {
		plan, err := engine.Undo(cmd.Context(), args[0], c.stateNamespaces())
		if err != nil {
			noteIfTrimmed(c.stderr, args[0])
		}
		return plan, err
	})
}
