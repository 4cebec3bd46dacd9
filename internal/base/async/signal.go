package async

import (
	"context"
	"time"
)

// Signal wakes one goroutine. Raising it twice before it is seen wakes it once.
type Signal chan struct{}

// NewSignal returns a Signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait reports false if ctx ended before the signal was raised.
func (s Signal) Wait(ctx context.Context) bool {
	select {
	case <-s:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// WaitAtMost is Wait that also ends after limit.
func (s Signal) WaitAtMost(ctx context.Context, limit time.Duration) bool {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-s:
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Sleep reports false if ctx ended before the time was over.
func Sleep(ctx context.Context, d time.Duration) bool {
	return Signal(nil).WaitAtMost(ctx, d)
}
