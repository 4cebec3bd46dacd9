package filledin

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
)

// Comparable returns the content of a live object in a form that is equal on all clusters that were given the same manifest.
// It has no apiVersion. It does not change live, and shares no mapping or list with it.
//
// Only fields that a rule names are left out. That no manager holds a field is not enough: a webhook's changes have none.
func Comparable(live *unstructured.Unstructured) map[string]any {
	kind := live.GroupVersionKind().GroupKind()
	object := liveObject{kind: kind.String(), state: live.Object, choosers: choosersOf(live.Object)}
	content := WithoutOwnerUIDs(WithoutGenerated(kind, live.Object, object.chosenFields))
	content = fields.WithoutAll(content, object.assignedFields())
	content = withDefaults(object.kind, content)
	content = withoutBookkeeping(object.kind, content)
	content, _ = without(content, isBlank).(map[string]any)
	delete(content, "apiVersion")
	return content
}

// without returns a copy of a value that lacks the unwanted entries of mappings, at any depth.
func without(value any, isUnwanted func(key string, value any) bool) any {
	switch value := value.(type) {
	case map[string]any:
		kept := make(map[string]any, len(value))
		for key, child := range value {
			kept[key] = without(child, isUnwanted)
		}
		maps.DeleteFunc(kept, isUnwanted)
		return kept
	case []any:
		kept := make([]any, len(value))
		for i, item := range value {
			kept[i] = without(item, isUnwanted)
		}
		return kept
	}
	return value
}

var blankIfEmpty = []string{"metadata", "labels", "annotations"}

// isBlank is true for a null and for empty metadata, which some versions write and others omit.
// Other empty mappings have a meaning, as in a selector or a volume.
func isBlank(key string, value any) bool {
	mapping, isMapping := value.(map[string]any)
	return value == nil || isMapping && len(mapping) == 0 && slices.Contains(blankIfEmpty, key)
}
