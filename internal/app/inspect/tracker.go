package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

// Query says which workloads to follow.
type Query struct {
	Registry  *discovery.Registry
	Namespace string
	// Only names the members to ask. With none, all are asked.
	Only map[string]bool
	// Once lists, and does not watch.
	Once bool
	// AtOnce bounds the first listings that are under way.
	AtOnce int
}

// Tracker keeps a summary of each workload, and none of the objects.
type Tracker struct {
	*async.Latest[*Workloads]
	query   Query
	listing chan struct{}

	mu      sync.Mutex
	feeds   map[feedID]*feed
	settled bool
}

type feedID struct {
	member string
	epoch  uint64
	kind   schema.GroupVersionKind
}

type feed struct {
	stop      context.CancelFunc
	workloads map[Ref]discovery.Workload // nil until listed
	err       error
}

// Track follows the workloads of each ready member that serves their kind, until ctx ends.
func Track(ctx context.Context, members *fleet.Fleet, query Query) *Tracker {
	t := &Tracker{query: query, feeds: map[feedID]*feed{}, listing: make(chan struct{}, cmp.Or(query.AtOnce, 256))}
	t.Latest = async.NewLatest(t.snapshot)
	go async.Guard(func() {
		for revision := uint64(0); ; async.Sleep(ctx, 50*time.Millisecond) {
			snapshot, err := members.Next(ctx, revision)
			if err != nil {
				return
			}
			revision = snapshot.Revision
			t.follow(ctx, snapshot)
		}
	})
	return t
}

func (t *Tracker) follow(ctx context.Context, snapshot *fleet.Snapshot) {
	t.mu.Lock()
	defer t.mu.Unlock()
	wanted, changed := map[feedID]bool{}, t.settled != snapshot.Settled()
	kinds := t.query.Registry.Kinds()
	for _, member := range snapshot.Members {
		if len(t.query.Only) > 0 && !t.query.Only[member.Name] {
			continue
		}
		for _, gvk := range kinds {
			id := feedID{member.Name, member.Epoch, gvk}
			kind, served := member.Catalog.Kind(gvk)
			if wanted[id] = served; served && t.feeds[id] == nil {
				t.feeds[id], changed = t.start(ctx, member, kind), true
			}
		}
	}
	for id, f := range t.feeds {
		if !wanted[id] {
			f.stop()
			delete(t.feeds, id)
			changed = true
		}
	}
	if t.settled = snapshot.Settled(); changed {
		t.Touch()
	}
}

func (t *Tracker) start(ctx context.Context, member *fleet.Member, kind discovery.Kind) *feed {
	ctx, stop := context.WithCancel(ctx)
	f := &feed{stop: stop}
	accessor, err := t.query.Registry.Get(kind.GroupVersionKind, nil)
	if err != nil || !kind.Namespaced && t.query.Namespace != "" {
		f.workloads = map[Ref]discovery.Workload{}
		return f
	}
	read := func(raw json.RawMessage) (Ref, discovery.Workload) {
		object, err := kube.Decode(raw)
		if err != nil {
			return Ref{}, discovery.Workload{}
		}
		return Ref{kind.GroupVersionKind, object.GetNamespace(), object.GetName()}, accessor.Read(object)
	}
	answered := sync.OnceFunc(func() { <-t.listing })
	edit := func(change func()) {
		answered()
		t.mu.Lock()
		defer t.mu.Unlock()
		change()
		t.Touch()
	}
	watch := kube.Watch{
		Path: kube.Path(kind.Resource, t.query.Namespace, ""),
		Listed: func(items []json.RawMessage) {
			workloads := make(map[Ref]discovery.Workload, len(items))
			for _, item := range items {
				ref, workload := read(item)
				workloads[ref] = workload
			}
			edit(func() { f.workloads, f.err = workloads, nil })
		},
		Changed: func(item json.RawMessage, deleted bool) {
			ref, workload := read(item)
			edit(func() {
				if f.workloads[ref] = workload; deleted {
					delete(f.workloads, ref)
				}
			})
		},
		Failed: func(err error) { edit(func() { f.err = err }) },
	}
	go async.Guard(func() {
		t.listing <- struct{}{}
		defer answered()
		client := kube.Client{Transport: member}
		if !t.query.Once && accessor.Watchable() && kind.Can("watch") {
			client.Follow(ctx, watch)
			return
		}
		for more := true; more; more = !t.query.Once && async.Sleep(ctx, 15*time.Second) {
			if _, err := client.ListOnce(ctx, watch); err != nil {
				watch.Failed(err)
			}
		}
	})
	return f
}

func (t *Tracker) snapshot(revision uint64) *Workloads {
	t.mu.Lock()
	all := &Workloads{Revision: revision, Loading: !t.settled}
	instances := map[Ref][]Instance{}
	for id, f := range t.feeds {
		if f.err != nil {
			all.Problems = append(all.Problems, Problem{id.member, fmt.Sprintf("cannot read %s: %v", discovery.Name(id.kind), f.err)})
		}
		all.Loading = all.Loading || f.workloads == nil && f.err == nil
		for ref, workload := range f.workloads {
			if f.err != nil { // what was listed may no longer be so
				workload.Health = discovery.HealthUnknown
			}
			instances[ref] = append(instances[ref], Instance{Member: id.member, Workload: workload})
		}
	}
	t.mu.Unlock()
	slices.SortFunc(all.Problems, func(a, b Problem) int {
		return cmp.Or(strings.Compare(a.Member, b.Member), strings.Compare(a.Message, b.Message))
	})
	all.Rows = rowsOf(instances)
	return all
}
