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
