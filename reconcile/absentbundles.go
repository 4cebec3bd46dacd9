package reconcile

import "fleetdeck/reconcile/internal/desired"

// noteAbsentBundles adds a notice for each optional bundle that no member gets, since a misspelt path has the same effect.
func noteAbsentBundles(plan *Plan) {
	isAbsentOnAll := map[*desired.Bundle]bool{}
	for _, result := range plan.results {
		target := result.Target
		if target.Bundle.Optional && target.Whole && !target.MemberLeft && target.Through == "" {
			soFar, isSeen := isAbsentOnAll[target.Bundle]
			isAbsentOnAll[target.Bundle] = target.Render.Absent && (soFar || !isSeen)
		}
	}
	for _, renderer := range plan.source.Planned {
		if plan.Settled && isAbsentOnAll[renderer.Bundle] {
			plan.addNotice("", "bundle "+renderer.Bundle.Name+": none of its paths exists for any cluster in the plan")
		}
	}
}
