package fields

import (
	"maps"
	"reflect"
	"slices"
)

// settingGroups are mappings of a pod's spec that are valid with any of their entries.
// Any other that a change has added is reverted as a whole, since a probe without its handler is invalid.
var settingGroups = []string{"resources", "limits", "requests", "nodeSelector", "securityContext"}

// Revert returns live without the change that turned before into after. What has changed in other fields since stays.
// known is all that the object's managers hold, then and now. Revert changes no argument, and shares with them.
func Revert(live, before, after map[string]any, known Set) map[string]any {
	reverted := make(map[string]any, len(live))
	maps.Copy(reverted, live)
	for name := range MergePatch(after, before) {
		child, _ := known.child(fieldPrefix + name)
		if value := revertField(name, live[name], before[name], after[name], child); value != nil {
			reverted[name] = value
		} else {
			delete(reverted, name)
		}
	}
	return reverted
}

// revertField returns nil for a field that goes.
func revertField(name string, live, before, after any, known Set) any {
	if reflect.DeepEqual(live, after) {
		return before
	}
	switch live := live.(type) {
	case map[string]any:
		from, wasMapping := before.(map[string]any)
		to, isMapping := after.(map[string]any)
		if wasMapping && isMapping || slices.Contains(collections, name) || slices.Contains(settingGroups, name) {
			if reverted := Revert(live, from, to, known); len(reverted) > 0 || wasMapping {
				return reverted
			}
		}
	case []any:
		from, _ := before.([]any)
		to, _ := after.([]any)
		if keys, keyed := keysIn(known); keyed {
			if reverted := revertItems(live, from, to, keys, known); len(reverted) > 0 {
				return reverted
			}
		}
	}
	return before
}

// revertItems gives the items their former order, with those that were added since at the end.
// If the change has left the order alone, each item keeps the place that it has now.
func revertItems(live, before, after []any, keys listKeys, known Set) []any {
	var reverted []any
	for _, item := range before {
		inAfter := keys.find(after, item)
		inLive := keys.find(live, item)
		switch {
		case inAfter < 0:
			reverted = append(reverted, item)
		case inLive >= 0:
			child, _ := known.item(item)
			reverted = append(reverted, revertField("", live[inLive], item, after[inAfter], child))
		}
	}
	for _, item := range live {
		if keys.find(before, item) < 0 && keys.find(after, item) < 0 {
			reverted = append(reverted, item)
		}
	}
	if keepsOrder(before, after, keys) {
		return inOrderOf(live, reverted, keys)
	}
	return reverted
}

// keepsOrder reports whether the items that two lists share are in the same order in both.
func keepsOrder(before, after []any, keys listKeys) bool {
	var positions []int
	for _, item := range before {
		if i := keys.find(after, item); i >= 0 {
			positions = append(positions, i)
		}
	}
	return slices.IsSorted(positions)
}

// inOrderOf sorts those items that model has too, among their own places in the list.
func inOrderOf(model, items []any, keys listKeys) []any {
	var places []int
	var shared []any
	for i, item := range items {
		if keys.find(model, item) >= 0 {
			places = append(places, i)
			shared = append(shared, item)
		}
	}
	slices.SortStableFunc(shared, func(a, b any) int { return keys.find(model, a) - keys.find(model, b) })
	sorted := slices.Clone(items)
	for i, place := range places {
		sorted[place] = shared[i]
	}
	return sorted
}
