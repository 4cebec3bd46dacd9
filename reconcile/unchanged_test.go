package reconcile_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

func TestRequestsGrowWithKindsAndDryRunsWithChanges(t *testing.T) {
	r := newRig(t, "eu").named()
	r.eu.Apply("test", r.In(`---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: User, name: operator}]
`))
	r.bundle.Ignore = []reconcile.Ignore{{Kind: "Deployment", Paths: []string{"spec.replicas"}}}
	rest := strings.Join(numbered(0, 20, "1"), "") + Secret("s", "a: b") + service("") + statefulSet
	r.converge(rest, Deployment("web", "web:1"))
	r.eu.Edit("autoscaler", r.Deployment("web")+"/scale", `{"spec":{"replicas":7}}`)
	r.contexts[0].User = "operator"
	count := func(plan func(), want string) {
		t.Helper()
		requests := r.eu.Requests(string(r.Space))
		plan()
		Eventually(t, func() error {
			return Equal(fmt.Sprint(len(requests(func(sandbox.Event) bool { return true })), " requests, ", len(requests(sandbox.Event.DryRun)), " dry"), want)
		})
	}
	count(func() { r.plan().is() }, "6 requests, 0 dry")
	count(func() { r.save(rest, Deployment("web", "web:2")).plan().is("update Deployment web [eu]") }, "7 requests, 1 dry")
	r.options.Thorough = true
	count(func() { r.plan().is("update Deployment web [eu]") }, "49 requests, 24 dry")
}

func TestBothWaysOfPlanningAgree(t *testing.T) {
	t.Parallel()
	for seed := range uint64(Rounds(4)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, random := newRig(t, []string{"eu", "old"}[seed%2]).named(), rand.New(rand.NewPCG(seed, 7))
			manifests := func() map[string]string {
				return map[string]string{
					r.Deployment("web"):       withEnv(pick(random, "web:1", "web:2"), pick(random, []string{"A", "B", "C"}, []string{"B", "A"})...),
					r.ConfigMap("c"):          ConfigMap("c", pick(random, "1", "2")),
					r.Core("secrets", "s"):    Secret("s", pick(random, "value: a", "value: a, more: b", "value: ''")),
					r.Core("services", "web"): service(pick(random, "selector: {app: web}", "selector: {app: web}, sessionAffinity: ClientIP")),
				}
			}
			paths, current := []string{r.Deployment("web"), r.ConfigMap("c"), r.Core("secrets", "s"), r.Core("services", "web")}, manifests()
			save := func() { r.save(current[paths[0]], current[paths[1]], current[paths[2]], current[paths[3]]) }
			save()
			r.plan().apply()
			for step := range 30 {
				path := pick(random, paths[0], pick(random, paths...))
				did := r.meddle(random, path, current[path])
				if random.IntN(8) == 0 {
					current = manifests()
					save()
				}
				r.options.Thorough = true
				thorough := r.plan()
				r.options.Thorough = false
				quick := r.plan()
				if err := Equal(details(quick.Plan), details(thorough.Plan)); err != nil {
					t.Fatalf("step %d, after %s: %v", step, did, err)
				}
				if random.IntN(3) > 0 {
					quick.run(approveAll)
				}
			}
		})
	}
}

// meddle makes one outside edit. One that the object's state or kind does not allow is no edit, which is a case too.
func (r *rig) meddle(random *rand.Rand, path, manifest string) string {
	const variables = "/spec/template/spec/containers/0/env"
	ctx := r.t.Context()
	edit := pick(random, "delete", "recreate", "take",
		`{"metadata":{"labels":null}}`, `{"metadata":{"labels":{"theirs":"x"}}}`, `{"metadata":{"managedFields":[{}]}}`,
		`{"data":{"value":"b3RoZXI="}}`, `{"data":{"value":null}}`, `{"data":{"theirs":"eA=="}}`,
		`{"spec":{"replicas":5}}`, `{"spec":{"replicas":null}}`, `{"spec":{"selector":{"theirs":"x"}}}`, `{"spec":{"sessionAffinity":"None"}}`,
		`[{"op":"remove","path":"`+variables+`/0"}]`, `[{"op":"move","from":"`+variables+`/0","path":"`+variables+`/-"}]`,
		fmt.Sprintf(`[{"op":"add","path":"%s/%d","value":{"name":"X%d","value":"x"}}]`, variables, random.IntN(3), random.IntN(9)),
		`[{"op":"replace","path":"`+variables+`/1/value","value":"theirs"}]`, `[{"op":"add","path":"/spec/ports/0/targetPort","value":81}]`)
	switch edit[0] {
	case '{':
		_ = r.eu.Patch(ctx, "other", path, types.MergePatchType, edit)
	case '[':
		_ = r.eu.Patch(ctx, "other", path, types.JSONPatchType, edit)
	default:
		if edit != "take" && r.eu.Object(path) != nil {
			r.eu.Delete(path)
		}
		if edit != "delete" {
			r.eu.Apply("another-applier", r.labelled(manifest))
		}
	}
	return edit + " on " + path
}
