package testbed

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/dev/sandbox"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
)

// Missing is what Field gives for an object or a field that is not there.
const Missing = "<missing>"

// Cluster is a shared server, seen from one test. Its methods end that test on an error.
type Cluster struct {
	*sandbox.Server
	t testing.TB
}

// Apply writes manifests as another tool would.
func (c Cluster) Apply(manager, text string) {
	c.t.Helper()
	Check(c.t, c.Server.Apply(context.Background(), manager, text))
}

// Edit changes a built-in object as `kubectl patch` does.
func (c Cluster) Edit(manager, path, patch string) {
	c.t.Helper()
	Check(c.t, c.Patch(context.Background(), manager, path, types.StrategicMergePatchType, patch))
}

// Delete removes an object, and leaves its dependents to the garbage collector.
func (c Cluster) Delete(path string) {
	c.t.Helper()
	request := kube.Request{Method: http.MethodDelete, Path: path, Query: url.Values{"propagationPolicy": {"Background"}}}
	_, err := c.Client.Do(context.Background(), request)
	Check(c.t, err)
}

// Object reads a live object. It returns nil for one that does not exist.
func (c Cluster) Object(path string) *unstructured.Unstructured {
	c.t.Helper()
	object, err := c.Client.Get(context.Background(), path)
	Check(c.t, err)
	return object
}

// Names lists the names of the objects in a collection.
func (c Cluster) Names(collection string) []string {
	c.t.Helper()
	page, err := c.Client.ListMetadata(context.Background(), collection, nil)
	Check(c.t, err)
	var names []string
	for _, item := range page.Items {
		names = append(names, item.Name)
	}
	return names
}

// Field prints one field of a live object.
func (c Cluster) Field(path, field string) string {
	c.t.Helper()
	parsed, err := fields.Parse(field)
	Check(c.t, err)
	object := c.Object(path)
	if object == nil {
		return Missing
	}
	value, found := parsed.Get(object.Object)
	if !found {
		return Missing
	}
	return fmt.Sprint(value)
}

// Expect ends the test unless a field of a live object prints as want.
func (c Cluster) Expect(path, field, want string) {
	c.t.Helper()
	Check(c.t, c.compareField(path, field, want))
}

// Await waits until a field of a live object prints as want.
func (c Cluster) Await(path, field, want string) {
	c.t.Helper()
	Eventually(c.t, func() error { return c.compareField(path, field, want) })
}

func (c Cluster) compareField(path, field, want string) error {
	c.t.Helper()
	if got := c.Field(path, field); got != want {
		return fmt.Errorf("%s: %s of %s is %s, want %s", c.Name, field, path, got, want)
	}
	return nil
}

// HoldPods keeps new pods from Space.Holdable manifests pending, until ReleasePods. Those that already run go on.
// It needs a cluster with controllers.
func (c Cluster) HoldPods(space Space) {
	c.t.Helper()
	c.Edit("test", sandbox.NodePath, fmt.Sprintf(`{"metadata":{"labels":{%q:null}}}`, space))
}

// ReleasePods lets the scheduler place the pods from Space.Holdable manifests.
func (c Cluster) ReleasePods(space Space) {
	c.t.Helper()
	c.Edit("test", sandbox.NodePath, fmt.Sprintf(`{"metadata":{"labels":{%q:%q}}}`, space, releasedLabelValue))
}

// Requests returns a function that lists the requests that fleetdeck has sent since, each as its verb and path.
// It lists those whose URI holds part, and that keep accepts. Of the requests that only read, it knows just those
// of the user "operator".
func (c Cluster) Requests(part string) func(keep func(sandbox.Event) bool) []string {
	c.t.Helper()
	_, from, err := c.Audit(-1)
	Check(c.t, err)
	return func(keep func(sandbox.Event) bool) []string {
		c.t.Helper()
		events, _, err := c.Audit(from)
		Check(c.t, err)
		var requests []string
		for _, event := range events {
			if event.UserAgent == "fleetdeck" && strings.Contains(event.RequestURI, part) && keep(event) {
				path, _, _ := strings.Cut(event.RequestURI, "?")
				requests = append(requests, event.Verb+" "+path)
			}
		}
		return requests
	}
}

// Link puts a network that the test controls in front of the cluster.
func (c Cluster) Link(roundTrip time.Duration) *sandbox.Link {
	c.t.Helper()
	link, err := sandbox.NewLink(c.Address, roundTrip)
	Check(c.t, err)
	c.t.Cleanup(link.Close)
	return link
}

// Through returns a context, named as the cluster, whose requests pass an interceptor.
func (c Cluster) Through(intercept sandbox.Interceptor) sandbox.Context {
	c.t.Helper()
	proxy, err := c.Proxy(intercept)
	Check(c.t, err)
	c.t.Cleanup(func() {
		proxy.CloseClientConnections()
		proxy.Close()
	})
	return sandbox.Context{Name: c.Name, Address: proxy.Listener.Addr().String()}
}

// RefuseAggregatedDiscovery is for an interceptor. It has a server of any version answer as 1.24 does,
// so that a client must ask for each API group on its own.
func RefuseAggregatedDiscovery(request *http.Request) {
	if request.URL.Path == "/api" || request.URL.Path == "/apis" {
		request.Header.Set("Accept", "application/json")
	}
}

// WithQuietWatches has each watch stay open without an event, so that what other tests do cannot be heard.
func WithQuietWatches(intercept sandbox.Interceptor) sandbox.Interceptor {
	return func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if !request.URL.Query().Has("watch") {
			intercept(w, request, server)
			return
		}
		_ = http.NewResponseController(w).Flush() // the client may have gone
		<-request.Context().Done()
	}
}

// IsWrite is for an interceptor. It reports whether a request could change something.
func IsWrite(request *http.Request) bool {
	return request.Method != http.MethodGet && !request.URL.Query().Has("dryRun")
}

// Partition returns a further cluster on the same server, with its own identity, nodes and namespaces.
// Partitions can each hold their own object of one namespace and name. See sandbox.Partition for what they share.
func (c Cluster) Partition(name string) Cluster {
	c.t.Helper()
	partition, err := sandbox.NewPartition(c.t.Context(), c.Server, name)
	Check(c.t, err)
	c.t.Cleanup(partition.Close)
	return Cluster{Server: partition.Server, t: c.t}
}

// Node adds one to a cluster that has no controllers. It goes with the test.
func (c Cluster) Node() Node {
	c.t.Helper()
	kubelet, err := sandbox.NewKubelet(c.t.Context(), c.Server, Unique())
	Check(c.t, err)
	c.t.Cleanup(func() {
		kubelet.Close()
		c.Delete("/api/v1/nodes/" + kubelet.Node)
	})
	return Node{Kubelet: kubelet, cluster: c, t: c.t}
}

// WithoutLogs lets the user "viewer" read the pods and the Services of a namespace, but no log.
// It returns a context of that user, named as the cluster.
func (c Cluster) WithoutLogs(space Space) sandbox.Context {
	c.t.Helper()
	c.Apply("test", fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: %[1]s, name: pods},
  rules: [{apiGroups: [""], resources: [pods, services], verbs: [get, list, watch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: %[1]s, name: pods},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pods}, subjects: [{kind: User, name: viewer}]}`, space))
	return sandbox.Context{Name: c.Name, Address: c.Address, User: "viewer"}
}
