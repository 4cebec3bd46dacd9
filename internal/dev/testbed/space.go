package testbed

import (
	"fmt"
	"strings"

	"fleetdeck/internal/k8s/kube"
)

// releasedLabelValue is the value of the node label that holdable pods need.
const releasedLabelValue = "released"

// Space is a namespace of one test. Its methods give paths in it.
type Space string

// NewSpace creates a namespace on each cluster.
func NewSpace(clusters ...Cluster) Space {
	name := Unique()
	for _, c := range clusters {
		c.t.Helper()
		c.Apply("test", Namespace(name))
	}
	return Space(name)
}

// Core is the path of an object of the core group.
func (s Space) Core(resource, name string) string {
	return kube.Path(kube.Core(resource), string(s), name)
}

// Path is the path of the namespace itself.
func (s Space) Path() string { return "/api/v1/namespaces/" + string(s) }

// ConfigMap is the path of one.
func (s Space) ConfigMap(name string) string { return s.Core("configmaps", name) }

// Deployment is the path of one.
func (s Space) Deployment(name string) string {
	return "/apis/apps/v1/namespaces/" + string(s) + "/deployments/" + name
}

// Job is the path of one.
func (s Space) Job(name string) string {
	return "/apis/batch/v1/namespaces/" + string(s) + "/jobs/" + name
}

// Pods is the path of the collection.
func (s Space) Pods() string { return s.Core("pods", "") }

// Holdable changes a Deployment or Job manifest from this package, so that the test decides when its pods start.
// They need a node label named as the namespace, and so are pending until Cluster.ReleasePods.
func (s Space) Holdable(manifest string) string {
	const containers = "      containers:"
	selector := fmt.Sprintf("      nodeSelector: {%s: %s}\n", s, releasedLabelValue)
	return strings.Replace(manifest, containers, selector+containers, 1)
}

// In writes the namespace into manifests that have one metadata line each.
func (s Space) In(manifests string) string {
	return strings.ReplaceAll(manifests, "\nmetadata: {", "\nmetadata: {namespace: "+string(s)+", ")
}
