package reconcile_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// randomManifests makes valid manifests that differ where merging is hard: in lists whose
// items share a merge key, in atomic maps, and in fields of which only one may be set.
type randomManifests struct{ random *rand.Rand }

// some returns any of the items, in any order, as a flow list's inside.
func (g randomManifests) some(items ...string) string {
	var chosen []string
	for _, i := range g.random.Perm(len(items)) {
		if g.random.IntN(2) == 0 {
			chosen = append(chosen, items[i])
		}
	}
	return strings.Join(chosen, ", ")
}

// one returns one of the items.
func (g randomManifests) one(items ...string) string { return pick(g.random, items...) }

// rarely returns usual, or one time in five unusual.
func (g randomManifests) rarely(usual, unusual string) string {
	return g.one(usual, usual, usual, usual, unusual)
}

func (g randomManifests) metadata(name string) string {
	return fmt.Sprintf("metadata: {name: %s, labels: {%s}}", name, g.some("tier: "+g.one("a", "b"), "team: shop"))
}

func (g randomManifests) deployment() string {
	variable := func(name string) string {
		return "{name: " + name + ", " + g.one("value: x", "value: z", "valueFrom: {fieldRef: {fieldPath: metadata.name}}") + "}"
	}
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
%s
spec:
  %s
  %s
  selector: {matchLabels: {%s}}
  template:
    metadata: {labels: {app: web, part: web}}
    spec:
      nodeSelector: {%s}
      volumes: [{name: data, %s}]
      containers:
      - name: web
        image: %q
        env: [%s]
        ports: [%s]
        args: [%s]
        %s
      %s
`,
		g.metadata("web"),
		g.one("", "replicas: 1", "replicas: 2"),
		g.one("", "strategy: {type: Recreate}", "strategy: {rollingUpdate: {maxSurge: 2}}"),
		g.rarely("app: web", "part: web"),
		g.some("disk: ssd", "zone: a"),
		g.one("emptyDir: {}", "configMap: {name: settings}", "secret: {secretName: key}"),
		g.one("web:1", "web:2"),
		g.some(variable("A"), variable("B"), variable("C")),
		g.some("{containerPort: 53}", "{containerPort: 53, protocol: UDP}", "{containerPort: 80, name: http}"),
		g.some("one", "two"),
		g.one("", "livenessProbe: {httpGet: {port: 80}}", "livenessProbe: {tcpSocket: {port: 80}}",
			"livenessProbe: {exec: {command: [ok]}}"),
		g.one("", "- {name: sidecar, image: sidecar}"))
}

func (g randomManifests) service() string {
	ports := g.some("{name: tcp, port: 53}", "{name: udp, port: 53, protocol: UDP}", "{name: http, port: 80, targetPort: 8080}")
	return fmt.Sprintf("---\napiVersion: v1\nkind: Service\n%s\n"+
		"spec: {selector: {%s}, ports: [{name: admin, port: 9000}, %s], %s}\n",
		g.metadata("web"), g.one("app: web", "part: web", "app: web, part: web"), ports,
		g.one("", "", "type: NodePort", "sessionAffinity: ClientIP", "clusterIP: None"))
}

func (g randomManifests) statefulSet() string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: StatefulSet
%s
spec:
  serviceName: %s
  persistentVolumeClaimRetentionPolicy: {whenDeleted: %s}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: %q}]}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`, g.metadata("db"), g.one("db", "other"), g.one("Delete", "Retain"), g.one("db:1", "db:2"))
}

func (g randomManifests) configMap() string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\n%s\ndata: {%s}\n%s\n",
		g.metadata("settings"), g.some("a: "+g.one("p", "q"), "b: r", "c: s"), g.rarely("", "immutable: true"))
}

func (g randomManifests) secret() string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: Secret\n%s\nstringData: {%s}\n",
		g.metadata("key"), g.some("a: "+g.one("first", "second"), "b: third"))
}

// handEdit returns the arguments of a kubectl command that changes the Deployment, the Service or the Secret.
func (g randomManifests) handEdit(kind string) []string {
	const pod = "/spec/template/spec"
	jsonPatch := func(object, op, path, value string) []string {
		patch := fmt.Sprintf(`[{"op": %q, "path": %q, "value": %s}]`, op, path, value)
		return []string{"patch", object, "--type=json", "-p", patch}
	}
	return pick(g.random, map[string][][]string{
		"Deployment": {
			{"set", "image", "deployment/web", "web=web:hotfix"},
			{"scale", "deployment/web", "--replicas=3"},
			{"label", "deployment/web", "--overwrite", g.one("tier=c", "by=hand")},
			{"annotate", "deployment/web", "--overwrite", "note=by-hand"},
			jsonPatch("deployment/web", "add", pod+"/containers/0/env",
				`[{"name": "B", "value": "by-hand"}, {"name": "D", "value": "x"}]`),
			jsonPatch("deployment/web", "add", pod+"/containers/0/ports",
				`[{"containerPort": 53, "protocol": "UDP", "name": "dns"}]`),
			jsonPatch("deployment/web", "add", pod+"/nodeSelector", `{"pool": "spare"}`),
			jsonPatch("deployment/web", "replace", pod+"/volumes/0", `{"name": "data", "hostPath": {"path": "/data"}}`),
		},
		"Service": {
			{"label", "service/web", "--overwrite", "by=hand"},
			jsonPatch("service/web", "add", "/spec/selector/version", `"old"`),
			jsonPatch("service/web", "replace", "/spec/ports/0/targetPort", "9001"),
		},
		"StatefulSet": {{"set", "image", "statefulset/db", "db=db:hotfix"}},
		"ConfigMap":   {{"label", "configmap/settings", "--overwrite", "by=hand"}},
		"Secret":      {{"patch", "secret/key", "-p", `{"stringData": {"` + g.one("a", "d") + `": "by-hand"}}`}},
	}[kind]...)
}

// This file has the random manifests of the kinds whose fields the server fills in, ties together, or keeps from changing.

func (g randomManifests) document(apiVersion, kind, body string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\n%s\n%s\n", apiVersion, kind, g.metadata("web"), body)
}

// options returns some of the fields, with one of the forms of each, as the end of a flow mapping's inside.
func (g randomManifests) options(forms ...[]string) string {
	var chosen []string
	for _, ofOneField := range forms {
		chosen = append(chosen, g.one(ofOneField...))
	}
	return g.some(chosen...)
}

func (g randomManifests) podTemplate(restartPolicy string) string {
	container := g.options(
		[]string{"ports: [{containerPort: 80, name: http}]", "ports: [{containerPort: 81, name: http}]"},
		[]string{"resources: {limits: {cpu: 1}}", "resources: {requests: {cpu: 2}}"},
		[]string{"securityContext: {privileged: true}", "securityContext: {allowPrivilegeEscalation: false}"},
		[]string{"readinessProbe: {httpGet: {port: 80}}", "readinessProbe: {exec: {command: [ok]}}"},
	)
	pod := g.options(
		[]string{"serviceAccountName: a", "serviceAccountName: b"},
		[]string{"hostNetwork: true", "dnsPolicy: None, dnsConfig: {nameservers: [192.0.2.1]}"},
		[]string{"hostPID: true", "shareProcessNamespace: true"},
	)
	return fmt.Sprintf("template: {metadata: {labels: {app: web}}, "+
		"spec: {restartPolicy: %s, containers: [{name: web, image: %q, %s}], %s}}",
		restartPolicy, g.one("web", "web:1", "web:latest"), container, pod)
}

func (g randomManifests) daemonSet() string {
	strategy := g.one("", "updateStrategy: {type: OnDelete}", "updateStrategy: {rollingUpdate: {maxUnavailable: 2}}",
		"updateStrategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}")
	return g.document("apps/v1", "DaemonSet",
		fmt.Sprintf("spec: {selector: {matchLabels: {app: web}}, %s, %s}", g.podTemplate("Always"), strategy))
}

func (g randomManifests) jobSpec() string {
	return fmt.Sprintf("spec: {%s, %s}", g.podTemplate(g.one("Never", "OnFailure")), g.options(
		[]string{"parallelism: 2", "completions: 3", "completions: 2, completionMode: Indexed"},
		[]string{"backoffLimit: 1", "activeDeadlineSeconds: 60"},
	))
}

func (g randomManifests) job() string { return g.document("batch/v1", "Job", g.jobSpec()) }

func (g randomManifests) cronJob() string {
	return g.document("batch/v1", "CronJob", fmt.Sprintf("spec: {schedule: %q, jobTemplate: {%s}, %s}",
		g.one("@daily", "@hourly"), g.jobSpec(), g.some("suspend: true", "concurrencyPolicy: Forbid")))
}

func (g randomManifests) anyService() string {
	port := g.one("{port: 80}", "{name: http, port: 80}", "{name: http, port: 81, targetPort: http}",
		"{name: http, port: 81}, {name: admin, port: 80}")
	kind := g.one("", "clusterIP: None", "type: NodePort", "type: NodePort, externalTrafficPolicy: Local",
		"type: LoadBalancer", "type: LoadBalancer, externalTrafficPolicy: Local, loadBalancerSourceRanges: [192.0.2.0/24]",
		"type: LoadBalancer, loadBalancerClass: example.com/lb", "type: ExternalName, externalName: db.example.com",
		"sessionAffinity: ClientIP", "ipFamilyPolicy: PreferDualStack")
	return g.document("v1", "Service", fmt.Sprintf("spec: {selector: {app: web}, ports: [%s], %s}", port, kind))
}

func (g randomManifests) networkPolicy() string {
	return g.document("networking.k8s.io/v1", "NetworkPolicy", fmt.Sprintf("spec: {podSelector: {%s}, %s}",
		g.one("", "matchLabels: {app: web}"), g.options(
			[]string{"egress: [{ports: [{port: 53}]}]", "egress: []"},
			[]string{"ingress: [{}]", "ingress: [{from: [{podSelector: {}}]}]"},
			[]string{"policyTypes: [Egress]", "policyTypes: [Ingress, Egress]"},
		)))
}

func (g randomManifests) disruptionBudget() string {
	return g.document("policy/v1", "PodDisruptionBudget", fmt.Sprintf("spec: {selector: {matchLabels: {app: %s}}, %s}",
		g.one("web", "db"), g.one("minAvailable: 1", "maxUnavailable: 1", "maxUnavailable: 50%")))
}

func (g randomManifests) autoscaler() string {
	return g.document("autoscaling/v2", "HorizontalPodAutoscaler",
		fmt.Sprintf("spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, %s, %s}",
			g.one("maxReplicas: 2", "minReplicas: 3, maxReplicas: 9"), g.options(
				[]string{"metrics: [{type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: 1}}}]"},
				[]string{"behavior: {scaleDown: {stabilizationWindowSeconds: 60}}", "behavior: {scaleUp: {selectPolicy: Min}}"},
			)))
}

func (g randomManifests) ingress() string {
	backend := g.one("service: {name: web, port: {number: 80}}", "service: {name: web, port: {name: http}}",
		"resource: {apiGroup: example.com, kind: Bucket, name: web}")
	return g.document("networking.k8s.io/v1", "Ingress",
		fmt.Sprintf("spec: {defaultBackend: {%s}, %s}", backend, g.some("ingressClassName: a", "rules: [{host: example.com}]")))
}

func (g randomManifests) roleBinding() string {
	return g.document("rbac.authorization.k8s.io/v1", "RoleBinding",
		fmt.Sprintf("roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %s}\nsubjects: [%s]",
			g.rarely("view", "edit"), g.some("{kind: User, name: a}", "{kind: Group, name: b}")))
}

// widgetProperties is the schema that randomManifests.widget keeps to.
const widgetProperties = `size: {type: integer, default: 1},
    zone: {type: string, x-kubernetes-validations: [{rule: "self == oldSelf"}]},
    options: {type: object, additionalProperties: {type: string}},
    source: {type: object, maxProperties: 1, properties: {url: {type: string}, path: {type: string}}},
    routes: {type: array, maxItems: 2, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name],
      items: {type: object, required: [name], properties: {name: {type: string}, weight: {type: integer}}}}`

func (g randomManifests) widget(group string) string {
	return g.document(group+"/v1", "Widget", "spec: {"+g.options(
		[]string{"size: 2", "size: 3"},
		[]string{"zone: a", "zone: b"},
		[]string{"options: {a: b}", "options: {}", "options: {c: d, e: f}", "options: "},
		[]string{"source: {url: a}", "source: {path: b}"},
		[]string{"routes: [{name: a}, {name: b, weight: 1}]", "routes: [{name: c, weight: 2}]", "routes: []"},
	)+"}")
}
