package matrix

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
)

// membersAtOnce is how many members a SchemaTracker reads at a time.
const membersAtOnce = 64

// retryPauses are those between the readings of a member with unknown schemas.
var retryPauses = []time.Duration{2 * time.Second, 5 * time.Second, 20 * time.Second, time.Minute}

// SchemaTracker reads the schemas of members in the background, and publishes each member's as they arrive.
type SchemaTracker struct {
	ctx    context.Context
	reader *SchemaReader
	latest *async.Latest[SchemaSnapshot]
	slots  chan struct{}

	mu       sync.Mutex
	readings Readings
	// asked has the state of each member at its last read, which may still be under way.
	asked   map[string]memberState
	pending int
}

// memberState changes when a member reconnects, or serves other kinds.
type memberState struct {
	epoch   uint64
	catalog *discovery.Catalog
}

// SchemaSnapshot is what a SchemaTracker has read so far. It must not be changed.
type SchemaSnapshot struct {
	Revision uint64
	// Readings is never nil.
	Readings Readings
	// Pending counts the members that are still being read.
	Pending int
}

// TrackSchemas returns a tracker that works until ctx ends. An earlier reading stands until its member has been read again.
func TrackSchemas(ctx context.Context, reader *SchemaReader, earlier Readings) *SchemaTracker {
	t := &SchemaTracker{
		ctx:      ctx,
		reader:   reader,
		slots:    make(chan struct{}, membersAtOnce),
		readings: Readings{},
		asked:    map[string]memberState{},
	}
	maps.Copy(t.readings, earlier)
	t.latest = async.NewLatest(t.snapshot)
	return t
}

// Follow starts to read each ready member that is new, has reconnected, or serves other kinds. It does not block.
func (t *SchemaTracker) Follow(members []*fleet.Member) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, member := range members {
		state := memberState{epoch: member.Epoch, catalog: member.Catalog}
		if member.Catalog != nil && t.asked[member.Name] != state {
			t.asked[member.Name] = state
			t.pending++
			go async.Guard(func() { t.readWithRetries(member, state) })
			t.latest.Touch()
		}
	}
}

// Next blocks until there is a snapshot newer than after.
func (t *SchemaTracker) Next(ctx context.Context, after uint64) (SchemaSnapshot, error) {
	return t.latest.Next(ctx, after)
}

// readWithRetries counts as pending only until the first reading.
func (t *SchemaTracker) readWithRetries(member *fleet.Member, state memberState) {
	reading := t.read(member, state)
	t.mu.Lock()
	t.pending--
	t.mu.Unlock()
	t.latest.Touch()
	for _, pause := range retryPauses {
		if reading == nil || !reading.mayImprove() {
			return
		}
		async.Sleep(t.ctx, pause)
		reading = t.read(member, state)
		t.latest.Touch()
	}
}

// read stores a member's reading. It returns nil if the tracker has ended, or the member is no longer in that state.
func (t *SchemaTracker) read(member *fleet.Member, state memberState) *Reading {
	select {
	case t.slots <- struct{}{}:
	case <-t.ctx.Done():
		return nil
	}
	reading := t.reader.read(t.ctx, member, func(schema.GroupVersionKind) bool { return true })
	<-t.slots

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil || t.asked[member.Name] != state {
		return nil
	}
	t.readings[member.Name] = reading
	return reading
}

func (t *SchemaTracker) snapshot(revision uint64) SchemaSnapshot {
	t.mu.Lock()
	defer t.mu.Unlock()
	return SchemaSnapshot{Revision: revision, Readings: maps.Clone(t.readings), Pending: t.pending}
}
