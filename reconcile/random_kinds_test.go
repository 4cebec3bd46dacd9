package reconcile_test

import (
	"fmt"
)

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
				[]string{"metrics: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}]"},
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
