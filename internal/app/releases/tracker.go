package releases

import (
	"context"
	"sync"
	"time"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/base/async"
	"fleetdeck/reconcile"
)

// fleetInterval is the least time between two looks at the fleet.
const fleetInterval = 50 * time.Millisecond

// Options say what a Tracker follows.
type Options struct {
	// Engine tells which bundles keep releases.
	Engine *reconcile.Engine
	// Cache may come from an earlier Tracker.
	Cache *Cache
	// Namespace is the only one to look in. It is empty for all.
	Namespace string
	// Only names the members to ask. If it is empty, all are asked.
	Only map[string]bool
}

// Tracker publishes the releases of a fleet as they change.
type Tracker struct {
	*async.Latest[*Survey]
	options Options
	// memberSlots has a token for each member that is being read.
	memberSlots slots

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
	t := &Tracker{options: options, memberSlots: make(slots, membersAtOnce), followers: map[connection]*follower{}}
	t.Latest = async.NewLatest(t.survey)
	go async.Guard(func() { t.followFleet(ctx, members) })
	return t
}

func (t *Tracker) followFleet(ctx context.Context, members *fleet.Fleet) {
	inspect.FollowFleet(ctx, members, func(snapshot *fleet.Snapshot) {
		if changed := t.syncFollowers(ctx, snapshot); changed {
			t.Touch()
		}
		async.Sleep(ctx, fleetInterval)
	})
}

// syncFollowers starts a follower for each ready member, and stops all others.
func (t *Tracker) syncFollowers(ctx context.Context, snapshot *fleet.Snapshot) (changed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	memberCount := 0
	wanted := map[connection]bool{}
	for _, member := range snapshot.Members {
		if len(t.options.Only) > 0 && !t.options.Only[member.Name] {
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
