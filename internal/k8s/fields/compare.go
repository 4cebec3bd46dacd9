package fields

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"fleetdeck/internal/k8s/secret"
)

// Difference is one field that differs. A side that lacks it is nil.
type Difference struct {
	Path     Path
	From, To any
}

// Show encodes a difference for display, and masks what the cover of its object hides.
func (d Difference) Show(cover secret.Cover) Shown {
	if cover.IsSecret && secret.Covers(d.Path.Names()...) {
		d = d.masked()
	} else if len(cover.Marks) > 0 {
		d = d.maskedBy(cover.Marks)
	}
	return Shown{Path: d.Path.String(), From: encode(d.From), To: encode(d.To)}
}

// maskedBy also hides a marked value by which the path tells the items of a list apart.
func (d Difference) maskedBy(marks secret.Marks) Difference {
	path := slices.Clone(d.Path)
	for i, step := range path {
		if !step.InList {
			marks = marks.UnderKey(step.Name)
			continue
		}
		marks = marks.UnderItem(step.itemName())
		path[i].Keys = slices.Clone(step.Keys)
		for k, key := range step.Keys {
			if marks.UnderKey(key.Name).HideAll() {
				path[i].Keys[k].Value = secret.Hidden
			}
		}
	}
	masked := Difference{Path: path, From: marks.Mask(d.From), To: marks.Mask(d.To)}
	if reflect.DeepEqual(masked.From, masked.To) {
		masked.To = hiddenAndChanged
	}
	return masked
}

const hiddenAndChanged = "(hidden, changed)"

func (d Difference) masked() Difference {
	masked := Difference{Path: d.Path}
	if d.From != nil {
		masked.From = secret.Hidden
	}
	switch {
	case d.To != nil && d.From != nil:
		masked.To = hiddenAndChanged
	case d.To != nil:
		masked.To = secret.Hidden
	}
	return masked
}

func encode(value any) json.RawMessage {
	if value == nil {
		return nil
	}
	encoded, _ := json.Marshal(value) // it was decoded from JSON
	return encoded
}

// Compare lists the differences between two objects, in a fixed order.
func Compare(before, after map[string]any) []Difference {
	var found comparison
	found.compareValues(nil, before, after)
	return found
}

// comparison collects differences.
type comparison []Difference

func (c *comparison) add(path Path, from, to any) {
	*c = append(*c, Difference{Path: path, From: from, To: to})
}

// compareValues takes a missing mapping or list for an empty one, so that what it gains is listed field by field.
func (c *comparison) compareValues(path Path, from, to any) {
	fromMap, fromIsMap := from.(map[string]any)
	toMap, toIsMap := to.(map[string]any)
	fromList, fromIsList := from.([]any)
	toList, toIsList := to.([]any)
	bothMaps := (fromIsMap || from == nil) && (toIsMap || to == nil)
	bothLists := (fromIsList || from == nil) && (toIsList || to == nil)
	switch {
	case bothMaps && len(fromMap)+len(toMap) > 0:
		c.compareMaps(path, fromMap, toMap)
		// An empty selector chooses everything, so it must not read as one that is removed.
		if toIsMap && len(toMap) == 0 && isSelector(path) {
			c.add(path, nil, to)
		}
	case bothLists && len(fromList)+len(toList) > 0:
		c.compareLists(path, fromList, toList)
	case !reflect.DeepEqual(from, to):
		c.add(path, from, to)
	}
}

func isSelector(path Path) bool {
	return len(path) > 0 && strings.HasSuffix(strings.ToLower(path[len(path)-1].Name), "selector")
}

func (c *comparison) compareMaps(path Path, from, to map[string]any) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(from)), maps.Keys(to))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if !reflect.DeepEqual(from[key], to[key]) {
			c.compareValues(path.with(Step{Name: key}), from[key], to[key])
		}
	}
}

// compareLists pairs items by their keys, or else mappings by their position. Any other list is one value.
func (c *comparison) compareLists(path Path, from, to []any) {
	if names := keyNames(from, to); names != nil {
		c.compareKeyedLists(path, names, from, to)
		return
	}
	if len(from) == len(to) {
		if _, holdsMappings := from[0].(map[string]any); holdsMappings {
			for i := range from {
				c.compareValues(path.with(Step{InList: true, Index: i}), from[i], to[i])
			}
			return
		}
	}
	if !reflect.DeepEqual(from, to) {
		c.add(path, nilIfEmpty(from), nilIfEmpty(to))
	}
}

func nilIfEmpty(list []any) any {
	if len(list) == 0 {
		return nil
	}
	return list
}

func (c *comparison) compareKeyedLists(path Path, names []string, from, to []any) {
	before := itemsByKey(from, names)
	after := itemsByKey(to, names)
	var oldOrder, newOrder []any // of the items that both lists have
	for _, item := range from {
		keys := keysOf(item, names)
		if id := keyText(keys); after[id] == nil {
			c.add(path.with(Step{InList: true, Keys: keys}), item, nil)
		} else {
			oldOrder = append(oldOrder, id)
		}
	}
	for _, item := range to {
		keys := keysOf(item, names)
		here := path.with(Step{InList: true, Keys: keys})
		if id := keyText(keys); before[id] == nil {
			c.add(here, nil, item)
		} else {
			newOrder = append(newOrder, id)
			c.compareValues(here, before[id], item)
		}
	}
	if !slices.Equal(oldOrder, newOrder) { // order matters to env, init containers and routes
		c.add(path, oldOrder, newOrder)
	}
}
