package reconcile

import (
	"cmp"

	"fleetdeck/reconcile/manifest"
)

// Spec is what the fleet should look like.
type Spec struct {
	Bundles []Bundle
}

// Bundle is a set of manifests and where they go.
type Bundle struct {
	Manifests manifest.Source
	// Namespace is for namespaced objects that name none. The default is "default".
	Namespace string
}

func (b *Bundle) namespace() string { return cmp.Or(b.Namespace, "default") }
