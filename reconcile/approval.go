package reconcile

import (
	"context"
	"errors"
	"slices"
	"time"

	"fleetdeck/internal/crash"
	"fleetdeck/internal/latest"
)

// ErrReadOnly is what an Engine with Options.ReadOnly answers to an approval.
var ErrReadOnly = errors.New("nothing is written with --read-only")

// Approval is leave to write some changes exactly as a plan showed them, on the members that it listed.
type Approval struct {
	Plan *Plan
	// Changes come from Plan, whole or through Change.Only. A blocked one is reported as skipped.
	Changes []*Change
	// Allow is consent beyond Options.Allow, for changes that are blocked only for want of it.
	Allow Consent
	// Wait also waits for the health of members that are in no wave, for WaitTimeout or else five minutes.
	Wait        bool
	WaitTimeout time.Duration
	// Attended makes a run that halts wait for Resume, Retry or Abort. Otherwise it ends there.
	Attended bool
	// OnResult is called once for each operation as it ends, never twice at once.
	OnResult func(Result)

	// withdrawn are the steps that a live plan no longer holds.
	withdrawn map[*operation]bool
}

// Apply starts a run. Ending ctx stops new writes, as Run.Abort does.
func (e *Engine) Apply(ctx context.Context, approval Approval) (*Run, error) {
	if approval.Plan == nil {
		return nil, errors.New("an approval needs the plan that was shown")
	}
	return e.launch(ctx, approval, func(run *Run) { run.carryOut(approval) })
}

// Apply is Engine.Apply, except that a change which has left the plan since it was shown is stale.
func (l *Live) Apply(ctx context.Context, approval Approval) (*Run, error) {
	current := map[string][]string{}
	plan := l.Plan()
	if plan.Suspended != "" {
		return nil, errors.New("approvals are suspended: " + plan.Suspended)
	}
	for _, c := range slices.Concat(plan.Changes, plan.HandEdits) {
		current[c.ID] = c.Members
	}
	approval.withdrawn = map[*operation]bool{}
	for _, c := range approval.Changes {
		for i, s := range c.steps {
			if _, listed := slices.BinarySearch(current[c.ID], c.Members[i]); !listed {
				approval.withdrawn[s.operation] = true
			}
		}
	}
	run, err := l.engine.Apply(ctx, approval)
	if err == nil {
		go crash.Guard(func() {
			run.Wait()
			l.afterRun(approval)
		})
	}
	return run, err
}

// afterRun shows a run's effect on members that cannot be watched.
func (l *Live) afterRun(approval Approval) {
	l.update(func() {
		for _, c := range approval.Changes {
			for _, s := range c.steps {
				if p := l.planners[s.unit.member.Name]; p != nil && s.unit.unwatched {
					p.distrustAll()
				}
			}
		}
	})
}

// straggle is how long members that are planned wait for the next one, before they go ahead without it.
const straggle = time.Second

// Converge plans a spec and applies all of it, for a caller that has approved in
// advance. Only approval's settings are used. A member that is slow to answer
// holds up no other: unless there are waves, it follows in a plan of its own. Each plan is passed to
// show before anything in it is written.
func (e *Engine) Converge(ctx context.Context, spec Spec, approval Approval, show func(*Plan)) (*Run, error) {
	return e.launch(ctx, approval, func(run *Run) {
		live := e.start(run.ctx, spec, false)
		defer live.Close()
		taken := map[string]bool{}
		for settled := false; !settled; {
			plan := live.nextRound(taken)
			if plan == nil {
				run.report(Problem{Message: "stopped before every cluster was planned"})
				return
			}
			show(plan)
			approval.Plan, approval.Changes, settled = plan, plan.Changes, plan.Settled
			run.carryOut(approval)
		}
	})
}

// nextRound waits for a plan of members that are not yet taken, and takes them.
func (l *Live) nextRound(taken map[string]bool) *Plan {
	planned, lastNews := 0, time.Now()
	for l.ctx.Err() == nil {
		plan := l.collect(0, func(member string) bool { return !taken[member] })
		ready := map[string]bool{}
		for name, standing := range plan.Members {
			if !standing.Planning {
				ready[name] = true
			}
		}
		if len(ready) != planned {
			planned, lastNews = len(ready), time.Now()
		}
		if settled := plan.Settled; settled || planned > 0 && len(plan.waves) == 0 && time.Since(lastNews) >= straggle {
			if !settled {
				plan = l.collect(0, func(member string) bool { return ready[member] })
			}
			for name := range plan.Members {
				taken[name] = true
			}
			plan.Settled = settled
			return plan.groupAll(l.engine.options.Allow)
		}
		latest.Sleep(l.ctx, time.Duration(len(plan.Members))*50*time.Microsecond)
		l.progress.WaitAtMost(l.ctx, straggle/4)
	}
	return nil
}
