package reconcile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// This file validates Bundle.DependsOn, and works out the order of bundles for a summary.

// ValidateDependencies checks the DependsOn of each bundle for unknown names and for cycles. It returns one entry for each
// bundle, which is nil if nothing is wrong. A plan reports the same errors.
func ValidateDependencies(bundles []Bundle) []error {
	internal := internalBundles(bundles)
	orders := desired.OrderBundles(internal)
	faults := make([]error, len(bundles))
	for i, bundle := range internal {
		faults[i] = orders.FaultOf(bundle)
	}
	return faults
}

func internalBundles(bundles []Bundle) []*desired.Bundle {
	internal := make([]*desired.Bundle, len(bundles))
	for i := range bundles {
		internal[i] = bundles[i].internal()
	}
	return internal
}

// OrderedBundle says when a run writes a bundle, relative to the other bundles on the same member. Plan.Order returns these.
type OrderedBundle struct {
	Bundle string `json:"bundle"`
	// Step is the bundle's position in the order, from 1. Bundles with the same Step are written together.
	// Deletes go in the reverse order.
	Step int `json:"step"`
	// DependsOn names the bundles that this one waits for, directly or indirectly. It is sorted, and never nil.
	DependsOn []string `json:"dependsOn"`
	// Writes and Deletes report whether the run writes or deletes objects of the bundle. If both are false, the run only
	// waits for the bundle to be healthy.
	Writes  bool `json:"writes"`
	Deletes bool `json:"deletes"`
}

// orderBundles returns the bundles of some changes and their dependencies, sorted by step and name. It returns
// nil if they all have the same step.
func orderBundles(changes []*Change) []OrderedBundle {
	byName := map[string]OrderedBundle{}
	note := func(name string, order object.BundleOrder, writes, deletes bool) {
		known := byName[name]
		byName[name] = OrderedBundle{
			Bundle:    name,
			Step:      order.Tier,
			DependsOn: append([]string{}, order.After...),
			Writes:    known.Writes || writes,
			Deletes:   known.Deletes || deletes,
		}
	}
	for target, actions := range actionsByTarget(changes) {
		note(target.Bundle.Name, target.Order, actions.writes, actions.deletes)
		if !actions.writes {
			continue
		}
		for _, dependency := range target.Dependencies {
			note(dependency.Bundle.Name, dependency.Order, false, false)
		}
	}
	ordered := slices.SortedFunc(maps.Values(byName), func(a, b OrderedBundle) int {
		return cmp.Or(cmp.Compare(a.Step, b.Step), strings.Compare(a.Bundle, b.Bundle))
	})
	steps := numberSteps(ordered)
	if steps < 2 {
		return nil
	}
	return ordered
}

// targetActions says which kinds of change a target has.
type targetActions struct{ writes, deletes bool }

func actionsByTarget(changes []*Change) map[*desired.Target]targetActions {
	found := map[*desired.Target]targetActions{}
	for _, change := range changes {
		for _, op := range change.operations {
			actions := found[op.result.Target]
			actions.writes = actions.writes || op.IsWrite()
			actions.deletes = actions.deletes || !op.IsWrite()
			found[op.result.Target] = actions
		}
	}
	return found
}

// numberSteps turns the tiers of sorted bundles into steps without gaps, and returns how many there are.
func numberSteps(ordered []OrderedBundle) (steps int) {
	lastTier := -1
	for i, bundle := range ordered {
		if bundle.Step != lastTier {
			lastTier = bundle.Step
			steps++
		}
		ordered[i].Step = steps
	}
	return steps
}
