package reconcile

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile/internal/store"
)

// This file points out the bundles that members hold and the settings do not list.

// listedLocations returns where the bundles of a complete spec keep their records, and nothing for any other spec.
func listedLocations(spec Spec) []store.Location {
	if !spec.Complete {
		return nil
	}
	return recordLocations(spec)
}

// namespacesOf returns the distinct namespaces of some locations, sorted.
func namespacesOf(locations []store.Location) []string {
	namespaces := sets.New[string]()
	for _, location := range locations {
		namespaces.Insert(location.Namespace)
	}
	return sets.List(namespaces)
}

// noteUnlistedBundles adds a notice for each bundle that is not among listed. Someone else may keep it in settings of their own.
func noteUnlistedBundles(plan *Plan, listed []store.Location, planners map[string]*memberPlanner) {
	holders := map[store.Location][]string{}
	for _, name := range slices.Sorted(maps.Keys(plan.Members)) {
		if len(listed) == 0 || planners[name] == nil || plan.Members[name].Through != "" {
			continue
		}
		for _, location := range planners[name].heldBundles() {
			if !slices.Contains(listed, location) {
				holders[location] = append(holders[location], name)
			}
		}
	}
	var notices []string
	for location, members := range holders {
		hasSameName := func(other store.Location) bool { return other.Bundle == location.Bundle && other != location }
		subject := location.Bundle
		command := "fleetdeck uninstall " + location.Bundle
		if slices.ContainsFunc(slices.AppendSeq(slices.Clip(listed), maps.Keys(holders)), hasSameName) {
			subject += " of state namespace " + location.Namespace
			command += " --state-namespace " + location.Namespace
		}
		const unlisted = "bundle %s is not in the settings, but is still on %s; unless it is someone else's, `%s` removes it"
		notices = append(notices, fmt.Sprintf(unlisted, subject, printable.FirstFew(members, maxMembersNamed), command))
	}
	slices.Sort(notices)
	for _, notice := range notices {
		plan.addNotice("", notice)
	}
}
