package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"

	"sigs.k8s.io/yaml"
)

// The platform has the shape of Argo CD, kube-prometheus and the Gateway API together: three bundles of 200 objects
// in all, with the same kinds and sizes. 23 CRDs make up most of its 9 MB. All of its text is made up.

// platformBundle says how many objects of each kind one bundle of the platform has.
type platformBundle struct {
	name string
	// schemaKilobytes has the size of each CRD as JSON.
	schemaKilobytes []int
	// describedPercent is how many fields of a schema have a description.
	describedPercent int
	counts           map[string]int
}

var platformBundles = []platformBundle{
	{
		name:             "delivery",
		schemaKilobytes:  []int{347, 205, 13},
		describedPercent: 12,
		counts: map[string]int{
			"Namespace": 1, "Deployment": 7, "Service": 8, "ServiceAccount": 7, "NetworkPolicy": 7, "ConfigMap": 7, "Secret": 2,
			"ClusterRole": 3, "ClusterRoleBinding": 3, "Role": 6, "RoleBinding": 6,
		},
	},
	{
		name:             "monitoring",
		schemaKilobytes:  []int{9, 43, 484, 413, 377, 361, 352, 346, 42, 42},
		describedPercent: 80,
		counts: map[string]int{
			"Namespace": 1, "Deployment": 6, "Service": 8, "ServiceAccount": 8, "NetworkPolicy": 8, "ConfigMap": 3, "Secret": 3,
			"ClusterRole": 8, "ClusterRoleBinding": 7, "Role": 4, "RoleBinding": 5, "PodDisruptionBudget": 3,
			"dashboard": 33, "rules": 8, "monitor": 13, "instance": 2,
		},
	},
	{name: "gateways", schemaKilobytes: []int{243, 120, 82, 71, 55, 50, 50, 28, 18, 11}, describedPercent: 80},
}

// In these manifests, NAME is that of the object and BUNDLE that of its bundle and namespace. The other words
// in capitals stand for text that differs.
var platformTemplates = map[string]string{
	"Namespace":      `{apiVersion: v1, kind: Namespace, metadata: {name: BUNDLE}}`,
	"ServiceAccount": `{apiVersion: v1, kind: ServiceAccount, metadata: METADATA, automountServiceAccountToken: false}`,
	"ConfigMap":      `{apiVersion: v1, kind: ConfigMap, metadata: METADATA, data: {settings: SENTENCES}}`,
	"Secret":         `{apiVersion: v1, kind: Secret, metadata: METADATA, data: {KEY: bm90LWEtcmVhbC1rZXk=}}`,
	"dashboard":      `{apiVersion: v1, kind: ConfigMap, metadata: METADATA, data: {dashboard.json: PANELS}}`,
	"rules":          `{apiVersion: BUNDLE.bench.example/v1, kind: Kind0, metadata: METADATA, spec: {free: {rules: RULES}}}`,
	"monitor":        `{apiVersion: BUNDLE.bench.example/v1, kind: Kind1, metadata: METADATA, spec: {free: {of: SENTENCES}}}`,
	"instance":       `{apiVersion: BUNDLE.bench.example/v1, kind: KindNUMBER2, metadata: METADATA, spec: {free: LABELS}}`,
	"Service": `{apiVersion: v1, kind: Service, metadata: METADATA,
  spec: {selector: LABELS, ports: [{name: http, port: 80, targetPort: 8080}, {name: metrics, port: 9090}]}}`,
	"NetworkPolicy": `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: METADATA,
  spec: {podSelector: {matchLabels: LABELS}, policyTypes: [Ingress], ingress: [{ports: [{port: 8080, protocol: TCP}]}]}}`,
	"PodDisruptionBudget": `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: METADATA,
  spec: {maxUnavailable: 1, selector: {matchLabels: LABELS}}}`,
	"ClusterRole": `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole,
  metadata: {name: NAME, labels: LABELS}, rules: RIGHTS}`,
	"Role": `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: METADATA, rules: RIGHTS}`,
	"ClusterRoleBinding": `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding,
  metadata: {name: NAME, labels: LABELS}, subjects: [{kind: ServiceAccount, name: NAME, namespace: BUNDLE}],
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: BUNDLE-clusterrole-0}}`,
	"RoleBinding": `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: METADATA,
  subjects: [{kind: ServiceAccount, name: NAME, namespace: BUNDLE}],
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: BUNDLE-role-0}}`,
	"Deployment": `{apiVersion: apps/v1, kind: Deployment, metadata: METADATA, spec: {selector: {matchLabels: LABELS},
  template: {metadata: {labels: LABELS}, spec: {volumes: [{name: scratch, emptyDir: {}}], containers: [{
    name: main, image: "registry.example/NAME:TAG", ports: [{containerPort: 8080}, {containerPort: 9090}], env: VARIABLES,
    volumeMounts: [{name: scratch, mountPath: /tmp}], readinessProbe: {httpGet: {path: /ready, port: 8080}},
    securityContext: {runAsNonRoot: true, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}}]}}}}`,
}

const (
	platformLabels = `{app.kubernetes.io/name: NAME, app.kubernetes.io/component: server, app.kubernetes.io/part-of: BUNDLE}`
	platformRights = `[{apiGroups: [""], resources: [configmaps, secrets, services], verbs: [get, list, watch]},
  {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, list, watch, patch]}]`
)

var madeUpWords = strings.Fields(`the a of to is in for when unless otherwise each this that value field resource controller
name selects limits interval target default empty optional reference key namespace certificate rule route listener must may
be set used ignored matches defines request response timeout number duration label scrape backend policy server client`)

// platformWriter makes up the manifests of one bundle. The same bundle always gets the same.
type platformWriter struct {
	platformBundle
	random *rand.Rand
}

// platformManifests returns the files of a bundle by name, each with one object. Its first Deployment gets firstTag.
func platformManifests(b platformBundle, firstTag string) map[string]string {
	files := map[string]string{}
	for i, kilobytes := range b.schemaKilobytes {
		w := platformWriter{platformBundle: b, random: rand.New(rand.NewPCG(1, uint64(i)))}
		files[fmt.Sprintf("crd-%d.yaml", i)] = blockYAML(w.crd(i, kilobytes*1000))
	}
	for kind, count := range b.counts {
		for i := range count {
			w := platformWriter{platformBundle: b, random: rand.New(rand.NewPCG(2, uint64(i)))}
			tag := usualTag
			if i == 0 {
				tag = firstTag
			}
			files[fmt.Sprintf("%s-%d.yaml", strings.ToLower(kind), i)] = blockYAML(w.object(kind, i, tag))
		}
	}
	return files
}

func (w platformWriter) object(kind string, number int, tag string) string {
	text := strings.NewReplacer("METADATA", "{name: NAME, namespace: BUNDLE, labels: LABELS}").Replace(platformTemplates[kind])
	text = strings.NewReplacer("LABELS", platformLabels, "RIGHTS", platformRights).Replace(text)
	return strings.NewReplacer(
		"NAME", fmt.Sprintf("%s-%s-%d", w.name, strings.ToLower(kind), number),
		"BUNDLE", w.name,
		"NUMBER2", fmt.Sprint(number+2),
		"TAG", tag,
		"SENTENCES", quoted(w.sentences(8)),
		"PANELS", quoted(w.panels()),
		"RULES", repeated(40, w.rule),
		"VARIABLES", repeated(20, func(i int) string {
			return fmt.Sprintf("{name: SETTING_%d, valueFrom: {configMapKeyRef: {name: all, key: key-%[1]d, optional: true}}}", i)
		}),
	).Replace(text)
}

func (w platformWriter) rule(number int) string {
	return fmt.Sprintf("{alert: Alert%d, for: 15m, expr: %s, annotations: {description: %s}, labels: {severity: warning}}",
		number, quoted(w.sentences(2)), quoted(w.sentences(2)))
}

// panels returns a dashboard as indented JSON.
func (w platformWriter) panels() string {
	panels := repeated(55, func(i int) string {
		return fmt.Sprintf(`{"id": %d, "title": %s, "gridPos": {"h": 7, "w": 12}, "targets": [{"expr": %s}]}`,
			i, quoted(w.sentences(1)), quoted(w.sentences(1)))
	})
	indented, _ := json.MarshalIndent(json.RawMessage(panels), "", "    ") // it is made above
	return string(indented)
}

// crd returns one whose schema takes about size bytes. Its resources may hold anything under spec.free.
func (w platformWriter) crd(number, size int) string {
	properties := []string{`free: {type: object, x-kubernetes-preserve-unknown-fields: true}`}
	for written := 0; written < size; {
		property := fmt.Sprintf("field%d: %s", len(properties), w.schema(0))
		properties = append(properties, property)
		written += len(property)
	}
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: kind%[1]ds.%[2]s.bench.example},
  spec: {group: %[2]s.bench.example, scope: Namespaced, names: {kind: Kind%[1]d, plural: kind%[1]ds},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {
      spec: {type: object, properties: {%[3]s}}}}}}]}}`, number, w.name, strings.Join(properties, ", "))
}

// schema returns that of a value, or of an object with some fields.
func (w platformWriter) schema(depth int) string {
	const maxDepth = 6
	description := ""
	if w.random.IntN(100) < w.describedPercent {
		description = ", description: " + quoted(w.sentences(1+w.random.IntN(3)))
	}
	if depth == maxDepth || depth > 0 && w.random.IntN(3) > 0 {
		return "{type: string" + description + "}"
	}
	properties := make([]string, 2+w.random.IntN(4))
	for i := range properties {
		properties[i] = fmt.Sprintf("%s%d: %s", w.word(), i, w.schema(depth+1))
	}
	return "{type: object" + description + ", properties: {" + strings.Join(properties, ", ") + "}}"
}

// sentences returns some lines of made-up words.
func (w platformWriter) sentences(count int) string {
	lines := make([]string, count)
	for i := range lines {
		words := make([]string, 11)
		for k := range words {
			words[k] = w.word()
		}
		lines[i] = strings.Join(words, " ") + "."
	}
	return strings.Join(lines, "\n")
}

func (w platformWriter) word() string { return madeUpWords[w.random.IntN(len(madeUpWords))] }

// repeated returns a list of items in flow style.
func repeated(count int, item func(number int) string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = item(i)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func quoted(text string) string {
	encoded, _ := json.Marshal(text) // a string cannot fail
	return string(encoded)
}

// blockYAML rewrites a manifest from flow style into the form in which projects publish theirs. It panics if it cannot.
func blockYAML(flow string) string {
	block, err := yaml.JSONToYAML([]byte(flow))
	if err != nil {
		panic(err)
	}
	return string(block)
}
