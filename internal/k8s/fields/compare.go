package fields

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Difference is one field that differs. A side that lacks it is nil.
type Difference struct {
	Path     Path
	From, To any
}

// Compare lists the differences between two objects, in a fixed order.
func Compare(before, after map[string]any) []Difference {
	var found comparison
	found.values(nil, before, after)
	return found
}

type comparison []Difference

func (c *comparison) values(path Path, from, to any) {
	fromMap, fromIsMap := from.(map[string]any)
	toMap, toIsMap := to.(map[string]any)
	fromList, fromIsList := from.([]any)
	toList, toIsList := to.([]any)
	switch {
	case (fromIsMap || from == nil) && (toIsMap || to == nil) && len(fromMap)+len(toMap) > 0:
		keys := slices.AppendSeq(slices.Collect(maps.Keys(fromMap)), maps.Keys(toMap))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			if !reflect.DeepEqual(fromMap[key], toMap[key]) {
				c.values(path.with(Step{Name: key}), fromMap[key], toMap[key])
			}
		}
		// An empty selector chooses everything, so it must not read as one that is removed.
		if last := len(path) - 1; toIsMap && len(toMap) == 0 && last >= 0 && strings.HasSuffix(strings.ToLower(path[last].Name), "selector") {
			*c = append(*c, Difference{path, nil, to})
		}
	case (fromIsList || from == nil) && (toIsList || to == nil) && len(fromList)+len(toList) > 0:
		c.lists(path, fromList, toList)
	case !reflect.DeepEqual(from, to):
		*c = append(*c, Difference{path, from, to})
	}
}

func (c *comparison) lists(path Path, from, to []any) {
	if names := keyNames(from, to); names != nil {
		c.keyedLists(path, names, from, to)
		return
	}
	if len(from) == len(to) {
		if _, mappings := from[0].(map[string]any); mappings {
			for i := range from {
				c.values(path.with(Step{InList: true, Index: i}), from[i], to[i])
			}
			return
		}
	}
	if !reflect.DeepEqual(from, to) {
		*c = append(*c, Difference{path, orNil(from), orNil(to)})
	}
}

func orNil(list []any) any {
	if len(list) == 0 {
		return nil
	}
	return list
}

func (c *comparison) keyedLists(path Path, names []string, from, to []any) {
	index := func(list []any) map[string]any {
		byKey := make(map[string]any, len(list))
		for _, item := range list {
			byKey[keyText(keysOf(item, names))] = item
		}
		return byKey
	}
	before, after := index(from), index(to)
	var oldOrder, newOrder []any
	for _, item := range from {
		keys := keysOf(item, names)
		if id := keyText(keys); after[id] == nil {
			*c = append(*c, Difference{path.with(Step{InList: true, Keys: keys}), item, nil})
		} else {
			oldOrder = append(oldOrder, id)
		}
	}
	for _, item := range to {
		keys := keysOf(item, names)
		here := path.with(Step{InList: true, Keys: keys})
		if id := keyText(keys); before[id] == nil {
			*c = append(*c, Difference{here, nil, item})
		} else {
			newOrder = append(newOrder, id)
			c.values(here, before[id], item)
		}
	}
	if !slices.Equal(oldOrder, newOrder) { // order matters to env, init containers and routes
		*c = append(*c, Difference{path, oldOrder, newOrder})
	}
}

var likelyKeys = [][]string{
	{"name"}, {"mountPath"}, {"containerPort"}, {"containerPort", "protocol"}, {"port"}, {"port", "protocol"},
	{"devicePath"}, {"host"}, {"ip"}, {"key"}, {"type"}, {"kind", "name"}, {"topologyKey"},
}

// keyNames picks the fields that tell the items of each list apart.
func keyNames(lists ...[]any) []string {
	for _, names := range likelyKeys {
		if !slices.ContainsFunc(lists, func(list []any) bool { return !tellApart(list, names) }) {
			return names
		}
	}
	return nil
}

func tellApart(list []any, names []string) bool {
	seen := map[string]bool{}
	for _, item := range list {
		keys := keysOf(item, names)
		if keys == nil || seen[keyText(keys)] {
			return false
		}
		seen[keyText(keys)] = true
	}
	return true
}

func keysOf(item any, names []string) []Key {
	mapping, _ := item.(map[string]any)
	var keys []Key
	for _, name := range names {
		switch value := mapping[name].(type) {
		case string, int64:
			keys = append(keys, Key{name, fmt.Sprint(value)})
		default:
			return nil
		}
	}
	return keys
}

// MergeLists joins the items that two keyed lists share, and adds the others. Lists without keys stay as base has them.
func MergeLists(base, extra []any, join func(base, extra any) any) []any {
	names := keyNames(base, extra)
	if names == nil {
		return base
	}
	merged := slices.Clone(base)
	for _, item := range extra {
		if i := (Step{Keys: keysOf(item, names)}).position(merged); i >= 0 {
			merged[i] = join(merged[i], item)
		} else {
			merged = append(merged, item)
		}
	}
	return merged
}
