// Package async starts goroutines, waits, and hands snapshots from one goroutine to others.
//
// Every goroutine of the program starts here, so that the dashboard can give the terminal
// back before a panic ends the process. Nothing here recovers from a panic.
package async

import (
	"errors"
	"sync"
	"sync/atomic"
)

var panicHook atomic.Pointer[func()]

// OnPanic sets a hook that runs when a guarded goroutine panics, and returns the function that unsets it.
func OnPanic(do func()) (unset func()) {
	panicHook.Store(&do)
	return func() { panicHook.Store(nil) }
}

// Guard calls work, and runs the hook of OnPanic if work panics. It should be each goroutine's first call.
func Guard(work func()) {
	returned := false
	defer func() {
		if do := panicHook.Load(); !returned && do != nil {
			(*do)()
		}
	}()
	work()
	returned = true
}

// Group is a sync.WaitGroup whose goroutines are guarded.
type Group struct{ sync.WaitGroup }

// Go starts work in a guarded goroutine.
func (g *Group) Go(work func()) { g.WaitGroup.Go(func() { Guard(work) }) }

// Each calls work for every item, at most limit at once, and waits for all.
func Each[T any](items []T, limit int, work func(T)) {
	queue := make(chan T)
	var workers Group
	for range min(limit, len(items)) {
		workers.Go(func() {
			for item := range queue {
				work(item)
			}
		})
	}
	for _, item := range items {
		queue <- item
	}
	close(queue)
	workers.Wait()
}

// Both runs two functions concurrently, and returns the errors of both.
func Both(first, second func() error) error {
	var firstErr error
	var other Group
	other.Go(func() { firstErr = first() })
	secondErr := second()
	other.Wait()
	return errors.Join(firstErr, secondErr)
}
