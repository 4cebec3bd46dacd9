package main

import "fmt"

// A service has four objects, so these make bundles of 100 and of 1,000 objects.
const (
	smallBundleServices = 25
	largeBundleServices = 250
)

// The image tags of the services.
const (
	usualTag   = "1.0.0"
	changedTag = "1.0.1"
)

// bundle is a folder of manifests, and the namespace that holds its objects and its state.
type bundle struct{ folder, namespace string }

// In these manifests, %[1]s is the name of the service and %[2]s the tag of its image.
const (
	configMapManifest = `---
{apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s}, data: {LOG_LEVEL: info, UPSTREAM: "http://%[1]s:8080"}}`

	secretManifest = `---
{apiVersion: v1, kind: Secret, metadata: {name: %[1]s}, data: {KEY: bm90LWEtcmVhbC1rZXk=}}`

	serviceManifest = `---
{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, ` +
		`spec: {selector: {app: %[1]s}, ports: [{name: http, port: 80, targetPort: 8080}]}}`

	deploymentManifest = `---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s, labels: {app: %[1]s}}, ` +
		`spec: {replicas: 2, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, ` +
		`spec: {containers: [{name: main, image: "registry.example/%[1]s:%[2]s", ports: [{containerPort: 8080}],
    env: [{name: PORT, value: "8080"}], envFrom: [{configMapRef: {name: %[1]s}}, {secretRef: {name: %[1]s}}],
    resources: {requests: {cpu: 100m, memory: 64Mi}}, readinessProbe: {httpGet: {path: /ready, port: 8080}}}]}}}}`
)

// serviceManifests returns the objects of one service, each under the word that ends the name of its file.
func serviceManifests(name, tag string) map[string]string {
	return map[string]string{
		"config":     fmt.Sprintf(configMapManifest, name),
		"secret":     fmt.Sprintf(secretManifest, name),
		"service":    fmt.Sprintf(serviceManifest, name),
		"deployment": fmt.Sprintf(deploymentManifest, name, tag),
	}
}
