// Package latest hands the newest state of a long-lived part to readers that
// pull at their own pace, so that a slow reader never slows the writer.
package latest

import (
	"context"
	"sync"
)

// Value builds a snapshot only when a reader asks for one.
type Value[T any] struct {
	build func(revision uint64) T

	mu       sync.Mutex
	revision uint64
	changed  chan struct{}

	building sync.Mutex
	built    uint64
	snapshot T
}

// New returns a Value at revision 1.
func New[T any](build func(revision uint64) T) *Value[T] {
	return &Value[T]{build: build, revision: 1, changed: make(chan struct{})}
}

// Touch says that the state has changed. It never blocks on a reader.
func (v *Value[T]) Touch() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.revision++
	close(v.changed)
	v.changed = make(chan struct{})
}

func (v *Value[T]) current() (uint64, <-chan struct{}) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.revision, v.changed
}

// Get returns the snapshot of now.
func (v *Value[T]) Get() T {
	v.building.Lock()
	defer v.building.Unlock()
	if revision, _ := v.current(); revision != v.built {
		v.snapshot, v.built = v.build(revision), revision
	}
	return v.snapshot
}

// Next blocks until there is a snapshot newer than after.
func (v *Value[T]) Next(ctx context.Context, after uint64) (T, error) {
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
