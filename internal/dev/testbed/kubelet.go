package testbed

import (
	"fmt"
	"strings"
	"testing"

	"fleetdeck/internal/dev/sandbox"
)

// nodePod takes the namespace, the name, the value of the label app, the node and the containers.
const nodePod = `{apiVersion: v1, kind: Pod, metadata: {namespace: %s, name: %s, labels: {app: %s}},
  spec: {nodeName: %s, containers: [%s]}}`

// Node is a node of one test, whose containers log what the test tells them to. Its methods end that test on an error.
type Node struct {
	*sandbox.Kubelet
	cluster Cluster
	t       testing.TB
}

// Run creates a pod with the label app, starts its containers, and returns the first of them.
func (n Node) Run(space Space, app, pod string, containers ...string) *sandbox.Container {
	n.t.Helper()
	var specs []string
	for _, name := range containers {
		specs = append(specs, fmt.Sprintf("{name: %s, image: %[1]s}", name))
		n.Container(string(space), pod, name)
	}
	n.cluster.Apply("test", fmt.Sprintf(nodePod, space, pod, app, n.Node, strings.Join(specs, ", ")))
	n.Report(space, pod)
	return n.Container(string(space), pod, containers[0])
}

// Report writes the states of a pod's containers into its status.
func (n Node) Report(space Space, pod string) {
	n.t.Helper()
	Check(n.t, n.ReportStatus(n.t.Context(), string(space), pod))
}

// AwaitStreams waits until so many requests for logs are open.
func (n Node) AwaitStreams(want int) {
	n.t.Helper()
	Eventually(n.t, func() error {
		if got := n.Streams(); got != want {
			return fmt.Errorf("%s: %d streams of logs are open, want %d", n.cluster.Name, got, want)
		}
		return nil
	})
}

// PodService returns the manifest of a Service that selects the pods of an app. Unlike a workload's, they need no owner.
func PodService(app string) string {
	const manifest = "---\napiVersion: v1\nkind: Service\nmetadata: {name: %s}\nspec: {clusterIP: None, selector: {app: %[1]s}}\n"
	return fmt.Sprintf(manifest, app)
}
