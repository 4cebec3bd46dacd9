package reconcile

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/printable"
)

// noteContextNamespaces warns if objects without a namespace go to "default" on members where kubectl would
// use the namespace of the context.
func noteContextNamespaces(plan *Plan, members *fleet.Snapshot) {
	contexts := sets.New[string]()
	for _, result := range plan.results {
		target := result.Target
		member := members.Member(target.Member.Name) // the target's may be older than the last save of the kubeconfig
		hasOwnNamespace := member.ContextNamespace != "" && member.ContextNamespace != metav1.NamespaceDefault
		if hasOwnNamespace && target.Render.DefaultsNamespace(target.Objects) {
			contexts.Insert(fmt.Sprintf("%q on %s", member.ContextNamespace, member.Name))
		}
	}
	if len(contexts) > 0 {
		const notice = `the kubeconfig context's namespace (%s) is not used, so objects that name none go to "default"; ` +
			"name one with -n, or with namespace in the bundle's settings or in the manifests"
		plan.addNotice("", fmt.Sprintf(notice, printable.FirstFew(sets.List(contexts), maxMembersNamed)))
	}
}
