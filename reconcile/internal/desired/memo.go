package desired

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"fleetdeck/internal/base/faultlist"
	"fleetdeck/reconcile/internal/object"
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

// memos has a memo for each digest of some inputs. Its methods are safe from many goroutines.
type memos[T any] struct {
	onDone func()

	mu       sync.Mutex
	byInputs map[object.Digest]*memo[T]
}

func newMemos[T any](onDone func()) *memos[T] {
	return &memos[T]{onDone: onDone, byInputs: map[object.Digest]*memo[T]{}}
}

// get does the work unless it has been done for these inputs.
func (m *memos[T]) get(inputs object.Digest, work func() (T, error)) *memoResult[T] {
	m.mu.Lock()
	if m.byInputs[inputs] == nil {
		m.byInputs[inputs] = newMemo(work, m.onDone)
	}
	found := m.byInputs[inputs]
	m.mu.Unlock()
	return found.get()
}

func (m *memos[T]) all() []*memo[T] {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.byInputs))
}

func (m *memos[T]) needsRetry() bool { return slices.ContainsFunc(m.all(), (*memo[T]).needsRetry) }

func (m *memos[T]) retry() (changed bool) {
	for _, each := range m.all() {
		if differs := each.retry(); differs {
			changed = true
		}
	}
	return changed
}
