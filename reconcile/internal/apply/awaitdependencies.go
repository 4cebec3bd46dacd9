package apply

import (
	"fmt"
	"slices"
	"time"

	"fleetdeck/discovery"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

// awaitDependencies carries out a stepAwaitDependencies. It ends when each of the step's bundles
// has seen all of its dependencies ready, or has been skipped.
func awaitDependencies(current *attempt, step memberStep) {
	defer current.options.OnWait("")
	waiting := groupByBundle(filter(step.Tasks, (*Task).isPending))
	deadline := time.Now().Add(current.options.HealthTimeout)
	for polls := 1; len(waiting) > 0; polls++ {
		pollDependencies(current, waiting)
		if current.ctx.Err() != nil {
			return
		}
		timedOut := time.Now().After(deadline)
		waiting = endDecidedWaits(current, step, waiting, timedOut)
		if len(waiting) > 0 {
			bundle, state := firstUnready(current, waiting[0][0])
			current.options.OnWait(fmt.Sprintf("waiting for bundle %s: %s", bundle, state.verdict.Reason))
			async.Sleep(current.ctx, kube.Backoff(polls, 100*time.Millisecond, 500*time.Millisecond))
		}
	}
	allowForStartup(current, step.Tasks)
}

// pollDependencies looks once at each bundle that some writes wait for.
func pollDependencies(current *attempt, waiting [][]*Task) {
	polled := map[string]bool{}
	for _, writes := range waiting {
		target := writes[0].Planned.Target
		for _, bundle := range target.Order.After {
			if current.readiness[bundle] == nil {
				own := filter(current.tasks, func(task *Task) bool { return bundleOf(task) == bundle && isWrite(task) })
				dependency := target.Dependency(bundle)
				current.readiness[bundle] = newReadiness(current.ctx, current.options, target.Member, dependency, own)
			}
			if !polled[bundle] {
				polled[bundle] = true
				current.readiness[bundle].poll(current.ctx)
			}
		}
	}
}

// endDecidedWaits takes the writes of each bundle that waits. It skips those that have waited in vain,
// and returns those whose dependencies may still become ready.
func endDecidedWaits(current *attempt, step memberStep, waiting [][]*Task, timedOut bool) (stillWaiting [][]*Task) {
	for _, writes := range waiting {
		dependency, state := firstUnready(current, writes[0])
		switch {
		case state == nil: // all are ready
		case state.verdict.Health == discovery.Failed:
			current.options.OnUnhealthy(state.verdict.Object)
			skipDependent(step, writes, dependency, "is not ready: "+state.verdict.Reason)
		case timedOut:
			current.options.OnUnhealthy(state.verdict.Object)
			trouble := fmt.Sprintf("was not healthy within %s: %s", current.options.HealthTimeout, state.verdict.Reason)
			skipDependent(step, writes, dependency, trouble)
		default:
			stillWaiting = append(stillWaiting, writes)
		}
	}
	return stillWaiting
}

// skipDependent skips the writes of one bundle, and its deletes.
func skipDependent(step memberStep, writes []*Task, dependency, trouble string) {
	deletes := filter(step.HoldsBack, func(task *Task) bool { return bundleOf(task) == bundleOf(writes[0]) })
	SkipPending(slices.Concat(writes, deletes), "not sent, since it depends on bundle "+dependency+", which "+trouble)
}

// firstUnready returns a dependency of a task's bundle that is not ready, or no state if all are.
// One that has failed comes first, and among those the one of the earliest tier, which is the cause of the others.
func firstUnready(current *attempt, task *Task) (bundle string, state *readiness) {
	target := task.Planned.Target
	tierOf := func(name string) int {
		if dependency := target.Dependency(name); dependency != nil {
			return dependency.Order.Tier
		}
		return 0
	}
	for _, name := range slices.SortedStableFunc(slices.Values(target.Order.After), func(a, b string) int {
		return tierOf(a) - tierOf(b)
	}) {
		next := current.readiness[name]
		if next.verdict.Health == discovery.Failed {
			return name, next
		}
		if state == nil && !next.isReady() {
			bundle = name
			state = next
		}
	}
	return bundle, state
}

// allowForStartup sets until when each bundle waits for what the controllers of its dependencies provide.
// A bundle whose dependencies were ready all along, and whose writes were all validated, waits for nothing.
func allowForStartup(current *attempt, tasks []*Task) {
	deadline := time.Now().Add(current.options.HealthTimeout)
	isFresh := func(bundle string) bool { return current.readiness[bundle].isFresh }
	for _, task := range filter(tasks, (*Task).isPending) {
		if task.AwaitsDependency || slices.ContainsFunc(orderOf(task).After, isFresh) {
			current.providedBy[bundleOf(task)] = deadline
		}
	}
}
