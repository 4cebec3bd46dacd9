// Package watch tells which live objects of one member have changed. It receives metadata only, and keeps none of it.
package watch

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
)

// Interest is what to watch.
type Interest struct {
	// Objects share watches where they can.
	Objects []object.Address
	// Records are each watched by name, unless a watch on objects covers their namespace.
	Records  []object.Address
	Searches []Search
}

// Watcher keeps the watches on one member. Its methods are for one goroutine.
type Watcher struct {
	ctx     context.Context
	client  kube.Client
	changed async.Signal
	running *async.Group
	streams map[subject]*stream

	mu      sync.Mutex
	tracked keySet
	changes Changes
}

// subject is what one stream watches. Outside a search, only the tracked objects matter.
type subject struct {
	Search
	isSearch bool
}

// stream is one watch request, which is renewed until it is stopped.
type stream struct {
	stop context.CancelFunc
	// started is closed once the stream can miss no change, or has failed. Read refused after that.
	started chan struct{}
	refused bool
	once    sync.Once
}

// markStarted does nothing but the first time, and reports whether this was it.
func (s *stream) markStarted(refused bool) (first bool) {
	s.once.Do(func() {
		first = true
		s.refused = refused
		close(s.started)
	})
	return first
}

// New returns a watcher that raises changed after each event. Its goroutines join running, and end with ctx.
func New(ctx context.Context, client kube.Client, changed async.Signal, running *async.Group) *Watcher {
	return &Watcher{
		ctx:     ctx,
		client:  client,
		changed: changed,
		running: running,
		streams: map[subject]*stream{},
		tracked: keySet{},
		changes: newChanges(),
	}
}

// Add watches more, and returns once no change to it can be missed.
func (w *Watcher) Add(interest Interest) {
	w.mu.Lock()
	w.tracked.add(interest)
	w.mu.Unlock()
	interest.Records = slices.DeleteFunc(slices.Clone(interest.Records), func(record object.Address) bool {
		open := w.streams[areaSubject(namespaceOf(record))]
		return open != nil && !open.refused
	})
	w.open(interest)
}

// Replace is Add that also stops watching all else. It returns a notice for each area that may not be watched.
func (w *Watcher) Replace(interest Interest) (notices []string) {
	tracked := keySet{}
	tracked.add(interest)
	w.mu.Lock()
	w.tracked = tracked
	w.mu.Unlock()
	needed := w.open(interest)
	if w.ctx.Err() != nil {
		return nil
	}
	// A refused stream is kept, so that it is not asked for again.
	for watched, open := range w.streams {
		switch {
		case needed[watched] && open.refused:
			notice := fmt.Sprintf("may not watch %s, so edits to them show only after a refresh", watched.Resource.Resource)
			notices = append(notices, notice)
		case !needed[watched] && !open.refused:
			open.stop()
			delete(w.streams, watched)
			if !watched.isSearch { // an event may have been on its way, for an object that another stream has taken over
				w.noteInterruption(watched.Area)
			}
		}
	}
	slices.Sort(notices)
	return notices
}

// open starts the streams that an interest needs, waits for them, and returns their subjects.
func (w *Watcher) open(interest Interest) map[subject]bool {
	var needed map[subject]bool
	for range 2 { // a second time, in case a cluster-wide watch was refused
		needed = w.subjectsOf(interest)
		for watched := range needed {
			if w.streams[watched] == nil {
				w.streams[watched] = w.start(watched)
			}
		}
		for _, open := range w.streams {
			select {
			case <-open.started:
			case <-w.ctx.Done():
				return nil
			}
		}
	}
	return needed
}

func (w *Watcher) subjectsOf(interest Interest) map[subject]bool {
	subjects := map[subject]bool{}
	for area := range Areas(interest.Objects, w.wasRefused) {
		subjects[areaSubject(area)] = true
	}
	for _, record := range interest.Records {
		area := namespaceOf(record)
		if !subjects[areaSubject(area)] || w.wasRefused(area) {
			area.Name = record.Name
			subjects[areaSubject(area)] = true
		}
	}
	for _, search := range interest.Searches {
		subjects[subject{Search: search, isSearch: true}] = true
	}
	return subjects
}

// namespaceOf returns the area with all that has the kind and the namespace of a record.
func namespaceOf(record object.Address) Area {
	return Area{Resource: record.Resource, Kind: record.Kind, Namespace: record.Namespace}
}

func areaSubject(area Area) subject { return subject{Search: Search{Area: area}} }

func (w *Watcher) wasRefused(area Area) bool {
	open := w.streams[areaSubject(area)]
	return open != nil && open.refused
}

func (w *Watcher) start(watched subject) *stream {
	ctx, stop := context.WithCancel(w.ctx)
	open := &stream{stop: stop, started: make(chan struct{})}
	request := kube.Watch{
		Path:        watched.Path(),
		Query:       watched.Query(watched.Selector),
		ChangesOnly: true,
		Failed: func(err error) {
			open.markStarted(apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err))
		},
		Listed: func([]json.RawMessage) {
			if first := open.markStarted(false); !first {
				w.noteInterruption(watched.Area)
			}
		},
		Changed: func(raw json.RawMessage, deleted bool) { w.noteEvent(watched, raw, deleted) },
	}
	w.running.Go(func() { w.client.Follow(ctx, request) })
	return open
}

func (w *Watcher) noteInterruption(area Area) {
	w.note(func(changes *Changes) {
		changes.Unidentified = true
		changes.interrupted[area.GroupVersionKind().GroupKind()] = true
	})
}

func (w *Watcher) noteEvent(watched subject, raw json.RawMessage, deleted bool) {
	if watched.isSearch {
		w.note(func(changes *Changes) { changes.Unidentified = true })
		return
	}
	live, err := kube.Decode(raw)
	if err != nil {
		return
	}
	key := watched.Key(live.GetNamespace(), live.GetName())
	if !w.isTracked(key) {
		return
	}
	var version object.Version
	if !deleted {
		version = object.VersionOf(live)
	}
	w.note(func(changes *Changes) { changes.newest[key] = version })
}

func (w *Watcher) isTracked(key object.Key) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.tracked.mayHave(key)
}

func (w *Watcher) note(record func(*Changes)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	record(&w.changes)
	w.changed.Raise()
}

// TakeChanges returns what has been reported since it was last called.
func (w *Watcher) TakeChanges() Changes {
	w.mu.Lock()
	defer w.mu.Unlock()
	taken := w.changes
	w.changes = newChanges()
	return taken
}
