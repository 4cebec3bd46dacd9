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
	changed  chan struct{}

	building sync.Mutex
	built    uint64
	snapshot T
}

// NewLatest returns a Latest at revision 1.
func NewLatest[T any](build func(revision uint64) T) *Latest[T] {
	return &Latest[T]{build: build, revision: 1, changed: make(chan struct{})}
}

// Touch says that the state has changed. It never blocks on a reader.
func (v *Latest[T]) Touch() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.revision++
	close(v.changed)
	v.changed = make(chan struct{})
}

func (v *Latest[T]) current() (uint64, <-chan struct{}) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.revision, v.changed
}

// Get returns the snapshot of now.
func (v *Latest[T]) Get() T {
	v.building.Lock()
	defer v.building.Unlock()
	if revision, _ := v.current(); revision != v.built {
		v.snapshot, v.built = v.build(revision), revision
	}
	return v.snapshot
}

// Next blocks until there is a snapshot newer than after.
func (v *Latest[T]) Next(ctx context.Context, after uint64) (T, error) {
	for {
		revision, changed := v.current()
		if revision > after {
			return v.Get(), nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			var none T
			return none, ctx.Err()
		}
	}
}
