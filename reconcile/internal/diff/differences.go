package diff

import (
	"slices"
	"strings"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

var (
	statusPath     = fields.Named("status")
	replicasPath   = fields.Named("spec", "replicas")
	clusterIPPath  = fields.Named("spec", "clusterIP")
	clusterIPsPath = fields.Named("spec", "clusterIPs")
	portsPath      = fields.Named("spec", "ports")
	nodeNamePath   = fields.Named("spec", "nodeName")
)

// differencesOf compares two states of an object, without what would differ on every member.
func differencesOf(wanted *desired.Object, before, after map[string]any) []fields.Difference {
	if _, owned := object.OwnerReferencesPath.Get(before); !owned {
		after = withoutOwnerUIDs(after)
	}
	if wanted.GroupKind() == object.ServiceKind && isHeadless(after) {
		before = withoutAllocated(before, nil) // the address that it gives up is another on each member
	}
	// A note tells of kubectl's copy of the manifest.
	before = object.LastAppliedPath.Without(before)
	after = object.LastAppliedPath.Without(after)
	return fields.Compare(withoutGenerated(wanted, before), withoutGenerated(wanted, after))
}

// withoutGenerated returns the content of one state of an object,
// less what a server makes up anew for each object and each dry-run.
func withoutGenerated(wanted *desired.Object, state map[string]any) map[string]any {
	content := fields.Content(state)
	switch wanted.GroupKind() {
	case object.ServiceKind:
		return withoutAllocated(content, chosenFields(wanted))
	case object.JobKind:
		return fields.Content(fields.WithoutJobUID(content))
	case object.PodKind:
		if !setsValue(chosenFields(wanted), nodeNamePath) {
			content = nodeNamePath.Without(content)
		}
		return withoutTokenVolume(content)
	}
	return content
}

// chosenFields are those that someone asked for: the manifest or, for an undo, all that had a manager.
func chosenFields(wanted *desired.Object) map[string]any {
	if wanted.RestoresWhole() {
		return fields.UnionOf(fields.Managers(wanted.Undo.Object)).Extract(wanted.Undo.Object)
	}
	return wanted.Content
}

var tokenVolumeUses = []fields.Path{
	fields.MustParse("spec.volumes[*]"),
	fields.MustParse("spec.containers[*].volumeMounts[*]"),
	fields.MustParse("spec.initContainers[*].volumeMounts[*]"),
}

// withoutTokenVolume drops the volume of a Pod's service account, which has a random name.
func withoutTokenVolume(pod map[string]any) map[string]any {
	for _, pattern := range tokenVolumeUses {
		for _, path := range slices.Backward(pattern.Expand(pod)) {
			value, _ := path.Get(pod)
			item, _ := value.(map[string]any)
			if strings.HasPrefix(object.StringAt(item, "name"), "kube-api-access-") {
				pod = path.Without(pod)
			}
		}
	}
	return pod
}

func isHeadless(service map[string]any) bool {
	address, _ := clusterIPPath.Get(service)
	return address == "None"
}

// withoutAllocated drops the addresses and node ports that a server picks for a Service,
// unless the manifest, which may be nil, sets them. They differ on every member and in every dry-run.
func withoutAllocated(service, manifest map[string]any) map[string]any {
	paths := []fields.Path{clusterIPsPath, fields.Named("spec", "healthCheckNodePort")}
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
		if port, _ := entry.(map[string]any); !setsNodePort(manifest, port) {
			nodePort := append(slices.Clip(portsPath), fields.Step{InList: true, Index: i}, fields.Step{Name: "nodePort"})
			service = nodePort.Without(service)
		}
	}
	return service
}

// setsNodePort reports whether a manifest chooses the node port of one of a Service's ports.
func setsNodePort(manifest, port map[string]any) bool {
	identity := func(port map[string]any) string {
		return string(kube.JSON(port["port"])) + strings.TrimPrefix(object.StringAt(port, "protocol"), "TCP")
	}
	value, _ := portsPath.Get(manifest)
	ports, _ := value.([]any)
	return slices.ContainsFunc(ports, func(entry any) bool {
		candidate, _ := entry.(map[string]any)
		return identity(candidate) == identity(port) && setsValue(candidate, fields.Named("nodePort"))
	})
}

// setsValue is false for a blank too, which charts often write to leave a value to the server.
func setsValue(manifest map[string]any, path fields.Path) bool {
	value, _ := path.Get(manifest)
	return value != nil && value != "" && value != int64(0)
}
