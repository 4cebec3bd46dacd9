package inspect

import (
	"context"

	"fleetdeck/fleet"
)

// FollowFleet calls onSnapshot with the newest snapshot whenever there is one that it has not had, until ctx or the fleet ends.
func FollowFleet(ctx context.Context, members *fleet.Fleet, onSnapshot func(*fleet.Snapshot)) {
	var revision uint64
	for {
		snapshot, err := members.Next(ctx, revision)
		if err != nil {
			return
		}
		revision = snapshot.Revision
		onSnapshot(snapshot)
	}
}
