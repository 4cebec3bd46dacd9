package diff

import (
	"fmt"
	"slices"

	"fleetdeck/fleet"
	"fleetdeck/reconcile/internal/desired"
)

// whyOutOfScope gives a reason if the hub's Secret leaves out an object's namespace, under every name of the cluster.
func whyOutOfScope(target *desired.Target, wanted *desired.Object) string {
	manages := func(member *fleet.Member) bool { return member.Manages(wanted.Namespace) }
	switch {
	case wanted.Obstacle != "", manages(target.Member), slices.ContainsFunc(target.Aliases, manages):
		return ""
	case wanted.Namespace == "":
		return "the cluster's Argo CD Secret lists namespaces, and does not set clusterResources"
	}
	return fmt.Sprintf("namespace %q is not among the namespaces of the cluster's Argo CD Secret", wanted.Namespace)
}
