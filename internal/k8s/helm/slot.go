package helm

import (
	"context"
	"runtime"
	"sync/atomic"
)

// takenSlots bounds the memory of the renders under way.
var takenSlots = make(chan struct{}, 2*runtime.GOMAXPROCS(0))

// slot is one render's place among takenSlots.
type slot struct{ isTaken atomic.Bool }

func (s *slot) take(ctx context.Context) error {
	select {
	case takenSlots <- struct{}{}:
		s.isTaken.Store(true)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// release does nothing unless the slot is taken. It is safe from many goroutines.
func (s *slot) release() {
	if wasTaken := s.isTaken.Swap(false); wasTaken {
		<-takenSlots
	}
}
