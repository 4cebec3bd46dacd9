package reconcile

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
)

// A write that carries a resource version always loses to a controller that writes status
// more often than once a round trip. An apply has no other guard, but a JSON patch can test
// values. So a write that is outrun is made as a dry-run, and JSON patches store its result:
// first the content, if that is still as it was read, and then the ownership of its fields.

// outrunAfter is how many conflicts show that status is too quick to chase.
const outrunAfter = 3

// chasing is the guard for another try after conflicts in which only status has moved.
func chasing(w *want, live *unstructured.Unstructured, conflicts int) guard {
	g := guardOf(w, live)
	if conflicts >= outrunAfter {
		g.version, g.outrun = "", live
	}
	return g
}

// change sends a write to an object that exists.
func (v *visit) change(t *task, g guard, request writer) (*unstructured.Unstructured, error) {
	if g.outrun == nil {
		return v.object(request(g, false))
	}
	after, err := v.object(request(guard{}, true))
	if err != nil {
		return nil, err
	}
	live, err := v.edit(t, contentEdits(g.outrun, after))
	if kube.Uncertain(err) && apierrors.IsConflict(err) { // its tests fail too if it is sent again after a lost reply
		if now, _ := v.client.Get(v.ctx, t.path()); now != nil && now.GetUID() == g.uid && reflect.DeepEqual(fields.Content(now.Object), fields.Content(after.Object)) {
			live, err = now, nil
		}
	}
	if err != nil {
		return nil, err
	}
	t.touched = true
	return v.whileUnedited(t, live, func(live *unstructured.Unstructured, _ int) (*unstructured.Unstructured, error) {
		return v.edit(t, ownershipEdits(live, after))
	})
}

// edit is one operation of a JSON patch. A test for null passes where there is no value.
type edit struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// edit reports a failed test, and an object that is gone, as a conflict.
func (v *visit) edit(t *task, edits []edit) (*unstructured.Unstructured, error) {
	live, err := v.object(patchRequest(t.want, types.JSONPatchType, kube.JSON(edits), false))
	status, answered := errors.AsType[*apierrors.StatusError](err)
	// An invalid object is refused with its faults as causes, and a failed test with none.
	if answered && (apierrors.IsNotFound(err) || apierrors.IsInvalid(err) && (status.ErrStatus.Details == nil || len(status.ErrStatus.Details.Causes) == 0)) {
		err = fmt.Errorf("%w: %w", apierrors.NewConflict(t.resource.GroupResource(), t.Name, errStale), err)
	}
	return live, err
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func contentEdits(live, after *unstructured.Unstructured) []edit {
	var paths [][]string
	for _, name := range []string{"labels", "annotations", "finalizers", "ownerReferences"} {
		paths = append(paths, []string{"metadata", name})
	}
	for _, name := range sets.List(sets.KeySet(live.Object).Union(sets.KeySet(after.Object)).Delete("metadata", "status")) {
		paths = append(paths, []string{name})
	}
	edits := []edit{{"test", "/metadata/uid", live.GetUID()}, {"test", "/metadata/deletionTimestamp", live.GetDeletionTimestamp()}}
	for _, path := range paths {
		from, _ := fields.Named(path...).Get(live.Object)
		to, kept := fields.Named(path...).Get(after.Object)
		pointer := ""
		for _, name := range path {
			pointer += "/" + pointerEscapes.Replace(name)
		}
		edits = append(edits, edit{"test", pointer, from})
		switch {
		case reflect.DeepEqual(from, to):
		case kept:
			edits = append(edits, edit{"add", pointer, to})
		default:
			edits = append(edits, edit{"remove", pointer, nil})
		}
	}
	return edits
}

// ownershipEdits gives live the managedFields of after, and leaves those for status as they are.
func ownershipEdits(live, after *unstructured.Unstructured) []edit {
	const list = "/metadata/managedFields/"
	edits := []edit{{"test", "/metadata/uid", live.GetUID()}}
	for i, manager := range slices.Backward(fields.Managers(live.Object)) {
		if manager.Subresource != "status" {
			edits = append(edits, edit{"test", list + strconv.Itoa(i), manager.Entry}, edit{"remove", list + strconv.Itoa(i), nil})
		}
	}
	for _, entry := range editors(after) {
		edits = append(edits, edit{"add", list + "-", entry})
	}
	return edits
}
