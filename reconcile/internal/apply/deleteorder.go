package apply

import (
	"maps"
	"slices"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
)

// This file orders the deletes of one member. It sends no request.

// deleteRound is an object's place in the order of deletes.
type deleteRound int

// The rounds, in order. The other objects follow, in the reverse of the order in which they are written.
const (
	// roundWebhooks come first, since a webhook whose server has gone refuses what follows.
	roundWebhooks deleteRound = iota
	// roundFinalized has the objects that an operator cleans up after.
	roundFinalized
	// roundCRDs take their remaining objects along, which need their operator too.
	roundCRDs
	roundOthers
)

func deleteRoundOf(task *Task) deleteRound {
	kind := task.GroupKind()
	isLoadBalanced := kind == object.ServiceKind || kind == object.IngressKind
	switch {
	case stageOf(task) == object.StageAdmission && kind != object.APIServiceKind:
		return roundWebhooks
	case object.IsCustom(kind), isLoadBalanced && hasFinalizers(task):
		return roundFinalized
	case kind == object.CRDKind:
		return roundCRDs
	}
	return roundOthers + deleteRound(object.StageAdmission-stageOf(task))
}

func holdsData(task *Task) bool { return diff.HoldsData(task.GroupKind()) }

// hasFinalizers goes by the object as it was planned.
func hasFinalizers(task *Task) bool {
	before, err := kube.Decode(task.Before)
	return err == nil && len(before.GetFinalizers()) > 0
}

// deleteSteps has a step for each round of pending deletes. After a round that may need an operator,
// it waits until the objects have gone, if a later round deletes what may be a part of that operator.
func deleteSteps(tasks []*Task) []Step {
	successors := filter(tasks, func(task *Task) bool { return HoldsBackDeletes(task.Operation) })
	deletes := filter(tasks, (*Task).isDelete)
	// A custom resource whose delete is blocked may need its operator later.
	blocked := filter(tasks, func(task *Task) bool { return task.IsBlockedDelete() && object.IsCustom(task.GroupKind()) })
	byRound := map[deleteRound][]*Task{roundFinalized: blocked}
	roundOf := map[*Task]deleteRound{}
	for _, task := range deletes {
		round := deleteRoundOf(task)
		roundOf[task] = round
		byRound[round] = append(byRound[round], task)
	}
	var steps []Step
	for _, round := range slices.Sorted(maps.Keys(byRound)) {
		if pending := filter(byRound[round], (*Task).isPending); len(pending) > 0 {
			followsDeletes := len(steps) > 0 && steps[len(steps)-1].Kind == Delete
			steps = append(steps, Step{
				Kind:         Delete,
				SharesSurvey: followsDeletes && !slices.ContainsFunc(pending, holdsData),
				Tasks:        pending,
				RestsOn:      successors,
				WhySkipped:   "not deleted, since another change on this cluster did not go through",
			})
		}
		if round != roundFinalized && round != roundCRDs {
			continue
		}
		// An object without finalizers that lacks consent stays, and can go without its operator later.
		awaited := filter(byRound[round], func(task *Task) bool {
			return !task.Refused || task.IsBlockedDelete() || hasFinalizers(task)
		})
		later := filter(deletes, func(task *Task) bool { return task.isPending() && roundOf[task] > round })
		deletesOperator := slices.ContainsFunc(later, func(task *Task) bool { return object.MayBeOperatorPart(task.GroupKind()) })
		if len(awaited) > 0 && deletesOperator {
			steps = append(steps, Step{Kind: AwaitGone, Tasks: awaited, HoldsBack: later})
		}
	}
	return steps
}
