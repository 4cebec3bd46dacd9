package reconcile_test

import (
	"fmt"
	"strings"
	"testing"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

func namedPort(port int) string {
	return strings.Replace(service(""), "{port: 80}", fmt.Sprintf("{name: http, port: %d}", port), 1)
}

func TestAHandEditThatCannotStandBesideTheManifestIsTakenBackByName(t *testing.T) {
	r := newRig(t, "eu").named()
	path := r.Core("services", "web")
	r.converge(namedPort(80))
	r.jsonPatch("kubectl-edit", path, "replace", "/spec/ports/0/port", "8080")
	r.jsonPatch("kubectl-edit", path, "add", "/spec/ports/-", `{"name": "debug", "port": 6060}`)

	plan := r.plan().is("update Service web [eu]").says("kubectl-edit")
	Check(t, Lacks(diffOf(plan.Changes[0]), "6060"))
	Check(t, Equal(len(plan.HandEdits), "1"))
	Check(t, Lacks(diffOf(plan.HandEdits[0]), "8080"))
	run := plan.apply()
	r.first.Expect(path, "spec.ports[name=http].port", "80")
	r.first.Expect(path, "spec.ports[name=debug].port", "6060")
	r.plan().is()

	r.undo(run).apply()
	r.first.Expect(path, "spec.ports[name=http].port", "8080")
}

func TestOnlyWhatStandsInTheWayIsTakenBack(t *testing.T) {
	r := newRig(t, "eu").named()
	const container = "spec.template.spec.containers[name=web]"
	probed := Deployment("web", "web:1", "livenessProbe: {httpGet: {port: 80}}", "env: [{name: A, value: x}]")
	r.converge(probed)
	r.jsonPatch("kubectl-edit", r.Deployment("web"), "replace", "/spec/template/spec/containers/0/livenessProbe",
		`{"tcpSocket": {"port": 80}}`)
	r.jsonPatch("injector", r.Deployment("web"), "replace", "/spec/template/spec/containers/0/env",
		`[{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}, {"name": "B", "value": "y"}]`)

	r.plan().is("update Deployment web [eu]").
		says("tcpSocket, set by hand with kubectl-edit", "valueFrom, set by injector").apply()
	r.first.Expect(r.Deployment("web"), container+".livenessProbe.tcpSocket", Missing)
	r.first.Expect(r.Deployment("web"), container+".env", "[map[name:A value:x] map[name:B value:y]]")
	r.plan().is()
}

func TestAnInvalidManifestIsBlockedForItsOwnFaultAlone(t *testing.T) {
	r := newRig(t, "eu").named()
	r.options.Allow = allowAll
	r.converge(namedPort(80))
	r.jsonPatch("kubectl-edit", r.Core("services", "web"), "replace", "/spec/ports/0/port", "8080")
	plan := r.save(namedPort(70000)).plan().is("blocked Service web [eu]").says("must be between 1 and 65535")
	Check(t, Lacks(details(plan.Plan), "Duplicate"))
}

func TestAPortMayChangeWhileItsServiceIsAdopted(t *testing.T) {
	r := newRig(t, "eu").named()
	r.options.Allow = reconcile.AllowAdopt
	r.kubectl(Annotated(namedPort(80), "meta.helm.sh/release-name", "shop"), "create", "--field-manager", "helm", "-f", "-")
	r.save(namedPort(81)).plan().is("update Service web [eu]").apply()
	r.first.Expect(r.Core("services", "web"), "spec.ports", "[map[name:http port:81 protocol:TCP targetPort:81]]")
}

func TestAServiceThatIsNoLongerHeadlessIsReplaced(t *testing.T) {
	r := newRig(t, "eu", "old").named()
	r.converge(service("clusterIP: None"))
	r.save(service("")).plan().is("blocked Service web [eu old]").says("spec.clusterIP cannot be changed in place")
	r.options.Allow = reconcile.AllowReplace
	r.plan().is("replace Service web [eu old]").apply()
	Check(t, Lacks(r.first.Field(r.Core("services", "web"), "spec.clusterIP"), "None"))
	r.plan().is()
}

func networkPolicy(spec string) string {
	return "---\napiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: web}\n" +
		"spec: {podSelector: {}, " + spec + "}\n"
}

func TestWhatTheServerDerivedFollowsTheManifest(t *testing.T) {
	const policies = "/apis/networking.k8s.io/v1/namespaces/%s/networkpolicies/web"
	const deployments = "/apis/apps/v1/namespaces/%s/deployments/web"
	const pullPolicy = "spec.template.spec.containers[name=web].imagePullPolicy"
	egress := networkPolicy("egress: [{ports: [{port: 53}]}]")
	for name, test := range map[string]struct{ from, to, path, field, want string }{
		"last egress rule goes": {egress, networkPolicy(""), policies, "spec.policyTypes", "[Ingress]"},
		"first egress rule":     {networkPolicy(""), egress, policies, "spec.policyTypes", "[Ingress Egress]"},
		"policy types stated":   {egress, networkPolicy("policyTypes: [Egress]"), policies, "spec.policyTypes", "[Egress]"},
		"image is pinned":       {Deployment("web", "web"), Deployment("web", "web:1"), deployments, pullPolicy, "IfNotPresent"},
		"image floats":          {Deployment("web", "web:1"), Deployment("web", "web:latest"), deployments, pullPolicy, "Always"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "eu", "old").named()
			r.converge(test.from)
			r.converge(test.to)
			for _, cluster := range r.clusters {
				cluster.Expect(fmt.Sprintf(test.path, r.Space), test.field, test.want)
			}
		})
	}
}

func TestATrackingIDThatNamesAnotherObjectIsNoClaim(t *testing.T) {
	r := newRig(t, "eu").named()
	tracked := func(name, as string) string {
		return Annotated(ConfigMap(name, "1"), "argocd.argoproj.io/tracking-id", "shop:/ConfigMap:"+as)
	}
	here := string(r.Space) + "/"
	r.first.Apply("copier", r.In(tracked("own", here+"own")+tracked("renamed", here+"own")+tracked("copied", "other/copied")))
	r.save(ConfigMap("own", "2"), ConfigMap("renamed", "2"), ConfigMap("copied", "2")).plan().
		is("update ConfigMap copied [eu]", "blocked ConfigMap own [eu]", "update ConfigMap renamed [eu]")
}

func TestEachMemberCountsItsHandEdits(t *testing.T) {
	r := newRig(t, "eu", "us").named()
	r.converge(Deployment("web", "web:1"))
	r.kubectl("", "rollout", "restart", "deployment/web")
	Check(t, Equal(len(r.plan().is().HandEdits), "0"))

	r.kubectl("", "patch", "deployment/web", "-p", `{"spec": {"template": {"spec": {"hostNetwork": true}}}}`)
	plan := r.plan().is()
	Check(t, Equal(fmt.Sprint(plan.Members["eu"].HandEdits, plan.Members["us"].HandEdits), "1 0"))
}

func TestAChangeFreezeIsNotGotAroundByAReplace(t *testing.T) {
	for name, test := range map[string]struct{ allowed, want string }{
		"a freeze":           {"false", "blocked ConfigMap c [eu]"},
		"an immutable field": {"object.data == oldObject.data", "replace ConfigMap c [eu]"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "eu")
			r.options.Allow = allowAll
			r.converge(ConfigMap("c", "1"))
			r.addPolicy("UPDATE", "configmaps", fmt.Sprintf("expression: %q, message: this must not be modified", test.allowed))
			r.save(ConfigMap("c", "2"))
			Eventually(t, func() error { return Contains(details(r.plan().Plan), "must not be modified") })
			r.plan().is(test.want)
		})
	}
}

func TestThePullPolicyOfAnIgnoredImageStays(t *testing.T) {
	r := newRig(t, "eu").named()
	r.bundle.Ignore = []reconcile.Ignore{{Paths: []string{"spec.template.spec.containers[*].image"}}}
	r.converge(Deployment("web", "web"))
	r.kubectl("", "set", "image", "deployment/web", "web=web:2")
	r.plan().is()
}

func TestWhatIsSetByHandWhereTheManifestHasABlankIsSeen(t *testing.T) {
	r := newRig(t, "eu").named()
	const container = "/spec/template/spec/containers/0"
	manifest := Deployment("web", "web:1", "stdin: false", "args: []", "env: []", "securityContext: {}")
	r.converge(manifest)
	for field, value := range map[string]string{"stdin": "true", "args": `["debug"]`} {
		r.jsonPatch("kubectl-edit", r.Deployment("web"), "add", container+"/"+field, value)
		r.plan().is("update Deployment web [eu]").says(field).apply()
	}
	for field, value := range map[string]string{"env": `[{"name": "A"}]`, "securityContext": `{"privileged": true}`} {
		r.jsonPatch("kubectl-edit", r.Deployment("web"), "add", container+"/"+field, value)
		plan := r.plan().is()
		Check(t, Equal(len(plan.HandEdits), "1"))
		Check(t, Contains(diffOf(plan.HandEdits[0]), field))
		Check(t, Equal(outcomes(plan.runOnly(plan.HandEdits...)), "eu web done"))
		Check(t, Equal(len(r.plan().is().HandEdits), "0"))
	}
}

func TestAKeyThatWasAppliedByHandAsTextIsAHandEdit(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(Secret("s", "a: one"))
	r.kubectl(Secret("s", "b: two"), "apply", "--server-side", "-f", "-")
	plan := r.plan().is()
	Check(t, Equal(len(plan.HandEdits), "1"))
	Check(t, Equal(outcomes(plan.runOnly(plan.HandEdits...)), "eu s done"))
	r.first.Expect(r.Core("secrets", "s"), "data.b", Missing)
}

func TestAKeyThatHelmAppliedAsTextGoesWithTheAdoption(t *testing.T) {
	r := newRig(t, "eu").named()
	r.options.Allow = allowAll
	r.first.Apply("helm", r.In(Secret("s", "a: one, b: two")))
	r.converge(Secret("s", "a: one"))
	r.first.Expect(r.Core("secrets", "s"), "data.b", Missing)
}

func TestAHandEditThatIsTakenBackWholeIsNotListedToo(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(Deployment("web", "web:1"))
	r.first.Edit("kubectl-edit", r.Deployment("web"), `{"spec": {"strategy": {"rollingUpdate": {"maxSurge": 3}}}}`)
	plan := r.save(withSpec(Deployment("web", "web:1"), "strategy: {type: Recreate}")).plan().is("update Deployment web [eu]")
	Check(t, Equal(len(plan.HandEdits), "0"))
}

func TestRepeatedAndReorderedVariablesConverge(t *testing.T) {
	OnNewestAndOldest(t, func(t *testing.T, server string) {
		r := newRig(t, server).named()
		const env = "spec.template.spec.containers[0].env"
		withEnv := func(items string) string { return Deployment("web", "web:1", "env: ["+items+"]") }
		r.save(withEnv("{name: A, value: x}, {name: B, value: z}, {name: A, value: w}")).plan().says("has an item twice").apply()
		r.first.Expect(r.Deployment("web"), env, "[map[name:B value:z] map[name:A value:w]]")

		ordered := withEnv("{name: A, value: w}, {name: B, value: z}")
		r.converge(ordered)
		r.first.Expect(r.Deployment("web"), env, "[map[name:A value:w] map[name:B value:z]]")

		r.jsonPatch("kubectl-edit", r.Deployment("web"), "add", "/spec/template/spec/containers/0/env/-", `{"name": "A"}`)
		r.converge(ordered)
		r.first.Expect(r.Deployment("web"), env, "[map[name:A value:w] map[name:B value:z]]")

		r.save(withEnv("{name: A, value: x}, {name: A, value: $(A)z}")).plan().is("blocked Deployment web [" + server + "]")
	})
}

func TestALoadBalancerGivesUpItsNodePorts(t *testing.T) {
	r := newRig(t, "eu").named()
	const balancer = "---\napiVersion: v1\nkind: Service\nmetadata: {name: web}\n" +
		"spec: {type: LoadBalancer, ports: [{port: 80}], %s}\n"
	r.converge(fmt.Sprintf(balancer, ""))
	r.converge(fmt.Sprintf(balancer, "allocateLoadBalancerNodePorts: false"))
	r.first.Expect(r.Core("services", "web"), "spec.ports[0].nodePort", Missing)
}

func TestARoleThatNoLongerAggregatesLosesWhatItHadGathered(t *testing.T) {
	r := newRig(t, "eu").named()
	role := "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: " + string(r.Space) + "}\n"
	path := "/apis/rbac.authorization.k8s.io/v1/clusterroles/" + string(r.Space)
	const aggregation = `{"clusterRoleSelectors": [{"matchLabels": {"a": "b"}}]}`
	const rules = `[{"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}]`
	r.converge(role + "aggregationRule: " + aggregation + "\n")
	r.jsonPatch("clusterrole-aggregation-controller", path, "add", "/rules", rules)
	r.converge(role)
	Check(t, Lacks(r.first.Field(path, "rules"), "secrets"))

	r.converge(role + "rules: " + rules + "\n")
	r.jsonPatch("kubectl-edit", path, "add", "/aggregationRule", aggregation)
	r.plan().apply()
	r.first.Expect(path, "aggregationRule", Missing)
}
