package cli

import (
	"github.com/spf13/cobra"

	"fleetdeck/reconcile"
)

type restartCommand struct{ workloadCommand }

func newRestartCommand(a *app) *cobra.Command {
	c := &restartCommand{workloadCommand{app: a}}
	cmd := &cobra.Command{
		Use:   "restart KIND/NAME",
		Short: "Restart a workload's pods, as kubectl rollout restart does",
		Long: `Restart a workload's pods on each cluster, as "kubectl rollout restart" does. It
shows the plan, asks, and writes in the waves of fleetdeck.yaml if it has any.
A restart does not count as drift.

KIND is any name that kubectl takes for a Deployment, a StatefulSet, a
DaemonSet, an Argo Rollout, or a custom kind with a pod template.

Exit status: 0 done; 1 you declined; 2 an error, or not all was written.`,
		Example: `  # Restart a Deployment in staging
  fleetdeck restart deploy/web -n shop -l env=staging

  # Restart without a question, and wait until the new pods are healthy
  fleetdeck restart sts/db -n shop --context prod-eu --yes --wait`,
		Args:              argumentCount(1, 2),
		ValidArgsFunction: objectCompleter{app: a}.complete,
		RunE:              trimmingJournal(a.stderr, c.run),
	}
	c.approvalFlags.declare(cmd.Flags())
	return cmd
}

func (c *restartCommand) run(cmd *cobra.Command, args []string) error {
	plan := func(engine *reconcile.Engine, spec reconcile.Spec, workload reconcile.Workload) (*reconcile.Plan, error) {
		return engine.Restart(cmd.Context(), spec, workload)
	}
	return c.planAndApprove(cmd, args, plan)
}
