package matrix

import (
	"context"
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
)

// membersAtOnce is how many members a SchemaTracker reads at a time.
const membersAtOnce = 64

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
			go async.Guard(func() { t.read(member, state) })
			t.latest.Touch()
		}
	}
}

// Next blocks until there is a snapshot newer than after.
func (t *SchemaTracker) Next(ctx context.Context, after uint64) (SchemaSnapshot, error) {
	return t.latest.Next(ctx, after)
}

func (t *SchemaTracker) read(member *fleet.Member, state memberState) {
	select {
	case t.slots <- struct{}{}:
	case <-t.ctx.Done():
		return
	}
	reading := t.reader.read(t.ctx, member, func(schema.GroupVersionKind) bool { return true })
	<-t.slots

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.asked[member.Name] == state {
		t.readings[member.Name] = reading
	}
	t.pending--
	t.latest.Touch()
}

func (t *SchemaTracker) snapshot(revision uint64) SchemaSnapshot {
	t.mu.Lock()
	defer t.mu.Unlock()
	return SchemaSnapshot{Revision: revision, Readings: maps.Clone(t.readings), Pending: t.pending}
}
