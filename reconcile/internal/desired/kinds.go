package desired

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/reconcile/internal/object"
)

// Kinds are those that one member serves, and those that the CRDs of the same plan would add.
type Kinds struct {
	catalog *discovery.Catalog
	defined map[schema.GroupVersionKind]discovery.Kind
}

// NewKinds starts from what a member serves.
func NewKinds(catalog *discovery.Catalog) *Kinds {
	return &Kinds{catalog: catalog, defined: map[schema.GroupVersionKind]discovery.Kind{}}
}

// Define adds the kinds that the CRDs among items serve. It is for the server to refuse a malformed CRD.
func (k *Kinds) Define(items ...*Item) {
	for _, item := range items {
		if item.source.GroupVersionKind().GroupKind() == object.CRDKind {
			k.defineCRD(item.source.Object)
		}
	}
}

func (k *Kinds) defineCRD(crd map[string]any) {
	value, _, _ := unstructured.NestedFieldNoCopy(crd, "spec", "versions")
	versions, _ := value.([]any)
	for _, entry := range versions {
		version, _ := entry.(map[string]any)
		if version["served"] != true {
			continue
		}
		groupVersion := schema.GroupVersion{
			Group:   object.StringAt(crd, "spec", "group"),
			Version: object.StringAt(version, "name"),
		}
		kind := discovery.Kind{
			GroupVersionKind: groupVersion.WithKind(object.StringAt(crd, "spec", "names", "kind")),
			Resource:         groupVersion.WithResource(object.StringAt(crd, "spec", "names", "plural")),
			Namespaced:       object.StringAt(crd, "spec", "scope") == "Namespaced",
		}
		k.defined[kind.GroupVersionKind] = kind
	}
}

// Resolve gives an item its address on the member, and the form that fits its scope.
func (k *Kinds) Resolve(item *Item) *Object {
	gvk := item.source.GroupVersionKind()
	resolved := &Object{Place: item.source.Place(), Sensitive: item.sensitive, Generated: item.generated, latest: item.latest}
	kind, served := k.catalog.Kind(gvk)
	switch {
	case served:
	case k.comesWithCRD(gvk):
		kind = k.defined[gvk]
		resolved.AwaitsCRD = true
	default:
		kind = k.guess(gvk)
		resolved.Obstacle = k.whyNotServed(gvk)
		resolved.KindMissing = k.mayBeAdded(gvk)
	}
	if kind.Namespaced {
		resolved.Manifest = item.namespaced()
	} else {
		resolved.Manifest = item.clusterScoped()
	}
	resolved.Resource = kind.Resource
	resolved.Key = object.Key{Group: gvk.Group, Kind: gvk.Kind, Namespace: resolved.namespace(), Name: item.source.GetName()}
	return resolved
}

// ResolveAgain returns a stored object as the member has it now, if its kind was missing when it was stored.
func (k *Kinds) ResolveAgain(stored *Object) *Object {
	if stored.Resource.Resource != "" || stored.Removal != "" {
		return stored
	}
	gvk := stored.GroupVersionKind()
	if kind, served := k.catalog.Kind(gvk); served {
		return stored.ServedAs(kind)
	}
	unserved := stored.WithObstacle(k.whyNotServed(gvk))
	unserved.KindMissing = k.mayBeAdded(gvk)
	return unserved
}

// mayBeAdded reports whether a kind that is not served is known to be missing, and is not one of Kubernetes itself.
func (k *Kinds) mayBeAdded(gvk schema.GroupVersionKind) bool {
	return object.IsCustom(gvk.GroupKind()) && k.catalog.Support(gvk) != discovery.Unknown
}

// comesWithCRD reports whether the plan defines a kind that the member is known to lack, at least in this version.
func (k *Kinds) comesWithCRD(gvk schema.GroupVersionKind) bool {
	_, defined := k.defined[gvk]
	return defined && k.catalog.Support(gvk) != discovery.Unknown
}

// guess describes a kind that is not served. It is taken for namespaced, unless its other versions are not.
func (k *Kinds) guess(gvk schema.GroupVersionKind) discovery.Kind {
	others := k.catalog.Versions(gvk.GroupKind())
	return discovery.Kind{
		Resource:   gvk.GroupVersion().WithResource(""),
		Namespaced: len(others) == 0 || slices.ContainsFunc(others, func(other discovery.Kind) bool { return other.Namespaced }),
	}
}

func (k *Kinds) whyNotServed(gvk schema.GroupVersionKind) string {
	support := k.catalog.Support(gvk)
	if support == discovery.Unknown {
		return fmt.Sprintf("API group %s is unknown there: its discovery failed", gvk.GroupVersion())
	}
	if support == discovery.OtherVersion {
		var versions []string
		for _, kind := range k.catalog.Versions(gvk.GroupKind()) {
			versions = append(versions, kind.GroupVersion().String())
		}
		return fmt.Sprintf("%s is not served there; use %s", gvk.GroupVersion(), strings.Join(versions, " or "))
	}
	return "kind not served there: " + discovery.Name(gvk)
}
