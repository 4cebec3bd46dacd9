package watch

import (
	"net/url"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
)

// maxNamespaces is over how many namespaces a kind may be spread before it is read cluster-wide.
const maxNamespaces = 3

// Area is what one list or watch request covers.
type Area struct {
	Resource schema.GroupVersionResource
	Kind     string
	// Namespace and Name are empty for all.
	Namespace string
	Name      string
}

// Path returns the path of the area's collection.
func (a Area) Path() string { return kube.Path(a.Resource, a.Namespace, "") }

// GroupVersionKind returns the kind of the area's objects.
func (a Area) GroupVersionKind() schema.GroupVersionKind {
	return a.Resource.GroupVersion().WithKind(a.Kind)
}

// Key identifies one of the area's objects.
func (a Area) Key(namespace, name string) object.Key {
	return object.Key{Group: a.Resource.Group, Kind: a.Kind, Namespace: namespace, Name: name}
}

// Query narrows a request to the area, and to a label selector if there is one.
func (a Area) Query(labelSelector string) url.Values {
	query := url.Values{}
	if labelSelector != "" {
		query = kube.Labelled(labelSelector)
	}
	if a.Name != "" {
		query.Set("fieldSelector", fields.OneTermEqualSelector("metadata.name", a.Name).String())
	}
	return query
}

// Search is an area in which every object that matches a label selector matters, known or not.
type Search struct {
	Area
	// Selector matches all if it is empty.
	Selector string
}

// Areas covers objects with few requests, and returns the objects in each area. A kind that
// is spread over many namespaces is covered cluster-wide, unless refused is true for that area.
func Areas(objects []object.Address, refused func(Area) bool) map[Area][]object.Key {
	byNamespace := map[Area][]object.Key{}
	namespaceCount := map[schema.GroupVersionResource]int{}
	for _, address := range objects {
		area := Area{Resource: address.Resource, Kind: address.Kind, Namespace: address.Namespace}
		if len(byNamespace[area]) == 0 {
			namespaceCount[area.Resource]++
		}
		byNamespace[area] = append(byNamespace[area], address.Key)
	}
	areas := map[Area][]object.Key{}
	for area, keys := range byNamespace {
		clusterWide := Area{Resource: area.Resource, Kind: area.Kind}
		if namespaceCount[area.Resource] > maxNamespaces && !refused(clusterWide) {
			area = clusterWide
		} else if len(keys) == 1 {
			area.Name = keys[0].Name
		}
		areas[area] = append(areas[area], keys...)
	}
	return areas
}
