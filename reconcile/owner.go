package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"fleetdeck/discovery"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
)

// ownerArea is where to look for the bundle's owner, or else why that cannot be done.
func (u *unit) ownerArea() (where area, obstacle string) {
	owner := u.bundle.Owner
	var found []discovery.Kind
	for _, kind := range u.member.Catalog.Kinds() {
		version := kind.GroupVersion().String()
		if kind.Kind == owner.Kind && kind.Namespaced && version == cmp.Or(owner.APIVersion, u.member.Catalog.Versions(kind.GroupKind())[0].GroupVersion().String()) {
			found = append(found, kind)
		}
	}
	switch len(found) {
	case 0:
		return area{}, fmt.Sprintf("found 0 owners: no namespaced kind %s is served there", owner.Kind)
	case 1:
		return area{resource: found[0].Resource, kind: owner.Kind, namespace: cmp.Or(owner.Namespace, u.bundle.namespace()), selector: owner.Selector, whole: true}, ""
	}
	return area{}, fmt.Sprintf("%d API groups have the owner's kind %s; set owner.apiVersion", len(found), owner.Kind)
}

var ownersPath = fields.Named("metadata", "ownerReferences")

// attachOwner gives the objects in the owner's namespace a reference to it. Without
// exactly one owner it blocks every object instead, and reports false.
func (u *unit) attachOwner(ctx context.Context, client kube.Client) (bool, error) {
	if u.bundle.Owner == nil || len(u.wants) == 0 {
		return true, nil
	}
	where, obstacle := u.ownerArea()
	var owner key
	var reference map[string]any
	if obstacle == "" {
		page, err := client.ListMetadata(ctx, where.path(), kube.Labelled(where.selector))
		switch {
		case err != nil:
			return false, fmt.Errorf("bundle %s: cannot look for its owner: %w", u.name(), err)
		case len(page.Items) != 1:
			obstacle = fmt.Sprintf("found %d owners, and needs exactly one: a %s in namespace %s that matches %q", len(page.Items), where.kind, where.namespace, where.selector)
		case page.Items[0].DeletionTimestamp != nil:
			obstacle = "its owner is being deleted"
		default:
			owner = key{where.resource.Group, where.kind, where.namespace, page.Items[0].Name}
			reference = map[string]any{"apiVersion": where.resource.GroupVersion().String(), "kind": where.kind, "name": owner.Name, "uid": string(page.Items[0].UID)}
		}
	}
	for _, w := range u.wants {
		switch {
		case obstacle != "":
			w.obstacle = obstacle
		case w.removal == "" && w.Namespace == owner.Namespace && w.key != owner:
			existing, _ := ownersPath.Get(w.object.Object)
			list, _ := existing.([]any)
			w.form = formOf(ownersPath.With(w.object.Object, append(slices.Clip(list), reference)))
		}
	}
	return obstacle == "", nil
}

// withoutOwnerUIDs lets a change group across members, each of which has its own owner.
func withoutOwnerUIDs(object map[string]any) map[string]any {
	for _, path := range ownerUIDs.Expand(object) {
		object = path.Without(object)
	}
	return object
}

var ownerUIDs, _ = fields.Parse("metadata.ownerReferences[*].uid")
