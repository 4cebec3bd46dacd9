package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"fleetdeck/reconcile"
)

type uninstallCommand struct {
	*app
	approvalFlags approvalFlags
	keepObjects   bool
}

func newUninstallCommand(a *app) *cobra.Command {
	c := &uninstallCommand{app: a}
	cmd := &cobra.Command{
		Use:   "uninstall BUNDLE",
		Short: "Delete all the objects of a bundle",
		Long: `Delete all the objects of a bundle. It shows the plan, asks, and writes.

It goes by the inventory that the bundle keeps in each cluster, so it needs
neither the manifests nor an entry in fleetdeck.yaml. "fleetdeck bundles" lists
the bundles. "fleetdeck undo" brings the objects back, but not a volume's data.

Exit status: 0 done; 1 you declined; 2 an error, or not all was written.`,
		Example: `  # Remove a bundle from staging
  fleetdeck uninstall shop --context 'staging-*'

  # Stop managing a bundle everywhere, and leave its objects running
  fleetdeck uninstall shop --all --keep-objects`,
		Args:              argumentCount(1, 1),
		ValidArgsFunction: completeBundleArgument(a),
		RunE:              trimmingJournal(a.stderr, c.run),
	}
	c.approvalFlags.declare(cmd.Flags())
	cmd.Flags().BoolVar(&c.keepObjects, "keep-objects", false,
		"delete no object: only remove the bundle's label from each, and its inventory")
	return cmd
}

func (c *uninstallCommand) run(cmd *cobra.Command, args []string) error {
	request := reconcile.Uninstall{Bundle: args[0], StateNamespace: c.flags.stateNamespace, KeepObjects: c.keepObjects}
	spec := c.specs.buildFromSettings(c.settings)
	if err := c.check(request, spec); err != nil {
		return err
	}
	return c.approvePlanOf(cmd.Context(), c.approvalFlags, func(engine *reconcile.Engine) (*reconcile.Plan, error) {
		return engine.Uninstall(cmd.Context(), spec, request)
	})
}

func (c *uninstallCommand) check(request reconcile.Uninstall, spec reconcile.Spec) error {
	hasTarget := slices.ContainsFunc(spec.Bundles, func(bundle reconcile.Bundle) bool {
		sameRecords := request.StateNamespace == "" || request.StateNamespace == bundle.StateNamespace
		return bundle.Name == request.Bundle && sameRecords && !bundle.Target.IsZero()
	})
	switch {
	case c.flags.readOnly:
		return reconcile.ErrReadOnly
	case slices.ContainsFunc(c.flags.bundles, func(name string) bool { return name != request.Bundle }):
		return errors.New("uninstall removes only the bundle that its argument names; leave --bundle out")
	case c.approvalFlags.yes && !c.flags.selectsMembers() && !hasTarget:
		return errors.New("uninstall --yes does not guess which clusters you mean; add --context GLOB, -l SELECTOR or --all")
	}
	return nil
}
