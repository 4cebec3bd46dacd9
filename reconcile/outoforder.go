package reconcile

import (
	"fmt"
	"slices"

	"fleetdeck/fleet"
	"fleetdeck/reconcile/internal/apply"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/planfile"
)

// This file skips the tasks whose DependsOn order a member's runner cannot keep, because it does not see the other bundle.

// skipOutOfOrder takes all the tasks of an approval, and skips the pending ones whose order cannot be guaranteed.
func skipOutOfOrder(plan *Plan, tasks []*apply.Task) {
	skipAfterUnplanned(plan, tasks)
	skipAcrossAliases(tasks)
	apply.SkipIncomplete(tasks)
}

// skipAfterUnplanned skips each task that comes after a bundle whose changes on the cluster are not known.
func skipAfterUnplanned(plan *Plan, tasks []*apply.Task) {
	for _, task := range tasks {
		unplanned := unplannedBefore(plan, task.Planned.Target, task.Operation)
		if unplanned != nil && isPending(task) {
			task.End(object.Skipped, "not sent, since it comes after bundle "+unplanned.Bundle+", which could not be planned")
		}
	}
}

// unplannedBefore returns a bundle that must go before an operation and could not be planned, or nil. For a write that is a
// dependency, and for a delete a dependent.
func unplannedBefore(plan *Plan, target *desired.Target, op *diff.Operation) *planfile.UnplannedBundle {
	for _, other := range plan.unplanned[target.Member.Name] {
		isDependency := target.Order.Follows(other.Bundle)
		isDependent := other.Order.Follows(target.Bundle.Name)
		comesAfter := op.IsWrite() && isDependency || !op.IsWrite() && isDependent
		if comesAfter {
			return &other
		}
	}
	return nil
}

// skipAcrossAliases skips each task that would have to wait for one under another name of its cluster.
// Each name has a runner of its own, so no order can be kept between them.
func skipAcrossAliases(tasks []*apply.Task) {
	byMember := map[string][]*apply.Task{}
	for _, task := range tasks {
		if len(task.Planned.Target.Aliases) > 1 {
			byMember[task.Member().Name] = append(byMember[task.Member().Name], task)
		}
	}
	for member, own := range byMember {
		for _, alias := range own[0].Planned.Target.Aliases {
			if alias.Name != member {
				skipThoseAfter(own, byMember[alias.Name])
			}
		}
	}
}

func skipThoseAfter(tasks, others []*apply.Task) {
	for _, task := range tasks {
		i := slices.IndexFunc(others, task.ComesAfter)
		if i >= 0 && isPending(task) {
			const why = "not sent, since it comes after bundle %s, which this run changes through context %s; apply again"
			task.End(object.Skipped, fmt.Sprintf(why, others[i].Planned.Target.Bundle.Name, others[i].Member().Name))
		}
	}
}

// membersAwaitingAliases names the members that have a bundle with dependencies, while another name of their cluster is still
// being planned. They must not be applied in an earlier round than that alias, or skipAcrossAliases would miss it.
func membersAwaitingAliases(plan *Plan) []string {
	isPlanning := func(alias *fleet.Member) bool { return plan.Members[alias.Name].Planning }
	var names []string
	for _, result := range plan.results {
		target := result.Target
		if len(target.Order.After) > 0 && slices.ContainsFunc(target.Aliases, isPlanning) {
			names = append(names, target.Member.Name)
		}
	}
	return names
}
