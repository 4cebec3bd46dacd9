// Package shared holds equal values once, however many members have them.
package shared

import (
	"runtime"
	"sync"
	"weak"
)

// Pool knows one value for each key, for as long as anything else points to that value. It does for values
// with slices or maps what package unique does for comparable ones. The zero Pool is ready, and safe from many goroutines.
type Pool[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]weak.Pointer[V]
}

// Share returns the value that is known under a key. If there is none, that is value from now on. It must not be changed.
func (p *Pool[K, V]) Share(key K, value *V) *V {
	p.mu.Lock()
	defer p.mu.Unlock()
	if known := p.values[key].Value(); known != nil {
		return known
	}
	if p.values == nil {
		p.values = map[K]weak.Pointer[V]{}
	}
	p.values[key] = weak.Make(value)
	runtime.AddCleanup(value, p.forget, key)
	return value
}

// forget drops a key, unless it has been given a new value since the former was collected.
func (p *Pool[K, V]) forget(key K) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.values[key].Value() == nil {
		delete(p.values, key)
	}
}
