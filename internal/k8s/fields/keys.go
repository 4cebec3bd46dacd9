package fields

import (
	"fmt"
	"slices"
)

// likelyKeys are the fields by which Kubernetes tells the items of a list apart, in the order in which to try them.
var likelyKeys = [][]string{
	{"name"}, {"mountPath"}, {"containerPort"}, {"containerPort", "protocol"}, {"port"}, {"port", "protocol"},
	{"devicePath"}, {"host"}, {"ip"}, {"key"}, {"type"}, {"kind", "name"}, {"topologyKey"},
}

// keyNames picks the fields that tell the items of each list apart. It returns nil if none do.
func keyNames(lists ...[]any) []string {
	for _, names := range likelyKeys {
		if !slices.ContainsFunc(lists, func(list []any) bool { return !hasUniqueKeys(list, names) }) {
			return names
		}
	}
	return nil
}

func hasUniqueKeys(list []any, names []string) bool {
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

// keysOf returns an item's values for the named fields, or nil unless each is a string or a whole number.
func keysOf(item any, names []string) []Key {
	mapping, _ := item.(map[string]any)
	var keys []Key
	for _, name := range names {
		switch value := mapping[name].(type) {
		case string, int64:
			keys = append(keys, Key{Name: name, Value: fmt.Sprint(value)})
		default:
			return nil
		}
	}
	return keys
}

func itemsByKey(list []any, names []string) map[string]any {
	items := make(map[string]any, len(list))
	for _, item := range list {
		items[keyText(keysOf(item, names))] = item
	}
	return items
}

// mergeLists joins the items that two keyed lists share, and adds the others. Lists without keys stay as base has them.
func mergeLists(base, extra []any, join func(base, extra any) any) []any {
	names := keyNames(base, extra)
	if names == nil {
		return base
	}
	merged := slices.Clone(base)
	for _, item := range extra {
		step := Step{Keys: keysOf(item, names)}
		if i := step.position(merged); i >= 0 {
			merged[i] = join(merged[i], item)
		} else {
			merged = append(merged, item)
		}
	}
	return merged
}
