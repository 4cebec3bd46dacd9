package fields

import (
	"maps"
	"reflect"
	"slices"
)

// Holders says who holds the fields of a live object, or of one part of it. A set is nil where it has nothing of that part.
type Holders struct {
	// All are the fields of every manager. They tell which lists have keys, and which mappings are one value.
	All Set
	// Obsolete fields go unless the manifest sets them.
	Obsolete Set
	// Protected fields stay, even if they are obsolete.
	Protected Set
}

func (h Holders) field(name string) Holders {
	var inner Holders
	inner.All, _ = h.All.child(fieldPrefix + name)
	inner.Obsolete, _ = h.Obsolete.child(fieldPrefix + name)
	inner.Protected, _ = h.Protected.child(fieldPrefix + name)
	return inner
}

func (h Holders) item(item any) Holders {
	var inner Holders
	inner.All, _ = h.All.item(item)
	inner.Obsolete, _ = h.Obsolete.item(item)
	inner.Protected, _ = h.Protected.item(item)
	return inner
}

// isOneValue reports whether a mapping is held as a whole, as a Service's selector is.
func (h Holders) isOneValue() bool { return h.All != nil && len(h.All) == 0 }

// collections are the mappings whose entries have nothing to do with each other. Any other mapping goes as a whole.
var collections = []string{"metadata", "labels", "annotations", "data", "binaryData"}

// Merge returns live with the manifest laid over it as a server-side apply would, and without the obsolete fields.
// It changes neither, and shares with both.
func Merge(live, manifest map[string]any, holders Holders) map[string]any {
	merged := make(map[string]any, len(live))
	for name, value := range live {
		if manifest[name] != nil {
			continue
		}
		if rest, stays := withoutObsolete(name, value, holders.field(name)); stays {
			merged[name] = rest
		}
	}
	for name, value := range manifest {
		if value != nil {
			merged[name] = mergeField(name, live[name], value, holders.field(name))
		}
	}
	return merged
}

func mergeField(name string, live, wanted any, holders Holders) any {
	switch wanted := wanted.(type) {
	case map[string]any:
		mapping, isMapping := live.(map[string]any)
		if isMapping && (!holders.isOneValue() || slices.Contains(collections, name)) {
			return Merge(mapping, wanted, holders)
		}
	case []any:
		list, _ := live.([]any)
		if keys, keyed := keysIn(holders.All); keyed {
			return mergeItems(list, wanted, keys, holders)
		}
	}
	return wanted
}

// mergeItems puts the wanted items in their order, and each other item that stays behind the one that it follows in live.
func mergeItems(live, wanted []any, keys listKeys, holders Holders) []any {
	merged := slices.Clone(wanted)
	// placeOf has, for each live item that is wanted, its position in wanted.
	placeOf := map[int]int{}
	for place, item := range wanted {
		if i := keys.find(live, item); i >= 0 {
			placeOf[i] = place
			merged[place] = mergeField("", live[i], item, holders.item(live[i]))
		}
	}
	followers := map[int][]any{}
	place := -1
	for i, item := range live {
		if wantedAt, isWanted := placeOf[keys.find(live, item)]; isWanted { // also a second item with the same keys
			place = wantedAt
		} else if rest, stays := itemWithoutObsolete(live[i], keys, holders.item(item)); stays {
			followers[place] = append(followers[place], rest)
		}
	}
	ordered := append([]any{}, followers[-1]...)
	for place, item := range merged {
		ordered = append(ordered, item)
		ordered = append(ordered, followers[place]...)
	}
	return ordered
}

// withoutObsolete returns what is left of a field that the manifest lacks, and whether that is anything.
func withoutObsolete(name string, value any, holders Holders) (rest any, stays bool) {
	if holders.Obsolete == nil {
		return value, true
	}
	switch value := value.(type) {
	case map[string]any:
		if len(holders.Protected) > 0 || slices.Contains(collections, name) {
			rest := Merge(value, nil, holders)
			return rest, len(rest) > 0
		}
	case []any:
		if keys, keyed := keysIn(holders.All); keyed {
			rest := mergeItems(value, nil, keys, holders)
			return rest, len(rest) > 0
		}
	}
	return value, holders.Protected != nil
}

// itemWithoutObsolete is withoutObsolete for an item of a list. An item goes with whoever has added it.
func itemWithoutObsolete(item any, keys listKeys, holders Holders) (rest any, stays bool) {
	if holdsItself(holders.Obsolete) && !holdsItself(holders.Protected) {
		return nil, false
	}
	mapping, isMapping := item.(map[string]any)
	if !isMapping || holders.Obsolete == nil || len(keys.names) == 0 {
		return item, true
	}
	onlyKeys := map[string]any{}
	for _, name := range keys.names {
		onlyKeys[name] = mapping[name]
	}
	return Merge(mapping, onlyKeys, holders), true
}

func holdsItself(set Set) bool {
	_, marked := set[itself]
	return marked || set != nil && len(set) == 0
}

// MergePatch returns the JSON merge patch that turns before into after.
func MergePatch(before, after map[string]any) map[string]any {
	patch := map[string]any{}
	for name := range before {
		if _, stays := after[name]; !stays {
			patch[name] = nil
		}
	}
	for name, value := range after {
		if reflect.DeepEqual(before[name], value) {
			continue
		}
		from, wasMapping := before[name].(map[string]any)
		to, isMapping := value.(map[string]any)
		if wasMapping && isMapping {
			patch[name] = MergePatch(from, to)
		} else {
			patch[name] = value
		}
	}
	return patch
}

// Patched is the reverse of MergePatch. It changes neither argument.
func Patched(before, patch map[string]any) map[string]any {
	after := make(map[string]any, len(before))
	maps.Copy(after, before)
	for name, value := range patch {
		from, wasMapping := before[name].(map[string]any)
		change, isMapping := value.(map[string]any)
		switch {
		case value == nil:
			delete(after, name)
		case wasMapping && isMapping:
			after[name] = Patched(from, change)
		default:
			after[name] = value
		}
	}
	return after
}
