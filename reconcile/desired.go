package reconcile

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/kube"
)

// key is an object's identity. It has no version: one object is served in several.
type key struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (k key) groupKind() schema.GroupKind { return schema.GroupKind{Group: k.Group, Kind: k.Kind} }
func (k key) String() string              { return printable.Object(k.Kind, k.Namespace, k.Name) }

func compareKeys(a, b key) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Kind, b.Kind), strings.Compare(a.Name, b.Name), strings.Compare(a.Group, b.Group))
}

var (
	namespaceKind   = schema.GroupKind{Kind: "Namespace"}
	serviceKind     = schema.GroupKind{Kind: "Service"}
	secretKind      = schema.GroupKind{Kind: "Secret"}
	clusterRoleKind = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}
	jobKind         = schema.GroupKind{Group: "batch", Kind: "Job"}
	crdKind         = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

type digest [16]byte

func digestOf(values ...any) digest {
	sum := sha256.Sum256(kube.JSON(values))
	return digest(sum[:len(digest{})])
}

// want is one object as one member should have it. Its object is shared and never changed.
type want struct {
	key
	form
	resource schema.GroupVersionResource
	place    string
	// obstacle says why the member cannot take the object at all.
	obstacle string
	// awaitsCRD marks an object whose kind the same plan defines.
	awaitsCRD bool
	// removal is set, and there is no object, if it should not exist.
	removal removal
	ignore  []string
	// undoing is the change that this reverses, in an undo.
	undoing *revisedEntry
}

func (w *want) path() string { return kube.Path(w.resource, w.Namespace, w.Name) }

func (w *want) gvk() schema.GroupVersionKind { return w.groupKind().WithVersion(w.resource.Version) }

func (w *want) ref() Ref {
	return Ref{APIVersion: w.resource.GroupVersion().String(), Kind: w.Kind, Namespace: w.Namespace, Name: w.Name}
}

// definedKinds reads the kinds that the CRDs among items would add.
func definedKinds(items []*item, into map[schema.GroupVersionKind]discovery.Kind) {
	for _, item := range items {
		if item.GroupVersionKind().GroupKind() != crdKind {
			continue
		}
		text := func(path ...string) string {
			value, _, _ := unstructured.NestedString(item.Unstructured.Object, path...) // the server judges the CRD
			return value
		}
		versions, _, _ := unstructured.NestedFieldNoCopy(item.Unstructured.Object, "spec", "versions")
		list, _ := versions.([]any)
		for _, entry := range list {
			version, _ := entry.(map[string]any)
			if name, _ := version["name"].(string); version["served"] == true {
				gv := schema.GroupVersion{Group: text("spec", "group"), Version: name}
				gvk := gv.WithKind(text("spec", "names", "kind"))
				into[gvk] = discovery.Kind{GroupVersionKind: gvk, Resource: gv.WithResource(text("spec", "names", "plural")), Namespaced: text("spec", "scope") == "Namespaced"}
			}
		}
	}
}

func newWant(item *item, catalog *discovery.Catalog, defined map[schema.GroupVersionKind]discovery.Kind) *want {
	gvk := item.GroupVersionKind()
	w := &want{place: item.Place()}
	kind, served := catalog.Kind(gvk)
	if !served {
		others := catalog.Versions(gvk.GroupKind())
		if kind, w.awaitsCRD = defined[gvk]; !w.awaitsCRD || len(others) > 0 || catalog.Support(gvk) == discovery.Unknown {
			w.obstacle, w.awaitsCRD = whyNotServed(catalog, gvk, w.awaitsCRD), false
			kind.Resource = gvk.GroupVersion().WithResource("")
			kind.Namespaced = len(others) == 0 || slices.ContainsFunc(others, func(k discovery.Kind) bool { return k.Namespaced })
		}
	}
	if w.resource = kind.Resource; kind.Namespaced {
		w.form = item.namespaced()
	} else {
		w.form = item.clusterWide()
	}
	w.key = key{gvk.Group, gvk.Kind, w.object.GetNamespace(), w.object.GetName()}
	return w
}

func whyNotServed(catalog *discovery.Catalog, gvk schema.GroupVersionKind, definedHere bool) string {
	switch support := catalog.Support(gvk); {
	case support == discovery.Unknown:
		return fmt.Sprintf("API group %s is unknown there: its discovery failed", gvk.GroupVersion())
	case definedHere:
		return fmt.Sprintf("%s is not served there until its CRD is updated; apply that, then plan again", gvk.GroupVersion())
	case support == discovery.OtherVersion:
		var versions []string
		for _, kind := range catalog.Versions(gvk.GroupKind()) {
			versions = append(versions, kind.GroupVersion().String())
		}
		return fmt.Sprintf("%s is not served there; use %s", gvk.GroupVersion(), strings.Join(versions, " or "))
	}
	return fmt.Sprintf("kind not served there: %s", discovery.Name(gvk))
}
