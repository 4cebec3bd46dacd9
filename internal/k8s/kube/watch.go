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
	// Failed is told of each interruption; the watch tries again by itself.
	Failed func(error)
}

// Follow lists a collection and watches it until ctx ends.
func (c Client) Follow(ctx context.Context, watch Watch) {
	version, failures := "", 0
	for {
		var err error
		started := time.Now()
		if version == "" {
			version, err = c.ListOnce(ctx, watch)
		}
		if err == nil {
			version, err = c.stream(ctx, watch, version)
		}
		if ctx.Err() != nil {
			return
		}
		if time.Since(started) > time.Minute {
			failures = 0
		}
		failures++
		pause := Backoff(failures, 100*time.Millisecond, 5*time.Second)
		if err != nil {
			version = ""
			if !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
				watch.Failed(err)
			}
			if apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) {
				pause = Backoff(failures, 5*time.Second, 5*time.Minute)
			}
		}
		if !async.Sleep(ctx, pause) {
			return
		}
	}
}

// ListOnce is the first half of Follow. It returns the list's resource version.
func (c Client) ListOnce(ctx context.Context, watch Watch) (string, error) {
	request := Request{Path: watch.Path, Query: with(watch.Query, "limit", "500")}
	if watch.ChangesOnly || watch.MetadataOnly {
		request.Accept = MetadataList
	}
	if watch.ChangesOnly {
		request.Query.Set("limit", "1")
	}
	var items []json.RawMessage
	for {
		page, err := Into[Page[json.RawMessage]](ctx, c, request)
		if err != nil {
			return "", err
		}
		if !watch.ChangesOnly {
			items = append(items, page.Items...)
		}
		if watch.ChangesOnly || page.Metadata.Continue == "" {
			watch.Listed(items)
			return page.Metadata.ResourceVersion, nil
		}
		request.Query.Set("continue", page.Metadata.Continue)
	}
}

func (c Client) stream(ctx context.Context, watch Watch, version string) (string, error) {
	request := Request{Path: watch.Path, Query: with(watch.Query, "watch", "true")}
	request.Query.Set("resourceVersion", version)
	request.Query.Set("allowWatchBookmarks", "true")
	if watch.ChangesOnly || watch.MetadataOnly {
		request.Accept = metadataOnly
	}
	answer, err := c.open(ctx, request)
	if err != nil {
		return "", err
	}
	if answer.StatusCode != http.StatusOK {
		_, err := finish(answer)
		return "", err
	}
	defer func() { _ = answer.Body.Close() }()
	for decoder := json.NewDecoder(answer.Body); ; {
		var event struct {
			Type   string
			Object json.RawMessage
		}
		if err := decoder.Decode(&event); errors.Is(err, io.EOF) {
			return version, nil
		} else if err != nil {
			return "", err
		}
		var head struct {
			Code     int
			Metadata struct{ ResourceVersion string }
		}
		_ = json.Unmarshal(event.Object, &head) // a custom object may have a "code" of another type
		if event.Type == "ERROR" {
			return "", statusError(Response{Code: head.Code, Body: event.Object})
		}
		version = head.Metadata.ResourceVersion
		if event.Type != "BOOKMARK" {
			watch.Changed(event.Object, event.Type == "DELETED")
		}
	}
}

func with(query url.Values, key, value string) url.Values {
	out := url.Values{key: {value}}
	maps.Copy(out, query)
	return out
}
