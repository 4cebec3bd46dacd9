package reconcile

import (
	"context"
	"time"

	"fleetdeck/internal/base/async"
)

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
		async.Sleep(l.ctx, time.Duration(len(plan.Members))*50*time.Microsecond)
		l.progress.WaitAtMost(l.ctx, straggle/4)
	}
	return nil
}
