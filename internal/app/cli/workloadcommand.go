package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/report"
	"fleetdeck/reconcile"
)

// workloadCommand is what restart and scale share.
type workloadCommand struct {
	*app
	approvalFlags approvalFlags
	// undoable names what an undo of a halted run takes back. It is empty if that is nothing.
	undoable string
}

type workloadPlanFunc func(*reconcile.Engine, reconcile.Spec, reconcile.Workload) (*reconcile.Plan, error)

// planAndApprove plans for the workload that args name, and goes on as apply does.
func (c *workloadCommand) planAndApprove(cmd *cobra.Command, args []string, makePlan workloadPlanFunc) error {
	object, err := parseObjectArgument(args)
	switch {
	case err != nil:
		return err
	case c.flags.readOnly:
		return reconcile.ErrReadOnly
	case c.approvalFlags.yes && !c.flags.selectsMembers():
		return fmt.Errorf("%s --yes does not guess which clusters you mean; add --context GLOB, -l SELECTOR or --all", cmd.Name())
	}
	spec, err := c.spec()
	if err != nil && !errors.Is(err, errNoManifests) {
		return err
	}
	return c.withSettledFleet(cmd.Context(), func(members *fleet.Fleet, snapshot *fleet.Snapshot) error {
		if err := requireMembers(snapshot); err != nil {
			return err
		}
		workload, err := c.resolveWorkload(cmd, snapshot, object)
		if err != nil {
			return err
		}
		engine := c.newEngine(members)
		plan, err := makePlan(engine, spec, workload)
		if err != nil {
			return err
		}
		approver := newApprover(c.app, c.approvalFlags, members, engine)
		approver.printer.undoable = c.undoable
		return approver.approve(cmd.Context(), plan)
	})
}

// resolveWorkload refuses to guess the namespace where kubectl would take another from the kubeconfig.
func (c *workloadCommand) resolveWorkload(
	cmd *cobra.Command, snapshot *fleet.Snapshot, object objectArgument,
) (reconcile.Workload, error) {
	ref, err := object.resolve(snapshot.Members, c.flags.namespace)
	if err != nil {
		warnOfDiscoveryFailures(c.stderr, snapshot)
		c.stderr.problems("error", report.ProblemsToPrint(report.Roster(snapshot.Members), fleetProblems(snapshot)))
		return reconcile.Workload{}, err
	}
	if passedOver := contextNamespacesPassedOver(snapshot.Members, ref, c.flags.namespace); passedOver != "" {
		return reconcile.Workload{}, fmt.Errorf("%s does not guess the namespace, since %s; add -n NAMESPACE",
			cmd.Name(), passedOver)
	}
	return reconcile.Workload{Kind: ref.GroupVersionKind, Namespace: ref.Namespace, Name: ref.Name}, nil
}
