package clusters

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"fleetdeck/reconcile"
)

const (
	attentionOrder = "attention"
	latencyOrder   = "latency"
	changesOrder   = "changes"
)

// sortOrders are the orders that the sort key steps through. Each but the last starts with the members that need attention.
var sortOrders = []struct {
	name    string
	compare func(a, b *entry) int
}{
	{name: attentionOrder, compare: mostUrgentFirst},
	{name: "state", compare: problemsFirst},
	{name: "version", compare: oldestFirst},
	{name: latencyOrder, compare: slowestFirst},
	{name: changesOrder, compare: mostChangesFirst},
	{name: "name", compare: keepOrder},
}

// describeOrder says why sorting by changes moves nothing, as the column may not even be there.
func describeOrder(name string, plan *reconcile.Plan) string {
	hasChanges := false
	for _, standing := range plan.Members {
		hasChanges = hasChanges || standing.Changes > 0
	}
	if name == changesOrder && !hasChanges {
		return "Sorted by changes, which no cluster has."
	}
	return "Sorted by " + name + "."
}

// keepOrder leaves the members as a snapshot has them, which is by name.
func keepOrder(_, _ *entry) int { return 0 }

// mostUrgentFirst does not tell apart those that need no attention, so that rows stay in place while a fleet starts.
func mostUrgentFirst(a, b *entry) int {
	return cmp.Compare(min(a.condition, connecting), min(b.condition, connecting))
}

// troubledFirst moves up the groups in which a member needs attention.
func troubledFirst(groups []*group) []*group {
	var troubled, others []*group
	for _, g := range groups {
		if g.needsAttention() {
			troubled = append(troubled, g)
		} else {
			others = append(others, g)
		}
	}
	return append(troubled, others...)
}

func problemsFirst(a, b *entry) int { return cmp.Compare(b.Problem(), a.Problem()) }

func oldestFirst(a, b *entry) int { return compareVersions(a.Version, b.Version) }

func slowestFirst(a, b *entry) int { return cmp.Compare(b.Latency, a.Latency) }

func mostChangesFirst(a, b *entry) int { return cmp.Compare(b.standing.Changes, a.standing.Changes) }

func compareVersions(a, b string) int {
	if a == b {
		return 0
	}
	return slices.Compare(versionNumbers(a), versionNumbers(b))
}

// versionNumbers returns the major, minor and patch number of a Kubernetes version, or nil if that is unknown.
func versionNumbers(text string) []uint {
	parsed, err := version.ParseGeneric(text)
	if err != nil {
		return nil
	}
	return parsed.Components()
}
