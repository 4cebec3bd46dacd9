package testbed

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/dev/sandbox"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
)

// Missing is what Field gives for an object or a field that is not there.
const Missing = "<missing>"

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

// Delete removes an object.
func (c Cluster) Delete(path string) {
	c.t.Helper()
	_, err := c.Client.Do(context.Background(), kube.Request{Method: http.MethodDelete, Path: path, Query: url.Values{"propagationPolicy": {"Background"}}})
	Check(c.t, err)
}

// Object returns nil for one that does not exist.
func (c Cluster) Object(path string) *unstructured.Unstructured {
	c.t.Helper()
	object, err := c.Client.Get(context.Background(), path)
	Check(c.t, err)
	return object
}

// Field prints one field of a live object.
func (c Cluster) Field(path, field string) string {
	c.t.Helper()
	parsed, err := fields.Parse(field)
	Check(c.t, err)
	if object := c.Object(path); object != nil {
		if value, found := parsed.Get(object.Object); found {
			return fmt.Sprint(value)
		}
	}
	return Missing
}

// Expect ends the test unless a field of a live object prints as want.
func (c Cluster) Expect(path, field, want string) {
	c.t.Helper()
	if got := c.Field(path, field); got != want {
		c.t.Fatalf("%s: %s of %s is %s, want %s", c.Name, field, path, got, want)
	}
}

// Requests returns a function that lists what fleetdeck has asked since, about paths that hold part.
func (c Cluster) Requests(part string) func(keep func(sandbox.Event) bool) []string {
	c.t.Helper()
	_, from, err := c.Audit(-1)
	Check(c.t, err)
	return func(keep func(sandbox.Event) bool) (requests []string) {
		c.t.Helper()
		events, _, err := c.Audit(from)
		Check(c.t, err)
		for _, event := range events {
			if event.UserAgent == "fleetdeck" && strings.Contains(event.RequestURI, part) && keep(event) {
				path, _, _ := strings.Cut(event.RequestURI, "?")
				requests = append(requests, event.Verb+" "+path)
			}
		}
		return requests
	}
}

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

// ConfigMap is the path of one.
func (s Space) ConfigMap(name string) string { return s.Core("configmaps", name) }

// Deployment is the path of one.
func (s Space) Deployment(name string) string {
	return "/apis/apps/v1/namespaces/" + string(s) + "/deployments/" + name
}

// In writes the namespace into manifests that have one metadata line each.
func (s Space) In(manifests string) string {
	return strings.ReplaceAll(manifests, "\nmetadata: {", "\nmetadata: {namespace: "+string(s)+", ")
}

// Image is the path of the image in a Deployment's manifest.
const Image = "spec.template.spec.containers[name=web].image"

// Namespace returns a manifest.
func Namespace(name string) string {
	return "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: " + name + "}\n"
}

// ConfigMap returns a manifest with one key, "value".
func ConfigMap(name, value string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {value: %q}\n", name, value)
}

// Secret returns a manifest with stringData, given as the inside of a flow mapping.
func Secret(name, data string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: Secret\nmetadata: {name: %s}\nstringData: {%s}\n", name, data)
}

// Deployment returns a manifest. Each of more is a further field of its container.
func Deployment(name, image string, more ...string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: 2
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      containers:
      - {%[2]s}
`, name, strings.Join(append([]string{"name: web", fmt.Sprintf("image: %q", image)}, more...), ", "))
}

// Annotated adds one annotation to a manifest from this package.
func Annotated(manifest, key, value string) string {
	return strings.Replace(manifest, "\nmetadata: {", fmt.Sprintf("\nmetadata: {annotations: {%q: %q}, ", key, value), 1)
}

// CRD returns the manifest of a namespaced kind Widget in versions v1 and v2.
func CRD(group string) string {
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, schema: &schema {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
  - {name: v2, served: true, storage: false, schema: *schema}
`, group)
}

// CRDPath is the path of what CRD defines.
func CRDPath(group string) string {
	return "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets." + group
}

// Widget returns a manifest of the kind that CRD defines.
func Widget(apiVersion, name string, size int) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: Widget\nmetadata: {name: %s}\nspec: {size: %d}\n", apiVersion, name, size)
}
