package sandbox_test

import (
	"fmt"
	"net/url"
	"os"
	"testing"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

// onControllers runs a test in a new namespace, on the newest and on the oldest cluster with controllers.
func onControllers(t *testing.T, test func(t *testing.T, c Cluster, space Space)) {
	t.Helper()
	t.Parallel()
	OnNewestAndOldest(t, func(t *testing.T, name string) {
		t.Parallel()
		c := WithControllers(t, name)
		test(t, c, NewSpace(c))
	})
}

// awaitPods waits until a namespace has count pods, and returns their paths.
func awaitPods(t *testing.T, c Cluster, space Space, count int) []string {
	t.Helper()
	var paths []string
	Eventually(t, func() error {
		paths = nil
		for _, name := range c.Names(space.Pods()) {
			paths = append(paths, space.Core("pods", name))
		}
		return Equal(len(paths), fmt.Sprint(count))
	})
	return paths
}

func TestADeploymentBecomesAvailable(t *testing.T) {
	onControllers(t, func(t *testing.T, c Cluster, space Space) {
		c.Apply("test", space.In(Deployment("web", "web:1")))
		c.Await(space.Deployment("web"), "status.availableReplicas", "2")
		for _, pod := range awaitPods(t, c, space, 2) {
			c.Expect(pod, "spec.nodeName", sandbox.NodeName)
			c.Expect(pod, "status.podIP", Missing)
		}
	})
}

// The node watches in this way. Where that fails, pods still start, but ever later.
func TestAWatchWithoutAResourceVersionWorks(t *testing.T) {
	onControllers(t, func(t *testing.T, c Cluster, _ Space) {
		query := url.Values{"watch": {"true"}, "timeoutSeconds": {"1"}}
		response, err := c.Client.Do(t.Context(), kube.Request{Path: "/api/v1/nodes", Query: query})
		Check(t, err)
		Check(t, Contains(string(response.Body), `"type":"ADDED"`, sandbox.NodeName))
	})
}

func TestHeldPodsStartWhenReleased(t *testing.T) {
	onControllers(t, func(t *testing.T, c Cluster, space Space) {
		c.Apply("test", space.In(space.Holdable(Deployment("web", "web:1"))))
		for _, pod := range awaitPods(t, c, space, 2) {
			c.Await(pod, "status.conditions[type=PodScheduled].reason", "Unschedulable")
		}
		c.ReleasePods(space)
		c.Await(space.Deployment("web"), "status.availableReplicas", "2")
	})
}

func TestAJobCompletesOrFails(t *testing.T) {
	onControllers(t, func(_ *testing.T, c Cluster, space Space) {
		c.Apply("test", space.In(Job("good", "job:1")+Job("bad", CrashingImage)))
		c.Await(space.Job("good"), "status.conditions[type=Complete].status", "True")
		c.Await(space.Job("bad"), "status.conditions[type=Failed].status", "True")
	})
}

func TestAPodCrashLoopsAndHasLogs(t *testing.T) {
	onControllers(t, func(t *testing.T, c Cluster, space Space) {
		c.Apply("test", space.In(Deployment("web", CrashingImage)))
		pod := awaitPods(t, c, space, 2)[0]
		c.Await(pod, "status.containerStatuses[0].state.waiting.reason", "CrashLoopBackOff")
		c.Expect(pod, "status.conditions[type=Ready].status", "False")
		for previous, want := range map[string]string{"false": sandbox.CurrentLog, "true": sandbox.PreviousLog} {
			response, err := c.Client.Do(t.Context(), kube.Request{Path: pod + "/log", Query: url.Values{"previous": {previous}}})
			Check(t, err)
			Check(t, Equal(string(response.Body), want+"\n"))
		}
	})
}

func TestTheGarbageCollectorRemovesDependents(t *testing.T) {
	onControllers(t, func(t *testing.T, c Cluster, space Space) {
		c.Apply("test", space.In(Deployment("web", "web:1")))
		awaitPods(t, c, space, 2)
		c.Delete(space.Deployment("web"))
		awaitPods(t, c, space, 0)
	})
}

func TestANamespaceGoesWithItsContents(t *testing.T) {
	onControllers(t, func(_ *testing.T, c Cluster, space Space) {
		c.Apply("test", space.In(ConfigMap("a", "1")))
		c.Delete(space.Path())
		c.Await(space.Path(), "kind", Missing)
		c.Expect(space.ConfigMap("a"), "kind", Missing)
	})
}

// headlessWebhook has the pods of the Deployment web validate the Secrets of one namespace.
const headlessWebhook = `---
apiVersion: v1
kind: Service
metadata: {namespace: %[1]s, name: web}
spec: {clusterIP: None, selector: {app: web}, ports: [{port: 443}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: secrets.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: %[1]s, name: web}}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE]}]
`

// The Service is headless, so that the test dials nothing even if it fails: a server that goes by cluster IPs
// answers that it "cannot route to service with ClusterIP None".
func TestAWebhookIsLookedForAtItsEndpointsAndHasNone(t *testing.T) {
	onControllers(t, func(t *testing.T, c Cluster, space Space) {
		c.Apply("test", space.In(Deployment("web", "web:1"))+fmt.Sprintf(headlessWebhook, space))
		c.Await(space.Deployment("web"), "status.availableReplicas", "2")
		Eventually(t, func() error {
			err := c.Server.Apply(t.Context(), "test", space.In(Secret(Unique(), "a: b")))
			return Contains(err, `no endpoints available for service "web"`)
		})
	})
}

func TestAPlainClusterIsAnotherOneAndHasNoNode(t *testing.T) {
	t.Parallel()
	space := NewSpace(WithControllers(t, "eu"))
	plain := Get(t, "eu")
	plain.Expect(space.Path(), "kind", Missing)
	plain.Expect(sandbox.NodePath, "kind", Missing)
}
