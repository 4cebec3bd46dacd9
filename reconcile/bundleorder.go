package reconcile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// This file has what spans members about DependsOn: its faults, and the order as a summary shows it.

// ValidateDependencies returns, for each bundle, nil or what is wrong with its DependsOn:
// a name that none of the bundles has, or a circle. A plan has the same among its errors.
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

// OrderedBundle is a bundle's place in a run, on each member that gets it.
type OrderedBundle struct {
	Bundle string `json:"bundle"`
	// Step counts from 1. The bundles of one step are written together, and deletes take the steps in reverse.
	Step int `json:"step"`
	// DependsOn names those that it waits for, directly or through others. It is sorted, and never nil.
	DependsOn []string `json:"dependsOn"`
	// Writes and Deletes say which changes it has. A bundle with neither is only waited for.
	Writes  bool `json:"writes"`
	Deletes bool `json:"deletes"`
}

// orderBundles sorts by step and name. It returns nothing if no order is to be kept.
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
