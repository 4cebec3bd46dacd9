package object

import "slices"

// BundleOrder is a bundle's place among those that depend on each other. It is zero for one that depends on none.
// Saved plans and revisions store it in this form.
type BundleOrder struct {
	// Tier is the length of the longest chain of dependencies below the bundle. A member is written tier by tier.
	Tier int `json:"tier"`
	// After names, sorted, the bundles that it depends on, directly or through others.
	After []string `json:"after"`
}

// Follows reports whether the bundle depends on another, directly or through others.
func (o BundleOrder) Follows(bundle string) bool { return slices.Contains(o.After, bundle) }
