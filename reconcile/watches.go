package reconcile

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	fieldselectors "k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

// watches tell a planner which of its objects have changed. They receive metadata
// only and keep none of it. The methods of a nil *watches do nothing.
type watches struct {
	ctx     context.Context
	client  kube.Client
	wake    async.Signal
	running *async.Group

	open map[area]*watch // the planner goroutine's own

	mu      sync.Mutex
	tracked map[key]bool
	events  map[key]sighting
	lost    map[schema.GroupKind]bool
	stirred bool
}

// area is what one list or watch covers. An empty namespace or name means all.
type area struct {
	resource              schema.GroupVersionResource
	kind, namespace, name string
	// selector and whole mark an area in which any object matters, not only those that are tracked.
	selector string
	whole    bool
}

func (a area) path() string { return kube.Path(a.resource, a.namespace, "") }

func (a area) gvk() schema.GroupVersionKind { return a.resource.GroupVersion().WithKind(a.kind) }

func nameSelector(name string) string { return "metadata.name=" + fieldselectors.EscapeValue(name) }

type watch struct {
	stop    context.CancelFunc
	started chan struct{}
	refused bool // read it after started is closed
}

// sighting tells whether two looks at an object saw the same, but for its status.
type sighting struct {
	version  string
	metadata digest
}

func (a sighting) same(b sighting) bool {
	return a.version == b.version || a.metadata != (digest{}) && a.metadata == b.metadata
}

func newWatches(ctx context.Context, member *fleet.Member, wake async.Signal, running *async.Group) *watches {
	return &watches{
		ctx: ctx, client: kube.Client{Transport: member}, wake: wake, running: running,
		open: map[area]*watch{}, events: map[key]sighting{}, lost: map[schema.GroupKind]bool{},
	}
}

func (w *watches) sight(live *unstructured.Unstructured) sighting {
	if w == nil || live == nil {
		return sighting{}
	}
	seen := sighting{version: live.GetResourceVersion()}
	if live.GetGeneration() > 0 { // without one, metadata cannot tell an edit from a status report
		seen.metadata = digestOf(live.GetUID(), live.GetGeneration(), live.GetLabels(), live.GetAnnotations(),
			live.GetOwnerReferences(), live.GetFinalizers(), live.GetDeletionTimestamp(), editors(live))
	}
	return seen
}

// areasOf covers objects with few requests: a kind that is spread over many
// namespaces is taken cluster-wide, unless narrow says that is not allowed.
func areasOf(wants []*want, narrow func(area) bool) map[area][]*want {
	const mostNamespaces = 3
	byNamespace := map[area][]*want{}
	spread := map[schema.GroupVersionResource]int{}
	for _, w := range wants {
		if w.obstacle != "" || w.awaitsCRD {
			continue
		}
		a := area{resource: w.resource, kind: w.Kind, namespace: w.Namespace}
		if byNamespace[a] = append(byNamespace[a], w); len(byNamespace[a]) == 1 {
			spread[a.resource]++
		}
	}
	areas := map[area][]*want{}
	for a, inside := range byNamespace {
		if wide := (area{resource: a.resource, kind: a.kind}); spread[a.resource] > mostNamespaces && !narrow(wide) {
			a = wide
		} else if len(inside) == 1 {
			a.name = inside[0].Name
		}
		areas[a] = append(areas[a], inside...)
	}
	return areas
}

// cover opens the watches that the surveys need, and returns once none can miss a change.
// With final it also closes the others, and says which objects cannot be watched.
func (w *watches) cover(ctx context.Context, surveys []*survey, final bool) (notices []string) {
	if w == nil {
		return nil
	}
	var wants, records []*want
	var queries []area
	for _, s := range surveys {
		u := s.unit
		wants, queries = append(wants, u.wants...), append(queries, u.selectorAreas()...)
		if u.name() != "" {
			records = append(records, inventoryWant(u.bundle))
		}
		if u.bundle.Owner != nil && u.targeted {
			if where, obstacle := u.ownerArea(); obstacle == "" {
				queries = append(queries, where)
			}
		}
	}
	w.mu.Lock()
	if final || w.tracked == nil {
		w.tracked = map[key]bool{}
	}
	for _, one := range slices.Concat(wants, records) {
		w.tracked[one.key] = true
	}
	w.mu.Unlock()
	if !final {
		wants = nil
	}
	refused := func(a area) bool { return w.open[a] != nil && w.open[a].refused }
	var areas map[area][]*want
	for range 2 { // a second time, in case a cluster-wide watch was refused
		areas = areasOf(wants, refused)
		for _, a := range queries {
			areas[a] = []*want{}
		}
		for _, record := range records {
			maps.Copy(areas, areasOf([]*want{record}, refused))
		}
		for a := range areas {
			if w.open[a] == nil {
				w.open[a] = w.start(a)
			}
		}
		for _, one := range w.open {
			select {
			case <-one.started:
			case <-ctx.Done():
				return nil
			}
		}
	}
	for a, one := range w.open {
		switch {
		case areas[a] != nil && one.refused:
			notices = append(notices, fmt.Sprintf("may not watch %s, so edits to them show only after a refresh", a.resource.Resource))
		case final && areas[a] == nil && !one.refused:
			one.stop()
			delete(w.open, a)
		}
	}
	slices.Sort(notices)
	return notices
}

func (w *watches) start(a area) *watch {
	ctx, stop := context.WithCancel(w.ctx)
	one := &watch{stop: stop, started: make(chan struct{})}
	var first sync.Once
	begin := func(refused bool) (wasFirst bool) {
		first.Do(func() {
			one.refused, wasFirst = refused, true
			close(one.started)
		})
		return wasFirst
	}
	spec := kube.Watch{
		Path: a.path(), ChangesOnly: true,
		Failed: func(err error) { begin(apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err)) },
		Listed: func([]json.RawMessage) {
			if !begin(false) {
				w.note(func() { w.lost[a.gvk().GroupKind()], w.stirred = true, true })
			}
		},
		Changed: func(raw json.RawMessage, deleted bool) { w.changed(a, raw, deleted) },
	}
	if a.name != "" {
		spec.Query = url.Values{"fieldSelector": {nameSelector(a.name)}}
	}
	if a.selector != "" || a.whole {
		spec.Query = kube.Labelled(a.selector)
		spec.Changed = func(json.RawMessage, bool) { w.note(func() { w.stirred = true }) }
	}
	w.running.Go(func() { w.client.Follow(ctx, spec) })
	return one
}

func (w *watches) changed(a area, raw json.RawMessage, deleted bool) {
	object, err := kube.Decode(raw)
	if err != nil {
		return
	}
	k := key{a.resource.Group, a.kind, object.GetNamespace(), object.GetName()}
	w.mu.Lock()
	tracked := w.tracked[k]
	w.mu.Unlock()
	if deleted {
		object = nil
	}
	if tracked {
		w.note(func() { w.events[k] = w.sight(object) })
	}
}

func (w *watches) note(record func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	record()
	w.wake.Raise()
}

// forgetChanged drops each memo that events have outdated, and reports whether there was any.
func (w *watches) forgetChanged(memory map[string]map[key]*memo) (forgot bool) {
	if w == nil {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	forgot, w.stirred = w.stirred, false
	for _, memos := range memory {
		for k, m := range memos {
			if seen, changed := w.events[k]; changed && !seen.same(m.seen) || w.lost[k.groupKind()] {
				delete(memos, k)
				forgot = true
			}
		}
	}
	clear(w.events)
	clear(w.lost)
	return forgot
}
