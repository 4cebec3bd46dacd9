package diff

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
	"fleetdeck/reconcile/internal/write"
)

// This file has both halves of an undo: what a revision keeps of an operation, and the state that it leads back to.

// previous is what a revision keeps of an operation, in the form that members share. See store.Previous.
type previous struct {
	object  *keptObject
	patch   []byte
	foreign bool
}

// TakenObjects returns the entries of a revision for those of the bundle's objects that approved operations take along.
// They are gone after the run even if their own deletes were not approved, or did not go through.
func TakenObjects(planned *Result, approved []*Operation) []store.Change {
	isTaken := map[object.Key]bool{}
	hasEntry := map[object.Key]bool{}
	for _, op := range approved {
		hasEntry[op.Key] = true
		for _, key := range op.Cascade.Notable() {
			isTaken[key] = true
		}
	}
	var changes []store.Change
	for _, op := range planned.Operations {
		if op.Action != object.Delete || !isTaken[op.Key] {
			continue
		}
		change := store.Change{Key: op.Key, Version: op.Resource.Version, Action: op.Action}
		if !hasEntry[op.Key] {
			change.Previous = op.Previous()
		}
		changes = append(changes, change)
	}
	return changes
}

// isKubernetes reports whether a manager's fields tie an object to one life of it, as a claim's binding does.
func isKubernetes(manager fields.Manager) bool {
	return manager.Subresource != "scale" && slices.Contains([]string{"kube-controller-manager", "kube-scheduler"}, manager.Name)
}

// Recreatable returns a live object as it can be created again: without what the server and its controllers fill in anew.
func Recreatable(live map[string]any) map[string]any {
	managers := fields.Managers(live)
	holders := fields.Holders{All: fields.UnionOf(managers)}
	for _, manager := range managers {
		if isKubernetes(manager) {
			holders.Obsolete = fields.Union(holders.Obsolete, manager.Set)
		} else {
			holders.Protected = fields.Union(holders.Protected, manager.Set)
		}
	}
	content := fields.WithoutJobUID(fields.Merge(fields.Content(live), nil, holders))
	if (&unstructured.Unstructured{Object: live}).GroupVersionKind().GroupKind() == object.PodKind {
		content = fields.Named("spec", "ephemeralContainers").Without(content)
		if !holders.Protected.Holds(live, nodeNamePath) {
			content = nodeNamePath.Without(content)
		}
	}
	return content
}

// formerOwners gives the fields of a restored object back to those who held them before the run.
func formerOwners(undo *desired.Undo) write.Owners {
	managers := slices.DeleteFunc(fields.Managers(undo.Object), func(manager fields.Manager) bool {
		return manager.Subresource == "status" || undo.Action != object.Update && isKubernetes(manager)
	})
	return write.Owners{ReleaseAll: true, Give: managers}
}

// revertedOwners is formerOwners for an object that stays. The fields that later runs have added stay fleetdeck's.
func revertedOwners(undo *desired.Undo) write.Owners {
	owners := formerOwners(undo)
	owners.ReleaseAll = undo.Foreign
	return owners
}

// reverted returns live without what a run has changed in it. It returns nil if the run never got to change it.
func reverted(wanted *desired.Object, live *unstructured.Unstructured) map[string]any {
	undo := wanted.Undo
	known := fields.UnionOf(slices.Concat(fields.Managers(undo.Object), fields.Managers(live.Object)))
	before := fields.Content(undo.Object)
	if undo.Action == object.Update {
		state := live.Object
		for _, patch := range undo.Patches {
			state = fields.Revert(state, before, fields.Patched(before, patch), known)
		}
		return state
	}
	if object.StringAt(undo.Object, "metadata", "uid") == string(live.GetUID()) {
		return nil
	}
	after := Recreatable(live.Object) // someone has created it again since the delete
	if len(undo.Patches) > 0 {
		after = fields.Patched(before, undo.Patches[0])
	}
	return fields.Revert(live.Object, withoutGenerated(wanted, wanted.Content), withoutGenerated(wanted, after), known)
}

// withLivingOwners drops each owner reference that an undo would bring back, unless its owner is seen to be
// there. With such a reference, the garbage collector would delete the object at once. live may be nil.
func withLivingOwners(
	ctx context.Context, client kube.Client, catalog *discovery.Catalog, content map[string]any, live *unstructured.Unstructured,
) map[string]any {
	restored := &unstructured.Unstructured{Object: content}
	for i, reference := range slices.Backward(restored.GetOwnerReferences()) {
		isThereNow := live != nil && slices.ContainsFunc(live.GetOwnerReferences(), func(other metav1.OwnerReference) bool {
			return other.UID == reference.UID
		})
		if !isThereNow && !ownerExists(ctx, client, catalog, restored.GetNamespace(), reference) {
			content = append(slices.Clip(object.OwnerReferencesPath), fields.Step{InList: true, Index: i}).Without(content)
		}
	}
	if left, _ := object.OwnerReferencesPath.Get(content); left != nil && len(left.([]any)) == 0 {
		return object.OwnerReferencesPath.Without(content)
	}
	return content
}

func ownerExists(
	ctx context.Context, client kube.Client, catalog *discovery.Catalog, namespace string, reference metav1.OwnerReference,
) bool {
	versions := catalog.Versions(schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind())
	if len(versions) == 0 {
		return false
	}
	if !versions[0].Namespaced {
		namespace = ""
	}
	owner, _ := client.Get(ctx, kube.Path(versions[0].Resource, namespace, reference.Name)) // one that cannot be read is not seen
	return owner != nil && owner.GetUID() == reference.UID && owner.GetDeletionTimestamp() == nil
}
