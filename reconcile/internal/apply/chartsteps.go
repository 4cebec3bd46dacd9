package apply

import (
	"cmp"
	"slices"
	"strings"

	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
)

// This file puts what a chart adds to a run among the other steps: its checks, its hooks and its release. It sends no request.

func isRelease(task *Task) bool { return task.Release != nil }

func isObject(task *Task) bool { return task.Release == nil }

// isPreHook and isPostHook are for the hooks of a chart without a release, which are tasks of their own.
func isPreHook(task *Task) bool { return task.Hook != nil && task.Hook.IsPre && !task.RemovesHandEdits }

func isPostHook(task *Task) bool {
	return task.Hook != nil && !task.Hook.IsPre && !task.RemovesHandEdits
}

func isHook(task *Task) bool { return isPreHook(task) || isPostHook(task) }

// runsHooks reports whether a task is a hook, or a release that has some to run.
func runsHooks(task *Task) bool { return isHook(task) || len(task.Release.Hooks()) > 0 }

// precedesHooks is true for what a hook may need to exist. Under a release, a CRD outside the crds folder waits, as under Helm.
func precedesHooks(task *Task) bool {
	createsPlainCRD := task.GroupKind() == object.CRDKind && task.Action == object.Create && task.Planned.Release == nil
	isFoundation := task.Unowned || createsNamespace(task) || createsPlainCRD
	return !isHook(task) && isFoundation
}

func isBetweenHooks(task *Task) bool { return isObject(task) && !isHook(task) && !precedesHooks(task) }

func deletesNamespace(task *Task) bool {
	return task.GroupKind() == object.NamespaceKind && task.isDelete()
}

func compareHooks(a, b *Task) int {
	return cmp.Or(cmp.Compare(a.Hook.Weight, b.Hook.Weight), strings.Compare(a.Name, b.Name), object.CompareKeys(a.Key, b.Key))
}

// plannedWith returns those of tasks that are part of one result.
func plannedWith(result *diff.Result, tasks []*Task) []*Task {
	return filter(tasks, func(task *Task) bool { return task.Planned == result })
}

// checkSteps has a stepCheck for each bundle whose chart has read the member, or has hooks.
func checkSteps(pending []*Task) []memberStep {
	var steps []memberStep
	for _, tasks := range groupByBundle(pending) {
		if len(tasks[0].Planned.Basis()) > 0 || slices.ContainsFunc(tasks, isHook) {
			steps = append(steps, memberStep{Kind: stepCheck, Tasks: tasks})
		}
	}
	return steps
}

// writeStepsWithHooks is writeSteps with the hooks and the releases of one tier around them.
func writeStepsWithHooks(writes []*Task, needs dependencies) []memberStep {
	releases := filter(writes, isRelease)
	if len(releases) == 0 && !slices.ContainsFunc(writes, isHook) {
		return writeSteps(writes, needs)
	}
	return slices.Concat(
		writeSteps(filter(writes, precedesHooks), needs),
		releaseStep(stepBeginRelease, releases),
		hookSteps(filter(writes, isPreHook), needs),
		writeSteps(filter(writes, isBetweenHooks), needs),
		hookSteps(filter(writes, isPostHook), needs),
		releaseStep(stepFinishRelease, releases),
	)
}

func releaseStep(kind stepKind, releases []*Task) []memberStep {
	if len(releases) == 0 {
		return nil
	}
	return []memberStep{{Kind: kind, Tasks: releases}}
}

func hookSteps(hooks []*Task, needs dependencies) []memberStep {
	var steps []memberStep
	for _, hook := range slices.SortedFunc(slices.Values(hooks), compareHooks) {
		steps = append(steps, memberStep{Kind: stepWrite, Tasks: []*Task{hook}, Needs: needs})
	}
	return steps
}

// withUninstalls adds, to the steps of a member's deletes, those of each release whose records are deleted.
// Such a release begins before the first delete of its bundle, and is finished after the last,
// but before that of a Namespace, which its last hooks may need.
func withUninstalls(steps []memberStep, tasks []*Task) []memberStep {
	isUninstall := func(task *Task) bool { return isRelease(task) && task.isDelete() && task.isPending() }
	for _, release := range filter(tasks, isUninstall) {
		first := len(steps)
		afterLast := 0
		for i, step := range steps {
			own := plannedWith(release.Planned, step.Tasks)
			if step.Kind != stepDelete || len(own) == 0 {
				continue
			}
			first = min(first, i)
			if !slices.ContainsFunc(own, deletesNamespace) {
				afterLast = i + 1
			}
		}
		afterLast = max(afterLast, first)
		writes := filter(tasks, isWrite)
		begin := memberStep{Kind: stepBeginRelease, Tasks: []*Task{release}, RestsOn: writes, WhySkipped: deleteHeldBack}
		steps = slices.Insert(steps, afterLast, memberStep{Kind: stepFinishRelease, Tasks: []*Task{release}})
		steps = slices.Insert(steps, first, begin)
	}
	return steps
}

// addHookNeeds has the writes of each chart without a release need its hooks before them, and its later hooks need them.
func addHookNeeds(needs dependencies, writes []*Task) {
	for _, tasks := range groupByBundle(writes) {
		if !slices.ContainsFunc(tasks, isHook) {
			continue
		}
		before := slices.SortedFunc(slices.Values(filter(tasks, isPreHook)), compareHooks)
		for i, hook := range before {
			needs[hook] = before[:i]
		}
		ordinary := filter(tasks, isBetweenHooks)
		for _, task := range ordinary {
			needs[task] = slices.Concat(before, slices.DeleteFunc(needs[task], isHook))
		}
		after := slices.SortedFunc(slices.Values(filter(tasks, isPostHook)), compareHooks)
		for i, hook := range after {
			needs[hook] = slices.Concat(before, ordinary, after[:i])
		}
	}
}

// isAwaitedHook reports whether a task is a hook that has to end before another of tasks is sent.
func isAwaitedHook(hook *Task, tasks []*Task) bool {
	if !isHook(hook) || !object.RunsToAnEnd(hook.GroupKind()) {
		return false
	}
	return slices.ContainsFunc(plannedWith(hook.Planned, tasks), func(other *Task) bool {
		isAwaited := other.IsWrite() || isPreHook(hook)
		return other != hook && other.isPending() && isAwaited
	})
}
