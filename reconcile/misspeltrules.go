package reconcile

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/diff"
)

// noteMisspeltRules adds a notice for each health rule whose kind is probably misspelt: no member serves it, but the
// manifests have other kinds of its group. Without the rule, a health gate would pass the objects that it was meant for.
func noteMisspeltRules(plan *Plan) {
	for _, kind := range plan.healthRules.HealthRuleKinds() {
		exists := slices.ContainsFunc(plan.results, func(result *diff.Result) bool { return hasKind(result, kind.GroupKind()) })
		if !exists && slices.ContainsFunc(plan.results, func(result *diff.Result) bool { return hasGroup(result, kind.Group) }) {
			plan.addNotice("", "the health rule for "+discovery.Name(kind)+" is not used, since no cluster serves that kind")
		}
	}
}

func hasKind(result *diff.Result, kind schema.GroupKind) bool {
	isRendered := slices.ContainsFunc(result.Objects, func(wanted *desired.Object) bool { return wanted.GroupKind() == kind })
	return isRendered || len(result.Target.Member.Catalog.Versions(kind)) > 0
}

func hasGroup(result *diff.Result, group string) bool {
	return slices.ContainsFunc(result.Objects, func(wanted *desired.Object) bool { return wanted.Group == group })
}
