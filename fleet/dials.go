package fleet

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxConcurrentDials keeps a thousand handshakes from starving each other.
	maxConcurrentDials = 256
	// A member may keep its slot for as many round trips as connecting takes, within these bounds.
	roundTripsToConnect = 4
	minDialSlotTime     = 500 * time.Millisecond
	maxDialSlotTime     = 4 * time.Second
)

// dialLimiter bounds how many members connect at once. It is safe from many goroutines.
type dialLimiter struct {
	slots chan struct{}
	// roundTrip is the latency of the member that connected last, in nanoseconds. It grows when this process cannot
	// keep up. Slots then last longer, or ever more members would connect at once, until all of them timed out.
	roundTrip atomic.Int64
}

func newDialLimiter() *dialLimiter {
	return &dialLimiter{slots: make(chan struct{}, maxConcurrentDials)}
}

// acquire waits for a slot, or until ctx ends. A member that is slow loses its slot
// and goes on without one, so that silent members cannot hold up the rest.
func (d *dialLimiter) acquire(ctx context.Context) (release func()) {
	select {
	case d.slots <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	free := sync.OnceFunc(func() { <-d.slots })
	usualTime := roundTripsToConnect * time.Duration(d.roundTrip.Load())
	timer := time.AfterFunc(min(max(usualTime, minDialSlotTime), maxDialSlotTime), free)
	return func() {
		timer.Stop()
		free()
	}
}

// noteConnected takes the latency of a member that has just connected.
func (d *dialLimiter) noteConnected(latency time.Duration) { d.roundTrip.Store(int64(latency)) }
