package diff

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// namesakes are the bundles that have the same name as one bundle, and another state namespace.
// Their objects carry the same label, so only the inventories tell whose they are.
type namesakes struct {
	client    kube.Client
	bundle    *desired.Bundle
	inventory *store.Inventory

	read sync.Once
	// others are their inventories, by namespace.
	others map[string]*store.Inventory
	err    error
}

// holderOf says that an object is or may be a namesake's, or returns "". It sends
// requests only for an object that has the bundle's label and is not in its inventory.
func (n *namesakes) holderOf(ctx context.Context, key object.Key, live *unstructured.Unstructured) string {
	name := n.bundle.Name
	hasOurMarks := name != "" && live.GetLabels()[object.BundleLabel] == name && object.WasWrittenByUs(live)
	saysWhoseItIs := live.GetAnnotations()[object.StateNamespaceAnnotation] != ""
	if !hasOurMarks || saysWhoseItIs || n.inventory.Entry(key).Owns(live, name) {
		return ""
	}
	n.read.Do(func() { n.others, n.err = store.ReadOtherInventories(ctx, n.client, LocationOf(n.bundle)) })
	for namespace, inventory := range n.others {
		if inventory.Entry(key).Owns(live, name) {
			return "belongs to bundle " + name + " of state namespace " + namespace
		}
	}
	if n.err != nil {
		return "is not in the inventory, and may belong to a bundle " + name + " of another state namespace"
	}
	return ""
}

// withStateNamespace marks an object that is taken from a namesake, whose inventory still lists it. The mark then stays.
func withStateNamespace(
	content map[string]any, bundle *desired.Bundle, live *unstructured.Unstructured, namesake string,
) map[string]any {
	path := annotationPath(object.StateNamespaceAnnotation)
	_, marked := path.Get(live.Object)
	needsNoMark := !marked && namesake == ""
	if bundle.Name == "" || needsNoMark {
		return content
	}
	return path.With(content, bundle.RecordNamespace())
}
