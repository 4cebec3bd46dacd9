package diff

import (
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile/internal/object"
)

// taken is an object that goes with another.
type taken struct {
	*surveyed
	// routine is true of one that Kubernetes makes by itself. See isRoutine.
	routine bool
}

// dataKinds hold data, or objects that may.
var dataKinds = []schema.GroupKind{
	object.ClaimKind, object.VolumeKind, object.NamespaceKind, object.CRDKind,
	{Group: "snapshot.storage.k8s.io", Kind: "VolumeSnapshot"},
	{Group: "snapshot.storage.k8s.io", Kind: "VolumeSnapshotContent"},
}

// HoldsData reports whether deleting an object of a kind loses something that no revision has.
func HoldsData(kind schema.GroupKind) bool { return slices.Contains(dataKinds, kind) }

// holdsData is false for the claim of an ephemeral volume, which goes with each of its pods anyway.
func (t taken) holdsData() bool { return HoldsData(t.GroupKind()) && !t.routine }

// Cascade is what an operation takes with it, on one member or on several.
// It is kept apart from the reason, or the same delete would be a row for each member's pods.
type Cascade struct {
	takes []taken
	// least and most are how many objects that is on one member.
	least, most int
	// incomplete is true if some kinds could not be listed.
	incomplete bool
	// ofContainer is true for a Namespace or a CRD, of which it is news that nothing is in it.
	ofContainer bool
}

func newCascade(found *dependents, takes []taken) *Cascade {
	return &Cascade{
		takes:       takes,
		least:       len(takes),
		most:        len(takes),
		incomplete:  found.contents.incomplete,
		ofContainer: isContainer(found.key.GroupKind()),
	}
}

// JoinCascades returns what covers the cascades of several members. Any may be nil.
func JoinCascades(cascades []*Cascade) *Cascade {
	var joined *Cascade
	takes := map[object.Key]taken{}
	for _, cascade := range cascades {
		if cascade == nil {
			continue
		}
		if joined == nil {
			joined = &Cascade{least: cascade.least, ofContainer: cascade.ofContainer}
		}
		joined.least = min(joined.least, cascade.least)
		joined.most = max(joined.most, cascade.most)
		joined.incomplete = joined.incomplete || cascade.incomplete
		for _, one := range cascade.takes {
			takes[one.Key] = one
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(takes), object.CompareKeys) {
		joined.takes = append(joined.takes, takes[key])
	}
	return joined
}

// Addresses returns those of all the objects, in order. The cascade may be nil.
func (c *Cascade) Addresses() []object.Address {
	if c == nil {
		return nil
	}
	addresses := make([]object.Address, len(c.takes))
	for i, one := range c.takes {
		addresses[i] = one.Address
	}
	return addresses
}

// HasFinalizers reports whether any of the objects has one. The cascade may be nil.
func (c *Cascade) HasFinalizers() bool {
	return c != nil && slices.ContainsFunc(c.takes, func(one taken) bool { return one.hasFinalizers })
}

// Notable returns the objects that an approval is bound to, which are all but the routine ones. It is nil only for a nil cascade.
func (c *Cascade) Notable() []object.Key {
	if c == nil {
		return nil
	}
	keys := []object.Key{}
	for _, one := range c.takes {
		if !one.routine {
			keys = append(keys, one.Key)
		}
	}
	return keys
}

// exceeds reports whether the cascade has a notable object that shown lacks, or that has been marked or claimed since.
// It may have one if kinds could be listed then, and cannot now.
func (c *Cascade) exceeds(shown *Cascade) bool {
	if c == nil {
		return false
	}
	known := map[object.Key]taken{}
	if shown != nil {
		if c.incomplete && !shown.incomplete {
			return true
		}
		for _, one := range shown.takes {
			known[one.Key] = one
		}
	}
	return slices.ContainsFunc(c.takes, func(one taken) bool {
		was, wasShown := known[one.Key]
		isNotAsShown := !wasShown || was.marks != one.marks || was.bundle != one.bundle
		return !one.routine && isNotAsShown
	})
}

// String gives "3 to 5 objects would go with it", or "" if there is nothing to say.
func (c *Cascade) String() string {
	const unlisted = "not every kind can be listed"
	switch {
	case c == nil, c.most == 0 && !c.incomplete && !c.ofContainer:
		return ""
	case c.most == 0 && c.incomplete:
		return "other objects may go with it: " + unlisted
	}
	amount := printable.Count(c.most, "object")
	if c.least < c.most {
		amount = strconv.Itoa(c.least) + " to " + amount
	}
	if c.incomplete {
		return "at least " + amount + " would go with it: " + unlisted
	}
	return amount + " would go with it"
}
