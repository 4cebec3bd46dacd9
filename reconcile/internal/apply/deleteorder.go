package apply

import (
	"cmp"
	"maps"
	"slices"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
)

// This file orders the deletes of one member. It sends no request.

const deleteHeldBack = "not deleted, since another change on this cluster did not go through"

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

func isBlockedDelete(task *Task) bool { return task.IsBlockedDelete() }

func holdsData(task *Task) bool { return diff.HoldsData(task.GroupKind()) }

// hasFinalizers goes by the object as it was planned.
func hasFinalizers(task *Task) bool {
	before, err := kube.Decode(task.Before)
	return err == nil && len(before.GetFinalizers()) > 0
}

// deleteSlot is a delete's place in the order: the tiers of dependsOn in reverse, and the rounds within each.
type deleteSlot struct {
	tier  int
	round deleteRound
}

func compareSlots(a, b deleteSlot) int {
	return cmp.Or(cmp.Compare(b.tier, a.tier), cmp.Compare(a.round, b.round))
}

// deleteOrder has the deletes of one member in their slots.
type deleteOrder struct {
	// removals are the deletes, and those that are blocked.
	removals   []*Task
	successors []*Task
	bySlot     map[deleteSlot][]*Task
	slotOf     map[*Task]deleteSlot
}

func newDeleteOrder(tasks []*Task) *deleteOrder {
	o := &deleteOrder{
		removals:   filter(slices.Concat(filter(tasks, isBlockedDelete), filter(tasks, (*Task).isDelete)), isObject),
		successors: filter(tasks, isWrite),
		bySlot:     map[deleteSlot][]*Task{},
		slotOf:     map[*Task]deleteSlot{},
	}
	firstTier := 0
	hasDependents := map[string]bool{}
	for _, task := range o.removals {
		firstTier = max(firstTier, orderOf(task).Tier)
		for _, bundle := range orderOf(task).After {
			hasDependents[bundle] = true
		}
	}
	for _, task := range o.removals {
		// A custom resource whose delete is blocked may need its operator later, and so may those of such a CRD.
		mayNeedOperator := object.IsCustom(task.GroupKind()) || task.GroupKind() == object.CRDKind
		if !task.isDelete() && !mayNeedOperator {
			continue
		}
		slot := deleteSlot{tier: orderOf(task).Tier, round: deleteRoundOf(task)}
		if slot.round <= roundFinalized && !hasDependents[bundleOf(task)] {
			slot.tier = firstTier // what serves it may be in any tier
		}
		o.slotOf[task] = slot
	}
	for _, task := range o.removals {
		if _, hasSlot := o.slotOf[task]; hasSlot {
			slot := o.slotAfterContent(task)
			o.slotOf[task] = slot
			o.bySlot[slot] = append(o.bySlot[slot], task)
		}
	}
	return o
}

// slotAfterContent puts off the delete of a Namespace until those of the objects in it, which it would take along out of order.
func (o *deleteOrder) slotAfterContent(task *Task) deleteSlot {
	slot := o.slotOf[task]
	if task.GroupKind() != object.NamespaceKind {
		return slot
	}
	for other, otherSlot := range o.slotOf {
		if other.Namespace == task.Name {
			slot.tier = min(slot.tier, otherSlot.tier)
		}
	}
	return slot
}

// deleteSteps has a step for each slot with pending deletes, and the waits between them.
func deleteSteps(tasks []*Task) []memberStep {
	order := newDeleteOrder(tasks)
	var steps []memberStep
	lastTier := -1
	for _, slot := range slices.SortedFunc(maps.Keys(order.bySlot), compareSlots) {
		if slot.tier != lastTier {
			lastTier = slot.tier
			steps = append(steps, order.waitsForDependents(slot.tier)...)
		}
		if pending := filter(order.bySlot[slot], (*Task).isPending); len(pending) > 0 {
			followsDeletes := len(steps) > 0 && steps[len(steps)-1].Kind == stepDelete
			steps = append(steps, memberStep{
				Kind:         stepDelete,
				SharesSurvey: followsDeletes && !slices.ContainsFunc(pending, holdsData),
				Tasks:        pending,
				RestsOn:      order.successors,
				WhySkipped:   deleteHeldBack,
			})
		}
		steps = append(steps, order.waitForFinalizers(slot)...)
	}
	return steps
}

// waitsForDependents has each bundle of a tier wait until what is deleted of the bundles that depend on it has gone.
func (o *deleteOrder) waitsForDependents(tier int) []memberStep {
	var steps []memberStep
	pending := filter(o.removals, func(task *Task) bool {
		return task.isDelete() && task.isPending() && o.slotOf[task].tier == tier
	})
	for _, deletes := range groupByBundle(pending) {
		awaited := filter(o.removals, func(task *Task) bool {
			isPutOff := task.isDelete() && !task.Refused && o.slotOf[task].tier <= tier
			return deletes[0].ComesAfter(task) && !isPutOff && !isStateNamespace(task)
		})
		if len(awaited) > 0 {
			steps = append(steps, memberStep{Kind: stepAwaitGone, Tasks: awaited, HoldsBack: o.withNamespaces(deletes)})
		}
	}
	return steps
}

// withNamespaces adds to some deletes the pending ones of the Namespaces that would take their objects along.
func (o *deleteOrder) withNamespaces(deletes []*Task) []*Task {
	namespaces := filter(o.removals, func(task *Task) bool {
		isInside := func(other *Task) bool { return other.Namespace == task.Name }
		isPutOff := deletesNamespace(task) && task.isPending()
		return isPutOff && !slices.Contains(deletes, task) && slices.ContainsFunc(deletes, isInside)
	})
	return slices.Concat(deletes, namespaces)
}

// isStateNamespace is true for the one object that no run of its bundle deletes.
func isStateNamespace(task *Task) bool {
	return task.GroupKind() == object.NamespaceKind && task.Name == locationOf(task).Namespace
}

// waitForFinalizers has a wait after a round that may need an operator, if a later one deletes what may be a part of it.
func (o *deleteOrder) waitForFinalizers(slot deleteSlot) []memberStep {
	if slot.round != roundFinalized && slot.round != roundCRDs {
		return nil
	}
	// An object without finalizers that lacks consent stays, and can go without its operator later.
	awaited := filter(o.bySlot[slot], func(task *Task) bool {
		return !task.Refused || task.IsBlockedDelete() || hasFinalizers(task) || task.Cascade.HasFinalizers()
	})
	later := filter(o.removals, func(task *Task) bool {
		return task.isDelete() && task.isPending() && compareSlots(o.slotOf[task], slot) > 0
	})
	deletesOperator := slices.ContainsFunc(later, func(task *Task) bool { return object.MayBeOperatorPart(task.GroupKind()) })
	if len(awaited) == 0 || !deletesOperator {
		return nil
	}
	return []memberStep{{Kind: stepAwaitGone, Tasks: awaited, HoldsBack: later}}
}
