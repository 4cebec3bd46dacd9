package inspect

import (
	"context"
	"maps"
	"sync"
	"time"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
)

const (
	// healthReadsAtOnce limits how many members are read together.
	healthReadsAtOnce = 64
	// scheduleInterval is the time between two looks at the fleet's snapshot, which send no request.
	scheduleInterval = 250 * time.Millisecond
	// connectingGrace is how long reads are held back after a member has connected, while others still are connecting.
	connectingGrace = time.Second
)

// recheckPauses are those between the readings of a member whose workloads are not yet healthy after a run.
var recheckPauses = []time.Duration{5 * time.Second, 20 * time.Second, time.Minute}

// FleetHealth is a snapshot of a HealthReader. It must not be changed.
type FleetHealth struct {
	Revision uint64
	// Namespace is the only one whose workloads count. It is empty for all.
	Namespace string
	Members   map[string]*MemberHealth
}

// Of returns the health of a member. It is nil if the member is not ready, or has not been read since it connected.
func (f *FleetHealth) Of(member *fleet.Member) *MemberHealth {
	health := f.Members[member.Name]
	if health == nil || member.State != fleet.Ready || health.Epoch != member.Epoch {
		return nil
	}
	return health
}

// HealthReader reads the nodes and the workloads of each member once for each connection, and again when it is told to.
// It neither polls nor watches, so an idle fleet gets no requests from it.
type HealthReader struct {
	*async.Latest[*FleetHealth]
	fleet *fleet.Fleet
	query Query
	// wake is raised when a member may have become due, or there is room for another read.
	wake async.Signal

	mu      sync.Mutex
	results map[string]*MemberHealth
	// requests has the members whose result is to be replaced.
	requests  map[string]readRequest
	beingRead map[string]bool
}

// readRequest asks for a reading that starts no earlier than a time.
type readRequest struct {
	notBefore time.Time
	// rechecks are the pauses before further readings, for as long as workloads are unhealthy.
	rechecks []time.Duration
}

// NewHealthReader returns one that reads nothing until Run. Of the query it uses the registry and the namespace.
func NewHealthReader(members *fleet.Fleet, query Query) *HealthReader {
	r := &HealthReader{
		fleet:     members,
		query:     query,
		wake:      async.NewSignal(),
		results:   map[string]*MemberHealth{},
		requests:  map[string]readRequest{},
		beingRead: map[string]bool{},
	}
	r.Latest = async.NewLatest(r.snapshot)
	return r
}

func (r *HealthReader) snapshot(revision uint64) *FleetHealth {
	r.mu.Lock()
	defer r.mu.Unlock()
	return &FleetHealth{Revision: revision, Namespace: r.query.Namespace, Members: maps.Clone(r.results)}
}

// ReadAgain schedules a new reading of each member whose result is at least minAge old.
func (r *HealthReader) ReadAgain(minAge time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	for name, health := range r.results {
		if now.Sub(health.ReadAt) >= minAge {
			r.requests[name] = readRequest{notBefore: now, rechecks: r.requests[name].rechecks}
		}
	}
	r.wake.Raise()
}

// ReadAfterRun schedules a new reading of some members, and up to three more while their workloads are unhealthy.
func (r *HealthReader) ReadAfterRun(names []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range names {
		r.requests[name] = readRequest{notBefore: time.Now(), rechecks: recheckPauses}
	}
	r.wake.Raise()
}

// Run reads the members that are due until ctx ends. Results are kept for the next Run.
// It lets a fleet that is starting connect first, but does not wait for members that are silent.
func (r *HealthReader) Run(ctx context.Context) {
	mostReady := 0
	var lastConnected time.Time
	for ctx.Err() == nil {
		snapshot := r.fleet.Snapshot()
		if ready := countReady(snapshot); ready > mostReady {
			mostReady = ready
			lastConnected = time.Now()
		}
		if snapshot.Settled() || time.Since(lastConnected) > connectingGrace {
			r.startDueReads(ctx, snapshot)
		}
		r.wake.WaitAtMost(ctx, scheduleInterval)
	}
}

func countReady(snapshot *fleet.Snapshot) int {
	ready := 0
	for _, member := range snapshot.Members {
		if member.State == fleet.Ready {
			ready++
		}
	}
	return ready
}

func (r *HealthReader) startDueReads(ctx context.Context, snapshot *fleet.Snapshot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.results, func(name string, _ *MemberHealth) bool { return snapshot.Member(name) == nil })
	maps.DeleteFunc(r.requests, func(name string, _ readRequest) bool { return snapshot.Member(name) == nil })
	now := time.Now()
	for _, member := range snapshot.Members {
		if len(r.beingRead) < healthReadsAtOnce && r.isDue(member, now) {
			r.beingRead[member.Name] = true
			go async.Guard(func() { r.read(ctx, member) })
		}
	}
}

// isDue needs mu to be held.
func (r *HealthReader) isDue(member *fleet.Member, now time.Time) bool {
	if member.State != fleet.Ready || r.beingRead[member.Name] {
		return false
	}
	last := r.results[member.Name]
	request, isRequested := r.requests[member.Name]
	return last == nil || last.Epoch != member.Epoch || isRequested && !now.Before(request.notBefore)
}

// read stores a member's health. If ctx ends first, the member stays due.
func (r *HealthReader) read(ctx context.Context, member *fleet.Member) {
	health := readHealth(ctx, member, r.query)
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.wake.Raise()
	delete(r.beingRead, member.Name)
	if ctx.Err() != nil {
		return
	}
	r.results[member.Name] = health
	r.Touch()
	switch request := r.requests[member.Name]; {
	case request.notBefore.After(health.ReadAt): // it asks for a later reading than this
	case len(request.rechecks) > 0 && health.Workloads.Troubled > 0:
		r.requests[member.Name] = readRequest{notBefore: time.Now().Add(request.rechecks[0]), rechecks: request.rechecks[1:]}
	default:
		delete(r.requests, member.Name)
	}
}
