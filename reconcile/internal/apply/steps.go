package apply

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// stepKind says what a step does with its tasks.
type stepKind string

// The kinds of step. Runner.runStep carries each out.
const (
	// stepRecord takes one bundle's lock, and stores what its tasks are about to write. If that fails, they are skipped.
	stepRecord stepKind = "record"
	// stepWrite sends creates, updates and replaces, and waits until each CRD among them is served.
	stepWrite stepKind = "write"
	// stepDelete sends deletes.
	stepDelete stepKind = "delete"
	// stepAwaitGone waits until the objects of earlier deletes have gone, as their finalizers allow.
	stepAwaitGone stepKind = "await"
	// stepAwaitDependencies waits until the bundles that its tasks depend on are applied and healthy, and else skips them.
	stepAwaitDependencies stepKind = "await dependencies"
	// stepAwaitKinds waits until the kinds of its tasks are served. It comes before their record, which needs their scope.
	stepAwaitKinds stepKind = "await kinds"
	// stepCheck makes the tasks of a chart stale if the member no longer has what their render has read.
	stepCheck stepKind = "check"
	// stepBeginRelease stores that a Helm release is under way, and runs its first hooks.
	// If that fails, its objects are skipped.
	stepBeginRelease stepKind = "begin release"
	// stepFinishRelease runs its last hooks, and stores how it has ended.
	stepFinishRelease stepKind = "finish release"
)

// memberStep is one part of a member's run. Its tasks go at once, and it ends before the next step begins.
type memberStep struct {
	Kind  stepKind
	Tasks []*Task
	// RestsOn are tasks of earlier steps. Unless all of them are done, this step's tasks are skipped, with WhySkipped.
	RestsOn    []*Task
	WhySkipped string
	// Needs has, for a task of a stepWrite, tasks of earlier steps. Unless all of them are done, that task is skipped.
	Needs dependencies
	// HoldsBack are the deletes of later steps that a step skips if it waits in vain.
	HoldsBack []*Task
	// SharesSurvey is true for a stepDelete that goes by what the one before it has listed, which saves a request for each kind.
	SharesSurvey bool
}

// handEditStage follows all others, so that the removal of hand edits comes after any other change to the same object.
const handEditStage = object.StageAdmission + 1

func stageOf(task *Task) object.Stage {
	if task.RemovesHandEdits {
		return handEditStage
	}
	return object.StageOf(task.GroupKind())
}

// orderSteps orders the pending tasks of one member. Each tier of bundles has its waits, its records,
// and its writes by stage, between any hooks. The deletes of all follow.
// Without dependsOn there is one tier, which waits for nothing.
func orderSteps(tasks []*Task) []memberStep {
	pending := filter(tasks, (*Task).isPending)
	recordsByTier := map[int][]*Task{}
	writesByTier := map[int][]*Task{}
	lastTier := 0
	for _, task := range pending {
		tier := orderOf(task).Tier
		lastTier = max(lastTier, tier)
		recordsByTier[tier] = append(recordsByTier[tier], task)
		if !task.isDelete() {
			tier = writeTierOf(task, pending)
			writesByTier[tier] = append(writesByTier[tier], task)
		}
	}
	needs := dependenciesAmong(tasks)
	var steps []memberStep
	for tier := range lastTier + 1 {
		inTier := recordsByTier[tier]
		records, unwritten := recordSteps(inTier, writesByTier[tier])
		writes := writeStepsWithHooks(unwritten, needs)
		steps = slices.Concat(steps, waitSteps(inTier, pending), records, checkSteps(inTier), writes)
	}
	return append(steps, withUninstalls(deleteSteps(tasks), tasks)...)
}

// waitSteps has what the bundles of one tier wait for before anything of theirs is recorded or written.
func waitSteps(inTier, pending []*Task) []memberStep {
	waiting := filter(inTier, func(task *Task) bool { return waitsForDependencies(task, pending) })
	if len(waiting) == 0 {
		return nil
	}
	steps := []memberStep{{Kind: stepAwaitDependencies, Tasks: waiting, HoldsBack: filter(inTier, (*Task).isDelete)}}
	if unserved := filter(waiting, func(task *Task) bool { return task.KindMissing }); len(unserved) > 0 {
		steps = append(steps, memberStep{Kind: stepAwaitKinds, Tasks: unserved})
	}
	return steps
}

func writeSteps(writes []*Task, needs dependencies) []memberStep {
	byStage := map[object.Stage][]*Task{}
	for _, task := range writes {
		byStage[stageOf(task)] = append(byStage[stageOf(task)], task)
	}
	var steps []memberStep
	for _, stage := range slices.Sorted(maps.Keys(byStage)) {
		steps = append(steps, memberStep{Kind: stepWrite, Tasks: byStage[stage], Needs: needs})
	}
	return steps
}

// HoldsBackDeletes reports whether a member's deletes are held back if an operation does not go through.
// Any write may be the successor of a deleted object, under a new name. A removal, blocked or not, is the successor of none.
func HoldsBackDeletes(op *diff.Operation) bool { return op.IsWrite() }

// recordSteps has a stepRecord for each named bundle. They are in the same order in every process, so that two cannot wait for
// each other's locks. A bundle's state namespace is created before its record, which has nowhere to be until then.
// It also returns those of writes that are left to do.
func recordSteps(pending, writes []*Task) (steps []memberStep, unwritten []*Task) {
	byBundle := map[store.Location][]*Task{}
	for _, task := range pending {
		if location := locationOf(task); location.Bundle != "" && !task.Unowned {
			byBundle[location] = append(byBundle[location], task)
		}
	}
	locations := slices.SortedFunc(maps.Keys(byBundle), func(a, b store.Location) int {
		return cmp.Or(strings.Compare(a.Bundle, b.Bundle), strings.Compare(a.Namespace, b.Namespace))
	})
	for _, location := range locations {
		isNeeded := func(task *Task) bool { return createsNamespace(task) && task.Name == location.Namespace }
		if namespace := filter(writes, isNeeded); len(namespace) > 0 {
			steps = append(steps, memberStep{Kind: stepWrite, Tasks: namespace})
			writes = slices.DeleteFunc(slices.Clone(writes), isNeeded)
		}
		steps = append(steps, memberStep{Kind: stepRecord, Tasks: byBundle[location]})
	}
	return steps, writes
}

func locationOf(task *Task) store.Location { return diff.LocationOf(task.Planned.Target.Bundle) }

func filter(tasks []*Task, keep func(*Task) bool) []*Task {
	var kept []*Task
	for _, task := range tasks {
		if keep(task) {
			kept = append(kept, task)
		}
	}
	return kept
}
