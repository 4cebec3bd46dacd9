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

// Previewer is Render for one member at a time, so that a member or a bundle that fails hides no other.
// It yields the name of each bundle that the member gets, with its objects or the reason why there are none.
// Members with equal inputs share a render. It is safe from many goroutines.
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

// LivePreviewer shares the renders of a live plan, for its files as they are now. It is nil if that has no bundles.
func LivePreviewer(live *Live) Previewer {
	live.reloadChanged() // a save may not have been noticed yet
	live.mu.Lock()
	defer live.mu.Unlock()
	if live.suspended != "" {
		cause := errors.New(live.suspended)
		return func(_ *fleet.Member, yield func(string, []*unstructured.Unstructured, error)) { yield("", nil, cause) }
	}
	return previewerOf(live.bundles.Planned)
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
