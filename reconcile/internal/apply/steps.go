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

// StepKind says what a step does with its tasks.
type StepKind string

// The kinds of step. Runner.runStep carries each out.
const (
	// Record takes one bundle's lock, and stores what its tasks are about to write. If that fails, they are skipped.
	Record StepKind = "record"
	// Write sends creates, updates and replaces, and waits until each CRD among them is served.
	Write StepKind = "write"
	// Delete sends deletes.
	Delete StepKind = "delete"
	// AwaitGone waits until the objects of earlier deletes have gone, as their finalizers allow.
	AwaitGone StepKind = "await"
	// AwaitDependencies waits until the bundles that its tasks depend on are applied and healthy, and else skips them.
	AwaitDependencies StepKind = "await dependencies"
	// AwaitKinds waits until the kinds of its tasks are served. It comes before their record, which needs their scope.
	AwaitKinds StepKind = "await kinds"
	// Check makes the tasks of a chart stale if the member no longer has what their render has read.
	Check StepKind = "check"
	// BeginRelease stores that a Helm release is under way, and runs its first hooks. If that fails, its objects are skipped.
	BeginRelease StepKind = "begin release"
	// FinishRelease runs its last hooks, and stores how it has ended.
	FinishRelease StepKind = "finish release"
)

// Step is one part of a member's run. Its tasks go at once, and it ends before the next step begins.
type Step struct {
	Kind  StepKind
	Tasks []*Task
	// RestsOn are tasks of earlier steps. Unless all of them are done, this step's tasks are skipped, with WhySkipped.
	RestsOn    []*Task
	WhySkipped string
	// Needs has, for a task of a Write step, tasks of earlier steps. Unless all of them are done, that task is skipped.
	Needs dependencies
	// HoldsBack are the deletes of later steps that a step skips if it waits in vain.
	HoldsBack []*Task
	// SharesSurvey is true for a Delete step that goes by what the one before it has listed, which saves a request for each kind.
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

// Steps orders the pending tasks of one member. Each tier of bundles has its waits, its records,
// and its writes by stage, between any hooks. The deletes of all follow.
// Without dependsOn there is one tier, which waits for nothing.
func Steps(tasks []*Task) []Step {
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
	var steps []Step
	for tier := range lastTier + 1 {
		inTier := recordsByTier[tier]
		records, unwritten := recordSteps(inTier, writesByTier[tier])
		writes := writeStepsWithHooks(unwritten, needs)
		steps = slices.Concat(steps, waitSteps(inTier, pending), records, checkSteps(inTier), writes)
	}
	return append(steps, withUninstalls(deleteSteps(tasks), tasks)...)
}

// waitSteps has what the bundles of one tier wait for before anything of theirs is recorded or written.
func waitSteps(inTier, pending []*Task) []Step {
	waiting := filter(inTier, func(task *Task) bool { return waitsForDependencies(task, pending) })
	if len(waiting) == 0 {
		return nil
	}
	steps := []Step{{Kind: AwaitDependencies, Tasks: waiting, HoldsBack: filter(inTier, (*Task).isDelete)}}
	if unserved := filter(waiting, func(task *Task) bool { return task.KindMissing }); len(unserved) > 0 {
		steps = append(steps, Step{Kind: AwaitKinds, Tasks: unserved})
	}
	return steps
}

func writeSteps(writes []*Task, needs dependencies) []Step {
	byStage := map[object.Stage][]*Task{}
	for _, task := range writes {
		byStage[stageOf(task)] = append(byStage[stageOf(task)], task)
	}
	var steps []Step
	for _, stage := range slices.Sorted(maps.Keys(byStage)) {
		steps = append(steps, Step{Kind: Write, Tasks: byStage[stage], Needs: needs})
	}
	return steps
}

// HoldsBackDeletes reports whether a member's deletes are held back if an operation does not go through.
// Any write may be the successor of a deleted object, under a new name. A removal, blocked or not, is the successor of none.
func HoldsBackDeletes(op *diff.Operation) bool { return op.IsWrite() }

// recordSteps has a Record step for each named bundle. They are in the same order in every process, so that two cannot wait for
// each other's locks. A bundle's state namespace is created before its record, which has nowhere to be until then.
// It also returns those of writes that are left to do.
func recordSteps(pending, writes []*Task) (steps []Step, unwritten []*Task) {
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
			steps = append(steps, Step{Kind: Write, Tasks: namespace})
			writes = slices.DeleteFunc(slices.Clone(writes), isNeeded)
		}
		steps = append(steps, Step{Kind: Record, Tasks: byBundle[location]})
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
