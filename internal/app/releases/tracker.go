package releases

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/base/async"
	"fleetdeck/reconcile"
)

// Options say what a Tracker follows.
type Options struct {
	// Engine tells which bundles keep releases.
	Engine *reconcile.Engine
	// Cache may come from an earlier Tracker.
	Cache *Cache
	// Namespace is the only one to look in. It is empty for all.
	Namespace string
	// Only names the members to ask. If it is empty, all are asked.
	Only inspect.MemberFilter
}

// Tracker publishes the releases of a fleet as they change.
type Tracker struct {
	*async.Latest[*Survey]
	options Options
	// memberSlots limits how many members are read at a time.
	memberSlots *semaphore.Weighted

	mu          sync.Mutex
	followers   map[connection]*follower
	memberCount int
	// settled is true once every member has answered or failed.
	settled bool
}

// connection names one connection to a member.
type connection struct {
	member string
	epoch  uint64
}

// Track follows the releases of each ready member, until ctx ends.
func Track(ctx context.Context, members *fleet.Fleet, options Options) *Tracker {
	t := &Tracker{options: options, memberSlots: semaphore.NewWeighted(membersAtOnce), followers: map[connection]*follower{}}
	t.Latest = async.NewLatest(t.survey)
	go async.Guard(func() { t.followFleet(ctx, members) })
	return t
}

func (t *Tracker) followFleet(ctx context.Context, members *fleet.Fleet) {
	inspect.FollowFleet(ctx, members, func(snapshot *fleet.Snapshot) {
		if changed := t.syncFollowers(ctx, snapshot); changed {
			t.Touch()
		}
	})
}

// syncFollowers starts a follower for each ready member, and stops all others.
func (t *Tracker) syncFollowers(ctx context.Context, snapshot *fleet.Snapshot) (changed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	memberCount := 0
	wanted := map[connection]bool{}
	for _, member := range snapshot.Members {
		if !t.options.Only.Includes(member.Name) {
			continue
		}
		memberCount++
		key := connection{member: member.Name, epoch: member.Epoch}
		wanted[key] = member.State == fleet.Ready
		if wanted[key] && t.followers[key] == nil {
			t.followers[key] = startFollower(ctx, member, t.options, t.memberSlots, t.Touch)
			changed = true
		}
	}
	for key, f := range t.followers {
		if !wanted[key] {
			f.stop()
			delete(t.followers, key)
			changed = true
		}
	}
	changed = changed || t.settled != snapshot.Settled() || t.memberCount != memberCount
	t.settled = snapshot.Settled()
	t.memberCount = memberCount
	return changed
}

func (t *Tracker) survey(revision uint64) *Survey {
	t.mu.Lock()
	loading := !t.settled
	memberCount := t.memberCount
	var holdings []Holding
	for _, f := range t.followers {
		holding, isLoading := f.holding()
		holdings = append(holdings, holding)
		loading = loading || isLoading
	}
	t.mu.Unlock()

	survey := NewSurvey(holdings, memberCount)
	survey.Revision = revision
	survey.Loading = loading
	return survey
}
