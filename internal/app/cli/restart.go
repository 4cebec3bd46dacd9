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
		Short: "Plan new pods for a workload on each cluster, show that, ask, and write it",
		Long: "Plan new pods for a workload on each cluster, show that, ask, and write it.\n\n" +
			"It does what `kubectl rollout restart` does, in the waves of the settings, and leaves no drift.\n" +
			"KIND is any name that kubectl takes: that of a Deployment, a StatefulSet, a DaemonSet, an Argo Rollout,\n" +
			"or a custom kind with a pod template.",
		Example: "  fleetdeck restart deploy/web -n shop -l env=staging\n" +
			"  fleetdeck restart sts/db -n shop --context prod-eu --yes --wait",
		Args:              argumentCount(1, 2),
		ValidArgsFunction: objectCompleter{app: a}.complete,
		RunE:              c.run,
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
