package reconcile_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/fleet"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

func TestAKeyThatLeavesStringDataIsRemoved(t *testing.T) {
	r := newRig(t, "eu", "old").named()
	r.converge(Secret("s", "a: one, b: two"))
	r.converge(Secret("s", "a: one"))
	r.first.Expect(r.Core("secrets", "s"), "data", "map[a:b25l]")
}

func TestAnIgnoredFieldStaysAsItIs(t *testing.T) {
	r := newRig(t, "eu").named()
	r.bundle.Ignore = []reconcile.Ignore{{Kind: "Deployment", Name: "web", Paths: []string{"spec.replicas"}}}
	web := func(image, replicas string) string {
		return strings.Replace(Deployment("web", image), "replicas: 2", replicas, 1)
	}
	r.converge(web("web:1", "replicas: 2"))
	r.save(web("web:1", "replicas: 4")).plan().is()
	r.converge(web("web:2", ""))
	r.first.Expect(r.Deployment("web"), "spec.replicas", "2")

	plan := r.save(web("web:3", "replicas: 2")).plan()
	r.first.Edit("autoscaler", r.Deployment("web")+"/scale", `{"spec":{"replicas":7}}`)
	plan.apply()
	r.converge(web("web:4", "replicas: 2"))
	r.first.Expect(r.Deployment("web"), "spec.replicas", "7")
}

func TestTheRulesOfAnAggregatedRoleAreLeftToKubernetes(t *testing.T) {
	r := newRig(t, "eu", "old").named()
	role := func(rest string) string {
		const format = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %s}, %s}"
		return fmt.Sprintf(format, r.Space, rest)
	}
	r.converge(role("rules: [], aggregationRule: {clusterRoleSelectors: [{matchLabels: {to: one}}]}"))
	r.first.Apply("clusterrole-aggregation-controller", role(`rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]`))
	r.plan().is()
	r.converge(role("rules: [], aggregationRule: {clusterRoleSelectors: [{matchLabels: {to: two}}]}"))
	r.first.Expect("/apis/rbac.authorization.k8s.io/v1/clusterroles/"+string(r.Space), "rules[0].verbs", "[get]")
}

func TestCreateOnlyAndTransitions(t *testing.T) {
	r := newRig(t, "eu", "us")
	once := func(value string) string { return Annotated(ConfigMap("once", value), "fleetdeck/create-only", "true") }
	r.converge(once("1"), ConfigMap("a", "1"))
	r.options.Transition = func(member *fleet.Member, live, desired *unstructured.Unstructured) (bool, error) {
		was, _, _ := unstructured.NestedString(live.Object, "data", "value")
		return member.Name == "us", unstructured.SetNestedField(desired.Object, member.Name+" had "+was, "data", "value")
	}
	plan := r.save(once("2"), ConfigMap("a", "2")).plan().is("update ConfigMap a [eu]")
	Check(t, Equal(diffOf(plan.Changes[0]), `data.value: "1" -> "eu had 1"`))
	plan.apply()
	r.first.Expect(r.ConfigMap("a"), "data.value", "eu had 1")
}

func TestTakingOverFromKubectlApply(t *testing.T) {
	OnNewestAndOldest(t, func(t *testing.T, name string) {
		r := newRig(t, name)
		r.kubectl(withEnv("web:1", "A", "B", "C")+Secret("s", "a: one, b: two"), "apply", "-f", "-")
		r.save(withEnv("web:1", "A", "B", "C"), Secret("s", "a: one, b: two")).plan().is()

		requests := r.first.Requests(string(r.Space))
		plan := r.named().save(withEnv("web:1", "A", "B"), Secret("s", "a: one")).plan().
			is("update Deployment web ["+name+"]", "update Secret s ["+name+"]")
		Check(t, Contains(diffOf(plan.Changes[0]),
			envField+`[name=C]: {"name":"C","value":"x"} -> null kubectl-client-side-apply`))
		Check(t, Equal(requests(sandbox.Event.Writes), "[]"))
		plan.apply()
		r.plan().is()
		r.first.Expect(r.Core("secrets", "s"), "data", "map[a:b25l]")
		r.first.Expect(r.Core("secrets", "s"), "metadata.annotations", Missing)

		r.converge(withEnv("web:1", "A"), Secret("s", "a: one"))
		r.first.Expect(r.Deployment("web"), envField, "[map[name:A value:x]]")
	})
}

func TestAFieldThatAFormerOwnerAlsoClaimsIsRemoved(t *testing.T) {
	OnNewestAndOldest(t, func(t *testing.T, name string) {
		r := newRig(t, name).named()
		r.kubectl(withEnv("web:1", "A", "B", "C"), "create", "-f", "-")
		r.first.Apply("helm", r.In(Annotated(ConfigMap("c", "1"), "gone", "x")))
		r.first.Edit("controller", r.ConfigMap("c"), `{"metadata":{"annotations":{"theirs":"x"}}}`)
		r.converge(withEnv("web:1", "A", "B", "C"), Annotated(ConfigMap("c", "1"), "gone", "x"))
		run := r.converge(withEnv("web:1", "A", "C"), ConfigMap("c", "1"))
		r.first.Expect(r.Deployment("web"), envField, "[map[name:A value:x] map[name:C value:x]]")
		r.first.Expect(r.ConfigMap("c"), "metadata.annotations", "map[theirs:x]")
		r.undo(run).apply()
		r.first.Expect(r.Deployment("web"), envField, "[map[name:A value:x] map[name:B value:x] map[name:C value:x]]")
	})
}

func TestWhatTheServerFilledInGoesWithItsCause(t *testing.T) {
	for _, creator := range []string{"fleetdeck", "kubectl"} {
		t.Run(creator, func(t *testing.T) {
			r := newRig(t, "eu", "old").named()
			web := Deployment("web", "web:1")
			account := "spec.template.spec.serviceAccountName"
			withAccount := strings.Replace(web, "      containers:", "      serviceAccountName: admin\n      containers:", 1)
			before := withAccount + statefulSet
			if creator == "kubectl" {
				r.contexts = r.contexts[:1]
				r.kubectl(before, "apply", "-f", "-")
			} else {
				r.converge(before)
			}
			run := r.converge(strings.Replace(web, "replicas: 2", "replicas: 2\n  strategy: {type: Recreate}", 1),
				strings.Replace(statefulSet, "serviceName: db", "serviceName: db\n  updateStrategy: {type: OnDelete}", 1))
			r.first.Expect(r.Deployment("web"), "spec.strategy", "map[type:Recreate]")
			r.first.Expect(r.Deployment("web"), account, Missing)

			r.undo(run).apply()
			r.first.Expect(r.Deployment("web"), "spec.strategy.type", "RollingUpdate")
			r.first.Expect(r.Deployment("web"), account, "admin")
			if creator != "kubectl" {
				r.save(before).plan().is()
			}
		})
	}
}

func TestAServiceAccountThatOthersSetStays(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(Deployment("web", "web:1"))
	r.first.Edit("controller", r.Deployment("web"), `{"spec":{"template":{"spec":{"serviceAccountName":"theirs"}}}}`)
	r.converge(Deployment("web", "web:2"))
	r.first.Expect(r.Deployment("web"), "spec.template.spec.serviceAccountName", "theirs")
}

func TestWhatWasAddedByHandIsListedAndCanBeRemoved(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(withEnv("web:1", "A"))
	r.kubectl("", "set", "env", "deployment/web", "DEBUG=1")
	r.first.Edit("some-controller", r.Deployment("web"), `{"metadata":{"annotations":{"theirs":"x"}}}`)
	plan := r.plan().is()
	Check(t, Equal(len(plan.HandEdits), "1"))
	Check(t, Equal(diffOf(plan.HandEdits[0]), envField+`[name=DEBUG]: {"name":"DEBUG","value":"1"} -> null kubectl-set`))
	Check(t, Contains(plan.HandEdits[0].Reason, "added by hand with kubectl-set at 20"))

	plan = r.save(withEnv("web:2", "A")).plan()
	progress := plan.runOnly(slices.Concat(plan.HandEdits, plan.Changes)...)
	Check(t, Equal(outcomes(progress), "eu web done, eu web done"))
	r.first.Expect(r.Deployment("web"), envField, "[map[name:A value:x]]")
	r.first.Expect(r.Deployment("web"), Image, "web:2")
	Check(t, Equal(len(r.plan().is().HandEdits), "0"))
}

func TestAnotherToolsObjectIsBlockedUntilAdopted(t *testing.T) {
	r := newRig(t, "eu").named()
	argo := Annotated(ConfigMap("argo", "1"), "argocd.argoproj.io/tracking-id", "shop:/ConfigMap:"+string(r.Space)+"/argo")
	helm := Annotated(ConfigMap("helm", "1"), "meta.helm.sh/release-name", "shop")
	r.first.Apply("other", r.In(argo+helm+ConfigMap("flux", "1")+ConfigMap("plain", "1")))
	r.first.Edit("other", r.ConfigMap("flux"), `{"metadata":{"labels":{"kustomize.toolkit.fluxcd.io/name":"apps"}}}`)
	all := func(value string) string {
		return ConfigMap("argo", value) + ConfigMap("flux", value) + ConfigMap("helm", value) + ConfigMap("plain", value)
	}
	plan := r.save(all("2")).plan().is(
		"blocked ConfigMap argo [eu]",
		"blocked ConfigMap flux [eu]",
		"blocked ConfigMap helm [eu]",
		"update ConfigMap plain [eu]",
	)
	plan.says("belongs to Argo CD application shop", "belongs to Flux Kustomization apps", "belongs to Helm release shop")
	Check(t, Equal(plan.run(reconcile.Approval{Allow: reconcile.AllowAdopt}).Succeeded(), "true"))
	r.converge(all("3"))

	r.first.Edit("helm", r.ConfigMap("plain"), `{"metadata":{"annotations":{"meta.helm.sh/release-name":"later"}}}`)
	r.save(ConfigMap("argo", "3"), ConfigMap("flux", "3")).plan().
		is("delete ConfigMap helm [eu]", "blocked ConfigMap plain [eu]").says("Helm release later")
}

// The rules are those that docs/stored.md gives as the least that applying needs.
func TestRightsInOneNamespaceAreEnough(t *testing.T) {
	r := newRig(t, "eu").named()
	r.first.Apply("test", r.In(`---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: tenant}
rules:
- {apiGroups: [apps], resources: [deployments], verbs: [get, create, patch, delete]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, create, update, delete]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update, delete]}
- {apiGroups: [""], resources: [secrets], verbs: [list, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: tenant}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tenant}
subjects: [{kind: User, name: tenant}]
`))
	r.contexts[0].User = "tenant"
	r.save(Deployment("mine", "web:1"), Space("default").In(Deployment("theirs", "web:1")))
	Eventually(t, func() error {
		return Equal(rows(r.plan().Plan), "blocked Deployment theirs [eu]\ncreate Deployment mine [eu]")
	})
	Check(t, Equal(outcomes(r.plan().says("is forbidden").run(approveAll)), "eu theirs skipped, eu mine done"))
	r.converge(Deployment("next", "web:1"))
	Check(t, Contains(awaitPlan(t, r.watch()).Notices, "may not watch deployments"))

	r.bundle.StateNamespace = ""
	r.plan().says(fmt.Sprintf("cannot read its inventory in namespace %q", "default"), "--state-namespace")
}
