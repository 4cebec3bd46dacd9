package reconcile

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/internal/base/async"
)

// slowMemberWait is how long the members that are planned wait for a slower one, before they are applied without it.
const slowMemberWait = time.Second

// converge plans and applies in rounds, until every member has been in one.
func converge(run *Run, spec Spec, approval Approval, show func(*Plan)) {
	live := startLive(run.ctx, run.env, spec, planOnce)
	defer live.Close()
	taken := sets.New[string]()
	for {
		plan := nextRound(live, taken)
		if plan == nil {
			run.addErrors(Problem{Message: "stopped before every cluster was planned"})
			return
		}
		taken = taken.Union(sets.KeySet(plan.Members))
		show(plan)
		approval.Plan = plan
		approval.Changes = plan.Changes
		rollOut(run, approval, nil)
		if plan.Settled {
			return
		}
	}
}

// nextRound waits for a plan of the members that no earlier round has taken. Only the plan of the last round is Settled. It
// returns nil if live has ended.
func nextRound(live *Live, taken sets.Set[string]) *Plan {
	allowed := live.env.options.Allow
	plannedCount := 0
	lastArrival := time.Now()
	for live.ctx.Err() == nil {
		plan := live.collect(func(member string) bool { return !taken.Has(member) })
		if plan.Settled {
			return plan.finish(allowed)
		}
		planned := sets.New[string]()
		for name, standing := range plan.Members {
			if !standing.Planning {
				planned.Insert(name)
			}
		}
		planned.Delete(membersAwaitingAliases(plan)...)
		if planned.Len() != plannedCount {
			plannedCount = planned.Len()
			lastArrival = time.Now()
		}
		// Waves order all members, so with them none may go ahead.
		if plannedCount > 0 && len(plan.waves) == 0 && time.Since(lastArrival) >= slowMemberWait {
			plan = live.collect(planned.Has)
			plan.Settled = false
			return plan.finish(allowed)
		}
		async.Sleep(live.ctx, time.Duration(len(plan.Members))*pausePerMember)
		live.changed.WaitAtMost(live.ctx, slowMemberWait/4)
	}
	return nil
}
