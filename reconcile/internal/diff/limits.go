package diff

import (
	"cmp"
	"fmt"

	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile/internal/object"
)

// isNewDelete is false for a delete that has been sent before, and that a finalizer holds up. Only that has no cascade.
func isNewDelete(op *Operation) bool { return op.Action == object.Delete && op.Cascade != nil }

// limitDeletes blocks all the deletes of a result that has more than are allowed.
// It blocks all, since there is no telling which of them were meant.
func limitDeletes(result *Result, options Options) {
	limit := cmp.Or(options.MaxDeletes, result.Target.Bundle.MaxDeletes)
	deletes := 0
	for _, op := range result.Operations {
		if isNewDelete(op) {
			deletes++
		}
	}
	if limit == nil || deletes <= *limit {
		return
	}
	setting := "maxDeletes"
	if options.MaxDeletes != nil {
		setting = "--max-deletes"
	}
	for i, op := range result.Operations {
		if isNewDelete(op) {
			const tooMany = "%s, but the bundle would delete %s there, and %s allows %d"
			reason := fmt.Sprintf(tooMany, op.Removal, printable.Count(deletes, "object"), setting, *limit)
			if op.Removal.IsUninstall() && options.MaxDeletes == nil {
				reason += fmt.Sprintf("; to delete them all the same, pass --max-deletes %d", deletes)
			}
			result.Operations[i] = Blocked(op.Object, reason)
		}
	}
}
