package desired

import (
	"sync"
	"sync/atomic"

	"fleetdeck/internal/base/faultlist"
)

// memo does a piece of work once for all who ask for its result, and again on request after a transient fault.
// Its methods are safe from many goroutines.
type memo[T any] struct {
	work func() (T, error)
	// onDone is called each time that a result has been stored.
	onDone func()

	once sync.Once
	last atomic.Pointer[memoResult[T]]
}

type memoResult[T any] struct {
	value T
	err   error
}

func newMemo[T any](work func() (T, error), onDone func()) *memo[T] {
	m := &memo[T]{work: work, onDone: onDone}
	m.last.Store(&memoResult[T]{})
	return m
}

// get waits for the first result, and never for a retry.
func (m *memo[T]) get() *memoResult[T] {
	m.once.Do(m.run)
	return m.latest()
}

// latest is get without working or waiting. Before the first result it returns an empty one.
func (m *memo[T]) latest() *memoResult[T] { return m.last.Load() }

func (m *memo[T]) needsRetry() bool { return faultlist.HasTransient(m.latest().err) }

// retry does the work again if it needs that. It reports whether the work has succeeded now, or has failed in another way.
func (m *memo[T]) retry() (changed bool) {
	if !m.needsRetry() {
		return false
	}
	before := m.latest().err
	m.run()
	now := m.latest().err
	return now == nil || now.Error() != before.Error()
}

func (m *memo[T]) run() {
	value, err := m.work()
	m.last.Store(&memoResult[T]{value: value, err: err})
	m.onDone()
}
