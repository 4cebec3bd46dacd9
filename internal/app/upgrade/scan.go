package upgrade

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/base/async"
	"fleetdeck/reconcile"
)

const (
	defaultMembersAtOnce = 32
	// surveyInterval keeps Wait from grouping all the uses anew for each member that is read.
	surveyInterval = 20 * time.Millisecond
)

// Options say what a Scan reads.
type Options struct {
	// Bundles is nil if there are no manifests.
	Bundles reconcile.Previewer
	// UpTo spares the requests that matter only for later versions. The default is to read for all.
	UpTo Version
	// Only names the members to read, unless it is empty.
	Only inspect.MemberFilter
	// AtOnce is how many members are read at a time.
	AtOnce int
}

// Scan reads each member once it has answered or failed, and again if it reconnects.
type Scan struct {
	options   Options
	slots     *semaphore.Weighted
	published *async.Latest[*Survey]

	mu      sync.Mutex
	members *fleet.Snapshot
	// attempts has the latest attempt at each member, by its name.
	attempts map[string]*attempt
}

// attempt is the reading of one member in one epoch.
type attempt struct {
	member *fleet.Member
	metric sharedMetric
	// reading is nil while it is under way.
	reading *Reading
}

// readingFor returns the attempt's reading. If the member has failed since, it keeps the findings and adds a gap.
func (a *attempt) readingFor(now *fleet.Member) *Reading {
	if a.reading == nil || a.member.State != fleet.Ready || now.State == fleet.Ready {
		return a.reading
	}
	return &Reading{Uses: a.reading.Uses, Gaps: append(slices.Clone(a.reading.Gaps), notReadyGap(now))}
}

// Start scans a fleet until ctx ends.
func Start(ctx context.Context, members *fleet.Fleet, options Options) *Scan {
	options.UpTo = cmp.Or(options.UpTo, never)
	s := &Scan{
		options:  options,
		slots:    semaphore.NewWeighted(int64(cmp.Or(options.AtOnce, defaultMembersAtOnce))),
		members:  members.Snapshot(),
		attempts: map[string]*attempt{},
	}
	s.published = async.NewLatest(s.buildSurvey)
	go async.Guard(func() { s.followFleet(ctx, members) })
	return s
}

// Next blocks until there is a survey newer than revision.
func (s *Scan) Next(ctx context.Context, revision uint64) (*Survey, error) {
	return s.published.Next(ctx, revision)
}

// Wait returns the first survey in which every member has been read.
func (s *Scan) Wait(ctx context.Context) (*Survey, error) {
	var revision uint64
	for {
		survey, err := s.Next(ctx, revision)
		switch {
		case ctx.Err() != nil: // the readings were cut short
			return nil, ctx.Err()
		case err != nil || survey.Done:
			return survey, err
		}
		revision = survey.Revision
		async.Sleep(ctx, surveyInterval)
	}
}

func (s *Scan) followFleet(ctx context.Context, members *fleet.Fleet) {
	inspect.FollowFleet(ctx, members, func(snapshot *fleet.Snapshot) {
		if changed := s.startAttempts(ctx, snapshot); changed {
			s.published.Touch()
		}
	})
}

// startAttempts reports whether the survey has changed. Most snapshots of an idle fleet bring only new latencies.
func (s *Scan) startAttempts(ctx context.Context, snapshot *fleet.Snapshot) (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	changed = snapshot.Complete != s.members.Complete || !slices.EqualFunc(snapshot.Members, s.members.Members, haveSameState) ||
		!slices.Equal(snapshot.Problems, s.members.Problems)
	s.members = snapshot
	for _, member := range snapshot.Members {
		if s.options.Only.Includes(member.Name) && needsAttempt(member, s.attempts[member.Name]) {
			started := &attempt{member: member, metric: s.metricOf(ctx, member)}
			s.attempts[member.Name] = started
			changed = true
			go async.Guard(func() { s.read(ctx, started) })
		}
	}
	return changed
}

func haveSameState(a, b *fleet.Member) bool { return a.Name == b.Name && a.State == b.State }

// metricOf is called under the lock.
func (s *Scan) metricOf(ctx context.Context, member *fleet.Member) sharedMetric {
	for _, alias := range s.members.Aliases(member) {
		other := s.attempts[alias.Name]
		if other != nil && alias.Name != member.Name && !needsAttempt(alias, other) {
			return other.metric
		}
	}
	return newSharedMetric(ctx, member)
}

// needsAttempt reports whether a member is to be read: for the first time, after a reconnection, or because its name now
// leads to another server. A member that has only failed keeps its last reading.
func needsAttempt(member *fleet.Member, last *attempt) bool {
	if last == nil || last.member.Server != member.Server {
		return member.State != fleet.Connecting
	}
	return member.State == fleet.Ready && (last.member.State != fleet.Ready || last.member.Epoch != member.Epoch)
}

func (s *Scan) read(ctx context.Context, started *attempt) {
	if err := s.slots.Acquire(ctx, 1); err != nil {
		return
	}
	defer s.slots.Release(1)
	reading := readMember(ctx, started.member, started.metric, s.options)
	s.mu.Lock()
	started.reading = &reading
	s.mu.Unlock()
	s.published.Touch()
}

func (s *Scan) buildSurvey(revision uint64) *Survey {
	s.mu.Lock()
	snapshot := s.members
	var readings []MemberReading
	for _, member := range snapshot.Members {
		if !s.options.Only.Includes(member.Name) {
			continue
		}
		read := MemberReading{Member: member}
		if last := s.attempts[member.Name]; last != nil {
			read = MemberReading{Member: last.member, Reading: last.readingFor(member)}
		}
		readings = append(readings, read)
	}
	s.mu.Unlock()

	survey := NewSurvey(readings)
	survey.Revision = revision
	survey.Done = survey.Done && snapshot.Complete
	survey.SourceProblems = snapshot.Problems
	survey.HasBundles = s.options.Bundles != nil
	return survey
}
