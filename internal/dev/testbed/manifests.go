package testbed

import (
	"fmt"
	"strings"
)

// Image is the path of the image in a Deployment's manifest.
const Image = "spec.template.spec.containers[name=web].image"

// CrashingImage is an image whose pods crash-loop on a cluster with controllers, or fail if they are not to be restarted.
const CrashingImage = "web:crash"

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
	container := append([]string{"name: web", fmt.Sprintf("image: %q", image)}, more...)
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
`, name, strings.Join(container, ", "))
}

// Job returns a manifest. Its one pod is not restarted, and not tried again.
func Job(name, image string) string {
	return fmt.Sprintf(`---
apiVersion: batch/v1
kind: Job
metadata: {name: %[1]s}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
      - {name: %[1]s, image: %[2]q}
`, name, image)
}

// WithMetadata adds fields, given as the inside of a flow mapping, to the metadata of a manifest from this package.
func WithMetadata(manifest, fields string) string {
	return strings.Replace(manifest, "\nmetadata: {", "\nmetadata: {"+fields+", ", 1)
}

// Annotated adds one annotation to a manifest from this package.
func Annotated(manifest, key, value string) string {
	return WithMetadata(manifest, fmt.Sprintf("annotations: {%q: %q}", key, value))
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
  - name: v1
    served: true
    storage: true
    schema: &schema {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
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
