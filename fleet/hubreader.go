package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

// The pauses before a Secret is read again that could not be read.
const (
	firstSecretPause = time.Second
	maxSecretPause   = 30 * time.Second
)

// hubReader lists and watches a hub's Secrets and Clusters over one connection, and reports the candidates in them.
type hubReader struct {
	source  *hubSource
	hub     *Member
	client  kube.Client
	decoder secretDecoder

	mu       sync.Mutex
	lists    []*secretList
	clusters clusterLabels
}

// secretList is what is known of the Secrets of one format.
type secretList struct {
	format secretFormat
	// bySecret holds the candidates of each Secret by "namespace/name". It is nil until they are listed.
	bySecret map[string][]candidate
	fault    error

	// reading is held from the read of a Secret to its report, so that a retry cannot undo a later event. It guards unread.
	reading sync.Mutex
	// unread has the metadata of the Secrets that could not be read. hasUnread is raised for each.
	unread    map[string]json.RawMessage
	hasUnread async.Signal
}

// readSecret is what one Secret in a list or an event has given.
type readSecret struct {
	id         string // "namespace/name"
	candidates []candidate
	// unread is the item, if the Secret has to be read again.
	unread json.RawMessage
}

func newHubReader(source *hubSource, hub *Member) *hubReader {
	r := &hubReader{
		source:   source,
		hub:      hub,
		client:   kube.Client{Transport: hub},
		decoder:  secretDecoder{hub: source.Hub, hubSettings: hub.settings},
		clusters: newClusterLabels(clusterAPIStatusOf(hub.Catalog)),
	}
	for _, format := range secretFormats(source.Hub) {
		r.lists = append(r.lists, &secretList{format: format, hasUnread: async.NewSignal()})
	}
	return r
}

// run lists the Secrets of each format, and the Clusters. In a live fleet it then watches them until ctx ends.
func (r *hubReader) run(ctx context.Context) {
	var watches async.Group
	for _, list := range r.lists {
		watches.Go(func() { r.follow(ctx, r.secretWatch(ctx, list)) })
		if r.source.shared.options.Live && list.format.filter != nil {
			watches.Go(func() { r.retryUnread(ctx, list) })
		}
	}
	if resource := clusterAPIStatusOf(r.hub.Catalog).resource; !resource.Empty() {
		r.follow(ctx, kube.Watch{
			Path:         kube.Path(resource, r.source.Namespace, ""),
			MetadataOnly: true,
			Listed:       func(items []json.RawMessage) { r.update(ctx, func() { r.clusters.replace(items) }) },
			Changed:      func(item json.RawMessage, deleted bool) { r.update(ctx, func() { r.clusters.change(item, deleted) }) },
			Failed:       func(err error) { r.update(ctx, func() { r.clusters.fault = err }) },
		})
	}
	watches.Wait()
}

func (r *hubReader) follow(ctx context.Context, watch kube.Watch) {
	if r.source.shared.options.Live {
		r.client.Follow(ctx, watch)
	} else if _, err := r.client.ListOnce(ctx, watch); err != nil {
		watch.Failed(err)
	}
}

func (r *hubReader) secretWatch(ctx context.Context, list *secretList) kube.Watch {
	return kube.Watch{
		Path:         kube.Path(kube.Core("secrets"), r.source.Namespace, ""),
		Query:        list.format.query,
		MetadataOnly: list.format.filter != nil,
		Listed:       func(items []json.RawMessage) { r.onListed(ctx, list, items) },
		Changed: func(item json.RawMessage, deleted bool) {
			list.reading.Lock()
			defer list.reading.Unlock()
			r.store(ctx, list, r.read(ctx, list.format, item, deleted))
		},
		Failed: func(err error) { r.update(ctx, func() { list.fault = r.explainForbidden(err) }) },
	}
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
	list.reading.Lock()
	defer list.reading.Unlock()
	secrets := r.readAll(ctx, list.format, items)
	r.update(ctx, func() {
		list.bySecret = map[string][]candidate{}
		list.unread = map[string]json.RawMessage{}
		list.fault = nil
		list.put(secrets)
	})
}

// retryUnread reads again, until ctx ends, the Secrets that could not be read. No event would tell when they can.
func (r *hubReader) retryUnread(ctx context.Context, list *secretList) {
	for failures := 1; list.hasUnread.Wait(ctx); failures++ {
		if !async.Sleep(ctx, kube.Backoff(failures, firstSecretPause, maxSecretPause)) {
			return
		}
		list.reading.Lock()
		r.store(ctx, list, r.readAll(ctx, list.format, slices.Collect(maps.Values(list.unread)))...)
		if len(list.unread) == 0 {
			failures = 0
		}
		list.reading.Unlock()
	}
}

func (r *hubReader) store(ctx context.Context, list *secretList, secrets ...readSecret) {
	r.update(ctx, func() { list.put(secrets) })
}

// put needs both the list's lock and the reader's.
func (l *secretList) put(secrets []readSecret) {
	for _, secret := range secrets {
		delete(l.bySecret, secret.id)
		delete(l.unread, secret.id)
		if secret.candidates != nil {
			l.bySecret[secret.id] = secret.candidates
		}
		if secret.unread != nil {
			l.unread[secret.id] = secret.unread
			l.hasUnread.Raise()
		}
	}
}

func (r *hubReader) readAll(ctx context.Context, format secretFormat, items []json.RawMessage) []readSecret {
	var secrets []readSecret
	var mu sync.Mutex
	async.Each(items, maxInFlight, func(item json.RawMessage) {
		secret := r.read(ctx, format, item, false)
		mu.Lock()
		defer mu.Unlock()
		secrets = append(secrets, secret)
	})
	return secrets
}

// read finds the candidates of a Secret in a list or an event.
func (r *hubReader) read(ctx context.Context, format secretFormat, item json.RawMessage, deleted bool) readSecret {
	var secret corev1.Secret
	err := json.Unmarshal(item, &secret)
	found := readSecret{id: secret.Namespace + "/" + secret.Name}
	if deleted || err != nil {
		return found
	}
	var readErr error
	if format.filter != nil {
		if !format.filter(&secret) {
			return found
		}
		readErr = r.readWhole(ctx, &secret)
	}
	hub := r.source.Context
	id := found.id
	for name, decoded := range format.decode(r.decoder, &secret) {
		if readErr != nil { // the metadata was enough to name the candidate
			decoded = invalidSettings(fmt.Errorf("its Secret cannot be read: %w", readErr))
			found.unread = item
		}
		c := candidate{
			name:         name,
			context:      name,
			source:       "hub " + hub + ", Secret " + id,
			hub:          hub,
			secret:       id,
			labels:       secret.Labels,
			settings:     decoded,
			rereadSecret: func(ctx context.Context) *settings { return r.reread(ctx, format, id, name) },
		}
		if format.hasClusterObject {
			c.clusterObject = secret.Namespace + "/" + name
		}
		found.candidates = append(found.candidates, c)
	}
	return found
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

// reread returns the settings that a Secret has for a name now, or nil. It lists, since the hub need not allow a get.
func (r *hubReader) reread(ctx context.Context, format secretFormat, id, name string) *settings {
	namespace, secretName, _ := strings.Cut(id, "/")
	page, err := kube.Into[kube.Page[corev1.Secret]](ctx, r.client, kube.Request{
		Path:  kube.Path(kube.Core("secrets"), namespace, ""),
		Query: url.Values{"fieldSelector": {fields.OneTermEqualSelector("metadata.name", secretName).String()}},
	})
	if err != nil || len(page.Items) != 1 {
		return nil
	}
	decoder := r.decoder
	if hubSettings := r.source.shared.reread(ctx, r.hub.candidate); hubSettings != nil {
		decoder.hubSettings = hubSettings
	}
	return format.decode(decoder, &page.Items[0])[name]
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
	var next report
	for _, list := range r.lists {
		if list.bySecret == nil {
			if list.fault != nil {
				r.source.reportProblem(list.fault.Error())
			}
			return
		}
		maps.Copy(bySecret, list.bySecret) // a Secret of two formats counts once
		if list.fault != nil && next.problems == nil {
			next.problems = r.source.problems(list.fault.Error())
		}
	}
	if !r.clusters.isSettled() {
		return
	}
	next.candidates = slices.Concat(slices.Collect(maps.Values(bySecret))...)
	r.clusters.addTo(&next, r.source.Context)
	r.source.editReport(func(current *report) { *current = next })
}
