package fields

import (
	"maps"
	"slices"
)

// Find returns the paths of the fields of mappings whose values match, in a fixed order. Lists are entered by index.
func Find(object map[string]any, matches func(value any) bool) []Path {
	return find(nil, object, matches)
}

func find(path Path, value any, matches func(any) bool) (found []Path) {
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if here := path.with(Step{Name: name}); matches(value[name]) {
				found = append(found, here)
			} else {
				found = append(found, find(here, value[name], matches)...)
			}
		}
	case []any:
		for i, item := range value {
			found = append(found, find(path.with(Step{InList: true, Index: i}), item, matches)...)
		}
	}
	return found
}

// Beyond returns the paths of what an object has and its manifest lacks, each as high up as it goes.
// known is all that the managers of the object hold, which tells how the items of its lists are told apart.
func Beyond(object, manifest map[string]any, known Set) []Path {
	return beyond(nil, object, manifest, known)
}

func beyond(path Path, value, wanted any, known Set) (found []Path) {
	switch value := value.(type) {
	case map[string]any:
		mapping, _ := wanted.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(value)) {
			here := path.with(Step{Name: name})
			if mapping[name] == nil && mayBeOwnedWhole(Step{Name: name}, value[name]) {
				found = append(found, here)
				continue
			}
			child, _ := known.child(fieldPrefix + name)
			found = append(found, beyond(here, value[name], mapping[name], child)...)
		}
	case []any:
		if keys, keyed := keysIn(known); keyed {
			list, _ := wanted.([]any)
			return itemsBeyond(path, value, list, keys, known)
		}
	}
	return found
}

func itemsBeyond(path Path, items, wanted []any, keys listKeys, known Set) (found []Path) {
	wantedAt := map[int]any{}
	for _, item := range wanted {
		wantedAt[keys.find(items, item)] = item
	}
	names := keyNames(items)
	for i, item := range items {
		here := path.with(itemStep(i, item, names))
		if wantedItem, isWanted := wantedAt[i]; isWanted {
			child, _ := known.item(item)
			found = append(found, beyond(here, item, wantedItem, child)...)
		} else {
			found = append(found, here)
		}
	}
	return found
}
