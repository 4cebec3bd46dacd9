package filledin

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/lifecycle"
)

// These texts stand for what a diff could not show otherwise: a time or a CA that differs on each cluster, and a null.
const (
	beingDeleted = "(being deleted)"
	injectedText = "(injected)"
	nullText     = "(null)"
)

// Comparable returns the content of a live object in a form that is equal on all clusters that were given the same manifest.
// It has no apiVersion. It does not change live, and shares no mapping or list with it.
//
// Only fields that a rule names are left out. That no manager holds a field is not enough: a webhook's changes have none.
func Comparable(live *unstructured.Unstructured) map[string]any {
	object := newLiveObject(live)
	content := WithoutOwnerUIDs(WithoutGenerated(live.GroupVersionKind().GroupKind(), live.Object, object.chosenFields))
	content = fields.WithoutAll(content, object.assignedFields())
	for _, path := range object.injectedAuthorities() {
		content = path.With(content, injectedText)
	}
	content = withDefaults(object.kind, content)
	content = withoutBookkeeping(object.kind, content)
	if live.GetDeletionTimestamp() != nil {
		content = fields.Named("metadata", "deletionTimestamp").With(content, beingDeleted)
	}
	if !lifecycle.IsBuiltIn(live.GroupVersionKind().Group) {
		content, _ = withNullsAsText(content).(map[string]any)
	}
	content, _ = without(content, isBlank).(map[string]any)
	delete(content, "apiVersion")
	return content
}

// Supplied returns what controllers have put into an object and Comparable does not keep: the aggregated rules of a
// ClusterRole, or the distinct CAs that were injected. field is empty if there is no such thing.
func Supplied(live *unstructured.Unstructured) (field string, value any) {
	object := newLiveObject(live)
	if object.isAggregatedRole() {
		return "rules", live.Object["rules"]
	}
	var authorities []string
	for _, path := range object.injectedAuthorities() {
		authority, _ := path.Get(live.Object)
		authorities = append(authorities, fmt.Sprint(authority))
	}
	if len(authorities) == 0 {
		return "", nil
	}
	slices.Sort(authorities)
	return "caBundle", slices.Compact(authorities)
}

var allocatedPaths = []fields.Path{clusterIPPath, healthCheckPortPath, fields.MustParse("spec.ports[*].nodePort")}

// MaybeAllocated returns the addresses and node ports that Comparable keeps of a Service, though its server may have picked them.
// A server-side apply holds such a field also where its manifest has a blank, as charts often do.
func MaybeAllocated(live *unstructured.Unstructured) []fields.Path {
	object := newLiveObject(live)
	if object.kind != "Service" || IsHeadless(live.Object) {
		return nil
	}
	var paths []fields.Path
	for _, pattern := range allocatedPaths {
		for _, path := range pattern.Expand(live.Object) {
			holders := object.holders(path)
			if len(holders) > 0 && !slices.ContainsFunc(holders, func(manager fields.Manager) bool { return !manager.Applies }) {
				paths = append(paths, path)
			}
		}
	}
	return paths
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

// withNullsAsText returns a copy of a value of a custom resource, in which a null has a meaning: in a chart's values
// it removes a default. The exception is creationTimestamp, which Go clients write into every template.
func withNullsAsText(value any) any {
	switch value := value.(type) {
	case nil:
		return nullText
	case map[string]any:
		worded := make(map[string]any, len(value))
		for key, child := range value {
			if child != nil || key != "creationTimestamp" {
				worded[key] = withNullsAsText(child)
			}
		}
		return worded
	case []any:
		worded := make([]any, len(value))
		for i, item := range value {
			worded[i] = withNullsAsText(item)
		}
		return worded
	}
	return value
}

var blankIfEmpty = []string{"metadata", "labels", "annotations", "data"}

// isBlank is true for a null and for empty metadata or data, which may as well be omitted.
// Other empty mappings have a meaning, as in a selector or a volume.
func isBlank(key string, value any) bool {
	mapping, isMapping := value.(map[string]any)
	return value == nil || isMapping && len(mapping) == 0 && slices.Contains(blankIfEmpty, key)
}
