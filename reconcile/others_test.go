package reconcile_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/fleet"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

// kubectl acts on the rig's first cluster.
func (r *rig) kubectl(stdin string, args ...string) {
	r.t.Helper()
	binary, err := sandbox.Kubectl(r.t.Context(), os.Stderr)
	Check(r.t, err)
	cmd := exec.Command(binary, append(args, "--kubeconfig", Kubeconfig(r.t, r.eu.Context()), "-n", string(r.Space), "--cache-dir", r.t.TempDir())...)
	cmd.Stdin = strings.NewReader(stdin)
	if output, err := cmd.CombinedOutput(); err != nil {
		r.t.Fatalf("kubectl %v: %v\n%s", args, err, output)
	}
}

const env = "spec.template.spec.containers[name=web].env"

func withEnv(image string, names ...string) string {
	var variables []string
	for _, name := range names {
		variables = append(variables, "{name: "+name+", value: x}")
	}
	return Deployment("web", image, "env: ["+strings.Join(variables, ", ")+"]")
}

func TestAKeyThatLeavesStringDataIsRemoved(t *testing.T) {
	r := newRig(t, "eu", "old").named()
	r.converge(Secret("s", "a: one, b: two"))
	r.converge(Secret("s", "a: one"))
	r.eu.Expect(r.Core("secrets", "s"), "data", "map[a:b25l]")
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
	r.eu.Expect(r.Deployment("web"), "spec.replicas", "2")

	plan := r.save(web("web:3", "replicas: 2")).plan()
	r.eu.Edit("autoscaler", r.Deployment("web")+"/scale", `{"spec":{"replicas":7}}`)
	plan.apply()
	r.converge(web("web:4", "replicas: 2"))
	r.eu.Expect(r.Deployment("web"), "spec.replicas", "7")
}

func TestTheRulesOfAnAggregatedRoleAreLeftToKubernetes(t *testing.T) {
	r := newRig(t, "eu", "old").named()
	role := func(rest string) string {
		return "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: " + string(r.Space) + "}, " + rest + "}"
	}
	r.converge(role("rules: [], aggregationRule: {clusterRoleSelectors: [{matchLabels: {to: one}}]}"))
	r.eu.Apply("clusterrole-aggregation-controller", role(`rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]`))
	r.plan().is()
	r.converge(role("rules: [], aggregationRule: {clusterRoleSelectors: [{matchLabels: {to: two}}]}"))
	r.eu.Expect("/apis/rbac.authorization.k8s.io/v1/clusterroles/"+string(r.Space), "rules[0].verbs", "[get]")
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
	r.eu.Expect(r.ConfigMap("a"), "data.value", "eu had 1")
}

func TestTakingOverFromKubectlApply(t *testing.T) {
	for _, name := range []string{"eu", "old"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, name)
			r.kubectl(withEnv("web:1", "A", "B", "C")+Secret("s", "a: one, b: two"), "apply", "-f", "-")
			r.save(withEnv("web:1", "A", "B", "C"), Secret("s", "a: one, b: two")).plan().is()

			requests := r.eu.Requests(string(r.Space))
			plan := r.named().save(withEnv("web:1", "A", "B"), Secret("s", "a: one")).plan().is("update Deployment web ["+name+"]", "update Secret s ["+name+"]")
			Check(t, Contains(diffOf(plan.Changes[0]), env+`[name=C]: {"name":"C","value":"x"} -> null kubectl-client-side-apply`))
			Check(t, Equal(requests(sandbox.Event.Writes), "[]"))
			plan.apply()
			r.plan().is()
			r.eu.Expect(r.Core("secrets", "s"), "data", "map[a:b25l]")
			r.eu.Expect(r.Core("secrets", "s"), "metadata.annotations", Missing)

			r.converge(withEnv("web:1", "A"), Secret("s", "a: one"))
			r.eu.Expect(r.Deployment("web"), env, "[map[name:A value:x]]")
		})
	}
}

func TestAFieldThatAFormerOwnerAlsoClaimsIsRemoved(t *testing.T) {
	for _, name := range []string{"eu", "old"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, name).named()
			r.kubectl(withEnv("web:1", "A", "B", "C"), "create", "-f", "-")
			r.eu.Apply("helm", r.In(Annotated(ConfigMap("c", "1"), "gone", "x")))
			r.eu.Edit("controller", r.ConfigMap("c"), `{"metadata":{"annotations":{"theirs":"x"}}}`)
			r.converge(withEnv("web:1", "A", "B", "C"), Annotated(ConfigMap("c", "1"), "gone", "x"))
			run := r.converge(withEnv("web:1", "A", "C"), ConfigMap("c", "1"))
			r.eu.Expect(r.Deployment("web"), env, "[map[name:A value:x] map[name:C value:x]]")
			r.eu.Expect(r.ConfigMap("c"), "metadata.annotations", "map[theirs:x]")
			r.undo(run).apply()
			r.eu.Expect(r.Deployment("web"), env, "[map[name:A value:x] map[name:B value:x] map[name:C value:x]]")
		})
	}
}

func TestWhatTheServerFilledInGoesWithItsCause(t *testing.T) {
	for _, first := range []string{"fleetdeck", "kubectl"} {
		t.Run(first, func(t *testing.T) {
			r := newRig(t, "eu", "old").named()
			web, account := Deployment("web", "web:1"), "spec.template.spec.serviceAccountName"
			before := strings.Replace(web, "      containers:", "      serviceAccountName: admin\n      containers:", 1) + statefulSet
			if first == "kubectl" {
				r.contexts = r.contexts[:1]
				r.kubectl(before, "apply", "-f", "-")
			} else {
				r.converge(before)
			}
			run := r.converge(strings.Replace(web, "replicas: 2", "replicas: 2\n  strategy: {type: Recreate}", 1),
				strings.Replace(statefulSet, "serviceName: db", "serviceName: db\n  updateStrategy: {type: OnDelete}", 1))
			r.eu.Expect(r.Deployment("web"), "spec.strategy", "map[type:Recreate]")
			r.eu.Expect(r.Deployment("web"), account, Missing)

			r.undo(run).apply()
			r.eu.Expect(r.Deployment("web"), "spec.strategy.type", "RollingUpdate")
			r.eu.Expect(r.Deployment("web"), account, "admin")
			if first != "kubectl" {
				r.save(before).plan().is()
			}
		})
	}
}

func TestAServiceAccountThatOthersSetStays(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(Deployment("web", "web:1"))
	r.eu.Edit("controller", r.Deployment("web"), `{"spec":{"template":{"spec":{"serviceAccountName":"theirs"}}}}`)
	r.converge(Deployment("web", "web:2"))
	r.eu.Expect(r.Deployment("web"), "spec.template.spec.serviceAccountName", "theirs")
}

func TestWhatWasAddedByHandIsListedAndCanBeRemoved(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(withEnv("web:1", "A"))
	r.kubectl("", "set", "env", "deployment/web", "DEBUG=1")
	r.eu.Edit("some-controller", r.Deployment("web"), `{"metadata":{"annotations":{"theirs":"x"}}}`)
	plan := r.plan().is()
	Check(t, Equal(len(plan.HandEdits), "1"))
	Check(t, Equal(diffOf(plan.HandEdits[0]), env+`[name=DEBUG]: {"name":"DEBUG","value":"1"} -> null kubectl-set`))
	Check(t, Contains(plan.HandEdits[0].Reason, "added by hand with kubectl-set at 20"))

	plan = r.save(withEnv("web:2", "A")).plan()
	run, err := plan.engine.Apply(t.Context(), reconcile.Approval{Plan: plan.Plan, Changes: append(plan.HandEdits, plan.Changes...)})
	Check(t, err)
	Check(t, Equal(outcomes(run.Wait()), "eu web done, eu web done"))
	r.eu.Expect(r.Deployment("web"), env, "[map[name:A value:x]]")
	r.eu.Expect(r.Deployment("web"), Image, "web:2")
	Check(t, Equal(len(r.plan().is().HandEdits), "0"))
}

func TestAnImmutableFieldMeansAReplace(t *testing.T) {
	r := newRig(t, "eu", "old").named()
	job := func(container string) string {
		return "---\n{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {template: {spec: {restartPolicy: Never, containers: [" + container + "]}}}}\n"
	}
	r.converge(job("{name: m, image: m:1}"), Deployment("web", "web:1"), statefulSet)
	uid := r.eu.Field(r.Deployment("web"), "metadata.uid")
	changed := strings.ReplaceAll(Deployment("web", "web:1"), "app: web", "app: shop") + strings.Replace(statefulSet, "serviceName: db", "serviceName: other", 1)

	plan := r.save(job("{name: m, image: m:2}"), changed).plan().
		is("blocked Deployment web [eu old]", "blocked Job migrate [eu old]", "blocked StatefulSet db [eu old]").says("spec.selector cannot be changed in place", "--allow-replace")
	Check(t, Equal(diffOf(plan.Changes[1]), `spec.template.spec.containers[name=m].image: "m:1" -> "m:2"`))
	Check(t, Lacks(outcomes(plan.run(approveAll)), "done"))
	r.eu.Expect(r.Deployment("web"), "metadata.uid", uid)

	r.options.Allow = reconcile.AllowReplace
	Check(t, Lacks(rows(r.save(job("{name: m}"), changed).plan().says("Required value").Plan), "replace Job"))
	r.save(job("{name: m, image: m:2}"), changed).plan().says("replace Deployment web").apply()
	r.plan().is()
	r.save(changed).plan().is("delete Job migrate [eu old]")
}

func TestEachWayOfSayingImmutableIsUnderstood(t *testing.T) {
	r := newRig(t, "eu", "old")
	all := func(value, role, address string) string {
		return fmt.Sprintf(`---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: %[1]s}, value: %[2]s}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %[1]s}, provisioner: a.example/b, parameters: {a: "%[2]s"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, immutable: true, data: {a: "%[2]s"}}
---
{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: c, args: ["%[2]s"]}]}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: b}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[3]s}}
`, r.Space, value, role) + service(address)
	}
	r.converge(all("1", "view", ""))
	r.options.Allow = reconcile.AllowReplace
	plan := r.save(all("2", "edit", "clusterIP: None")).plan()
	for _, c := range plan.Changes {
		Check(t, Equal(fmt.Sprint(c.Kind, " ", c.Action, c.Members), c.Kind+" replace[eu old]"))
	}
	Check(t, Equal(len(plan.apply().Results), "12"))
	r.plan().is()
}

func TestAnotherToolsObjectIsBlockedUntilAdopted(t *testing.T) {
	r := newRig(t, "eu").named()
	r.eu.Apply("other", r.In(Annotated(ConfigMap("argo", "1"), "argocd.argoproj.io/tracking-id", "shop:/ConfigMap:a/b")+
		Annotated(ConfigMap("helm", "1"), "meta.helm.sh/release-name", "shop")+ConfigMap("flux", "1")+ConfigMap("plain", "1")))
	r.eu.Edit("other", r.ConfigMap("flux"), `{"metadata":{"labels":{"kustomize.toolkit.fluxcd.io/name":"apps"}}}`)
	all := func(value string) string {
		return ConfigMap("argo", value) + ConfigMap("flux", value) + ConfigMap("helm", value) + ConfigMap("plain", value)
	}
	plan := r.save(all("2")).plan().is("blocked ConfigMap argo [eu]", "blocked ConfigMap flux [eu]", "blocked ConfigMap helm [eu]", "update ConfigMap plain [eu]").
		says("belongs to Argo CD application shop", "belongs to Flux Kustomization apps", "belongs to Helm release shop")
	Check(t, Equal(plan.run(reconcile.Approval{Allow: reconcile.AllowAdopt}).Succeeded(), "true"))
	r.converge(all("3"))

	r.eu.Edit("helm", r.ConfigMap("plain"), `{"metadata":{"annotations":{"meta.helm.sh/release-name":"later"}}}`)
	r.save(ConfigMap("argo", "3"), ConfigMap("flux", "3")).plan().is("delete ConfigMap helm [eu]", "blocked ConfigMap plain [eu]").says("Helm release later")
}

func TestTheOwnerMustBeExactlyOne(t *testing.T) {
	r := newRig(t, "eu", "us").named()
	r.bundle.Owner = &reconcile.Owner{Kind: "Deployment", Selector: "role=agent"}
	agent := func(name string) string {
		return strings.Replace(r.In(Deployment(name, "agent")), "\nmetadata: {", "\nmetadata: {labels: {role: agent}, ", 1)
	}
	us, other := Get(t, "us"), Unique()
	r.save(keep, Namespace(other), Space(other).In(ConfigMap("outside", "1"))).plan().says("blocked ConfigMap keep [eu us]", "found 0 owners")
	r.eu.Apply("other", agent("agent"))
	us.Apply("other", agent("agent")+agent("second"))
	r.plan().says("blocked ConfigMap keep [us]", "found 2 owners", "create ConfigMap keep [eu]")
	us.Delete(r.Deployment("second"))
	r.plan().says("create ConfigMap keep [eu us]").apply()
	r.plan().is()
	for _, c := range []Cluster{r.eu, us} {
		c.Expect(r.ConfigMap("keep"), "metadata.ownerReferences[0].uid", c.Field(r.Deployment("agent"), "metadata.uid"))
		c.Expect(Space(other).ConfigMap("outside"), "metadata.ownerReferences", Missing)
		c.Expect("/api/v1/namespaces/"+other, "metadata.ownerReferences", Missing)
	}
}

// The rules are those that docs/stored.md gives as the least that applying needs.
func TestRightsInOneNamespaceAreEnough(t *testing.T) {
	r := newRig(t, "eu").named()
	r.eu.Apply("test", r.In(`---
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
