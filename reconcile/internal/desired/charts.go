package desired

import (
	"cmp"
	"context"
	"sync"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/faultlist"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/observe"
)

// Charts keeps the renders that are one member's own, and what they have read of it. So a generated
// password stays the same from one plan to the next. Its methods are safe from many goroutines.
type Charts struct {
	*observe.Member
	ctx context.Context

	mu sync.Mutex
	// renders have been asked for since the last Sweep, and earlier ones before it.
	renders, earlier map[ownKey]*Render
}

// ownKey is all that a render rests on, beside its Basis.
type ownKey struct {
	renderer *Renderer
	inputs   object.Digest
}

// NewCharts reads nothing yet. watching is nil for a plan that is made once.
func NewCharts(ctx context.Context, member *fleet.Member, watching *observe.Watching) *Charts {
	return newCharts(ctx, observe.New(ctx, kube.Client{Transport: member}, watching))
}

func newCharts(ctx context.Context, member *observe.Member) *Charts {
	return &Charts{Member: member, ctx: ctx, renders: map[ownKey]*Render{}}
}

// ForgetUnused forgets what has not been asked for since the last call.
func (c *Charts) ForgetUnused() {
	c.Member.ForgetUnused()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.earlier = c.renders
	c.renders = map[ownKey]*Render{}
}

// cached calls render unless it has done so for this key, and nothing has changed that the result has read.
func (c *Charts) cached(key ownKey, render func() *Render) *Render {
	c.mu.Lock()
	known := cmp.Or(c.renders[key], c.earlier[key])
	c.mu.Unlock()
	if known == nil || faultlist.HasTransient(known.Err) || !c.AreCurrent(known.Basis) {
		known = render()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.renders[key] = known
	return known
}
