package reconcile

import (
	"context"
	"encoding/base64"
	"maps"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
)

// Most objects on most days are unchanged. Proving that takes one list for each
// kind and the inventory, where a read and a dry-run would take two requests each.

// unchanged reports whether applying send would do nothing: it is what was applied
// last, and the fields that we owned then are still ours and have the same values.
func (c *comparer) unchanged(w *want, send map[string]any, live *unstructured.Unstructured) bool {
	recorded := c.unit.entry(w.key)
	switch {
	case c.options.Thorough, recorded.UID != live.GetUID(), appliedByKubectl(live):
		return false
	case w.groupKind() == secretKind: // no digest of a Secret is stored
		for _, identity := range []fields.Path{fields.Named("apiVersion"), fields.Named("kind"), fields.Named("metadata", "name"), namespacePath} {
			send = identity.Without(send)
		}
		return reflect.DeepEqual(ourFields(live).Extract(live.Object), send)
	}
	return recorded.Manifest == w.manifestMark(send) && recorded.Fields == w.fieldsMark(live)
}

// entryOf records an object after send was applied to it. Without send, the next plan has to ask the server.
func entryOf(w *want, send map[string]any, live *unstructured.Unstructured) entry {
	recorded := entry{UID: live.GetUID(), Shared: otherTool(live)}
	if send != nil && w.groupKind() != secretKind {
		recorded.Manifest, recorded.Fields = w.manifestMark(send), w.fieldsMark(live)
	}
	return recorded
}

func (w *want) manifestMark(send map[string]any) string {
	if len(w.ignore) == 0 && reflect.ValueOf(send).Pointer() == reflect.ValueOf(w.object.Object).Pointer() {
		return mark(w.digest) // worked out once for all members
	}
	return w.markOf(send)
}

func (w *want) fieldsMark(live *unstructured.Unstructured) string {
	return w.markOf(ourFields(live).Extract(live.Object))
}

func (w *want) markOf(object map[string]any) string {
	if len(w.ignore) == 0 {
		return mark(digestOf(object))
	}
	for _, path := range slices.Backward(w.ignoredIn(object)) {
		object = path.Without(object)
	}
	return mark(digestOf(object, w.ignore))
}

func mark(d digest) string { return base64.RawStdEncoding.EncodeToString(d[:]) }

// prefetch lists the bundle's objects by their label, all kinds at once. The result has an
// entry for each want that a list covered, nil where the list lacks it. A list that fails covers nothing.
func (s *survey) prefetch(ctx context.Context, wants []*want) map[key]*unstructured.Unstructured {
	if s.unit.name() == "" || s.options.Thorough {
		return nil
	}
	areas := areasOf(slices.DeleteFunc(slices.Clone(wants), func(w *want) bool { return w.removal != "" }), func(area) bool { return false })
	listed := make(map[key]*unstructured.Unstructured, len(wants))
	var mu sync.Mutex
	async.Each(slices.Collect(maps.Keys(areas)), objectsAtOnce, func(a area) {
		query := kube.Labelled(bundleLabel + "=" + s.unit.name())
		if a.name != "" {
			query.Set("fieldSelector", nameSelector(a.name))
		}
		objects, err := s.client.List(ctx, a.gvk(), a.path(), query)
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			if !kube.Answered(err) {
				s.silence = err
			}
			return
		}
		for _, w := range areas[a] {
			listed[w.key] = nil
		}
		for _, object := range objects {
			listed[key{a.resource.Group, a.kind, object.GetNamespace(), object.GetName()}] = object
		}
	})
	return listed
}
