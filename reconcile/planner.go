package reconcile

import (
	"context"
	"slices"
	"sync"
	"time"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

// planner keeps the plan of one member for one epoch.
type planner struct {
	live    *Live
	epoch   uint64
	stop    context.CancelFunc
	wake    async.Signal
	watches *watches // nil in a plan that is made once

	mu       sync.Mutex
	inputs   *inputs
	planned  *inputs
	units    []*unit
	distrust bool

	// memory is the planner goroutine's own.
	memory map[string]map[key]*memo
}

func (l *Live) startPlanner(member *fleet.Member) *planner {
	ctx, stop := context.WithCancel(l.ctx)
	p := &planner{live: l, epoch: member.Epoch, stop: stop, wake: async.NewSignal()}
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
		async.Sleep(ctx, 100*time.Millisecond)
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
	in, settled, distrust := p.inputs, p.inputs == p.planned, p.distrust
	p.distrust = false
	p.mu.Unlock()
	if distrust {
		p.memory = nil
	}
	if !p.watches.forgetChanged(p.memory) && settled && !distrust && !retrying {
		return false
	}
	units := in.prepare()
	select {
	case p.live.engine.planning <- struct{}{}:
		defer func() { <-p.live.engine.planning }()
	case <-ctx.Done():
		return false
	}
	surveys := p.newSurveys(units, settled)
	var notices []string
	// Whatever is read is watched first. The inventory tells what else there is to watch.
	for i, phase := range []func(*survey, context.Context) error{(*survey).takeStock, (*survey).inspectAll} {
		notices = p.watches.cover(ctx, surveys, i > 0)
		async.Each(surveys, len(surveys), func(s *survey) {
			if s.unit.err == nil {
				s.unit.err = phase(s, ctx)
			}
		})
	}
	p.memory = map[string]map[key]*memo{}
	for _, s := range surveys {
		u := s.unit
		if u.notices, u.unwatched = append(u.notices, notices...), len(notices) > 0; u.err == nil {
			p.memory[u.name()] = s.memory
		}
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
