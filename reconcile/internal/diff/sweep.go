package diff

import (
	"fmt"
	"slices"

	"fleetdeck/reconcile/internal/object"
)

// A plan warns if it deletes this share of what a bundle holds on a member, and at least this many objects.
const (
	sweepPercent = 80
	sweepObjects = 5
)

// findSweep says how much a result deletes, if that is all or most of what its bundle holds, as with a wrong namespace or
// folder. It returns "" if it is not, or if that needs consent anyway. A wrong namespace leaves cluster-scoped objects alone.
func findSweep(result *Result) string {
	if !result.Target.Whole || result.Inventory == nil {
		return ""
	}
	var deleted []object.Key
	for _, op := range result.Operations {
		if isNewDelete(op) && op.Removal.RestsOnInventory() && op.Needs&object.AllowEmpty == 0 {
			deleted = append(deleted, op.Key)
		}
	}
	isOnlyRename := len(deleted) == 1 && isRenamed(result, deleted[0])
	if len(deleted) == 0 || isOnlyRename {
		return ""
	}
	held := result.Inventory.Entries.Len() - len(result.ObsoleteEntries)
	namespacedStays := false
	for _, wanted := range result.Objects {
		isHeld := !result.Inventory.Entry(wanted.Key).IsZero()
		staysInNamespace := isHeld && wanted.Removal == "" && wanted.Namespace != ""
		namespacedStays = namespacedStays || staysInNamespace
	}
	namespacedGoes := slices.ContainsFunc(deleted, func(key object.Key) bool { return key.Namespace != "" })
	isMost := len(deleted) >= sweepObjects && len(deleted)*100 >= held*sweepPercent
	isAllNamespaced := namespacedGoes && !namespacedStays
	if len(deleted) < held && !isMost && !isAllNamespaced {
		return ""
	}
	if len(deleted) >= held {
		return "everything"
	}
	return fmt.Sprintf("%d of the %d objects", len(deleted), held)
}

// isRenamed reports whether a result creates an object of the same kind and namespace as one that it deletes.
func isRenamed(result *Result, deleted object.Key) bool {
	return slices.ContainsFunc(result.Operations, func(op *Operation) bool {
		isNew := op.Action == object.Create || op.Action == object.Replace && op.Guard.UID == ""
		return isNew && op.GroupKind() == deleted.GroupKind() && op.Namespace == deleted.Namespace
	})
}
