package apply

import (
	"errors"
	"slices"
	"sync"

	"fleetdeck/internal/base/async"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/observe"
	"fleetdeck/reconcile/internal/write"
)

// This file looks once more, under the bundle's lock, at what the plan of a chart rests on.

// FailedHooks has the first hook of each bundle that has failed in a run, on any member.
// The zero value has none. Its methods are safe from many goroutines.
type FailedHooks struct {
	byBundle sync.Map
}

// Forget lets the bundles go on to further members.
func (f *FailedHooks) Forget() { f.byBundle.Clear() }

func (f *FailedHooks) add(task *Task, hook string) {
	f.byBundle.LoadOrStore(bundleOf(task), hook+" has failed on "+task.Member().Name)
}

// whyHalted is "" unless a hook of the task's bundle has failed.
func (f *FailedHooks) whyHalted(task *Task) string {
	found, _ := f.byBundle.Load(bundleOf(task))
	why, _ := found.(string)
	return why
}

// checkChart carries out a stepCheck. It reports whether the tasks may go ahead.
func checkChart(current *attempt, tasks []*Task) (passed bool) {
	if !slices.ContainsFunc(tasks, (*Task).isPending) {
		return false
	}
	if why := current.options.FailedHooks.whyHalted(tasks[0]); why != "" && slices.ContainsFunc(tasks, runsHooks) {
		SkipPending(tasks, "not sent, since "+why)
		return false
	}
	why, err := observe.WhyOutdated(current.ctx, current.client, tasks[0].Planned.Basis())
	if err != nil {
		if current.ctx.Err() == nil {
			SkipPending(tasks, "not sent: "+err.Error())
		}
		return false
	}
	if why != "" {
		for _, task := range filter(tasks, (*Task).isPending) {
			task.End(object.Stale, why)
		}
		return false
	}
	if slices.ContainsFunc(tasks, isRelease) {
		async.Each(filter(tasks, (*Task).isPending), object.AtOnce, func(task *Task) { endIfEdited(current, task) })
		SkipIncomplete(plannedWith(tasks[0].Planned, current.tasks))
	}
	return slices.ContainsFunc(tasks, (*Task).isPending)
}

// endIfEdited finds a stale write before its release has run a hook. If the object cannot be read, the write itself will tell.
func endIfEdited(current *attempt, task *Task) {
	if isRelease(task) || task.Unowned || task.AwaitsCRD || task.begun {
		return
	}
	live, err := current.client.Get(current.ctx, task.Path())
	isUntouched := live == nil && task.Guard.UID == "" || live != nil && live.GetResourceVersion() == task.Guard.ResourceVersion
	if err != nil || isUntouched {
		return
	}
	if _, _, err := current.afterConflict(current.ctx, task, task.Operation, 0); errors.Is(err, write.ErrStale) {
		task.End(object.Stale, write.ErrStale.Error())
	}
}
