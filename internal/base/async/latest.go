package async

import (
	"context"
	"sync"
)

// Latest hands the newest state of a long-lived part to readers that pull at their own pace,
// so that a slow reader never slows the writer. It builds a snapshot only when a reader asks for one.
type Latest[T any] struct {
	build func(revision uint64) T

	mu       sync.Mutex
	revision uint64
	changed  chan struct{} // closed and replaced by each Touch

	building      sync.Mutex
	builtRevision uint64
	snapshot      T
}

// NewLatest returns a Latest at revision 1.
func NewLatest[T any](build func(revision uint64) T) *Latest[T] {
	return &Latest[T]{build: build, revision: 1, changed: make(chan struct{})}
}

// Touch says that the state has changed. It never blocks on a reader.
func (l *Latest[T]) Touch() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.revision++
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *Latest[T]) current() (uint64, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.revision, l.changed
}

// Get returns the current snapshot, and builds it if the state has changed since the last one.
func (l *Latest[T]) Get() T {
	l.building.Lock()
	defer l.building.Unlock()
	if revision, _ := l.current(); revision != l.builtRevision {
		l.snapshot = l.build(revision)
		l.builtRevision = revision
	}
	return l.snapshot
}

// Next blocks until there is a snapshot newer than after.
func (l *Latest[T]) Next(ctx context.Context, after uint64) (T, error) {
	for {
		revision, changed := l.current()
		if revision > after {
			return l.Get(), nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			var none T
			return none, ctx.Err()
		}
	}
}
