package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

// hubReader lists and watches a hub's Secrets over one connection, and reports the candidates in them.
type hubReader struct {
	source  *hubSource
	client  kube.Client
	decoder secretDecoder

	mu    sync.Mutex
	lists []*secretList
}

// secretList is what is known of the Secrets of one format.
type secretList struct {
	format secretFormat
	// bySecret holds the candidates of each Secret by "namespace/name". It is nil until they are listed.
	bySecret map[string][]candidate
	fault    error
}

func newHubReader(source *hubSource, hub *Member) *hubReader {
	r := &hubReader{
		source:  source,
		client:  kube.Client{Transport: hub},
		decoder: secretDecoder{hub: source.Hub, hubSettings: hub.settings},
	}
	for _, format := range secretFormats(source.Hub) {
		r.lists = append(r.lists, &secretList{format: format})
	}
	return r
}

// run lists the Secrets of each format. In a live fleet it then watches them until ctx ends.
func (r *hubReader) run(ctx context.Context) {
	var watches async.Group
	for _, list := range r.lists {
		watch := kube.Watch{
			Path:         kube.Path(kube.Core("secrets"), r.source.Namespace, ""),
			Query:        list.format.query,
			MetadataOnly: list.format.filter != nil,
			Listed:       func(items []json.RawMessage) { r.onListed(ctx, list, items) },
			Changed:      func(item json.RawMessage, deleted bool) { r.onChanged(ctx, list, item, deleted) },
			Failed:       func(err error) { r.update(ctx, func() { list.fault = r.explainForbidden(err) }) },
		}
		watches.Go(func() {
			if r.source.shared.options.Live {
				r.client.Follow(ctx, watch)
			} else if _, err := r.client.ListOnce(ctx, watch); err != nil {
				watch.Failed(err)
			}
		})
	}
	watches.Wait()
}

func (r *hubReader) explainForbidden(err error) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	where := "in all namespaces"
	if r.source.Namespace != "" {
		where = fmt.Sprintf("in namespace %q", r.source.Namespace)
	}
	return fmt.Errorf("cannot list or watch secrets %s (forbidden); grant list and watch, or set the hub's namespace", where)
}

func (r *hubReader) onListed(ctx context.Context, list *secretList, items []json.RawMessage) {
	bySecret := map[string][]candidate{}
	var mu sync.Mutex
	async.Each(items, maxInFlight, func(item json.RawMessage) {
		id, candidates := r.candidatesOf(ctx, list.format, item, false)
		mu.Lock()
		defer mu.Unlock()
		if candidates != nil {
			bySecret[id] = candidates
		}
	})
	r.update(ctx, func() {
		list.bySecret = bySecret
		list.fault = nil
	})
}

func (r *hubReader) onChanged(ctx context.Context, list *secretList, item json.RawMessage, deleted bool) {
	id, candidates := r.candidatesOf(ctx, list.format, item, deleted)
	r.update(ctx, func() {
		if candidates == nil {
			delete(list.bySecret, id)
		} else {
			list.bySecret[id] = candidates
		}
	})
}

// candidatesOf returns the "namespace/name" of a Secret in a list or an event, and the candidates that it holds.
func (r *hubReader) candidatesOf(
	ctx context.Context, format secretFormat, item json.RawMessage, deleted bool,
) (id string, candidates []candidate) {
	var secret corev1.Secret
	err := json.Unmarshal(item, &secret)
	id = secret.Namespace + "/" + secret.Name
	if deleted || err != nil {
		return id, nil
	}
	var readErr error
	if format.filter != nil {
		if !format.filter(&secret) {
			return id, nil
		}
		readErr = r.readWhole(ctx, &secret)
	}
	hub := r.source.Context
	for name, decoded := range format.decode(r.decoder, &secret) {
		if readErr != nil { // the metadata was enough to name the candidate
			decoded = invalidSettings(fmt.Errorf("its Secret cannot be read: %w", readErr))
		}
		candidates = append(candidates, candidate{
			name:     name,
			context:  name,
			source:   "hub " + hub + ", Secret " + id,
			hub:      hub,
			secret:   id,
			labels:   secret.Labels,
			settings: decoded,
		})
	}
	return id, candidates
}

// readWhole replaces the metadata of a Secret with the whole Secret. After an error it is as it was.
func (r *hubReader) readWhole(ctx context.Context, secret *corev1.Secret) error {
	request := kube.Request{Path: kube.Path(kube.Core("secrets"), secret.Namespace, secret.Name)}
	whole, err := kube.Into[corev1.Secret](ctx, r.client, request)
	if err == nil {
		*secret = whole
	}
	return err
}

// update makes a change to the lists. It then reports all candidates, provided that every format has been listed.
func (r *hubReader) update(ctx context.Context, change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	if ctx.Err() != nil {
		return
	}
	bySecret := map[string][]candidate{}
	var firstFault error
	for _, list := range r.lists {
		if list.bySecret == nil {
			if list.fault != nil {
				r.source.reportProblem(list.fault.Error())
			}
			return
		}
		maps.Copy(bySecret, list.bySecret) // a Secret of two formats counts once
		if firstFault == nil {
			firstFault = list.fault
		}
	}
	r.source.reportCandidates(slices.Concat(slices.Collect(maps.Values(bySecret))...), firstFault)
}
