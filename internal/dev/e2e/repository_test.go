package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	. "fleetdeck/internal/dev/testbed"
)

func TestAFleetRepositoryReachesEmptyMembersInOneApproval(t *testing.T) {
	o := newOperatorWithControllers(t, "eu", "us")
	key := o.withAgeKey()
	name := string(o.Space)
	group := name + ".example.com"
	o.saveAsItIs("fleetdeck.yaml", strings.ReplaceAll(`vars: {size: 1}
clusters:
- {match: eu, labels: {env: prod}, vars: {size: 3}}
- {match: us, labels: {env: staging}}
bundles:
- name: SPACE-operator
  path: operator
  namespace: SPACE-system
  createNamespace: true
- name: SPACE-shop
  path: ["clusters/${cluster}", "envs/${env}"]
  namespace: SPACE-${env}
  createNamespace: true
  substitute: true
  sops: true
  dependsOn: [SPACE-operator]
`, "SPACE", name))
	o.saveAsItIs("operator/all.yaml", CRD(group)+Deployment("operator", "operator:1"))
	o.saveAsItIs("base/kustomization.yaml", "resources: [widget.yaml, secret.yaml]")
	o.saveAsItIs("base/widget.yaml", strings.Replace(Widget(group+"/v1", "w", 7), "size: 7", "size: '${size}'", 1))
	o.saveAsItIs("base/secret.yaml", key.EncryptData(Secret("db", "password: hunter22")))
	o.saveAsItIs("envs/staging/kustomization.yaml", "resources: [../../base]")
	o.saveAsItIs("clusters/eu/kustomization.yaml", "resources: [../../base, own.yaml]")
	o.saveAsItIs("clusters/eu/own.yaml", ConfigMap("own", "${cluster}"))

	applied := o.run(0, "apply", "--all", "--yes")
	Check(t, Lacks(applied.stdout+applied.stderr, "hunter22", "aHVudGVyMjI"))
	o.run(0, "plan")
	widget := "/apis/" + group + "/v1/namespaces/" + name + "-%s/widgets/w"
	o.first.Expect(fmt.Sprintf(widget, "prod"), "spec.size", "3")
	o.first.Expect(Space(name+"-prod").ConfigMap("own"), "data.value", "eu")
	us := WithControllers(t, "us")
	us.Expect(fmt.Sprintf(widget, "staging"), "spec.size", "1")
	us.Expect(Space(name+"-staging").Core("secrets", "db"), "data.password", "aHVudGVyMjI=")
	Check(t, Lacks(us.Names(Space(name+"-staging").ConfigMap("")), "own"))
}

func TestADecryptedValueIsShownNowhere(t *testing.T) {
	o := newOperator(t, "eu")
	key := o.withAgeKey()
	o.save("fleetdeck.yaml", fmt.Sprintf(`bundles:
- name: shop
  namespace: %[1]s
  stateNamespace: %[1]s
  match: eu
  sops: true
  helm: {chart: ./chart, values: [values.yaml], set: {site: "${cluster}.example"}}
`, o.Space))
	o.saveAsItIs("chart/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}")
	o.saveAsItIs("chart/templates/a.yaml", ConfigMap("c", "db://{{ .Values.token }}@{{ .Values.site }}")+
		Deployment("web", "web:1", "env: [{name: TOKEN, value: '{{ .Values.token }}'}, {name: OPEN, value: visible}]")+
		"      serviceAccountName: {{ .Values.token }}\n") // the server copies this to serviceAccount
	var printed strings.Builder
	run := func(status int, args ...string) result {
		t.Helper()
		done := o.run(status, args...)
		printed.WriteString(done.stdout + done.stderr)
		return done
	}
	var lastRun string
	for _, token := range []string{"swordfish1", "swordfish2"} {
		o.saveAsItIs("values.yaml", key.Encrypt("yaml", "token: "+token))
		run(0, "render").prints("value: visible", "value: (hidden)")
		run(1, "plan", "-o", "json")
		run(1, "plan", "-o", "markdown")
		run(1, "plan", "--out", token[9:]+".plan").prints("TOKEN")
		lastRun = runName.FindString(run(0, "apply", "--plan", token[9:]+".plan", "--yes").stdout)
		o.first.Expect(o.ConfigMap("c"), "data.value", "db://"+token+"@eu.example")
		run(0, "plan")
	}
	run(0, "undo", lastRun, "--yes")
	o.first.Expect(o.ConfigMap("c"), "data.value", "db://swordfish1@eu.example")
	run(0, "history")

	run(1, "plan", "--out", "3.plan")
	run(2, "apply", "--plan", "3.plan", "--yes", "--config", os.DevNull).prints("with the settings that it was made with")
	o.saveAsItIs("values.yaml", key.Encrypt("yaml", "token: swordfish3"))
	run(2, "apply", "--plan", "3.plan", "--yes").prints("not those that were planned")
	o.first.Expect(o.ConfigMap("c"), "data.value", "db://swordfish1@eu.example")

	run(1, "plan", "--out", "edited.plan")
	o.first.Edit("kubectl-edit", o.ConfigMap("c"), `{"data": {"value": "by hand"}}`)
	run(2, "apply", "--plan", "edited.plan", "--yes").prints("has changed since the plan was made")
	o.first.Expect(o.ConfigMap("c"), "data.value", "by hand")

	o.saveAsItIs("chart/templates/a.yaml", ConfigMap("other", ""))
	run(1, "plan", "--out", "4.plan").prints("Deployment")
	Check(t, Lacks(printed.String(), "swordfish"))
	for _, pattern := range []string{"*.plan", ".local/state/fleetdeck/*/*"} {
		paths, _ := filepath.Glob(filepath.Join(o.home, pattern))
		Check(t, Equal(len(paths) > 0, "true"))
		for _, path := range paths {
			text, err := os.ReadFile(path)
			Check(t, err)
			Check(t, Lacks(string(text), "swordfish"))
		}
	}
}

func TestBrowsingHidesADecryptedImageAndHost(t *testing.T) {
	o := newOperatorWithControllers(t, "eu")
	key := o.withAgeKey()
	o.save("fleetdeck.yaml", fmt.Sprintf(`bundles:
- {name: shop, namespace: %[1]s, stateNamespace: %[1]s, match: eu, sops: true, helm: {chart: ./chart, values: [values.yaml]}}
`, o.Space))
	o.saveAsItIs("values.yaml", key.Encrypt("yaml", "domain: swordfish.example"))
	o.saveAsItIs("chart/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}")
	o.saveAsItIs("chart/templates/a.yaml", o.Holdable(Job("j", "{{ .Values.domain }}/job"))+`---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: front}, spec: {rules: [{host: "shop.{{ .Values.domain }}"}]}}
`)
	o.run(0, "apply", "--yes")
	list := []string{"workloads", "-n", string(o.Space), "-o", "json"}
	Eventually(t, func() error { return Contains(o.run(0, list...).stdout, "1 pod Unschedulable") })
	o.run(0, list...).compact().prints(`"images":["(hidden)"]`)

	const status = `{"status":{"containerStatuses":[{"name":"j",
		"state":{"waiting":{"reason":"ErrImagePull","message":"no swordfish.example/job here"}}}]}}`
	pod := o.Core("pods", o.first.Names(o.Pods())[0])
	Check(t, o.first.Patch(t.Context(), "kubelet", pod+"/status", types.MergePatchType, status))
	deck := o.dashboard("-n", string(o.Space)).Press("4").WaitFor("in ErrImagePull: no (hidden) here")
	deck.Press("1", "enter").WaitFor("Kinds on eu").Press("/ingresses", "enter", "enter").WaitFor("HOSTS", "front", "(hidden)")
	Check(t, Lacks(deck.Raw(), "swordfish"))
}

func TestAPlanWithVariablesAsksForItsSettings(t *testing.T) {
	o := newOperator(t, "eu")
	o.save("fleetdeck.yaml", fmt.Sprintf(`vars: {user: a, site: b}
bundles: [{name: shop, path: shop, namespace: %[1]s, stateNamespace: %[1]s, match: eu, substitute: true}]
`, o.Space))
	o.save("shop/a.yaml", Secret("s", "user: '${user}', site: '${site}'"))
	o.run(1, "plan", "--out", "a.plan")
	refused := o.run(2, "apply", "--plan", "a.plan", "--yes", "--config", os.DevNull)
	refused.prints("with the settings that it was made with", "${user}")
	Check(t, Lacks(refused.stdout, `\n`))
	o.run(0, "apply", "--plan", "a.plan", "--yes")
}

func TestAFolderThatAppearsOrGoesIsNoticed(t *testing.T) {
	o := newOperator(t, "eu", "us")
	o.save("fleetdeck.yaml", fmt.Sprintf(`clusters: [{match: eu, labels: {env: prod}, vars: {region: west}}]
bundles:
- {name: shop, path: "clusters/${cluster}", optional: true, namespace: %[1]s, stateNamespace: %[1]s, match: "*"}
`, o.Space))
	o.run(0, "plan").complains("bundle shop: none of its paths exists for any cluster")
	deck := o.dashboard().WaitFor("variables: cluster=eu, env=prod, region=west").Press("3").WaitFor("No changes")
	o.save("clusters/eu/a.yaml", ConfigMap("own", "1"))
	deck.WaitFor("Changes 1]", "/own")
	o.run(0, "apply", "--yes").prints("1 done")
	deck.WaitFor("No changes")

	Check(t, os.RemoveAll(filepath.Join(o.home, "clusters")))
	deck.WaitFor("/own", "none of the bundle's paths exists")
	o.run(2, "apply", "--yes").prints("--allow-empty")
	o.first.Expect(o.ConfigMap("own"), "data.value", "1")
	o.run(0, "apply", "--yes", "--allow-empty").prints("1 done")
	Check(t, Lacks(o.first.Names(o.ConfigMap("")), "own"))
}
