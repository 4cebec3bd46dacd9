package diff

import (
	"slices"

	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// holdBackIfDoubted returns an operation as it may be offered. One that rests on something unknown is blocked,
// or needs consent if the unknown is a name that may be gone for good. The inventory is nil for a bundle without a name.
func holdBackIfDoubted(op *Operation, target *desired.Target, inventory *store.Inventory) *Operation {
	if op.Action == object.Blocked {
		return op
	}
	doubts := target.Doubts
	if target.Whole && op.Removal != "" && op.Removal != desired.MarkedAbsent {
		doubts = slices.Concat(doubts, target.Neighbours().Doubts) // it may have moved to another bundle
	}
	for _, doubt := range doubts {
		switch {
		case !doubt.Covers(op.Key):
		case doubt.GoneName == "":
			return Blocked(op.Object, "is held back: "+doubt.Reason)
		case inventory.HasName(doubt.GoneName) && op.Needs&object.AllowEmpty == 0:
			held := *op // the cache keeps the operation as it is
			held.require(object.AllowEmpty, doubt.Reason)
			op = &held
		}
	}
	return op
}
