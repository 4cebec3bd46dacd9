package apply

import (
	"slices"

	"fleetdeck/reconcile/internal/object"
)

// This file places the tasks of one member in the tiers of dependsOn. It sends no request.

func bundleOf(task *Task) string { return task.Planned.Target.Bundle.Name }

func orderOf(task *Task) object.BundleOrder { return task.Planned.Target.Order }

func isWrite(task *Task) bool { return task.IsWrite() }

func createsNamespace(task *Task) bool {
	return task.GroupKind() == object.NamespaceKind && task.Action == object.Create
}

// usersOfNamespace returns the tasks of other bundles that need a new Namespace and do not wait for its bundle.
func usersOfNamespace(namespace *Task, tasks []*Task) []*Task {
	if !createsNamespace(namespace) || orderOf(namespace).Tier == 0 {
		return nil
	}
	return filter(tasks, func(task *Task) bool {
		holdsRecords := bundleOf(task) != "" && locationOf(task).Namespace == namespace.Name
		isIndependent := bundleOf(task) != bundleOf(namespace) && !orderOf(task).Follows(bundleOf(namespace))
		needsNamespace := task.Namespace == namespace.Name || holdsRecords
		return isIndependent && isWrite(task) && needsNamespace
	})
}

// writeTierOf is the tier of the task's bundle, except that a Namespace is created in time for all that go into it.
func writeTierOf(task *Task, tasks []*Task) int {
	tier := orderOf(task).Tier
	for _, user := range usersOfNamespace(task, tasks) {
		tier = min(tier, orderOf(user).Tier)
	}
	return tier
}

// waitsForDependencies is true for the writes of a bundle that has any, other than a Namespace that independent bundles need.
func waitsForDependencies(task *Task, tasks []*Task) bool {
	return len(orderOf(task).After) > 0 && isWrite(task) && len(usersOfNamespace(task, tasks)) == 0
}

// awaitedBundles names those whose health some pending write is going to wait for.
func awaitedBundles(tasks []*Task) map[string]bool {
	awaited := map[string]bool{}
	for _, task := range tasks {
		if task.isPending() && isWrite(task) {
			for _, bundle := range orderOf(task).After {
				awaited[bundle] = true
			}
		}
	}
	return awaited
}

// groupByBundle returns the tasks of each bundle, in the order in which the bundles first appear.
func groupByBundle(tasks []*Task) [][]*Task {
	var groups [][]*Task
	for _, task := range tasks {
		i := slices.IndexFunc(groups, func(group []*Task) bool { return bundleOf(group[0]) == bundleOf(task) })
		if i < 0 {
			i = len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], task)
	}
	return groups
}
