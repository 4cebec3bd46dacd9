package apply

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"fleetdeck/discovery"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
)

// awaitGone carries out a stepAwaitGone: it skips the deletes that the step holds back, unless its objects go in time.
func awaitGone(current *attempt, step memberStep) {
	if current.ctx.Err() != nil || !slices.ContainsFunc(step.HoldsBack, (*Task).isPending) {
		return
	}
	kept := "not deleted, since it may be needed to clean up after "
	if dependents := dependentsAmong(step); len(dependents) > 0 {
		kept = "not deleted, since bundle " + strings.Join(dependents, " or ") + " depends on it, and still has "
	}
	var watched []Watched
	for _, task := range step.Tasks {
		if task.Outcome() != object.Done {
			SkipPending(step.HoldsBack, fmt.Sprintf("%s%s, which was not deleted", kept, task.Key))
			return
		}
		if task.written != nil {
			watched = append(watched, task.Watched())
		}
	}
	verdict := pollUntilGone(current, watched)
	switch {
	case verdict.Health == discovery.Healthy:
		for _, task := range step.Tasks {
			task.written = nil // so that the inventory forgets it
		}
	case current.ctx.Err() == nil:
		SkipPending(step.HoldsBack, kept+verdict.Reason+"; apply again once that has gone")
	}
}

// dependentsAmong names the bundles whose objects a step waits for, if each of them depends on all that it holds back.
func dependentsAmong(step memberStep) []string {
	var names []string
	for _, tasks := range groupByBundle(step.Tasks) {
		if slices.ContainsFunc(step.HoldsBack, func(held *Task) bool { return !held.ComesAfter(tasks[0]) }) {
			return nil
		}
		names = append(names, bundleOf(tasks[0]))
	}
	return names
}

// pollUntilGone returns the last verdict, which is healthy if all have gone.
func pollUntilGone(current *attempt, watched []Watched) Verdict {
	options := current.options
	defer options.OnWait("")
	check := NewHealthCheck(options.Fleet, current.tasks[0].Member(), nil, watched)
	deadline := time.Now().Add(options.GoneTimeout)
	for polls := 1; ; polls++ {
		verdict := check.Poll(current.ctx)
		if verdict.Health != discovery.Progressing || time.Now().After(deadline) {
			return verdict
		}
		options.OnWait(verdict.Reason)
		if !async.Sleep(current.ctx, kube.Backoff(polls, 100*time.Millisecond, time.Second)) {
			return verdict
		}
	}
}
