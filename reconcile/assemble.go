package reconcile

import (
	"cmp"
	"maps"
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
	return nil, member.State == fleet.Connecting && l.spec.concerns(member)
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
	return l.collect(revision, func(string) bool { return true }).groupAll(l.engine.options.Allow)
}

// collect gathers what the chosen members have planned, without grouping it.
func (l *Live) collect(revision uint64, chosen func(member string) bool) *Plan {
	l.mu.Lock()
	defer l.mu.Unlock()
	plan := &Plan{Revision: revision, spec: l.spec, Members: map[string]Standing{}, Settled: l.members.Complete, Suspended: l.suspended, Errors: sourceProblems(l.members)}
	var broken []*Bundle
	renders := map[*render]bool{}
	for _, r := range l.spec.planned() {
		plan.Bundles = append(plan.Bundles, r.bundle.Name)
		render := r.finished.Load()
		if render == nil {
			plan.Settled = false
			continue
		}
		if render.err != nil {
			broken = append(broken, r.bundle)
		}
		l.collectBundle(plan, r, render)
		renders[render] = true
	}
	for _, member := range l.members.Members {
		if chosen(member.Name) && l.spec.concerns(member) {
			l.collectMember(plan, member, slices.ContainsFunc(broken, func(b *Bundle) bool { return b.Target.Matches(member) }))
		}
	}
	for name, standing := range plan.Members {
		if other, covered := plan.Members[standing.Through]; covered {
			other.Through = standing.Through
			plan.Members[name] = other
		}
	}
	if len(l.spec.Waves) > 0 {
		plan.waves = assignWaves(l.spec.Waves, l.members, slices.Sorted(maps.Keys(plan.Members)))
	}
	for _, w := range l.spec.Waves {
		for _, line := range l.members.Unmatched(w.Target) {
			plan.Notices = append(plan.Notices, Problem{Message: "wave " + w.Name + ": " + line})
		}
	}
	for _, u := range plan.units {
		renders[u.render] = true
	}
	var notices []string
	for render := range renders {
		notices, plan.Kinds = addMissing(notices, render.notices...), addMissing(plan.Kinds, render.kinds...)
	}
	for _, notice := range slices.Sorted(slices.Values(notices)) {
		plan.Notices = append(plan.Notices, Problem{Message: notice})
	}
	slices.SortFunc(plan.Kinds, func(a, b schema.GroupVersionKind) int { return strings.Compare(a.String(), b.String()) })
	plan.Errors, plan.Notices = sortProblems(plan.Errors), sortProblems(plan.Notices)
	return plan
}

func (l *Live) collectBundle(plan *Plan, r *renderer, render *render) {
	plan.Errors = append(plan.Errors, problems("", render.err)...)
	if r.isEmpty(render) && l.engine.options.Allow&AllowEmpty == 0 {
		plan.Errors = append(plan.Errors, problems("", r.emptyError())...)
	}
	selectors := []fleet.Selector{r.bundle.Target}
	for _, override := range r.bundle.Overrides {
		selectors = append(selectors, override.Target)
	}
	for _, value := range slices.Sorted(maps.Keys(render.placements)) {
		selectors = append(selectors, *render.placements[value])
	}
	for _, selector := range selectors {
		for _, line := range l.members.Unmatched(selector) {
			plan.Notices = append(plan.Notices, Problem{Message: strings.TrimSpace("bundle "+r.bundle.Name) + ": " + line})
		}
	}
}

func (l *Live) collectMember(plan *Plan, member *fleet.Member, broken bool) {
	units, planning := l.standing(member)
	standing := Standing{Planning: planning, Failed: broken}
	if len(units) > 0 && !slices.ContainsFunc(units, func(u *unit) bool { return u.through == "" }) {
		standing.Through = units[0].through
		plan.Notices = append(plan.Notices, Problem{member.Name, "is the same cluster as " + standing.Through + ", and is planned once, under that name"})
	}
	if member.State != fleet.Ready && !planning {
		standing.Failed = true
		plan.Errors = append(plan.Errors, Problem{member.Name, member.Problem()})
	}
	for _, r := range l.spec.planned() {
		if (member.State != fleet.Ready || planning && len(units) == 0) && r.bundle.Target.Matches(member) {
			plan.fail(member.Name, cmp.Or(member.Problem(), "is not planned yet"), r.bundle.Name)
		}
	}
	for _, failure := range member.Catalog.Failures() {
		plan.Notices = append(plan.Notices, Problem{member.Name, failure})
	}
	plan.addUnits(member, units, standing)
	plan.Settled = plan.Settled && !planning
}
