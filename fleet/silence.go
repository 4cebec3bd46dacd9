package fleet

import (
	"sync/atomic"
	"time"
)

// silenceStep is how often a probe that waits looks whether anything has arrived.
const silenceStep = 250 * time.Millisecond

// probePaths are those that a server answers at once, without its storage or an extension server.
var probePaths = []string{versionPath, "/api", "/apis"}

// silence tells a member that sends nothing at all from one that is only slow. It is safe from many goroutines.
type silence struct {
	// openProbes counts the requests to probePaths that have been sent, and not answered yet.
	// One that waits for a credential, or for a server's pause to end, is not among them.
	openProbes atomic.Int32
	// hasRead is set whenever a socket has read something.
	hasRead atomic.Bool
}

// lastsFor reports whether a probe stays open for that long while nothing arrives. It returns false once ended is closed.
// It counts steps, and not the time since the last read, so that a process that was suspended blames no member.
func (s *silence) lastsFor(limit time.Duration, ended <-chan struct{}) bool {
	steps := time.NewTicker(silenceStep)
	defer steps.Stop()
	s.hasRead.Store(false)
	for silent := time.Duration(0); silent < limit; {
		select {
		case <-ended:
			return false
		case <-steps.C:
		}
		silent += silenceStep
		if hasRead := s.hasRead.Swap(false); hasRead || s.openProbes.Load() == 0 {
			silent = 0
		}
	}
	return true
}

// awaitEnd follows a silence that lastsFor has reported. It returns true once something arrives, and false once ended is closed.
func (s *silence) awaitEnd(ended <-chan struct{}) bool {
	steps := time.NewTicker(silenceStep)
	defer steps.Stop()
	for !s.hasRead.Load() {
		select {
		case <-ended:
			return false
		case <-steps.C:
		}
	}
	return true
}
