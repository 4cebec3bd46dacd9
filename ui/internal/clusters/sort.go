package clusters

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"fleetdeck/fleet"
	"fleetdeck/reconcile"
)

// sortOrders are the orders that the sort key steps through. Each but the first starts with the members that need attention.
var sortOrders = []struct {
	name    string
	compare func(plan *reconcile.Plan, a, b *fleet.Member) int
}{
	{name: "name", compare: keepOrder},
	{name: "state", compare: problemsFirst},
	{name: "version", compare: oldestFirst},
	{name: "latency", compare: slowestFirst},
	{name: "changes", compare: mostChangesFirst},
}

// keepOrder leaves the members as a snapshot has them, which is by name.
func keepOrder(*reconcile.Plan, *fleet.Member, *fleet.Member) int { return 0 }

func problemsFirst(_ *reconcile.Plan, a, b *fleet.Member) int {
	return cmp.Compare(b.Problem(), a.Problem())
}

func oldestFirst(_ *reconcile.Plan, a, b *fleet.Member) int {
	return slices.Compare(versionNumbers(a), versionNumbers(b))
}

func slowestFirst(_ *reconcile.Plan, a, b *fleet.Member) int {
	return cmp.Compare(b.Latency, a.Latency)
}

func mostChangesFirst(plan *reconcile.Plan, a, b *fleet.Member) int {
	return cmp.Compare(plan.Members[b.Name].Changes, plan.Members[a.Name].Changes)
}

// versionNumbers returns the major, minor and patch number of a member's Kubernetes version, or nil if that is unknown.
func versionNumbers(member *fleet.Member) []uint {
	parsed, err := version.ParseGeneric(member.Version)
	if err != nil {
		return nil
	}
	return parsed.Components()
}
