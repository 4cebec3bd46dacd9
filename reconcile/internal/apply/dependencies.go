package apply

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/reconcile/internal/object"
)

// This file decides which changes of one member must not go without which others. It sends no request.

// dependencies has, for each write, the writes of earlier stages that it needs.
type dependencies map[*Task][]*Task

// dependenciesAmong looks only at tasks, so a change that was approved without another does not depend on it.
func dependenciesAmong(tasks []*Task) dependencies {
	writes := filter(tasks, func(task *Task) bool { return HoldsBackDeletes(task.Operation) && !task.RemovesHandEdits })
	byKey := make(map[object.Key]*Task, len(writes))
	for _, task := range writes {
		byKey[task.Key] = task
	}
	found := dependencies{}
	for _, task := range writes {
		for key := range neededBy(task, byKey) {
			if needed := byKey[key]; needed != nil && isWrittenBefore(needed, task) && isMissedIfNotWritten(needed) {
				found[task] = append(found[task], needed)
			}
		}
		if crd := byKey[task.CRD()]; crd != nil && task.AwaitsCRDUpdate() {
			found[task] = append(found[task], crd)
		}
		namespace := byKey[object.Key{Kind: object.NamespaceKind.Kind, Name: task.Namespace}]
		if namespace != nil && namespace.Unowned {
			found[task] = append(found[task], namespace)
		}
		slices.SortFunc(found[task], func(a, b *Task) int { return object.CompareKeys(a.Key, b.Key) })
	}
	addHookNeeds(found, writes)
	return found
}

func isWrittenBefore(first, second *Task) bool {
	return stageOf(first) < stageOf(second) && orderOf(first).Tier <= orderOf(second).Tier
}

// neededBy returns what a workload's pods use, the account of a token, and what serves a webhook or an APIService.
func neededBy(task *Task, writes map[object.Key]*Task) sets.Set[object.Key] {
	switch {
	case task.GroupKind() == object.SecretKind:
		if account, isToken := accountOfToken(task.Content, task.Namespace); isToken {
			return sets.New(account)
		}
	case stageOf(task) == object.StageRest:
		return UsedByPods(task.Content, task.Namespace)
	case stageOf(task) == object.StageAdmission:
		needed := servicesCalledBy(task.Content)
		for _, service := range needed.UnsortedList() {
			needed.Insert(workloadsBehind(writes[service], writes)...)
		}
		return needed
	}
	return nil
}

// workloadsBehind returns the workloads whose pods a Service selects. service may be nil.
func workloadsBehind(service *Task, writes map[object.Key]*Task) []object.Key {
	if service == nil {
		return nil
	}
	selector, _, _ := unstructured.NestedStringMap(service.Content, "spec", "selector") // a malformed one selects nothing
	var workloads []object.Key
	for key, task := range writes {
		podLabels, _, _ := unstructured.NestedStringMap(task.Content, "spec", "template", "metadata", "labels")
		isSelected := len(selector) > 0 && labels.SelectorFromSet(selector).Matches(labels.Set(podLabels))
		if isSelected && key.Namespace == service.Namespace {
			workloads = append(workloads, key)
		}
	}
	return workloads
}

// isMissedIfNotWritten is true for configuration, whose content counts. Any other object only has to exist.
func isMissedIfNotWritten(task *Task) bool {
	if task.GroupKind() == configMapKind || task.GroupKind() == object.SecretKind {
		return true
	}
	if task.Action == object.Blocked {
		return task.Guard.UID == "" && task.Planned.Inventory.Entry(task.Key).UID == ""
	}
	isRecreated := task.Action == object.Replace && !task.Refused
	return task.Action == object.Create || isRecreated
}

// HeldBack says, for each of a member's pending tasks that cannot go because it needs a refused one, why it cannot.
func HeldBack(tasks []*Task) map[*Task]string {
	reasons := heldBackWrites(tasks)
	maps.Copy(reasons, heldBackDeletes(tasks))
	return reasons
}

// heldBackDeletes finds the deletes that would wait in vain for an object to go.
func heldBackDeletes(tasks []*Task) map[*Task]string {
	reasons := map[*Task]string{}
	isBlocked := func(task *Task) bool { return task.Refused || reasons[task] != "" }
	for _, step := range deleteSteps(tasks) {
		staying := slices.IndexFunc(step.Tasks, isBlocked)
		if staying < 0 {
			continue
		}
		for _, task := range step.HoldsBack {
			if !isBlocked(task) {
				reasons[task] = fmt.Sprintf("it is deleted only after %s, which is blocked", step.Tasks[staying].Key)
			}
		}
	}
	return reasons
}

func heldBackWrites(tasks []*Task) map[*Task]string {
	needs := dependenciesAmong(tasks)
	reasons := map[*Task]string{}
	// blockedIn has a write of each bundle that cannot be applied in full.
	blockedIn := map[string]*Task{}
	isBlocked := func(task *Task) bool { return task.Refused || reasons[task] != "" }
	for _, task := range slices.SortedFunc(slices.Values(filter(tasks, isWrite)), compareWrites) {
		after := orderOf(task).After
		needed := slices.IndexFunc(needs[task], isBlocked)
		bundle := slices.IndexFunc(after, func(bundle string) bool { return blockedIn[bundle] != nil })
		switch {
		case task.Refused:
		case needed >= 0:
			reasons[task] = fmt.Sprintf("it needs %s, which is blocked", needs[task][needed].Key)
		case bundle >= 0 && waitsForDependencies(task, tasks):
			blocked := blockedIn[after[bundle]]
			reasons[task] = fmt.Sprintf("it depends on bundle %s, where %s is blocked", bundleOf(blocked), blocked.Key)
		}
		if isBlocked(task) && blockedIn[bundleOf(task)] == nil {
			blockedIn[bundleOf(task)] = task
		}
	}
	return reasons
}

func compareWrites(a, b *Task) int {
	return cmp.Or(cmp.Compare(orderOf(a).Tier, orderOf(b).Tier), cmp.Compare(stageOf(a), stageOf(b)))
}
