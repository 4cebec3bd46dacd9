package fleet

import (
	"context"
	"sync"
	"time"
)

const (
	// maxConcurrentDials keeps a thousand handshakes from starving each other.
	maxConcurrentDials = 256
	// maxDialSlotTime is how long one member may keep its slot.
	maxDialSlotTime = 500 * time.Millisecond
)

// dialLimiter bounds how many members connect at once.
type dialLimiter chan struct{}

func newDialLimiter() dialLimiter { return make(dialLimiter, maxConcurrentDials) }

// acquire waits for a slot, or until ctx ends. A member that is slow loses its slot
// and goes on without one, so that silent members cannot hold up the rest.
func (d dialLimiter) acquire(ctx context.Context) (release func()) {
	select {
	case d <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	free := sync.OnceFunc(func() { <-d })
	timer := time.AfterFunc(maxDialSlotTime, free)
	return func() {
		timer.Stop()
		free()
	}
}
