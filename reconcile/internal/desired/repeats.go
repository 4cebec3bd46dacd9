package desired

import (
	"reflect"
	"slices"
	"strings"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile/internal/object"
)

// A create accepts two items with one key in some lists of a pod, and a server-side apply refuses them.
// This file leaves out those that have no effect.

// withoutRepeats returns a manifest without such items, and their paths.
func withoutRepeats(kind string, content map[string]any) (map[string]any, []fields.Path) {
	podSpec, hasPods := object.PodSpecPath(kind)
	if !hasPods {
		return content, nil
	}
	var repeats []fields.Path
	for _, pattern := range listsWithRepeats {
		for _, path := range slices.Concat(podSpec, pattern).Expand(content) {
			value, _ := path.Get(content)
			items, _ := value.([]any)
			kept := effectiveItems(items, path[len(path)-1].Name == "env")
			if len(kept) < len(items) {
				content = path.With(content, kept)
				repeats = append(repeats, path)
			}
		}
	}
	return content, repeats
}

var listsWithRepeats = []fields.Path{
	fields.Named("imagePullSecrets"), fields.Named("hostAliases"),
	fields.MustParse("initContainers[*].env"), fields.MustParse("containers[*].env"), fields.MustParse("containers[*].ports"),
}

func effectiveItems(items []any, areVariables bool) []any {
	var kept []any
	for i, item := range items {
		isCopy := !areVariables && slices.ContainsFunc(kept, func(earlier any) bool { return reflect.DeepEqual(earlier, item) })
		if isUnused := areVariables && isOverriddenUnread(item, items[i+1:]); !isCopy && !isUnused {
			kept = append(kept, item)
		}
	}
	return kept
}

// isOverriddenUnread reports whether an environment variable is set again before any other refers to it.
func isOverriddenUnread(item any, later []any) bool {
	variable, _ := item.(map[string]any)
	name := object.StringAt(variable, "name")
	for _, laterItem := range later {
		next, _ := laterItem.(map[string]any)
		if name == "" || strings.Contains(object.StringAt(next, "value"), "$("+name+")") {
			return false
		}
		if object.StringAt(next, "name") == name {
			return true
		}
	}
	return false
}
