package async

import (
	"context"
	"time"
)

// Signal wakes one goroutine. Raising it twice before it is seen wakes it once.
type Signal chan struct{}

// NewSignal returns a Signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise wakes the goroutine that waits, or the next one to wait. It never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait blocks until the signal is raised. It reports false if ctx has ended.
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

// Sleep pauses for d. It reports false if ctx has ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	return Signal(nil).WaitAtMost(ctx, d)
}
