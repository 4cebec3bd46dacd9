package write

import (
	"context"
	"maps"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// Owners says how the ownership of an object's fields moves once its content is written. The zero value moves none.
type Owners struct {
	// ReleaseAll ends fleetdeck's claim to every field, and Release its claim to some.
	ReleaseAll bool
	Release    fields.Set
	// Drop names the managers whose claims end.
	Drop []string
	// Give adds these managers' fields to what they hold.
	Give []fields.Manager
}

func (o Owners) movesNothing() bool {
	return !o.ReleaseAll && len(o.Release) == 0 && len(o.Drop) == 0 && len(o.Give) == 0
}

// entriesFor returns what the managedFields of live are to become, less those for status.
func (o Owners) entriesFor(live *unstructured.Unstructured) []map[string]any {
	var managers []fields.Manager
	for _, manager := range fields.Managers(live.Object) {
		isOurs := manager.Name == object.FieldManager
		isDropped := manager.Subresource == "" && slices.Contains(o.Drop, manager.Name)
		if manager.Subresource == "status" || object.IsOurPatch(manager) || isDropped || isOurs && o.ReleaseAll {
			continue
		}
		if isOurs {
			manager.Set = fields.Minus(manager.Set, o.Release)
		}
		managers = append(managers, manager)
	}
	for _, given := range o.Give {
		managers = withManager(managers, given)
	}
	return entriesOf(managers)
}

// EntriesAtVersion returns the managedFields of live as if all had been written under its own API version.
func EntriesAtVersion(live *unstructured.Unstructured) []any {
	var managers []fields.Manager
	for _, manager := range fields.Managers(live.Object) {
		manager.Entry = maps.Clone(manager.Entry)
		manager.Entry["apiVersion"] = live.GetAPIVersion()
		managers = withManager(managers, manager)
	}
	var entries []any
	for _, entry := range entriesOf(managers) {
		entries = append(entries, entry)
	}
	return entries
}

func entriesOf(managers []fields.Manager) []map[string]any {
	var entries []map[string]any
	for _, manager := range managers {
		entry := maps.Clone(manager.Entry)
		entry["fieldsV1"] = map[string]any(manager.Set)
		entries = append(entries, entry)
	}
	return entries
}

// withManager adds a manager, or joins it with the entry that it has. The fields of two API versions cannot be joined.
func withManager(managers []fields.Manager, given fields.Manager) []fields.Manager {
	for i, manager := range managers {
		sameVersion := manager.Entry["apiVersion"] == given.Entry["apiVersion"]
		sameWriter := manager.Name == given.Name && manager.Applies == given.Applies && manager.Subresource == given.Subresource
		if sameWriter && sameVersion {
			managers[i].Set = fields.Union(manager.Set, given.Set)
			return managers
		}
		if sameWriter && given.Applies { // it has one entry, whatever the version
			managers[i] = given
			return managers
		}
	}
	return append(managers, given)
}

// move changes managedFields and nothing else, so it goes on whatever others do to the object meanwhile.
func (o Owners) move(
	ctx context.Context, sender *Sender, wanted *desired.Object, live *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	if o.movesNothing() {
		return live, nil
	}
	sender.Begun = true
	uid := live.GetUID()
	for conflicts := 0; ; conflicts++ {
		entries := o.entriesFor(live)
		if reflect.DeepEqual(entries, object.ContentManagers(live)) {
			return live, nil
		}
		after, err := sender.sendJSONPatch(ctx, wanted, ownershipPatch(live, entries))
		if !apierrors.IsConflict(err) {
			return after, err
		}
		live, err = sender.Client.Get(ctx, wanted.Path())
		if err != nil {
			return nil, err
		}
		if live == nil || live.GetUID() != uid || conflicts == MaxConflicts {
			return nil, errChangedMeanwhile
		}
	}
}
