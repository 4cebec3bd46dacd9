package diff

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"fleetdeck/discovery"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/watch"
)

// owner is the object on one member to which a bundle's objects get an owner reference.
type owner struct {
	key       object.Key
	reference map[string]any
	// obstacle says why there is not exactly one.
	obstacle string
}

// ownerSearch returns where to look for the bundle's owner, or else why that cannot be done.
func ownerSearch(target *desired.Target) (search watch.Search, obstacle string) {
	settings := target.Bundle.Owner
	catalog := target.Member.Catalog
	var matching []discovery.Kind
	for _, kind := range catalog.Kinds() {
		if kind.Kind != settings.Kind || !kind.Namespaced {
			continue
		}
		preferred := catalog.Versions(kind.GroupKind())[0]
		if kind.GroupVersion().String() == cmp.Or(settings.APIVersion, preferred.GroupVersion().String()) {
			matching = append(matching, kind)
		}
	}
	if len(matching) == 0 {
		return watch.Search{}, fmt.Sprintf("found 0 owners: no namespaced kind %s is served there", settings.Kind)
	}
	if len(matching) > 1 {
		const ambiguous = "%d API groups have the owner's kind %s; set owner.apiVersion"
		return watch.Search{}, fmt.Sprintf(ambiguous, len(matching), settings.Kind)
	}
	area := watch.Area{
		Resource:  matching[0].Resource,
		Kind:      settings.Kind,
		Namespace: cmp.Or(settings.Namespace, target.Render.Namespace),
	}
	return watch.Search{Area: area, Selector: settings.Selector}, ""
}

func findOwner(ctx context.Context, client kube.Client, target *desired.Target) (owner, error) {
	search, obstacle := ownerSearch(target)
	if obstacle != "" {
		return owner{obstacle: obstacle}, nil
	}
	page, err := client.ListMetadata(ctx, search.Path(), search.Query(search.Selector))
	if err != nil {
		return owner{}, fmt.Errorf("bundle %s: cannot look for its owner: %w", target.Bundle.Name, err)
	}
	if len(page.Items) != 1 {
		return owner{obstacle: fmt.Sprintf("found %d owners, and needs exactly one: a %s in namespace %s that matches %q",
			len(page.Items), search.Kind, search.Namespace, search.Selector)}, nil
	}
	found := page.Items[0]
	if found.DeletionTimestamp != nil {
		return owner{obstacle: "its owner is being deleted"}, nil
	}
	reference := map[string]any{
		"apiVersion": search.Resource.GroupVersion().String(),
		"kind":       search.Kind,
		"name":       found.Name,
		"uid":        string(found.UID),
	}
	return owner{key: search.Key(search.Namespace, found.Name), reference: reference}, nil
}

// attachTo returns objects with a reference to the owner on those in its namespace.
// If there is an obstacle, all get that instead.
func (o owner) attachTo(objects []*desired.Object) []*desired.Object {
	attached := slices.Clone(objects)
	for i, wanted := range objects {
		switch {
		case o.obstacle != "":
			attached[i] = wanted.WithObstacle(o.obstacle)
		case wanted.Unowned:
		case wanted.Removal == "" && wanted.Namespace == o.key.Namespace && wanted.Key != o.key:
			value, _ := object.OwnerReferencesPath.Get(wanted.Content)
			references, _ := value.([]any)
			content := object.OwnerReferencesPath.With(wanted.Content, append(slices.Clip(references), o.reference))
			attached[i] = wanted.WithManifest(desired.NewManifest(content))
		}
	}
	return attached
}
