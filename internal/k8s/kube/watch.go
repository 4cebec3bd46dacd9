package kube

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fleetdeck/internal/base/async"
)

// Watch describes a collection to follow.
type Watch struct {
	Path  string
	Query url.Values
	// ChangesOnly skips the objects that exist already, and the bodies of the rest.
	ChangesOnly bool
	// MetadataOnly skips only the bodies.
	MetadataOnly bool
	// Listed gets the whole collection at the start, and again after events were lost.
	Listed func(items []json.RawMessage)
	// Changed gets each later event.
	Changed func(object json.RawMessage, deleted bool)
	// Failed is called after each interruption; the watch tries again by itself.
	Failed func(error)
}

const (
	listPageSize = "500"

	firstWatchPause = 100 * time.Millisecond
	maxWatchPause   = 5 * time.Second
	// A watch that is not allowed stays so until someone changes the cluster, so its pauses are longer.
	firstRefusedWatchPause = 5 * time.Second
	maxRefusedWatchPause   = 5 * time.Minute
	// stableWatchTime is how long a watch must last for its backoff to start over.
	stableWatchTime = time.Minute
	// minStreamTime is the same for a stream that ends cleanly.
	minStreamTime = time.Second
)

// watcher carries out one Watch. Its goroutine waits nearly all the time, and leaves the work to onOwnStack.
type watcher struct {
	Watch
	client Client
}

// run lists and watches until ctx ends. After an error it lists again.
func (w *watcher) run(ctx context.Context) {
	for failures := 1; ; failures++ {
		started := time.Now()
		var versions map[string]string
		var err error
		onOwnStack(func() { versions, err = w.list(ctx) })
		if err == nil {
			err = w.streamAll(ctx, versions)
		}
		if ctx.Err() != nil {
			return
		}
		isOverdue := errors.Is(err, ErrWatchOverdue)
		if isOverdue || time.Since(started) > stableWatchTime {
			failures = 1
		}
		if onlyLostEvents := isOverdue || apierrors.IsResourceExpired(err) || apierrors.IsGone(err); !onlyLostEvents {
			onOwnStack(func() { w.Failed(err) })
		}
		if !async.Sleep(ctx, watchPause(err, failures)) {
			return
		}
	}
}

// streamAll watches each path from its resource version, until one of them fails. It calls Changed for one event at a time.
func (w *watcher) streamAll(ctx context.Context, versions map[string]string) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var mu sync.Mutex
	inTurn := new(*w)
	inTurn.Changed = func(object json.RawMessage, deleted bool) {
		mu.Lock()
		defer mu.Unlock()
		w.Changed(object, deleted)
	}
	paths := slices.Collect(maps.Keys(versions))
	var others async.Group
	for _, path := range paths[1:] {
		others.Go(func() { stop(inTurn.streamAndResume(ctx, path, versions[path])) })
	}
	stop(inTurn.streamAndResume(ctx, paths[0], versions[paths[0]]))
	others.Wait()
	return context.Cause(ctx)
}

// streamAndResume resumes a stream each time that it ends cleanly, or that a busy server turns it away.
func (w *watcher) streamAndResume(ctx context.Context, path, resourceVersion string) error {
	for earlyEnds := 1; ; earlyEnds++ {
		started := time.Now()
		var err error
		resourceVersion, err = w.stream(ctx, path, resourceVersion)
		isBusy := apierrors.IsTooManyRequests(err) && earlyEnds < defaultAttempts
		if err != nil && !isBusy {
			return err
		}
		if err == nil && time.Since(started) > minStreamTime {
			earlyEnds = 1
		}
		if !async.Sleep(ctx, watchPause(err, earlyEnds)) {
			return ctx.Err()
		}
	}
}

// watchPause is how long to wait after a watch has ended with err, which may be nil.
func watchPause(err error, failures int) time.Duration {
	if apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) {
		return Backoff(failures, firstRefusedWatchPause, maxRefusedWatchPause)
	}
	return Backoff(failures, firstWatchPause, maxWatchPause)
}

// list calls Listed, and returns the resource version of each path that it has read.
func (w *watcher) list(ctx context.Context) (map[string]string, error) {
	versions := map[string]string{}
	var all []json.RawMessage
	for _, path := range w.client.CollectionPaths(w.Path) {
		items, resourceVersion, err := w.listPages(ctx, path)
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
		versions[path] = resourceVersion
	}
	w.Listed(all)
	return versions, nil
}

func (w *watcher) listPages(ctx context.Context, path string) (items []json.RawMessage, resourceVersion string, err error) {
	request := Request{Path: path, Query: withDefault(w.Query, "limit", listPageSize)}
	if w.ChangesOnly || w.MetadataOnly {
		request.Accept = MetadataList
	}
	if w.ChangesOnly {
		request.Query.Set("limit", "1") // only the resource version is needed
	}
	for {
		page, err := Into[Page[json.RawMessage]](ctx, w.client, request)
		if err != nil {
			return nil, "", err
		}
		if !w.ChangesOnly {
			items = append(items, page.Items...)
		}
		if w.ChangesOnly || page.Metadata.Continue == "" {
			return items, page.Metadata.ResourceVersion, nil
		}
		request.Query.Set("continue", page.Metadata.Continue)
	}
}

// stream calls Changed for each event after resourceVersion until the server ends the
// stream, and returns the resource version from which to resume. The transport gives the stream its timeout.
func (w *watcher) stream(ctx context.Context, path, resourceVersion string) (string, error) {
	var events io.ReadCloser
	var err error
	onOwnStack(func() { events, err = w.open(ctx, path, resourceVersion) })
	if err != nil {
		return resourceVersion, err
	}
	defer onOwnStack(func() { _ = events.Close() })
	decoder := json.NewDecoder(events)
	for err == nil {
		decoder.More() // it waits for the next event, or for the end
		onOwnStack(func() { resourceVersion, err = w.takeEvent(decoder, resourceVersion) })
	}
	if errors.Is(err, io.EOF) {
		return resourceVersion, nil
	}
	return resourceVersion, err
}

// open asks for the events after resourceVersion.
func (w *watcher) open(ctx context.Context, path, resourceVersion string) (io.ReadCloser, error) {
	request := Request{Path: path, Query: withDefault(w.Query, "watch", "true")}
	request.Query.Set("resourceVersion", resourceVersion)
	request.Query.Set("allowWatchBookmarks", "true")
	if w.ChangesOnly || w.MetadataOnly {
		request.Accept = metadataObject
	}
	answer, err := w.client.send(ctx, request)
	if err != nil {
		return nil, err
	}
	if answer.StatusCode != http.StatusOK {
		_, err := readResponse(answer)
		return http.NoBody, err
	}
	answer.Header = nil // the transport keeps the answer for as long as the stream lasts
	return answer.Body, nil
}

// takeEvent calls Changed for the next event, and returns the resource version that the stream has reached.
func (w *watcher) takeEvent(decoder *json.Decoder, reached string) (string, error) {
	var event struct {
		Type   string
		Object json.RawMessage
	}
	if err := decoder.Decode(&event); err != nil {
		return reached, err
	}
	var object struct {
		Code     int // of the Status in an ERROR event
		Metadata struct{ ResourceVersion string }
	}
	_ = json.Unmarshal(event.Object, &object) // a custom object may have a "code" of another type
	if event.Type == "ERROR" {
		return reached, statusError(Response{Code: object.Code, Body: event.Object})
	}
	if event.Type != "BOOKMARK" {
		w.Changed(event.Object, event.Type == "DELETED")
	}
	return object.Metadata.ResourceVersion, nil
}

// onOwnStack does some work in another goroutine, and waits for it. A goroutine keeps the stack that its deepest
// call has needed, which would double the memory of the thousands that only wait for events.
func onOwnStack(work func()) {
	var one async.Group
	one.Go(work)
	one.Wait()
}

// withDefault returns a copy of query that has a value for key.
func withDefault(query url.Values, key, value string) url.Values {
	out := url.Values{key: {value}}
	maps.Copy(out, query)
	return out
}
