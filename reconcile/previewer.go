package reconcile

import (
	"context"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/fleet"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/manifest"
)

// Previewer renders the objects that one member would get, without planning them. It calls yield once for each
// bundle that selects the member, with the bundle's name and either its objects or an error. Unlike Render, it goes
// on after a bundle has failed. Members with equal inputs share a render. It is safe from many goroutines.
type Previewer func(member *fleet.Member, yield func(bundle string, objects []*unstructured.Unstructured, err error))

// NewPreviewer reads the bundles when they are first asked for. It is nil if there are none. Call release after its last use.
func NewPreviewer(ctx context.Context, bundles []Bundle) (previewer Previewer, release func()) {
	cache := &manifest.Cache{}
	var renderers []*desired.Renderer
	for _, bundle := range bundles {
		renderers = append(renderers, desired.NewRenderer(ctx, bundle.internal(), cache, func() {}))
	}
	return previewerOf(renderers), cache.Close
}

// failingPreviewer yields the same error for every member, with no bundle's name.
func failingPreviewer(cause error) Previewer {
	return func(_ *fleet.Member, yield func(string, []*unstructured.Unstructured, error)) { yield("", nil, cause) }
}

func previewerOf(renderers []*desired.Renderer) Previewer {
	if len(renderers) == 0 {
		return nil
	}
	return func(member *fleet.Member, yield func(string, []*unstructured.Unstructured, error)) {
		for _, renderer := range renderers {
			if renderer.Bundle.Members.Matches(member) {
				objects, err := previewBundle(renderer, member)
				yield(renderer.Bundle.Name, objects, err)
			}
		}
	}
}

// previewBundle leaves the member's name out of an error, so that equal faults of several members read the same.
func previewBundle(renderer *desired.Renderer, member *fleet.Member) ([]*unstructured.Unstructured, error) {
	if renderer.Bundle.Name == "" { // only a bundle that prunes can be empty on purpose
		if err := renderer.CheckNotEmpty(); err != nil {
			return nil, err
		}
	}
	objects, _, err := desired.Preview(renderer, member)
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), member.Name+": "))
	}
	return objects, nil
}
