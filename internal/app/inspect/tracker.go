package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/podstatus"
)

// defaultAtOnce stands in for a Query.AtOnce of zero.
const defaultAtOnce = 256

// Query says which workloads to follow.
type Query struct {
	Registry  *discovery.Registry
	Namespace string
	// Only names the members to ask. If it is empty, all are asked.
	Only MemberFilter
	// Once lists each kind one time, and the pods of those that are unhealthy, and watches nothing.
	Once bool
	// AtOnce limits how many first lists, of one kind on one member each, are under way together.
	AtOnce int
}

// Tracker publishes the workloads of a fleet. It keeps a summary of each, and none of the objects.
type Tracker struct {
	*async.Latest[*Workloads]
	query Query
	// listSlots holds a token for each first list that is under way.
	listSlots chan struct{}

	mu     sync.Mutex
	caches map[cacheKey]*cache
	// settled is true once every member has answered or failed.
	settled bool
	// connecting names the asked members that have neither answered nor failed.
	connecting []string
}

// cacheKey names one kind on one connection to a member. A reconnection starts a new cache, and so does a new rule.
type cacheKey struct {
	member string
	epoch  uint64
	kind   schema.GroupVersionKind
	rule   *discovery.HealthRule
}

// cache holds the workloads of one kind on one member. Tracker.mu guards it.
type cache struct {
	stop context.CancelFunc
	// workloads is nil until the kind has been listed.
	workloads map[Ref]summary
	// err is why the workloads may be out of date. The next list clears it.
	err error
}

// Track follows the workloads of each ready member that serves their kind, until ctx ends.
func Track(ctx context.Context, members *fleet.Fleet, query Query) *Tracker {
	t := &Tracker{
		query:     query,
		listSlots: make(chan struct{}, cmp.Or(query.AtOnce, defaultAtOnce)),
		caches:    map[cacheKey]*cache{},
	}
	t.Latest = async.NewLatest(t.snapshot)
	go async.Guard(func() {
		FollowFleet(ctx, members, func(snapshot *fleet.Snapshot) { t.syncCaches(ctx, snapshot) })
	})
	return t
}

// syncCaches starts a cache for each registered kind that a member serves, and stops all others.
func (t *Tracker) syncCaches(ctx context.Context, snapshot *fleet.Snapshot) {
	t.mu.Lock()
	defer t.mu.Unlock()
	changed := t.settled != snapshot.Settled()
	t.settled = snapshot.Settled()
	wanted := map[cacheKey]bool{}
	kinds := t.query.Registry.Kinds()
	var connecting []string
	for _, member := range snapshot.Members {
		if !t.query.Only.Includes(member.Name) {
			continue
		}
		if member.State == fleet.Connecting {
			connecting = append(connecting, member.Name)
		}
		for _, gvk := range kinds {
			key := cacheKey{member: member.Name, epoch: member.Epoch, kind: gvk, rule: t.query.Registry.HealthRule(gvk)}
			kind, served := member.Catalog.Kind(gvk)
			wanted[key] = served
			if served && t.caches[key] == nil {
				t.caches[key] = t.startCache(ctx, member, kind, key.rule)
				changed = true
			}
		}
	}
	for key, c := range t.caches {
		if !wanted[key] {
			c.stop()
			delete(t.caches, key)
			changed = true
		}
	}
	if changed || !slices.Equal(connecting, t.connecting) {
		t.connecting = connecting
		t.Touch()
	}
}

// startCache returns a cache, and starts the goroutines that fill it.
func (t *Tracker) startCache(ctx context.Context, member *fleet.Member, kind discovery.Kind, rule *discovery.HealthRule) *cache {
	ctx, stop := context.WithCancel(ctx)
	c := &cache{stop: stop}
	accessor, err := t.query.Registry.Get(kind.GroupVersionKind, nil)
	outsideNamespace := t.query.Namespace != "" && !kind.Namespaced
	if err != nil || outsideNamespace {
		c.workloads = map[Ref]summary{}
		return c
	}
	releaseSlot := sync.OnceFunc(func() { <-t.listSlots })
	r := reflector{
		client:    kube.Client{Transport: member},
		kind:      kind,
		accessor:  accessor,
		rule:      rule,
		unhealthy: async.NewSignal(),
		namespace: t.query.Namespace,
		once:      t.query.Once,
		update: func(change func(*cache)) {
			releaseSlot() // the first update is the answer to the first list
			t.mu.Lock()
			defer t.mu.Unlock()
			change(c)
			t.Touch()
		},
	}
	due := func() map[Ref]*podstatus.Workload { return t.dueIn(c) }
	pods := diagnoser{client: r.client, changed: r.unhealthy, due: due, update: r.update}
	go async.Guard(func() {
		t.listSlots <- struct{}{}
		defer releaseSlot()
		r.run(ctx)
		if t.query.Once {
			pods.diagnose(ctx)
		}
	})
	if !t.query.Once {
		go async.Guard(func() { pods.run(ctx) })
	}
	return c
}

// dueIn returns the workloads of a cache whose pods are to be read.
func (t *Tracker) dueIn(c *cache) map[Ref]*podstatus.Workload {
	t.mu.Lock()
	defer t.mu.Unlock()
	due := map[Ref]*podstatus.Workload{}
	for ref, workload := range c.workloads {
		if c.err == nil && workload.isDue(ref.Kind) {
			due[ref] = workload.pods
		}
	}
	return due
}

func (t *Tracker) snapshot(revision uint64) *Workloads {
	all := &Workloads{Revision: revision}
	instances := map[Ref][]Instance{}

	t.mu.Lock()
	all.Loading = !t.settled
	awaited := sets.New(t.connecting...)
	for key, c := range t.caches {
		if c.err != nil {
			message := fmt.Sprintf("cannot read %s: %v", discovery.Name(key.kind), c.err)
			all.Problems = append(all.Problems, Problem{Member: key.member, Message: message})
		} else if c.workloads == nil {
			all.Loading = true
			awaited.Insert(key.member)
		}
		for ref, workload := range c.workloads {
			instance := workload.instance(key.member)
			if c.err != nil { // it may have changed since it was listed
				instance.Health = discovery.HealthUnknown
			} else if t.query.Once && workload.pods != nil && !workload.isDiagnosed {
				all.Loading = true
			}
			instances[ref] = append(instances[ref], instance)
		}
	}
	t.mu.Unlock()

	slices.SortFunc(all.Problems, compareProblems)
	all.Awaited = sets.List(awaited)
	all.Rows = sortedRows(instances)
	return all
}
