package reconcile

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/kube"
	"fleetdeck/internal/latest"
)

// planner keeps the plan of one member for one epoch.
type planner struct {
	live    *Live
	epoch   uint64
	stop    context.CancelFunc
	wake    latest.Signal
	watches *watches // nil in a plan that is made once

	mu       sync.Mutex
	inputs   *inputs
	planned  *inputs
	units    []*unit
	distrust bool

	// memory is the planner goroutine's own.
	memory map[string]map[key]*memo
}

// inputs are all that a member's plan depends on, other than its live objects.
type inputs struct {
	spec   *loaded
	member *fleet.Member
}

func (a *inputs) equal(b *inputs) bool {
	return a != nil && a.spec == b.spec && a.member.Catalog == b.member.Catalog && maps.Equal(a.member.Labels, b.member.Labels)
}

// unit is the plan of one bundle on one member.
type unit struct {
	member      *fleet.Member
	bundle      *Bundle
	wants       []*want
	foundations []key
	operations  []*operation
	notices     []string
	// unwatched is true if some of its objects may change unseen.
	unwatched bool
	err       error
}

func (u *unit) name() string { return "" }

func (l *Live) startPlanner(member *fleet.Member) *planner {
	ctx, stop := context.WithCancel(l.ctx)
	p := &planner{live: l, epoch: member.Epoch, stop: stop, wake: latest.NewSignal()}
	if l.watching {
		p.watches = newWatches(ctx, member, p.wake, &l.running)
	}
	l.running.Go(func() { p.run(ctx) })
	return p
}

func (p *planner) give(next *inputs) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.inputs.equal(next) {
		p.inputs = next
		p.wake.Raise()
	}
}

func (p *planner) distrustAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.distrust = true
	p.wake.Raise()
}

func (p *planner) result() (units []*unit, planning bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.units, p.planned != p.inputs
}

func (p *planner) run(ctx context.Context) {
	p.wake.Wait(ctx)
	for failures := 0; ctx.Err() == nil; {
		troubled := p.pass(ctx, failures > 0)
		// Events come in bursts.
		latest.Sleep(ctx, 100*time.Millisecond)
		if failures++; troubled && p.watches != nil {
			p.wake.WaitAtMost(ctx, kube.Backoff(failures, time.Second, time.Minute))
			continue
		}
		failures = 0
		p.wake.Wait(ctx)
	}
}

// pass plans what has changed since the last one, and reports whether to try again unasked.
func (p *planner) pass(ctx context.Context, retrying bool) (troubled bool) {
	p.mu.Lock()
	in, unchanged := p.inputs, p.inputs == p.planned && !p.distrust && !retrying
	if p.distrust {
		p.memory, p.distrust = nil, false
	}
	p.mu.Unlock()
	if !p.watches.forgetChanged(p.memory) && unchanged {
		return false
	}
	units := p.prepare(in)
	select {
	case p.live.engine.planning <- struct{}{}:
		defer func() { <-p.live.engine.planning }()
	case <-ctx.Done():
		return false
	}
	notices := p.watches.cover(ctx, units)
	p.watches.forgetChanged(p.memory)
	memory := make([]map[key]*memo, len(units))
	var all sync.WaitGroup
	for i, u := range units {
		if u.notices, u.unwatched = append(u.notices, notices...), len(notices) > 0; u.err == nil {
			all.Go(func() { memory[i] = p.survey(ctx, u, p.memory[u.name()]) })
		}
	}
	all.Wait()
	p.memory = map[string]map[key]*memo{}
	for i, u := range units {
		p.memory[u.name()] = memory[i]
		troubled = troubled || u.err != nil || slices.ContainsFunc(u.operations, func(op *operation) bool { return op.passing })
	}
	if ctx.Err() == nil {
		p.mu.Lock()
		p.planned, p.units = in, units
		p.mu.Unlock()
		p.live.touch()
	}
	return troubled
}

// prepare works out what the member should have, without asking it anything.
func (p *planner) prepare(in *inputs) []*unit {
	var units []*unit
	var placed [][]*item
	defined := map[schema.GroupVersionKind]discovery.Kind{}
	for _, r := range in.spec.renderers {
		render := r.base()
		if render.err != nil {
			continue
		}
		units, placed = append(units, &unit{member: in.member, bundle: r.bundle}), append(placed, render.items)
		definedKinds(render.items, defined)
	}
	var foundations []key
	for i, u := range units {
		u.wants, u.err = resolve(placed[i], in.member.Catalog, defined)
		for _, w := range u.wants {
			if w.stage() < stageRest && w.groupKind() != secretKind && w.Kind != "ConfigMap" {
				foundations = append(foundations, w.key)
			}
		}
	}
	for _, u := range units {
		u.foundations = foundations
	}
	return units
}
