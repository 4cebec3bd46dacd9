package diff

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/filledin"
	"fleetdeck/reconcile/internal/object"
)

// allocation is something that only one object in a cluster can have at a time.
type allocation struct {
	// name reads as "node port 30080".
	name string
	// paths are where an object asks for it.
	paths []fields.Path
}

var (
	nodePortsPath     = fields.MustParse("spec.ports[*].nodePort")
	nodePortPaths     = []fields.Path{nodePortsPath, fields.MustParse("spec.healthCheckNodePort")}
	globalDefaultPath = fields.Named("globalDefault")
)

// allocationsOf returns those that a live object has, or that a manifest asks for.
func allocationsOf(state map[string]any) []allocation {
	kind := (&unstructured.Unstructured{Object: state}).GroupVersionKind().GroupKind()
	if isDefault, _ := globalDefaultPath.Get(state); isDefault == true && kind.String() == "PriorityClass.scheduling.k8s.io" {
		return []allocation{{name: "the global default", paths: []fields.Path{globalDefaultPath}}}
	}
	if kind != object.ServiceKind {
		return nil
	}
	var found []allocation
	for _, pattern := range nodePortPaths {
		for _, path := range pattern.Expand(state) {
			if port, _ := path.Get(state); filledin.SetsValue(state, path) {
				found = append(found, allocation{name: fmt.Sprint("node port ", port), paths: []fields.Path{path}})
			}
		}
	}
	addresses, _, _ := unstructured.NestedStringSlice(state, "spec", "clusterIPs") // a malformed one asks for none
	for _, address := range append(addresses, object.StringAt(state, "spec", "clusterIP")) {
		if address != "" && address != "None" {
			found = append(found, allocation{name: "address " + address, paths: []fields.Path{clusterIPPath, clusterIPsPath}})
		}
	}
	return found
}

func (a allocation) isAmong(others []allocation) bool {
	return slices.ContainsFunc(others, func(other allocation) bool { return other.name == a.name })
}

// withoutAllocations returns a manifest that does not ask for those that are taken, so that the server can try all the rest.
func withoutAllocations(content map[string]any, taken []allocation) map[string]any {
	var paths []fields.Path
	for _, asked := range allocationsOf(content) {
		if asked.isAmong(taken) {
			paths = append(paths, asked.paths...)
		}
	}
	return fields.WithoutAll(content, paths)
}
