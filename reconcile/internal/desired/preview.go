package desired

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/variables"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/kustomize"
	"fleetdeck/reconcile/internal/observe"
)

// Preview returns the objects that a member would get, and the notices of their render. A nil member stands for any.
// Unlike a Target it needs no ready member, but for a chart, and it adds a namespace only if the bundle sets one.
func Preview(renderer *Renderer, member *fleet.Member) ([]*unstructured.Unstructured, []string, error) {
	if err := checkPreviewable(renderer, member); err != nil {
		return nil, nil, err
	}
	render := renderer.Base()
	kinds := NewKinds(nil)
	var aliases []*fleet.Member
	if member != nil {
		if !renderer.Bundle.Members.Matches(member) {
			return nil, render.Notices, render.Err
		}
		aliases = []*fleet.Member{member}
		render = previewFor(renderer, member)
		if render.Err != nil {
			return nil, nil, fmt.Errorf("%s: %w", member.Name, render.Err)
		}
		kinds = NewKinds(member.Catalog)
	}
	items := slices.Concat(render.crds, render.presentOn(aliases))
	kinds.Define(items...)
	objects := make([]*unstructured.Unstructured, len(items))
	for i, item := range items {
		form := item.clusterScoped
		hasNamespace := renderer.Bundle.Namespace != "" || item.source.GetNamespace() != ""
		if hasNamespace && mayBeNamespaced(item, kinds) {
			form = item.namespaced
		}
		objects[i] = &unstructured.Unstructured{Object: form().Content}
	}
	return objects, render.Notices, render.Err
}

// previewFor takes a member for an empty cluster if a program has made it up, or has closed its fleet.
func previewFor(renderer *Renderer, member *fleet.Member) *Render {
	aliases := []*fleet.Member{member}
	if wasConnected := member.Epoch > 0; wasConnected {
		render := renderer.ForMember(NewCharts(renderer.ctx, member, nil), member, aliases)
		if !errors.Is(render.Err, kube.ErrClosed) {
			return render
		}
	}
	return renderer.ForMember(newCharts(renderer.ctx, observe.Empty()), member, aliases)
}

func checkPreviewable(renderer *Renderer, member *fleet.Member) error {
	bundle := renderer.Bundle
	chart := bundle.Manifests.Chart
	if member == nil {
		base := renderer.Base()
		hasVariables := len(base.variables) > 0 || variables.MayBeIn(bundle.Namespace) || bundle.choosesPaths(renderer.files)
		if chart != nil || len(bundle.Overrides) > 0 || len(base.Placements) > 0 || hasVariables {
			return errors.New("what is rendered depends on the cluster; give a kubeconfig, and choose one with --context")
		}
		return nil
	}
	if chart != nil && member.State != fleet.Ready && bundle.Members.Matches(member) {
		return fmt.Errorf("%s needs the version and APIs of %s, which is %s", chart, member.Name, member.Problem())
	}
	return nil
}

// mayBeNamespaced asks the bundle's CRDs, then the member, then the list of built-in kinds.
func mayBeNamespaced(item *Item, kinds *Kinds) bool {
	gvk := item.kind
	if kind, defined := kinds.defined[gvk]; defined {
		return kind.Namespaced
	}
	if kind, served := kinds.catalog.Kind(gvk); served {
		return kind.Namespaced
	}
	return !kustomize.IsClusterScoped(gvk)
}
