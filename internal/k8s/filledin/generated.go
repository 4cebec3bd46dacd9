// Package filledin knows what API servers and Kubernetes' own controllers fill into an object, and takes it out again.
package filledin

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
)

var (
	clusterIPPath       = fields.Named("spec", "clusterIP")
	clusterIPsPath      = fields.Named("spec", "clusterIPs")
	healthCheckPortPath = fields.Named("spec", "healthCheckNodePort")
	portsPath           = fields.Named("spec", "ports")
	nodeNamePath        = fields.Named("spec", "nodeName")
	ownerUIDs           = fields.MustParse("metadata.ownerReferences[*].uid")
)

// WithoutGenerated returns an object's content without the values that a server generates for each object and each dry-run,
// such as a cluster IP. chosen returns the fields that someone set on purpose, which stay. It is called only for a few kinds.
func WithoutGenerated(kind schema.GroupKind, state map[string]any, chosen func() map[string]any) map[string]any {
	content := fields.Content(state)
	switch kind.String() {
	case "Service":
		return WithoutAllocated(content, chosen())
	case "Job.batch":
		return fields.Content(fields.WithoutJobUID(content))
	case "Pod":
		if !SetsValue(chosen(), nodeNamePath) {
			content = nodeNamePath.Without(content)
		}
		return withoutTokenVolume(content)
	}
	return content
}

// WithoutOwnerUIDs removes the UIDs from an object's owner references, since they differ on every cluster.
func WithoutOwnerUIDs(content map[string]any) map[string]any {
	return fields.WithoutAll(content, ownerUIDs.Expand(content))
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
			if strings.HasPrefix(textAt(item, "name"), "kube-api-access-") {
				pod = path.Without(pod)
			}
		}
	}
	return pod
}

// IsHeadless reports whether a Service has no address of its own.
func IsHeadless(service map[string]any) bool {
	address, _ := clusterIPPath.Get(service)
	return address == "None"
}

// WithoutAllocated drops the addresses and node ports that a server picks for a Service,
// unless the manifest, which may be nil, sets them. They differ on every member and in every dry-run.
func WithoutAllocated(service, manifest map[string]any) map[string]any {
	paths := []fields.Path{clusterIPsPath, healthCheckPortPath}
	if !IsHeadless(service) {
		paths = append(paths, clusterIPPath)
	}
	for _, path := range paths {
		if !SetsValue(manifest, path) {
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
		return string(kube.JSON(port["port"])) + strings.TrimPrefix(textAt(port, "protocol"), "TCP")
	}
	value, _ := portsPath.Get(manifest)
	ports, _ := value.([]any)
	return slices.ContainsFunc(ports, func(entry any) bool {
		candidate, _ := entry.(map[string]any)
		return identity(candidate) == identity(port) && SetsValue(candidate, fields.Named("nodePort"))
	})
}

// SetsValue reports whether a manifest has a value at a path.
// It is false for a blank too, which charts often write to leave a value to the server.
func SetsValue(manifest map[string]any, path fields.Path) bool {
	value, _ := path.Get(manifest)
	return value != nil && value != "" && value != int64(0)
}

// textAt returns the text at a path of an object, or "" if there is none.
func textAt(content map[string]any, path ...string) string {
	text, _, _ := unstructured.NestedString(content, path...) // a value of another type is no text
	return text
}
