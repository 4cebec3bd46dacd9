package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

// Hub is a cluster whose Secrets hold the kubeconfigs of further members.
type Hub struct {
	// Context is the hub's name in the kubeconfig files.
	Context string
	// Namespace narrows the search. The default is all.
	Namespace string
	// Outside keeps the hub itself from being a member.
	Outside bool
	// Selector finds Secrets besides those of the known formats. Key names their
	// kubeconfig; the default is the first of value, value.yaml, config and kubeconfig.
	Selector, Key string
	// AllowExec lets a Secret's kubeconfig run a program or use an auth provider, and
	// AllowFiles lets it name files. Either gives whoever can write such a Secret that power over this machine.
	AllowExec, AllowFiles bool
}

// hubSource follows one hub. Its report is under the fleet's lock.
type hubSource struct {
	Hub
	fleet *Fleet
	stop  context.CancelFunc

	report   report
	reported bool
}

func (f *Fleet) startHub(hub Hub) *hubSource {
	ctx, stop := context.WithCancel(f.ctx)
	h := &hubSource{Hub: hub, fleet: f, stop: stop}
	f.running.Go(func() { h.run(ctx) })
	return h
}

func (h *hubSource) publish(change func(*report)) {
	h.fleet.mu.Lock()
	defer h.fleet.mu.Unlock()
	change(&h.report)
	h.reported = true
	h.fleet.reconcile()
}

// fail keeps the members, since they do not depend on the hub to answer.
func (h *hubSource) fail(err error) {
	h.publish(func(r *report) { r.problems = []string{"hub " + h.Context + ": " + err.Error()} })
}

func (h *hubSource) run(ctx context.Context) {
	var reading async.Group
	var stopReading context.CancelFunc = func() {}
	defer func() {
		stopReading()
		reading.Wait()
	}()
	type condition struct {
		epoch   uint64
		problem string
	}
	var last condition
	for revision := uint64(0); async.Sleep(ctx, 20*time.Millisecond); {
		snapshot, err := h.fleet.Next(ctx, revision)
		if err != nil {
			return
		}
		revision = snapshot.Revision
		now := condition{problem: "no kubeconfig has a context of that name"}
		i, found := search(snapshot.Hubs, h.Context)
		if found {
			now = condition{snapshot.Hubs[i].Epoch, snapshot.Hubs[i].Problem()}
		}
		if now == last || found && snapshot.Hubs[i].State == Connecting {
			continue
		}
		stopReading()
		reading.Wait()
		if last = now; now.problem != "" {
			h.fail(errors.New(now.problem))
			continue
		}
		epoch, cancel := context.WithCancel(ctx)
		stopReading = cancel
		reading.Go(func() { h.read(epoch, snapshot.Hubs[i]) })
	}
}

// hubReader holds what one connection to a hub has read.
type hubReader struct {
	*hubSource
	hub    *Member
	client kube.Client

	mu      sync.Mutex
	formats []secretFormat
	// found has, for each format, the members of each Secret; nil until it is listed.
	found  []map[string][]candidate
	faults []error
}

func (h *hubSource) read(ctx context.Context, hub *Member) {
	r := &hubReader{hubSource: h, hub: hub, client: kube.Client{Transport: hub}, formats: h.formats()}
	r.found, r.faults = make([]map[string][]candidate, len(r.formats)), make([]error, len(r.formats))
	var feeds async.Group
	for i, format := range r.formats {
		watch := kube.Watch{
			Path: kube.Path(kube.Core("secrets"), h.Namespace, ""), Query: format.query, MetadataOnly: format.fetch != nil,
			Listed: func(items []json.RawMessage) { r.listed(ctx, i, items) },
			Changed: func(item json.RawMessage, deleted bool) {
				id, members := r.membersOf(ctx, format, item, deleted)
				r.update(ctx, func() {
					if r.found[i][id] = members; members == nil {
						delete(r.found[i], id)
					}
				})
			},
			Failed: func(err error) { r.update(ctx, func() { r.faults[i] = r.explain(err) }) },
		}
		feeds.Go(func() {
			if h.fleet.options.Live {
				r.client.Follow(ctx, watch)
			} else if _, err := r.client.ListOnce(ctx, watch); err != nil {
				watch.Failed(err)
			}
		})
	}
	feeds.Wait()
}

func (r *hubReader) explain(err error) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	where := "in all namespaces"
	if r.Namespace != "" {
		where = fmt.Sprintf("in namespace %q", r.Namespace)
	}
	return fmt.Errorf("cannot list or watch secrets %s (forbidden); grant list and watch, or set the hub's namespace", where)
}

func (r *hubReader) listed(ctx context.Context, format int, items []json.RawMessage) {
	found := map[string][]candidate{}
	var mu sync.Mutex
	async.Each(items, inFlight, func(item json.RawMessage) {
		id, members := r.membersOf(ctx, r.formats[format], item, false)
		mu.Lock()
		defer mu.Unlock()
		if members != nil {
			found[id] = members
		}
	})
	r.update(ctx, func() { r.found[format], r.faults[format] = found, nil })
}

func (r *hubReader) membersOf(ctx context.Context, format secretFormat, item json.RawMessage, deleted bool) (id string, members []candidate) {
	var secret corev1.Secret
	err := json.Unmarshal(item, &secret)
	id = secret.Namespace + "/" + secret.Name
	if deleted || err != nil || format.fetch != nil && !format.fetch(&secret) {
		return id, nil
	}
	if format.fetch != nil {
		var whole corev1.Secret
		if whole, err = kube.Into[corev1.Secret](ctx, r.client, kube.Request{Path: kube.Path(kube.Core("secrets"), secret.Namespace, secret.Name)}); err == nil {
			secret = whole
		}
	}
	for name, settings := range format.members(r, &secret) {
		if err != nil {
			settings = brokenSettings(fmt.Errorf("its Secret cannot be read: %w", err))
		}
		members = append(members, candidate{
			name: name, context: name, source: "hub " + r.Context + ", Secret " + id, hub: r.Context, secret: id, labels: secret.Labels, settings: settings,
		})
	}
	return id, members
}

// update reports the whole set, once every format has been listed or has failed.
func (r *hubReader) update(ctx context.Context, change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if change(); ctx.Err() != nil {
		return
	}
	bySecret := map[string][]candidate{}
	for i, found := range r.found {
		if r.faults[i] != nil && found == nil {
			r.fail(r.faults[i])
			return
		}
		if found == nil {
			return
		}
		maps.Copy(bySecret, found) // a Secret of two formats counts once
	}
	next := report{candidates: slices.Concat(slices.Collect(maps.Values(bySecret))...)}
	if i := slices.IndexFunc(r.faults, func(err error) bool { return err != nil }); i >= 0 {
		next.problems = []string{"hub " + r.Context + ": " + r.faults[i].Error()}
	}
	r.publish(func(old *report) { *old = next })
}
