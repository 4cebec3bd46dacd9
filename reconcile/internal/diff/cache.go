package diff

import (
	"reflect"
	"slices"

	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
	"fleetdeck/reconcile/internal/watch"
)

// cache is what one plan of one bundle on one member leaves for the next.
type cache struct {
	// inventory is nil once it has changed.
	inventory    *store.Inventory
	inventoryKey object.Key
	// compared is the inventory that the comparisons were made with.
	compared *store.Inventory
	// unchanged has what was compared where nothing was found, as for nearly every object. others has the rest.
	unchanged []subject
	others    []*comparison
}

// keep takes the comparisons of a plan.
func (c *cache) keep(comparisons []*comparison) {
	c.unchanged = make([]subject, 0, len(comparisons))
	for _, compared := range comparisons {
		if reflect.ValueOf(compared.findings).IsZero() {
			c.unchanged = append(c.unchanged, compared.subject)
		} else {
			c.others = append(c.others, compared)
		}
	}
}

// forget drops what changes have outdated, and reports whether there was any.
func (c *cache) forget(changes watch.Changes) (forgot bool) {
	if c.inventory != nil && changes.Outdate(c.inventoryKey, object.Version{ResourceVersion: c.inventory.ResourceVersion()}) {
		c.inventory = nil
		forgot = true
	}
	isOutdated := func(compared subject) bool { return changes.Outdate(compared.wanted.Key, compared.version) }
	countBefore := len(c.unchanged) + len(c.others)
	c.unchanged = slices.DeleteFunc(c.unchanged, isOutdated)
	c.others = slices.DeleteFunc(c.others, func(compared *comparison) bool { return isOutdated(compared.subject) })
	return forgot || len(c.unchanged)+len(c.others) < countBefore
}

// comparisons returns all that the cache has.
func (c *cache) comparisons() map[object.Key]*comparison {
	all := make(map[object.Key]*comparison, len(c.unchanged)+len(c.others))
	for _, compared := range c.unchanged {
		all[compared.wanted.Key] = &comparison{subject: compared}
	}
	for _, compared := range c.others {
		all[compared.wanted.Key] = compared
	}
	return all
}

// subject says what was compared.
type subject struct {
	wanted  *desired.Object
	version object.Version
}

// comparison is what was found out about one object.
type comparison struct {
	subject
	findings
}

// findings are zero for an object that is as it should be, and of which there is nothing to say.
type findings struct {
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
	// renewed is the entry that the inventory should have, if that has an older version of the object, or none.
	renewed *store.Entry
}

// isValid reports whether a cached comparison, which may be nil, can be used for an unchanged live object.
// That of a removal also rests on the other bundles, and so expires with the inputs.
func (c *comparison) isValid(wanted *desired.Object, sameInputs bool) bool {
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
	return c.wanted.Digest == wanted.Digest && slices.Equal(c.wanted.Ignore, wanted.Ignore)
}
