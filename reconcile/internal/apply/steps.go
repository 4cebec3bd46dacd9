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
	// HoldsBack are the tasks of later steps that an AwaitGone step skips if it waits in vain.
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

// Steps orders the pending tasks of one member: the records first, then the writes by stage, then the deletes.
func Steps(tasks []*Task) []Step {
	pending := filter(tasks, (*Task).isPending)
	steps, written := recordSteps(pending)
	writes := map[object.Stage][]*Task{}
	for _, task := range pending {
		if !task.isDelete() && !slices.Contains(written, task) {
			writes[stageOf(task)] = append(writes[stageOf(task)], task)
		}
	}
	needs := dependenciesAmong(tasks)
	for _, stage := range slices.Sorted(maps.Keys(writes)) {
		steps = append(steps, Step{Kind: Write, Tasks: writes[stage], Needs: needs})
	}
	return append(steps, deleteSteps(tasks)...)
}

// HoldsBackDeletes reports whether a member's deletes are held back if an operation does not go through.
// Any write may be the successor of a deleted object, under a new name. A removal, blocked or not, is the successor of none.
func HoldsBackDeletes(op *diff.Operation) bool { return op.Action != object.Delete && op.Removal == "" }

// recordSteps has a Record step for each named bundle. They are in the same order in every process, so that two cannot wait for
// each other's locks. A bundle's state namespace is created before its record, which has nowhere to be until then.
func recordSteps(pending []*Task) (steps []Step, written []*Task) {
	byBundle := map[store.Location][]*Task{}
	for _, task := range pending {
		if location := locationOf(task); location.Bundle != "" {
			byBundle[location] = append(byBundle[location], task)
		}
	}
	locations := slices.SortedFunc(maps.Keys(byBundle), func(a, b store.Location) int {
		return cmp.Or(strings.Compare(a.Bundle, b.Bundle), strings.Compare(a.Namespace, b.Namespace))
	})
	for _, location := range locations {
		namespace := filter(pending, func(task *Task) bool {
			isStateNamespace := task.GroupKind() == object.NamespaceKind && task.Name == location.Namespace
			return isStateNamespace && task.Action == object.Create && !slices.Contains(written, task)
		})
		if len(namespace) > 0 {
			steps = append(steps, Step{Kind: Write, Tasks: namespace})
			written = append(written, namespace...)
		}
		steps = append(steps, Step{Kind: Record, Tasks: byBundle[location]})
	}
	return steps, written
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
