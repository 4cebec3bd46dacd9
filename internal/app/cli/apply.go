package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"fleetdeck/reconcile"
)

type applyCommand struct {
	*app
	approvalFlags approvalFlags
	planFile      string
}

func newApplyCommand(a *app) *cobra.Command {
	c := &applyCommand{app: a}
	cmd := &cobra.Command{
		Use:   "apply",
		Short: "Show the plan, ask, and write it to the clusters",
		Long: `Show the plan, ask for your approval, and write it with server-side apply, in
the waves of fleetdeck.yaml if it has any. Without -f or -k it applies the
bundles of that file. Only a bundle with a name is pruned and can be undone.

With --yes you have to say which clusters you mean: by --context, -l or --all,
by a saved plan, or by a match or selector on every bundle.

Exit status: 0 done; 1 you declined; 2 an error, a blocked, stale or failed
change, or a halted rollout.`,
		Example: `  # Apply a folder to every cluster, after a look at the plan
  fleetdeck apply -f ./manifests --name shop

  # Apply to staging without a question, and wait until it is healthy
  fleetdeck apply -f ./manifests --name shop --context 'staging-*' --yes --wait

  # Apply exactly the plan that was reviewed
  fleetdeck apply --plan shop.plan --yes`,
		Args: argumentCount(0, 0),
		RunE: trimmingJournal(a.stderr, c.run),
	}
	c.approvalFlags.declare(cmd.Flags())
	cmd.Flags().StringVar(&c.planFile, "plan", "", "apply the saved plan in this `file`, and nothing else")
	return cmd
}

func (c *applyCommand) run(cmd *cobra.Command, _ []string) error {
	if c.flags.readOnly {
		return errors.New("apply cannot work with --read-only; `fleetdeck plan` shows the changes")
	}
	if c.planFile != "" {
		return c.applySavedPlan(cmd.Context())
	}
	return c.applyManifests(cmd.Context())
}

func (c *applyCommand) applyManifests(ctx context.Context) error {
	spec, err := c.spec()
	if err != nil {
		return err
	}
	if c.approvalFlags.yes && !c.membersAreExplicit(spec) {
		return errors.New("apply --yes does not guess which clusters you mean; " +
			"add --context GLOB, -l SELECTOR or --all, or give each bundle a match or selector")
	}
	members, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer members.Close()
	engine := c.newEngine(members)
	approver := newApprover(c.app, c.approvalFlags, members, engine)
	if c.approvalFlags.yes {
		return approver.converge(ctx, spec)
	}
	plan, err := engine.Plan(ctx, spec)
	if err != nil {
		return err
	}
	return approver.approve(ctx, plan)
}

// membersAreExplicit reports whether the flags, or else all the bundles, say which members they are for.
func (c *applyCommand) membersAreExplicit(spec reconcile.Spec) bool {
	hasNoTarget := func(bundle reconcile.Bundle) bool { return bundle.Target.IsZero() }
	return c.flags.selectsMembers() || !slices.ContainsFunc(spec.Bundles, hasNoTarget)
}

func (c *applyCommand) applySavedPlan(ctx context.Context) error {
	saved, err := readPlanFile(c.planFile, c.flags.readsStdin())
	if err != nil {
		return err
	}
	saved.Bundles = c.settings.Bundles
	options, err := c.savedPlanOptions(saved)
	if err != nil {
		return err
	}
	members, err := openFleet(ctx, options)
	if err != nil {
		return err
	}
	defer members.Close()
	engine := c.newEngine(members)
	plan, err := engine.Resume(ctx, saved)
	if err != nil {
		return err
	}
	return newApprover(c.app, c.approvalFlags, members, engine).approve(ctx, plan)
}
