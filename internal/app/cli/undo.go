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
		Use:               "undo RUN",
		Short:             "Plan the reverse of a run, show it, ask, and write it",
		Args:              argumentCount(1, 1),
		ValidArgsFunction: completeFrom(runIDs),
		RunE:              c.run,
	}
	c.approvalFlags.declare(cmd.Flags())
	return cmd
}

func (c *undoCommand) run(cmd *cobra.Command, args []string) error {
	if c.flags.readOnly {
		return reconcile.ErrReadOnly
	}
	ctx := cmd.Context()
	members, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer members.Close()
	engine := c.newEngine(members)
	plan, err := engine.Undo(ctx, args[0], c.stateNamespaces())
	if err != nil {
		return err
	}
	return newApprover(c.app, c.approvalFlags, members, engine).approve(ctx, plan)
}
