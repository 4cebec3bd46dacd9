package write

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile/internal/object"
)

// A write that carries a resource version always loses to a controller that writes status more often than
// once a round trip. An apply has no other guard, but a JSON patch can test values. So such a write is made
// as a dry-run, and the two JSON patches of this file store its result: first the content, if that is still
// as it was read, and then the ownership of its fields.

// patchOp is one operation of a JSON patch. A test for null passes where there is no value.
type patchOp struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func jsonPointer(names []string) string {
	var pointer strings.Builder
	for _, name := range names {
		pointer.WriteString("/" + pointerEscapes.Replace(name))
	}
	return pointer.String()
}

// contentPatch tests that an object has all the content of live, and gives it that of after.
func contentPatch(live, after *unstructured.Unstructured) []patchOp {
	var paths [][]string
	for _, name := range []string{"labels", "annotations", "finalizers", "ownerReferences"} {
		paths = append(paths, []string{"metadata", name})
	}
	topLevel := sets.KeySet(live.Object).Union(sets.KeySet(after.Object))
	topLevel.Delete("metadata", "status")
	for _, name := range sets.List(topLevel) {
		paths = append(paths, []string{name})
	}
	patch := []patchOp{
		{Op: "test", Path: "/metadata/uid", Value: live.GetUID()},
		{Op: "test", Path: "/metadata/deletionTimestamp", Value: live.GetDeletionTimestamp()},
	}
	for _, path := range paths {
		from, _ := fields.Named(path...).Get(live.Object)
		to, stays := fields.Named(path...).Get(after.Object)
		pointer := jsonPointer(path)
		patch = append(patch, patchOp{Op: "test", Path: pointer, Value: from})
		switch {
		case reflect.DeepEqual(from, to):
		case stays:
			patch = append(patch, patchOp{Op: "add", Path: pointer, Value: to})
		default:
			patch = append(patch, patchOp{Op: "remove", Path: pointer})
		}
	}
	return patch
}

// ownershipPatch gives live other entries of managedFields, and leaves those for status as they are.
func ownershipPatch(live *unstructured.Unstructured, entries []map[string]any) []patchOp {
	const list = "/metadata/managedFields"
	patch := []patchOp{{Op: "test", Path: "/metadata/uid", Value: live.GetUID()}}
	managers := fields.Managers(live.Object)
	if len(managers) == 0 {
		patch = append(patch, patchOp{Op: "add", Path: list, Value: []any{}})
	}
	for i, manager := range slices.Backward(managers) {
		if manager.Subresource != "status" {
			pointer := list + "/" + strconv.Itoa(i)
			patch = append(patch, patchOp{Op: "test", Path: pointer, Value: manager.Entry}, patchOp{Op: "remove", Path: pointer})
		}
	}
	if len(entries) == 0 && len(managers) == len(object.ContentManagers(live)) {
		entries = []map[string]any{{}} // an empty list would mean no change
	}
	for _, entry := range entries {
		patch = append(patch, patchOp{Op: "add", Path: list + "/-", Value: entry})
	}
	return patch
}
