package desired

import (
	"cmp"
	"slices"

	"fleetdeck/fleet"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
)

// This file adds the Namespaces of createNamespace to the targets of one member.

// addNamespaces gives each Namespace that is asked for, and that no manifest defines, to the first bundle in order that asks.
func addNamespaces(targets []*Target) {
	asking := slices.DeleteFunc(slices.Clone(targets), func(target *Target) bool { return !asksForNamespace(target) })
	slices.SortStableFunc(asking, compareTiers)
	for _, target := range asking {
		namespace := newUnownedNamespace(target.Render.Namespace)
		if !slices.ContainsFunc(targets, func(other *Target) bool { return hasObject(other, namespace.Key) }) {
			target.Objects = slices.Insert(target.Objects, 0, namespace)
		}
	}
}

// asksForNamespace is false where the bundle has nothing to put on the member.
func asksForNamespace(target *Target) bool {
	shouldExist := func(wanted *Object) bool { return wanted.Removal == "" }
	return target.Bundle.CreateNamespace && (target.Release != nil || slices.ContainsFunc(target.Objects, shouldExist))
}

// namespacesOf returns what a bundle's namespace comes to under each name of a cluster. It reads no file.
func namespacesOf(bundle *Bundle, aliases []*fleet.Member) []string {
	c := &chooser{bundle: bundle, names: inOrderOfPreference(aliases, bundle.Members), overrides: bundle.overridesFor(aliases)}
	var namespaces []string
	for _, alias := range aliases {
		values, _ := c.variablesOf(alias)
		if namespace, fault := values.Text(bundle.Namespace); fault == nil {
			namespaces = append(namespaces, cmp.Or(namespace, "default"))
		}
	}
	return namespaces
}

func hasObject(target *Target, key object.Key) bool {
	return slices.ContainsFunc(target.Objects, func(wanted *Object) bool { return wanted.Key == key })
}

func newUnownedNamespace(name string) *Object {
	kind := object.NamespaceKind.Kind
	return &Object{
		Address:  object.Address{Key: object.Key{Kind: kind, Name: name}, Resource: kube.Core("namespaces")},
		Manifest: NewManifest(map[string]any{"apiVersion": "v1", "kind": kind, "metadata": map[string]any{"name": name}}),
		Place:    "createNamespace",
		Unowned:  true,
	}
}
