package cli

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/fleet"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile"
)

func (a *app) renderCommand() *cobra.Command {
	var showSecrets bool
	cmd := &cobra.Command{
		Use: "render", Short: "Print the YAML that a cluster would get", Args: arguments(0, 0),
		Example: "  fleetdeck render --context prod-eu",
		RunE: func(cmd *cobra.Command, _ []string) error {
			objects, err := a.render(cmd.Context())
			if err != nil {
				return err
			}
			return a.printObjects(objects, showSecrets)
		},
	}
	cmd.Flags().BoolVar(&showSecrets, "show-secrets", false, "print the values of Secrets")
	return cmd
}

func (a *app) render(ctx context.Context) ([]*unstructured.Unstructured, error) {
	spec, err := a.spec()
	if err != nil {
		return nil, err
	}
	members, err := a.membersToRender(ctx, slices.ContainsFunc(spec.Bundles, func(b reconcile.Bundle) bool { return b.Manifests.Chart != nil }))
	if err != nil {
		return nil, err
	}
	objects, notices, err := reconcile.Render(ctx, spec.Bundles, members)
	if err != nil {
		return nil, err
	}
	for i := range members {
		if i > 0 && !reflect.DeepEqual(objects[i], objects[0]) {
			return nil, fmt.Errorf("%s and %s would get different objects; choose one cluster with --context", members[0].Name, members[i].Name)
		}
	}
	for _, notice := range notices {
		a.err.line("warning: " + notice)
	}
	return objects[0], nil
}

// membersToRender contacts them only for a chart. Without a kubeconfig there is one nil member, which stands for any.
func (a *app) membersToRender(ctx context.Context, chart bool) ([]*fleet.Member, error) {
	options, err := a.fleetOptions()
	if err != nil {
		return nil, err
	}
	if options.ListOnly = !chart; !chart && !a.namesMembers() {
		options.Hubs = nil
	}
	members, err := openFleet(ctx, options)
	if err != nil {
		if a.namesMembers() || chart || len(a.kubeconfigs) > 0 {
			return nil, err
		}
		return []*fleet.Member{nil}, nil
	}
	defer members.Close()
	snapshot := members.Snapshot()
	for err == nil && (!snapshot.Complete || chart && !snapshot.Settled()) {
		snapshot, err = members.Next(ctx, snapshot.Revision)
	}
	if err != nil {
		return nil, err
	}
	return snapshot.Members, noMembers(snapshot)
}

func (a *app) printObjects(objects []*unstructured.Unstructured, showSecrets bool) error {
	items := make([]map[string]any, len(objects))
	for i, object := range objects {
		if items[i] = object.Object; !showSecrets {
			items[i] = secret.Mask(object.Object)
		}
	}
	if a.json() {
		return printJSON(a.out, struct {
			APIVersion string           `json:"apiVersion"`
			Kind       string           `json:"kind"`
			Items      []map[string]any `json:"items"`
		}{"v1", "List", items})
	}
	for _, item := range items {
		// YAML escapes control characters itself. On a terminal, the few that it lets through are spelt out too.
		if text := "---\n" + fields.YAML(item); a.out.terminal() {
			a.out.text(text)
		} else {
			a.out.raw(text)
		}
	}
	return nil
}

// usedKinds are those that the bundles would put on any member that is ready.
func (a *app) usedKinds(ctx context.Context, snapshot *fleet.Snapshot) ([]schema.GroupVersionKind, error) {
	spec, err := a.spec()
	if err != nil {
		return nil, err
	}
	ready := slices.DeleteFunc(slices.Clone(snapshot.Members), func(m *fleet.Member) bool { return m.State != fleet.Ready })
	objects, _, err := reconcile.Render(ctx, spec.Bundles, ready)
	kinds := []schema.GroupVersionKind{}
	for _, object := range slices.Concat(objects...) {
		if gvk := object.GroupVersionKind(); !slices.Contains(kinds, gvk) {
			kinds = append(kinds, gvk)
		}
	}
	return kinds, err
}
