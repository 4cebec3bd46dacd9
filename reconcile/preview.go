package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
)

// Render returns what each member would get, in the order of members, without asking any.
// Secrets are not masked. The objects are shared, and must not be changed.
//
// A member has to be ready only for a chart. A nil member stands for any, which is
// an error if a bundle tells members apart. An object that names no namespace is
// given one only if its bundle sets one.
func Render(ctx context.Context, bundles []Bundle, members []*fleet.Member) (objects [][]*unstructured.Unstructured, notices []string, err error) {
	objects = make([][]*unstructured.Unstructured, len(members))
	var faults []error
	for _, bundle := range bundles {
		r := newRenderer(ctx, bundle, func() {})
		if err := r.base().err; err != nil {
			faults = append(faults, err)
			continue
		}
		for i, member := range members {
			items, render, err := r.preview(member)
			if err != nil {
				faults = append(faults, err)
				break
			}
			objects[i], notices = append(objects[i], items...), addMissing(notices, render.notices...)
		}
	}
	return objects, notices, errors.Join(faults...)
}

func (r *renderer) preview(member *fleet.Member) ([]*unstructured.Unstructured, *render, error) {
	switch chart := r.bundle.Manifests.Chart; {
	case member == nil && (chart != nil || len(r.bundle.Overrides)+len(r.base().placements) > 0):
		return nil, nil, errors.New("what is rendered depends on the cluster; give a kubeconfig, and choose one with --context")
	case member != nil && chart != nil && member.State != fleet.Ready && r.bundle.Target.Matches(member):
		return nil, nil, fmt.Errorf("%s needs the version and APIs of %s, which is %s", chart, member.Name, member.Problem())
	}
	u, render := &unit{targeted: true}, r.base()
	if member != nil {
		u, render = (&inputs{member: member, aliases: []*fleet.Member{member}}).place(r)
	}
	items := slices.DeleteFunc(slices.Clone(render.items), func(one *item) bool { return one.absent || !u.gets(one) })
	defined := map[schema.GroupVersionKind]discovery.Kind{}
	definedKinds(items, defined)
	objects := make([]*unstructured.Unstructured, len(items))
	for i, one := range items {
		kind, known := defined[one.GroupVersionKind()]
		if !known && member != nil {
			kind, known = member.Catalog.Kind(one.GroupVersionKind())
		}
		if !known {
			kind.Namespaced = !openapi.IsCertainlyClusterScoped(yaml.TypeMeta{APIVersion: one.GetAPIVersion(), Kind: one.GetKind()})
		}
		if objects[i] = one.clusterWide().object; kind.Namespaced && r.bundle.Namespace+one.GetNamespace() != "" {
			objects[i] = one.namespaced().object
		}
	}
	return objects, render, render.err
}
