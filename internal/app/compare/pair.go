package compare

import (
	"context"
	"fmt"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
)

// Pair compares an object on two members. If they differ, the second variant is that of to.
// It is an error if either cannot be read, or lacks the object.
func Pair(ctx context.Context, from, to *fleet.Member, ref inspect.Ref) (*Result, error) {
	members := []*fleet.Member{from, to}
	comparison := New(members, ref)
	comparison.Read(ctx, len(members))
	result := comparison.Get()
	if len(result.Unread) > 0 {
		return nil, fmt.Errorf("%s: %s", result.Unread[0].Description, result.Unread[0].Text)
	}
	if len(result.Missing.Names) > 0 {
		return nil, fmt.Errorf("%s: %s does not exist there", result.Missing.Description, ref)
	}
	return result, nil
}
