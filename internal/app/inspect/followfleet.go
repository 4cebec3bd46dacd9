package inspect

import (
	"context"
	"time"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
)

// fleetInterval is the least time between two calls that FollowFleet makes.
const fleetInterval = 50 * time.Millisecond

// MemberFilter is a set of member names that limits a query. An empty filter includes every member.
type MemberFilter map[string]bool

// Includes reports whether the query covers the named member.
func (f MemberFilter) Includes(name string) bool { return len(f) == 0 || f[name] }

// FollowFleet calls onSnapshot with the fleet's newest snapshot, and again whenever there is a newer one.
// It returns when ctx ends or the fleet is closed.
func FollowFleet(ctx context.Context, members *fleet.Fleet, onSnapshot func(*fleet.Snapshot)) {
	var revision uint64
	for {
		snapshot, err := members.Next(ctx, revision)
		if err != nil {
			return
		}
		revision = snapshot.Revision
		onSnapshot(snapshot)
		async.Sleep(ctx, fleetInterval)
	}
}
