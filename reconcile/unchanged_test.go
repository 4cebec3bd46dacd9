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
	r.first.Apply("test", r.In(`---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: User, name: operator}]
`))
	r.bundle.Ignore = []reconcile.Ignore{{Kind: "Deployment", Paths: []string{"spec.replicas"}}}
	rest := strings.Join(numberedConfigMaps(0, 20, "1"), "") + Secret("s", "a: b") + service("") + statefulSet
	r.converge(rest, Deployment("web", "web:1"))
	r.first.Edit("autoscaler", r.Deployment("web")+"/scale", `{"spec":{"replicas":7}}`)
	r.contexts[0].User = "operator"
	expectRequests := func(plan func(), want string) {
		t.Helper()
		requests := r.first.Requests(string(r.Space))
		plan()
		Eventually(t, func() error {
			all := requests(func(sandbox.Event) bool { return true })
			dryRuns := requests(sandbox.Event.DryRun)
			return Equal(fmt.Sprint(len(all), " requests, ", len(dryRuns), " dry"), want)
		})
	}
	expectRequests(func() { r.plan().is() }, "6 requests, 0 dry")
	expectRequests(func() { r.save(rest, Deployment("web", "web:2")).plan().is("update Deployment web [eu]") },
		"7 requests, 1 dry")
	r.options.Thorough = true
	expectRequests(func() { r.plan().is("update Deployment web [eu]") }, "49 requests, 24 dry")
}

func TestBothWaysOfPlanningAgree(t *testing.T) {
	t.Parallel()
	for seed := range uint64(Rounds(6)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			cluster := []string{"eu", "old"}[seed%2]
			d := &randomDrift{rig: newRig(t, cluster).named(), random: rand.New(rand.NewPCG(seed, 7))}
			d.isLarge = seed >= 2
			d.saveNewManifests()
			d.plan().apply()
			for step := range 30 {
				edit := d.editOutside()
				if d.random.IntN(8) == 0 {
					d.saveNewManifests()
				}
				d.options.Thorough = true
				thorough := d.plan()
				d.options.Thorough = false
				quick := d.plan()
				if err := Equal(detailsWithHandEdits(quick.Plan), detailsWithHandEdits(thorough.Plan)); err != nil {
					t.Fatalf("step %d, after %s: %v", step, edit, err)
				}
				if d.random.IntN(3) > 0 {
					quick.run(approveAll)
				}
			}
		})
	}
}

func detailsWithHandEdits(plan *reconcile.Plan) string {
	text := details(plan)
	for _, edit := range plan.HandEdits {
		text += fmt.Sprintln(edit.Ref, edit.Reason, diffOf(edit))
	}
	return text
}

// randomDrift changes the manifests and the live objects of one bundle at random.
type randomDrift struct {
	*rig
	random  *rand.Rand
	objects []driftingObject // the Deployment comes first
	// isLarge makes the bundle one that is planned from metadata.
	isLarge bool
}

type driftingObject struct{ path, manifest string }

func (d *randomDrift) saveNewManifests() {
	image := pick(d.random, "web:1", "web:2")
	variables := pick(d.random, []string{"A", "B", "C"}, []string{"B", "A"})
	value := pick(d.random, "1", "2")
	secretData := pick(d.random, "value: a", "value: a, more: b", "value: ''")
	serviceSpec := pick(d.random, "selector: {app: web}", "selector: {app: web}, sessionAffinity: ClientIP")
	d.objects = []driftingObject{
		{path: d.Deployment("web"), manifest: withEnv(image, variables...)},
		{path: d.ConfigMap("c"), manifest: ConfigMap("c", value)},
		{path: d.Core("secrets", "s"), manifest: Secret("s", secretData)},
		{path: d.Core("services", "web"), manifest: service(serviceSpec)},
	}
	if d.isLarge {
		d.objects = append(d.objects,
			driftingObject{path: d.ConfigMap("large"), manifest: largeConfigMap(pick(d.random, "1", "1", "2"))},
			driftingObject{path: d.priorityClassPath(), manifest: d.priorityClass()},
			driftingObject{path: CRDPath(d.group()), manifest: CRD(d.group())},
			driftingObject{path: d.widgetPath("w"), manifest: Widget(d.group()+"/v1", "w", pick(d.random, 1, 1, 2))},
		)
	}
	var manifests []string
	for _, object := range d.objects {
		manifests = append(manifests, object.manifest)
	}
	d.save(manifests...)
}

// editOutside makes one edit as someone else would, most often to the Deployment, and describes it.
// An edit that the object's state or kind does not allow changes nothing, which is a case too.
func (d *randomDrift) editOutside() string {
	object := pick(d.random, d.objects[0], pick(d.random, d.objects...))
	edit := d.pickEdit()
	editor := pick(d.random, "other", "other", "kubectl-edit")
	switch {
	case strings.Contains(edit, `"status"`):
		_ = d.first.Patch(d.t.Context(), "controller", object.path+"/status", types.MergePatchType, edit)
	case edit[0] == '{':
		_ = d.first.Patch(d.t.Context(), editor, object.path, types.MergePatchType, edit)
	case edit[0] == '[':
		_ = d.first.Patch(d.t.Context(), editor, object.path, types.JSONPatchType, edit)
	case !strings.Contains(object.path, "/namespaces/"): // it stays, or a kind would come and go between the two plans
	default:
		if edit != "take" && d.first.Object(object.path) != nil {
			d.first.Delete(object.path)
		}
		if edit != "delete" {
			d.first.Apply("another-applier", d.withBundleLabel(object.manifest))
		}
	}
	return edit + " by " + editor + " on " + object.path
}

// pickEdit returns a merge patch, a JSON patch, or one of the words "delete", "recreate" and "take".
func (d *randomDrift) pickEdit() string {
	const variables = "/spec/template/spec/containers/0/env"
	position := d.random.IntN(3)
	suffix := d.random.IntN(9)
	return pick(d.random,
		"delete", "recreate", "take",
		`{"metadata":{"labels":null}}`,
		`{"metadata":{"labels":{"theirs":"x"}}}`,
		`{"metadata":{"managedFields":[{}]}}`,
		`{"metadata":{"annotations":{"theirs":"x"}}}`,
		fmt.Sprintf(`{"status":{"observedGeneration":%d}}`, suffix),
		`{"metadata":{"labels":{"theirs":"y"}},"status":{}}`,
		`{"description":"theirs"}`,
		`{"description":null}`,
		`{"spec":{"size":9}}`,
		`{"spec":{"minReadySeconds":9}}`,
		`{"data":{"value":"b3RoZXI="}}`,
		`{"data":{"value":null}}`,
		`{"data":{"theirs":"eA=="}}`,
		`{"spec":{"replicas":5}}`,
		`{"spec":{"replicas":null}}`,
		`{"spec":{"selector":{"theirs":"x"}}}`,
		`{"spec":{"sessionAffinity":"None"}}`,
		`[{"op":"remove","path":"`+variables+`/0"}]`,
		`[{"op":"move","from":"`+variables+`/0","path":"`+variables+`/-"}]`,
		fmt.Sprintf(`[{"op":"add","path":"%s/%d","value":{"name":"X%d","value":"x"}}]`, variables, position, suffix),
		`[{"op":"replace","path":"`+variables+`/1/value","value":"theirs"}]`,
		`[{"op":"add","path":"/spec/ports/0/targetPort","value":81}]`,
	)
}
