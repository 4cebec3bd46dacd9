package diff

import (
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
)

// maxSlowInARow is after how many slow objects of one kind the rest of that kind are not tried. It is two full rounds.
const maxSlowInARow = 2 * object.AtOnce

// SlowKinds keeps a webhook that holds up every object of a kind from costing a timeout for each of thousands.
// The zero value is ready, and its methods are safe from many goroutines.
type SlowKinds struct {
	mu      sync.Mutex
	streaks map[schema.GroupKind]slowStreak
}

// slowStreak counts the objects that were slow since one last was not.
type slowStreak struct {
	count int
	last  error
}

// Note takes how the requests for one object have ended.
func (s *SlowKinds) Note(kind schema.GroupKind, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !kube.IsSlow(err) {
		delete(s.streaks, kind)
		return
	}
	if s.streaks == nil {
		s.streaks = map[schema.GroupKind]slowStreak{}
	}
	s.streaks[kind] = slowStreak{count: s.streaks[kind].count + 1, last: err}
}

// Check returns an error, for which kube.IsSlow is true, if no more objects of a kind should be tried.
func (s *SlowKinds) Check(kind schema.GroupKind) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if streak := s.streaks[kind]; streak.count >= maxSlowInARow {
		return fmt.Errorf("not tried, since %d others of its kind in a row got %w", maxSlowInARow, streak.last)
	}
	return nil
}
