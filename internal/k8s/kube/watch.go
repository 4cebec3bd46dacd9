package kube

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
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
)

// watcher carries out one Watch.
type watcher struct {
	Watch
	client Client
}

// run lists and watches until ctx ends. A stream that ends cleanly is resumed; after an error it lists again.
func (w watcher) run(ctx context.Context) {
	resourceVersion := ""
	failures := 0
	for {
		var err error
		started := time.Now()
		if resourceVersion == "" {
			resourceVersion, err = w.list(ctx)
		}
		if err == nil {
			resourceVersion, err = w.stream(ctx, resourceVersion)
		}
		if ctx.Err() != nil {
			return
		}
		if time.Since(started) > stableWatchTime {
			failures = 0
		}
		failures++
		if err != nil {
			resourceVersion = ""
			if expired := apierrors.IsResourceExpired(err) || apierrors.IsGone(err); !expired {
				w.Failed(err)
			}
		}
		if !async.Sleep(ctx, watchPause(err, failures)) {
			return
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

// list reads every page, calls Listed, and returns the list's resource version.
func (w watcher) list(ctx context.Context) (string, error) {
	request := Request{Path: w.Path, Query: withDefault(w.Query, "limit", listPageSize)}
	if w.ChangesOnly || w.MetadataOnly {
		request.Accept = MetadataList
	}
	if w.ChangesOnly {
		request.Query.Set("limit", "1") // only the resource version is needed
	}
	var items []json.RawMessage
	for {
		page, err := Into[Page[json.RawMessage]](ctx, w.client, request)
		if err != nil {
			return "", err
		}
		if !w.ChangesOnly {
			items = append(items, page.Items...)
		}
		if w.ChangesOnly || page.Metadata.Continue == "" {
			w.Listed(items)
			return page.Metadata.ResourceVersion, nil
		}
		request.Query.Set("continue", page.Metadata.Continue)
	}
}

// stream calls Changed for each event after resourceVersion until the server ends the
// stream, and returns the resource version from which to resume.
func (w watcher) stream(ctx context.Context, resourceVersion string) (string, error) {
	request := Request{Path: w.Path, Query: withDefault(w.Query, "watch", "true")}
	request.Query.Set("resourceVersion", resourceVersion)
	request.Query.Set("allowWatchBookmarks", "true")
	if w.ChangesOnly || w.MetadataOnly {
		request.Accept = metadataObject
	}
	answer, err := w.client.send(ctx, request)
	if err != nil {
		return "", err
	}
	if answer.StatusCode != http.StatusOK {
		_, err := readResponse(answer)
		return "", err
	}
	defer func() { _ = answer.Body.Close() }()
	decoder := json.NewDecoder(answer.Body)
	for {
		var event struct {
			Type   string
			Object json.RawMessage
		}
		err := decoder.Decode(&event)
		if errors.Is(err, io.EOF) {
			return resourceVersion, nil
		}
		if err != nil {
			return "", err
		}
		var object struct {
			Code     int // of the Status in an ERROR event
			Metadata struct{ ResourceVersion string }
		}
		_ = json.Unmarshal(event.Object, &object) // a custom object may have a "code" of another type
		if event.Type == "ERROR" {
			return "", statusError(Response{Code: object.Code, Body: event.Object})
		}
		resourceVersion = object.Metadata.ResourceVersion
		if event.Type != "BOOKMARK" {
			w.Changed(event.Object, event.Type == "DELETED")
		}
	}
}

// withDefault returns a copy of query that has a value for key.
func withDefault(query url.Values, key, value string) url.Values {
	out := url.Values{key: {value}}
	maps.Copy(out, query)
	return out
}
