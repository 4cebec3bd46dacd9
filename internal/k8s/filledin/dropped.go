package filledin

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/version"
)

// storedSince has the first version of Kubernetes that stores each of some fields of a CRD. Older ones drop them in silence.
var storedSince = map[string]*version.Version{
	"x-kubernetes-validations": version.MajorMinor(1, 25),
	"messageExpression":        version.MajorMinor(1, 27),
	"selectableFields":         version.MajorMinor(1, 31),
}

// DroppableFields returns, sorted, the names of the fields of an object that some versions of Kubernetes do not store.
func DroppableFields(content map[string]any) []string {
	if content["kind"] != "CustomResourceDefinition" {
		return nil
	}
	var names []string
	without(content, func(key string, value any) bool {
		if isDroppable(key, value) && !slices.Contains(names, key) {
			names = append(names, key)
		}
		return false
	})
	slices.Sort(names)
	return names
}

// isDroppable is false for a mapping, which is the schema of a property that happens to have such a name.
func isDroppable(key string, value any) bool {
	_, isMapping := value.(map[string]any)
	return storedSince[key] != nil && !isMapping
}

// Drops reports whether a server of a version, such as "v1.24.3", drops one of the DroppableFields.
func Drops(serverVersion, name string) bool {
	parsed, err := version.ParseGeneric(serverVersion)
	return err == nil && parsed.LessThan(storedSince[name])
}

// WithoutDropped returns an object as a server would store it that drops some of the DroppableFields.
func WithoutDropped(content map[string]any, names []string) map[string]any {
	if len(names) == 0 {
		return content
	}
	isDropped := func(key string, value any) bool { return slices.Contains(names, key) && isDroppable(key, value) }
	stored, _ := without(content, isDropped).(map[string]any)
	return stored
}
