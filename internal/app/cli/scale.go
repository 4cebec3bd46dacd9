package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"fleetdeck/internal/app/report"
	"fleetdeck/reconcile"
)

type scaleCommand struct {
	workloadCommand
	// replicas is nil unless the flag is given.
	replicas *int32
}

func newScaleCommand(a *app) *cobra.Command {
	c := &scaleCommand{workloadCommand: workloadCommand{app: a, undoable: "the scale"}}
	cmd := &cobra.Command{
		Use:   "scale KIND/NAME --replicas N",
		Short: "Set a workload's number of replicas",
		Long: `Set a workload's number of replicas on each cluster. It shows the plan, asks,
and writes. The plan warns if an autoscaler, a bundle or a controller would take
the scale back. "fleetdeck undo" on this machine restores the former numbers.

KIND is any name that kubectl takes for a kind with a scale subresource.

Exit status: 0 done; 1 you declined; 2 an error, or not all was written.`,
		Example: `  # Scale a Deployment up in production
  fleetdeck scale deploy/web -n shop --replicas 6 -l env=prod

  # Stop a StatefulSet on one cluster, without a question
  fleetdeck scale sts/db -n shop --replicas 0 --context staging --yes`,
		Args:              argumentCount(1, 2),
		ValidArgsFunction: objectCompleter{app: a}.complete,
		RunE:              trimmingJournal(a.stderr, c.run),
	}
	c.approvalFlags.declare(cmd.Flags())
	cmd.Flags().Func("replicas", "the `number` of replicas that each cluster is to have", c.setReplicas)
	return cmd
}

func (c *scaleCommand) setReplicas(text string) error {
	replicas, err := report.ParseReplicas(text)
	c.replicas = &replicas
	return err
}

func (c *scaleCommand) run(cmd *cobra.Command, args []string) error {
	if c.replicas == nil {
		return errors.New("--replicas is missing; the usage is: " + cmd.UseLine())
	}
	plan := func(engine *reconcile.Engine, spec reconcile.Spec, workload reconcile.Workload) (*reconcile.Plan, error) {
		return engine.Scale(cmd.Context(), spec, workload, *c.replicas)
	}
	return c.planAndApprove(cmd, args, plan)
}
