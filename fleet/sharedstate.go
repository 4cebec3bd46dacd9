package fleet

import (
	"context"
	"sync/atomic"
	"time"

	"fleetdeck/internal/base/async"
)

const (
	// publishDelayPerMember is how long a change to a member may wait for others. Readers look through all members of
	// each snapshot, so with one for each change, the time to connect would grow with the square of their number.
	publishDelayPerMember = 100 * time.Microsecond
	// minPublishDelay is the delay below which a change is published at once.
	minPublishDelay = 5 * time.Millisecond

	// New latencies are published at intervals. If each made a snapshot, a large fleet would never be idle.
	minLatencyInterval       = 2 * time.Second
	latencyIntervalPerMember = 5 * time.Millisecond
)

// sharedState is what the monitors and hubs of one fleet have in common. None of it needs the membership's lock.
type sharedState struct {
	options    Options
	goroutines async.Group
	snapshots  *async.Latest[*Snapshot]
	dials      *dialLimiter
	files      *fileRereader
	focus      focus

	lastEpoch      atomic.Uint64
	monitorCount   atomic.Int64
	latencyChanged atomic.Bool // since latencies were last published
	publishIsDue   atomic.Bool
}

func newSharedState(options Options, files *fileSource) *sharedState {
	return &sharedState{
		options: options,
		dials:   newDialLimiter(),
		files:   &fileRereader{source: *files},
		focus:   focus{holds: map[string]int{}},
	}
}

// reread returns the settings that a candidate's source has now, or nil.
func (s *sharedState) reread(ctx context.Context, c *candidate) *settings {
	if c.rereadSecret != nil {
		return c.rereadSecret(ctx)
	}
	return s.files.settingsOf(c)
}

// forAll multiplies a time by the number of members.
func (s *sharedState) forAll(perMember time.Duration) time.Duration {
	return time.Duration(s.monitorCount.Load()) * perMember
}

// probeInterval is that of a member that is not in focus.
func (s *sharedState) probeInterval() time.Duration {
	return max(minProbeInterval, s.forAll(probeIntervalPerMember))
}

// publishSoon makes a snapshot of a change to a member. In a large fleet, that also has the changes that follow closely.
func (s *sharedState) publishSoon() {
	delay := s.forAll(publishDelayPerMember)
	if delay < minPublishDelay {
		s.snapshots.Touch()
		return
	}
	if wasDue := s.publishIsDue.Swap(true); wasDue {
		return
	}
	time.AfterFunc(delay, func() {
		s.publishIsDue.Store(false)
		s.snapshots.Touch()
	})
}

// publishLatencies returns when ctx ends.
func (s *sharedState) publishLatencies(ctx context.Context) {
	for async.Sleep(ctx, max(minLatencyInterval, s.forAll(latencyIntervalPerMember))) {
		if changed := s.latencyChanged.Swap(false); changed {
			s.snapshots.Touch()
		}
	}
}
