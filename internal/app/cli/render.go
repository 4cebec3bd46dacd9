package cli

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/fleet"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile"
)

// objectListJSON is a List of Kubernetes, as kubectl reads it.
type objectListJSON struct {
	APIVersion string           `json:"apiVersion"`
	Kind       string           `json:"kind"`
	Items      []map[string]any `json:"items"`
}

type renderCommand struct {
	*app
	showSecrets bool
}

func newRenderCommand(a *app) *cobra.Command {
	c := &renderCommand{app: a}
	cmd := &cobra.Command{
		Use:   "render",
		Short: "Print the YAML that a cluster would get",
		Long: `Print the YAML that a cluster would get, after kustomize, Helm, variables and
patches. The values of Secrets are masked. A cluster is contacted only to render
a chart. If clusters would get different objects, choose one with --context.`,
		Example: `  # Print what the bundles of fleetdeck.yaml give one cluster
  fleetdeck render --context prod-eu

  # Print one bundle only
  fleetdeck render --bundle shop --context prod-eu

  # Build a kustomization
  fleetdeck render -k ./overlays/prod`,
		Args: argumentCount(0, 0),
		RunE: c.run,
	}
	cmd.Flags().BoolVar(&c.showSecrets, "show-secrets", false, "print the values of Secrets")
	return cmd
}

func (c *renderCommand) run(cmd *cobra.Command, _ []string) error {
	spec, err := c.spec()
	if err != nil {
		return err
	}
	hasChart := slices.ContainsFunc(spec.Bundles, func(bundle reconcile.Bundle) bool { return bundle.Manifests.Chart != nil })
	opened, err := c.open(cmd.Context(), hasChart)
	if err != nil {
		return err
	}
	members := []*fleet.Member{nil} // it stands for any
	if opened != nil {
		defer opened.Close()
		members, err = membersToRender(cmd.Context(), opened, hasChart)
		if err != nil {
			return err
		}
	}
	objectsByMember, notices, err := reconcile.Render(cmd.Context(), spec.Bundles, members)
	if err != nil {
		return err
	}
	for i := 1; i < len(members); i++ {
		if !reflect.DeepEqual(objectsByMember[i], objectsByMember[0]) {
			return fmt.Errorf("%s and %s would get different objects; choose one cluster with --context",
				members[0].Name, members[i].Name)
		}
	}
	for _, notice := range notices {
		c.stderr.line("warning: " + notice)
	}
	return c.print(objectsByMember[0])
}

// open returns the fleet to render for, which contacts its members only for a chart.
// It returns nil where no member is needed and there is no kubeconfig.
func (c *renderCommand) open(ctx context.Context, hasChart bool) (*fleet.Fleet, error) {
	options, err := c.fleetOptions()
	if err != nil {
		return nil, err
	}
	options.ListOnly = !hasChart
	needsMembers := hasChart || c.flags.selectsMembers()
	if !needsMembers {
		options.Hubs = nil
	}
	members, err := openFleet(ctx, options)
	if err != nil && !needsMembers && len(c.flags.kubeconfigs) == 0 {
		return nil, nil
	}
	return members, err
}

func membersToRender(ctx context.Context, members *fleet.Fleet, hasChart bool) ([]*fleet.Member, error) {
	snapshot := members.Snapshot()
	for !isReadyToRender(snapshot, hasChart) {
		var err error
		snapshot, err = members.Next(ctx, snapshot.Revision)
		if err != nil {
			return nil, err
		}
	}
	return snapshot.Members, requireMembers(snapshot)
}

func (c *renderCommand) print(objects []*unstructured.Unstructured) error {
	items := make([]map[string]any, len(objects))
	for i, object := range objects {
		if c.showSecrets {
			items[i] = object.Object
		} else {
			items[i] = secret.Mask(object.Object)
		}
	}
	if c.flags.wantsJSON() {
		return printJSON(c.stdout, objectListJSON{APIVersion: "v1", Kind: "List", Items: items})
	}
	for _, item := range items {
		document := "---\n" + fields.YAML(item)
		// YAML escapes most control characters itself. The rest are escaped only for a terminal, so that a file stays exact.
		if c.stdout.isTerminal() {
			c.stdout.text(document)
		} else {
			c.stdout.raw(document)
		}
	}
	return nil
}

// isReadyToRender reports whether all members are listed and, for a chart, have answered or failed.
func isReadyToRender(snapshot *fleet.Snapshot, hasChart bool) bool {
	if hasChart && !snapshot.Settled() {
		return false
	}
	return snapshot.Complete
}
