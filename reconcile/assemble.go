package reconcile

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/fleet"
)

// standing returns what is known of a member now. A member that is not ready
// has no units, whatever was planned for it before.
func (l *Live) standing(member *fleet.Member) (units []*unit, planning bool) {
	if p := l.planners[member.Name]; p != nil {
		return p.result()
	}
	return nil, member.State == fleet.Connecting
}

func (l *Live) settled() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.members.Complete && !slices.ContainsFunc(l.members.Members, func(member *fleet.Member) bool {
		_, planning := l.standing(member)
		return planning
	})
}

func (l *Live) assemble(revision uint64) *Plan {
	plan := l.collect(revision, func(string) bool { return true })
	plan.Changes = group(plan.units)
	return plan
}

// collect gathers what the chosen members have planned, without grouping it.
func (l *Live) collect(revision uint64, chosen func(member string) bool) *Plan {
	l.mu.Lock()
	defer l.mu.Unlock()
	plan := &Plan{Revision: revision, Members: map[string]Standing{}, Settled: l.members.Complete}
	for _, problem := range l.members.Problems {
		plan.Errors = append(plan.Errors, Problem{Message: problem})
	}
	broken := 0
	kinds := map[schema.GroupVersionKind]bool{}
	for _, r := range l.spec.renderers {
		render := r.finished.Load()
		if render == nil {
			plan.Settled = false
			continue
		}
		if render.err != nil {
			broken++
		}
		plan.Errors = append(plan.Errors, problems("", render.err)...)
		for _, gvk := range render.kinds {
			kinds[gvk] = true
		}
	}
	for _, member := range l.members.Members {
		if chosen(member.Name) {
			l.collectMember(plan, member, broken)
		}
	}
	for gvk := range kinds {
		plan.Kinds = append(plan.Kinds, gvk)
	}
	slices.SortFunc(plan.Kinds, func(a, b schema.GroupVersionKind) int { return strings.Compare(a.String(), b.String()) })
	plan.Errors, plan.Notices = sortProblems(plan.Errors), sortProblems(plan.Notices)
	return plan
}

func (l *Live) collectMember(plan *Plan, member *fleet.Member, broken int) {
	units, planning := l.standing(member)
	standing := Standing{Planning: planning, Failed: broken > 0}
	if member.State != fleet.Ready && !planning {
		standing.Failed = true
		plan.Errors = append(plan.Errors, Problem{member.Name, member.Problem()})
	}
	for _, u := range units {
		standing.Changes += len(u.operations)
		standing.Failed = standing.Failed || u.err != nil
		plan.Errors = append(plan.Errors, problems(member.Name, u.err)...)
		for _, notice := range u.notices {
			plan.Notices = append(plan.Notices, Problem{member.Name, notice})
		}
	}
	for _, failure := range member.Catalog.Failures() {
		plan.Notices = append(plan.Notices, Problem{member.Name, failure})
	}
	plan.Members[member.Name], plan.units = standing, append(plan.units, units...)
	plan.Settled = plan.Settled && !planning
}
