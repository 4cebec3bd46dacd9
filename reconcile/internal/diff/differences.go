package diff

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

var (
	clusterIPPath = fields.Named("spec", "clusterIP")
	portsPath     = fields.Named("spec", "ports")
)

// differencesOf compares two states of an object, without what would differ on every member.
func differencesOf(wanted *desired.Object, before, after map[string]any) []fields.Difference {
	if _, owned := object.OwnerReferencesPath.Get(before); !owned {
		after = withoutOwnerUIDs(after)
	}
	before = fields.Content(before)
	after = fields.Content(after)
	if wanted.GroupKind() == object.ServiceKind {
		if isHeadless(after) {
			before = withoutAllocated(before, nil) // the address that it gives up is another on each member
		}
		before = withoutAllocated(before, wanted.Content)
		after = withoutAllocated(after, wanted.Content)
	}
	return fields.Compare(before, after)
}

// replacementDifferences compares live with a manifest, since no dry-run can show
// the result of a replace. It leaves out what the server will fill in again.
func replacementDifferences(wanted *desired.Object, live *unstructured.Unstructured, content map[string]any) []fields.Difference {
	managers := fields.Managers(live.Object)
	wasSetOnPurpose := func(path fields.Path) bool {
		return slices.ContainsFunc(managers, func(manager fields.Manager) bool {
			return (manager.Applies || isHandTool(manager)) && manager.Set.Holds(live.Object, path)
		})
	}
	return slices.DeleteFunc(differencesOf(wanted, live.Object, content), func(difference fields.Difference) bool {
		if list, isList := difference.To.([]any); isList && len(list) == 0 {
			return true
		}
		return difference.To == nil && !wasSetOnPurpose(difference.Path)
	})
}

func isHeadless(service map[string]any) bool {
	address, _ := clusterIPPath.Get(service)
	return address == "None"
}

// withoutAllocated drops the addresses and node ports that a server picks for a Service,
// unless the manifest, which may be nil, sets them. They differ on every member and in every dry-run.
func withoutAllocated(service, manifest map[string]any) map[string]any {
	paths := []fields.Path{fields.Named("spec", "clusterIPs"), fields.Named("spec", "healthCheckNodePort")}
	if !isHeadless(service) {
		paths = append(paths, clusterIPPath)
	}
	for _, path := range paths {
		if !setsValue(manifest, path) {
			service = path.Without(service)
		}
	}
	value, _ := portsPath.Get(service)
	ports, _ := value.([]any)
	for i, entry := range ports {
		port, _ := entry.(map[string]any)
		byNumber := fields.Step{InList: true, Keys: []fields.Key{{Name: "port", Value: string(kube.JSON(port["port"]))}}}
		if !setsValue(manifest, nodePortPath(byNumber)) {
			service = nodePortPath(fields.Step{InList: true, Index: i}).Without(service)
		}
	}
	return service
}

func nodePortPath(port fields.Step) fields.Path {
	return append(slices.Clip(portsPath), port, fields.Step{Name: "nodePort"})
}

// setsValue is false for a blank too, which charts often write to leave a value to the server.
func setsValue(manifest map[string]any, path fields.Path) bool {
	value, _ := path.Get(manifest)
	return value != nil && value != "" && value != int64(0)
}
