package diff

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/write"
)

// This file has what an uninstall adds to pruning: it releases the objects that stay, and leaves no inventory behind.

// PlanUninstall plans a target that desired.UninstallTarget has made.
func PlanUninstall(ctx context.Context, target *desired.Target, options Options) *Result {
	result := Plan(ctx, []*desired.Target{target}, options)[0]
	if result.Err != nil {
		return result
	}
	for _, kept := range result.Kept {
		result.Notices = append(result.Notices, kept.String()+" stays: it "+kept.Reason)
	}
	result.ObsoleteEntries = append(result.ObsoleteEntries, entriesOfAbsentKinds(result)...)
	if len(result.Operations) == 0 && result.Inventory.ResourceVersion() != "" {
		result.Operations, result.Err = planInventoryDelete(ctx, target)
	}
	return result
}

// entriesOfAbsentKinds returns those whose objects have gone with their kind.
func entriesOfAbsentKinds(result *Result) []object.Key {
	absent := result.Inventory.Entries.Clone()
	for _, removal := range result.Objects {
		absent.Delete(removal.Key)
	}
	return slices.SortedFunc(slices.Values(absent.Keys()), object.CompareKeys)
}

// planInventoryDelete gives the operator something to approve where only the inventory is left.
// Otherwise that goes with its last entry.
func planInventoryDelete(ctx context.Context, target *desired.Target) ([]*Operation, error) {
	inventory := &desired.Object{Address: LocationOf(target.Bundle).Inventory(), Removal: desired.Uninstalled}
	live, err := kube.Client{Transport: target.Member}.Get(ctx, inventory.Path())
	if live == nil || err != nil {
		return nil, err
	}
	op := &Operation{
		Object: inventory,
		Action: object.Delete,
		Reason: "is the bundle's inventory, and none of the objects that it lists is the bundle's any more",
		Write:  write.Delete{Object: inventory},
	}
	op.plannedAgainst(live)
	return []*Operation{op}, nil
}

// releaseRules have an uninstall give an object up in place of deleting it.
var releaseRules = []pruneRule{
	releaseIfAsked, releaseIfMarked, releaseIfItHoldsTheRecords, releaseIfWantedElsewhere, releaseIfCreateNamespace,
}

// whyReleased applies only in an uninstall, and only to an object that is still the bundle's.
func whyReleased(c pruneCandidate) (reason string, release bool) {
	if !c.Removal.IsUninstall() {
		return "", false
	}
	if _, isAnothers := whyKept(c); isAnothers {
		return "", false
	}
	return firstRule(releaseRules, c)
}

func releaseIfAsked(c pruneCandidate) (string, bool) {
	return string(desired.Released), c.Removal == desired.Released
}

func releaseIfMarked(c pruneCandidate) (string, bool) {
	keptBy := deletionMarksOf(c.live).keptBy(c.target)
	return string(desired.Released) + ", since it is marked " + keptBy, keptBy != ""
}

func releaseIfItHoldsTheRecords(c pruneCandidate) (string, bool) {
	const why = ", since it holds the revisions that an undo needs; delete it by hand when you no longer do"
	return string(desired.Released) + why, isStateNamespace(c)
}

func releaseIfWantedElsewhere(c pruneCandidate) (string, bool) {
	return string(desired.Released) + ", since another bundle of the settings has it in its manifests", awaitsHandover(c)
}

func releaseIfCreateNamespace(c pruneCandidate) (string, bool) {
	return string(desired.Released) + ", since it is the namespace of a bundle with createNamespace", isNamespaceToCreate(c)
}

// planRelease takes the bundle's marks off an object, and changes nothing else in it. fleetdeck gives up its fields too,
// unless another bundle is to take the object, which can then remove those that its manifest lacks.
func planRelease(ctx context.Context, c *Comparer, candidate pruneCandidate, reason string) (*Operation, error) {
	live := candidate.live
	released := *candidate.Object
	released.Removal = desired.Released
	patch := write.Patch{
		Object: &released,
		Body:   withoutBundleMarks(live),
		Owners: write.Owners{ReleaseAll: !awaitsHandover(candidate)},
	}
	op := &Operation{Object: &released, Action: object.Update, Reason: reason, Write: patch}
	after, err := op.tryWrite(ctx, c.client, live)
	if err != nil {
		return blockedByServer(&released, live, err)
	}
	op.describe(live, after.Object, differencesOf(&released, live.Object, after.Object))
	c.owners.notePrevious(op, live, after.Object)
	return op, nil
}

// withoutBundleMarks returns the merge patch that removes them.
func withoutBundleMarks(live *unstructured.Unstructured) map[string]any {
	metadata := map[string]any{"labels": map[string]any{object.BundleLabel: nil}}
	if _, isMarked := live.GetAnnotations()[object.StateNamespaceAnnotation]; isMarked {
		metadata["annotations"] = map[string]any{object.StateNamespaceAnnotation: nil}
	}
	return map[string]any{"metadata": metadata}
}
