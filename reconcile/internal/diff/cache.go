package diff

import (
	"slices"

	"fleetdeck/internal/k8s/helm"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
	"fleetdeck/reconcile/internal/watch"
)

// cache is what one plan of one bundle on one member leaves for the next.
type cache struct {
	inventory    *store.Inventory
	inventoryKey object.Key
	// release is the one that the inventory named.
	release     helm.ID
	comparisons map[object.Key]*comparison
}

// forget drops what changes have outdated, and reports whether there was any.
func (c *cache) forget(changes watch.Changes) (forgot bool) {
	if c.inventory != nil && changes.Outdate(c.inventoryKey, watch.Version{ResourceVersion: c.inventory.ResourceVersion()}) {
		c.inventory = nil
		forgot = true
	}
	for key, compared := range c.comparisons {
		if changes.Outdate(key, compared.version) {
			delete(c.comparisons, key)
			forgot = true
		}
	}
	return forgot
}

// comparison is what was found out about one object.
type comparison struct {
	// These say what was compared.
	manifest object.Digest
	ignore   []string
	entry    store.Entry
	version  watch.Version

	// operation is nil if the object is as it should be.
	operation *Operation
	handEdits *Operation
	notices   []string
	// keptBecause says why an object that should not exist stays.
	keptBecause string
	// isHandedOver is true if that is since another bundle has taken it.
	isHandedOver bool
	// unfinishedHook is set for a hook that has to succeed before the bundle's other writes, and has not.
	unfinishedHook string
	// gone is true if the object neither exists nor has to.
	gone bool
}

// isValid reports whether a cached comparison, which may be nil, can be used for an unchanged live object.
// That of a removal also rests on the other bundles, and so expires with the inputs.
func (c *comparison) isValid(wanted *desired.Object, entry store.Entry, sameInputs bool) bool {
	switch {
	case c == nil, wanted.Obstacle != "", wanted.Hook != nil: // no watch tells how a hook has ended
		return false
	case c.operation != nil && c.operation.uncacheable:
		return false
	case c.gone && wanted.Removal == "": // whether a Job that has gone must run again rests on its namespace
		return false
	case wanted.Removal != "" && !sameInputs:
		return false
	}
	return c.manifest == wanted.Digest && slices.Equal(c.ignore, wanted.Ignore) && c.entry == entry
}
