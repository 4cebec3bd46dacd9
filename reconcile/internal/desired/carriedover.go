package desired

import (
	"reflect"
	"slices"

	"fleetdeck/internal/k8s/fields"
)

// This file finds the values that a chart carries over from its own live objects, as it does a password.
// If someone has changed one since the release's record was written, the chart would keep that, and so it is no drift.

// ownLookups returns the names, as a snapshot has them, of those of a render's objects that its chart has looked up.
func ownLookups(render *Render) []string {
	var names []string
	for _, item := range render.Items {
		if slices.ContainsFunc(render.lookedUp, item.mayHaveKey(render.Namespace)) {
			names = append(names, snapshotName(item.source, render.Namespace))
		}
	}
	return names
}

// editsOf returns how the live objects of some names differ from a record's, outside their metadata. It notes what it reads.
func editsOf(log *lookupLog, recorded *Render, names []string) (map[string][]fields.Difference, error) {
	edits := map[string][]fields.Difference{}
	for _, item := range recorded.Items {
		name := snapshotName(item.source, recorded.Namespace)
		if !slices.Contains(names, name) {
			continue
		}
		live, err := log.lookup(item.source.GetAPIVersion(), item.kind.Kind, item.namespaced().namespace(), item.source.GetName())
		if err != nil {
			return nil, err
		}
		for _, difference := range fields.Compare(item.source.Object, live) {
			isEdit := difference.From != nil && difference.To != nil && !difference.Path.Overlaps(fields.Named("metadata"))
			if isEdit {
				edits[name] = append(edits[name], difference)
			}
		}
	}
	return edits, nil
}

// carriedOver picks the edits that a render of the chart has taken on.
func carriedOver(edits map[string][]fields.Difference, rendered snapshot) pathsByName {
	paths := pathsByName{}
	for name, differences := range edits {
		for _, edit := range differences {
			if value, _ := edit.Path.Get(rendered[name]); reflect.DeepEqual(value, edit.To) {
				paths[name] = append(paths[name], edit.Path)
			}
		}
	}
	return paths
}
