package diff

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/watch"
)

// This file finds the objects that should not exist. prunerules.go decides which of them are deleted.

// removalsFromRecords returns the objects of the inventory, and of a release's former revisions, that a target does not have.
func removalsFromRecords(result *Result) []*desired.Object {
	target := result.Target
	recorded := result.Inventory.Entries.Keys()
	spared := target.Spared
	if release := result.Release; release != nil && release.Intent != object.Retire {
		recorded = append(recorded, release.Former...)
		spared = release.HookKeys
	}
	slices.SortFunc(recorded, object.CompareKeys)
	recorded = slices.Compact(recorded)
	inTarget := make(map[object.Key]bool, len(target.Objects))
	for _, key := range spared {
		inTarget[key] = true
	}
	for _, wanted := range target.Objects {
		inTarget[wanted.Key] = true
		if wanted.Obstacle != "" { // its kind may not be served, and then its scope is a guess
			inTarget[object.Key{Group: wanted.Group, Kind: wanted.Kind, Name: wanted.Name}] = true
		}
	}
	var removals []*desired.Object
	for _, key := range recorded {
		if inTarget[key] {
			continue
		}
		why := cmp.Or(target.Uninstall, desired.LeftManifests)
		if target.MemberLeft {
			why = desired.MemberLeft
		} else if target.Elsewhere[key] {
			why = desired.PlacedElsewhere
		}
		if removal := desired.NewRemoval(key, target.Member.Catalog, why); removal != nil {
			removals = append(removals, removal)
		}
	}
	return removals
}

// pruneSearches are where pruneSelector looks: in the bundle's namespace, at the kinds of objects and of those placed elsewhere.
func pruneSearches(target *desired.Target, objects []*desired.Object) []watch.Search {
	bundle := target.Bundle
	if bundle.PruneSelector == "" || target.MemberLeft || target.Render.Absent {
		return nil
	}
	kinds := map[schema.GroupKind]bool{}
	for _, wanted := range objects {
		kinds[wanted.GroupKind()] = true
	}
	for key := range target.Elsewhere {
		kinds[key.GroupKind()] = true
	}
	var searches []watch.Search
	for kind := range kinds {
		versions := target.Member.Catalog.Versions(kind)
		if len(versions) > 0 && versions[0].Namespaced && versions[0].Can("list") {
			area := watch.Area{Resource: versions[0].Resource, Kind: kind.Kind, Namespace: target.Render.Namespace}
			searches = append(searches, watch.Search{Area: area, Selector: bundle.PruneSelector})
		}
	}
	return searches
}

// removalsFromSelector returns what pruneSelector matches, other than the known objects and those that have a controller.
func removalsFromSelector(
	ctx context.Context, client kube.Client, target *desired.Target, known []*desired.Object,
) ([]*desired.Object, error) {
	searches := pruneSearches(target, known)
	if len(searches) == 0 {
		return nil, nil
	}
	isKnown := make(map[object.Key]bool, len(known))
	for _, wanted := range known {
		isKnown[wanted.Key] = true
	}
	var removals []*desired.Object
	for _, search := range searches {
		page, err := client.ListMetadata(ctx, search.Path(), search.Query(search.Selector))
		if err != nil {
			return nil, fmt.Errorf("bundle %s: pruneSelector: %w", target.Bundle.Name, err)
		}
		for _, found := range page.Items {
			key := search.Key(found.Namespace, found.Name)
			if !isKnown[key] && metav1.GetControllerOf(&found) == nil {
				removals = append(removals, desired.NewRemoval(key, target.Member.Catalog, desired.MatchesSelector))
			}
		}
	}
	return removals, nil
}
