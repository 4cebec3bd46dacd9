package desired

import (
	"slices"

	"fleetdeck/fleet"
	"fleetdeck/reconcile/manifest"
)

// Origin says where one cluster's manifests of a bundle come from. None of its paths and names has a variable.
type Origin struct {
	// Manifests has a chart without its Set.
	Manifests manifest.Source
	Patches   []string
	Namespace string
	// HasInlineValues is true if the render also rests on set, or on the vars of an override.
	HasInlineValues bool
}

// originOf takes the names of a cluster for which the bundle has been rendered.
func originOf(renderer *Renderer, aliases []*fleet.Member) Origin {
	bundle := renderer.Bundle
	chosen, _ := choose(bundle, aliases, renderer.files)
	origin := Origin{Manifests: bundle.Manifests, Patches: chosen.patches, Namespace: chosen.namespace}
	origin.Manifests.Chart = chosen.chart
	if chosen.chart == nil {
		origin.Manifests.Paths = chosen.paths
	}
	hasVars := slices.ContainsFunc(bundle.overridesFor(aliases), func(override Override) bool { return len(override.Vars) > 0 })
	origin.HasInlineValues = len(chosen.sets) > 0 || hasVars && bundle.Manifests.Substitute
	return origin
}
