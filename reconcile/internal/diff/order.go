package diff

import (
	"slices"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile/internal/object"
)

// orderedLists are the keyed lists of a pod in which the order has an effect.
var orderedLists = []fields.Path{
	fields.Named("initContainers"), fields.MustParse("initContainers[*].env"), fields.MustParse("containers[*].env"),
}

// keepsOtherOrder reports whether an apply leaves such a list in another order than the manifest's, as one to 1.24 does.
func keepsOtherOrder(kind string, content, after map[string]any) bool {
	podSpec, hasPods := changeablePodSpec(kind)
	if !hasPods {
		return false
	}
	for _, pattern := range orderedLists {
		for _, path := range slices.Concat(podSpec, pattern).Expand(content) {
			wanted := namesAt(path, content)
			stored := slices.DeleteFunc(namesAt(path, after), func(name string) bool { return !slices.Contains(wanted, name) })
			if len(stored) == len(wanted) && !slices.Equal(stored, wanted) {
				return true
			}
		}
	}
	return false
}

// namesAt returns the names of the items of a list.
func namesAt(path fields.Path, content map[string]any) []string {
	value, _ := path.Get(content)
	items, _ := value.([]any)
	var names []string
	for _, item := range items {
		mapping, _ := item.(map[string]any)
		names = append(names, object.StringAt(mapping, "name"))
	}
	return names
}
