package diff

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/store"
)

// ownerRules tell whose a live object of one target is.
type ownerRules struct {
	target    *desired.Target
	inventory *store.Inventory
	namesakes *namesakes
}

// check notes whose an object was: to ask before it is adopted, and to give it back in an undo.
func (r ownerRules) check(ctx context.Context, op *Operation, live *unstructured.Unstructured, after map[string]any) {
	checkAdoption(op, r, live, r.namesakes.holderOf(ctx, op.Key, live))
	op.controller = helmControllerOf(live)
	r.notePrevious(op, live, after)
}

// notePrevious keeps what it takes to undo an operation of a named bundle. after is nil for a delete.
func (r ownerRules) notePrevious(op *Operation, live *unstructured.Unstructured, after map[string]any) {
	if bundle := r.target.Bundle.Name; bundle != "" {
		op.notePrevious(live, after)
		op.Adopts = !r.inventory.Entry(op.Key).Owns(live, bundle) && !r.isInOwnRelease(live)
	}
}

// isInOwnRelease also holds for an object that Helm has created for the bundle's release.
func (r ownerRules) isInOwnRelease(live *unstructured.Unstructured) bool {
	return r.inventory.HasRelease() && isPartOf(live, r.inventory.Release)
}

// isLeftOfRelease holds for what an uninstall has kept of the release that the target asks for. Helm takes that on too.
func (r ownerRules) isLeftOfRelease(live *unstructured.Unstructured) bool {
	release := r.target.Release
	return release != nil && !release.History.IsInstalled() && isPartOf(live, release.ID)
}
