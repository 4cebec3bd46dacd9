package diff

import (
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/filledin"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

var (
	statusPath     = fields.Named("status")
	replicasPath   = fields.Named("spec", "replicas")
	clusterIPPath  = fields.Named("spec", "clusterIP")
	clusterIPsPath = fields.Named("spec", "clusterIPs")
	nodeNamePath   = fields.Named("spec", "nodeName")
)

// differencesOf compares two states of an object, without what would differ on every member.
func differencesOf(wanted *desired.Object, before, after map[string]any) []fields.Difference {
	if _, owned := object.OwnerReferencesPath.Get(before); !owned {
		after = filledin.WithoutOwnerUIDs(after)
	}
	if wanted.GroupKind() == object.ServiceKind && filledin.IsHeadless(after) {
		before = filledin.WithoutAllocated(before, nil) // the address that it gives up is another on each member
	}
	// A note tells of kubectl's copy of the manifest.
	before = object.LastAppliedPath.Without(before)
	after = object.LastAppliedPath.Without(after)
	return fields.Compare(withoutGenerated(wanted, before), withoutGenerated(wanted, after))
}

// withoutGenerated returns the content of one state of an object,
// less what a server makes up anew for each object and each dry-run.
func withoutGenerated(wanted *desired.Object, state map[string]any) map[string]any {
	chosen := func() map[string]any { return chosenFields(wanted) }
	return filledin.WithoutGenerated(wanted.GroupKind(), state, chosen)
}

// chosenFields are those that someone asked for: the manifest or, for an undo, all that had a manager.
func chosenFields(wanted *desired.Object) map[string]any {
	if wanted.RestoresWhole() {
		return fields.UnionOf(fields.Managers(wanted.Undo.Object)).Extract(wanted.Undo.Object)
	}
	return wanted.Content
}
