package reconcile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/fleet"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/history"
)

func planScale(r *rig, workload reconcile.Workload, replicas int32) shownPlan {
	r.t.Helper()
	engine := r.engine()
	plan, err := engine.Scale(r.t.Context(), r.spec, workload, replicas)
	Check(r.t, err)
	return shownPlan{Plan: plan, t: r.t, engine: engine}
}

func TestAScaleIsUndoneToEachMembersOwnCount(t *testing.T) {
	r := newRig(t, "eu", "us")
	us := r.clusters["us"]
	r.options.Journal = history.Journal(t.TempDir())
	r.fleetOptions.Rules = []fleet.Rule{{Select: match(t, "us"), Protected: true}}
	createEverywhere(r, Deployment("web", "web:1"))
	us.Edit("test", r.Deployment("web"), `{"spec":{"replicas":0}}`)
	planScale(r, webWorkload(r), 2).is("update Deployment web [us]")
	plan := planScale(r, webWorkload(r), 5)
	Check(t, Equal(diffOf(plan.Changes[0]), "spec.replicas: 2 -> 5 test"))
	Check(t, Equal(plan.Notices, "[]"))
	run := plan.run(reconcile.Approval{Allow: reconcile.AllowProtected})
	r.first.Edit("someone", r.Deployment("web"), `{"spec":{"replicas":9,"minReadySeconds":3}}`)

	r.fleetOptions.Rules = nil
	undo := r.undo(run)
	Check(t, Equal(undo.Notices,
		"[eu: someone has changed the replicas since the run set them to 5, and the undo overwrites that]"))
	partly := undo.run(approveAll)
	Check(t, Equal(outcomes(partly), "eu web done, us web skipped"))
	r.first.Expect(r.Deployment("web"), "spec.replicas", "2")
	r.first.Expect(r.Deployment("web"), "spec.minReadySeconds", "3")
	r.undo(run).is("update Deployment web [us]").run(reconcile.Approval{Allow: reconcile.AllowProtected})
	us.Expect(r.Deployment("web"), "spec.replicas", "0")

	r.undo(partly).is("update Deployment web [eu]").apply()
	r.first.Expect(r.Deployment("web"), "spec.replicas", "9")
	r.fleetOptions.Select = match(t, "eu")
	r.undo(run).is("update Deployment web [eu]").says("us: was scaled too")
}

func TestAStoredScaleIsNotUndoneOnAnotherObject(t *testing.T) {
	r := newRig(t, "eu")
	const run = "20270102-045707-zjou"
	stored, err := os.ReadFile(filepath.Join("testdata", "v3", run+".jsonl"))
	Check(t, err)
	r.options.Journal = history.Journal(t.TempDir())
	inSpace := strings.ReplaceAll(string(stored), `"namespace":"shop"`, fmt.Sprintf(`"namespace":%q`, r.Space))
	path := Write(t, filepath.Join(string(r.options.Journal), run+".jsonl"), inSpace)
	createEverywhere(r, strings.Replace(Deployment("web", "web:1"), "replicas: 2", "replicas: 6", 1))
	r.undo(&reconcile.Progress{Run: run}).is("blocked Deployment web [eu]").says("is not the object that the run scaled")

	uid := r.first.Field(r.Deployment("web"), "metadata.uid")
	Write(t, path, strings.Replace(inSpace, "f5be79e5-a375-4df3-801a-f3932fff9e07", uid, 1))
	r.undo(&reconcile.Progress{Run: run}).apply()
	r.first.Expect(r.Deployment("web"), "spec.replicas", "2")
}

func TestAScaleIsGuarded(t *testing.T) {
	r := newRig(t, "eu")
	r.options.Journal = history.Journal(t.TempDir())
	createEverywhere(r, Deployment("web", "web:1"))
	plan := planScale(r, webWorkload(r), 5)
	r.first.Edit("someone", r.Deployment("web"), `{"spec":{"replicas":3}}`)
	Check(t, Equal(outcomes(plan.run(approveAll)), "eu web stale"))

	r.first.Edit("someone", r.Deployment("web"), `{"spec":{"replicas":5}}`)
	_, err := plan.engine.Undo(t.Context(), plan.apply().Run, nil)
	Check(t, Contains(err, "on no cluster, so there is nothing to undo"))

	for _, replicas := range []string{"replicas: 2", "replicas: 5"} {
		r.first.Delete(r.Deployment("web"))
		createEverywhere(r, strings.Replace(Deployment("web", "web:1"), "replicas: 2", replicas, 1))
		Check(t, Equal(outcomes(plan.run(approveAll)), "eu web stale"))
	}
	_, err = plan.engine.Scale(t.Context(), r.spec, webWorkload(r), -1)
	Check(t, Contains(err, "must be 0 or more"))
}

func TestAScaleSaysWhenItsBundleWouldTakeItBack(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(Deployment("web", "web:1"))
	planScale(r, webWorkload(r), 5).says("the next apply of bundle " + r.bundle.Name + " would take the scale back").apply()
	Check(t, Equal(diffOf(r.plan().Changes[0]), "spec.replicas: 5 -> 2 fleetdeck-scale"))
	Check(t, Equal(planScale(r, webWorkload(r), 2).Notices, "[]"))

	planScale(r, webWorkload(r), 0).apply()
	Check(t, Contains(diffOf(r.plan().Changes[0]), "spec.replicas: 0 -> 2"))

	r.bundle.Ignore = []reconcile.Ignore{{Paths: []string{"spec.replicas"}}}
	Check(t, Equal(planScale(r, webWorkload(r), 6).Notices, "[]"))
	r.bundle.Ignore = nil
	r.converge(strings.Replace(Deployment("web", "web:1"), "  replicas: 2\n", "", 1))
	Check(t, Equal(planScale(r, webWorkload(r), 6).Notices, "[]"))

	r.save("broken: [")
	planScale(r, webWorkload(r), 6).is("update Deployment web [eu]").says("which is not at hand")
}

func TestAScaleSaysWhenAnAutoscalerWouldTakeItBack(t *testing.T) {
	r := newRig(t, "eu")
	const spec = "minReplicas: 2, maxReplicas: 8, scaleTargetRef: {apiVersion: apps/v1, kind: %s, name: web}"
	createEverywhere(r, Deployment("web", "web:1")+
		manifestOf("autoscaling/v1", "HorizontalPodAutoscaler", "ours", fmt.Sprintf(spec, "Deployment"))+
		manifestOf("autoscaling/v1", "HorizontalPodAutoscaler", "other", fmt.Sprintf(spec, "StatefulSet")))
	Check(t, Equal(planScale(r, webWorkload(r), 20).Notices,
		"[eu: HorizontalPodAutoscaler ours would take the scale back: it autoscales between 2 and 8 replicas]"))
	planScale(r, webWorkload(r), 0).says("ours stops autoscaling at 0 replicas")

	createEverywhere(r, `---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: scaler}
rules:
- {apiGroups: [apps], resources: [deployments], verbs: [get]}
- {apiGroups: [apps], resources: [deployments/scale], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: scaler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: scaler}
subjects: [{kind: User, name: scaler}]
`)
	r.fleetOptions.As = "scaler"
	Eventually(t, func() error { return Equal(rows(planScale(r, webWorkload(r), 3).Plan), "update Deployment web [eu]") })
	planScale(r, webWorkload(r), 3).says("is not known: you may not list HorizontalPodAutoscalers").apply()
	planRestart(r, webWorkload(r)).is("blocked Deployment web [eu]").says("cannot patch", "a plan needs that right too")
}

func TestAScaleThatDeletesClaimsNeedsConsent(t *testing.T) {
	r := newRigWithControllers(t, "eu").named()
	r.converge(withRetention("whenScaled: Delete"))
	r.first.Await(claimPath(r, "data-db-1"), "kind", "PersistentVolumeClaim")
	db := appsWorkload(r, "StatefulSet", "db")
	planScale(r, db, 3).is("update StatefulSet db [eu]")
	plan := planScale(r, db, 1).is("blocked StatefulSet db [eu]").says("data would be lost", "--allow-cascade")
	Check(t, Equal(plan.Changes[0].Takes, "[PersistentVolumeClaim "+string(r.Space)+"/data-db-1]"))
	Check(t, Equal(outcomes(plan.run(approveAll)), "eu db skipped"))
	Check(t, Equal(outcomes(plan.run(reconcile.Approval{Allow: reconcile.AllowCascade})), "eu db done"))
}

func TestACustomKindIsScaledAndRestartedAsFarAsItAllows(t *testing.T) {
	r := newRig(t, "eu")
	const scalable = "    storage: true\n" +
		"    subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}\n"
	r.converge(strings.Replace(CRD(r.group()), "    storage: true\n", scalable, 1), Widget(r.group()+"/v1", "w", 2))
	path := "/apis/" + r.group() + "/v1/namespaces/" + string(r.Space) + "/widgets/w"
	widget := reconcile.Workload{Namespace: string(r.Space), Name: "w"}
	widget.Kind = schema.GroupVersionKind{Group: r.group(), Version: "v2", Kind: "Widget"}
	planScale(r, widget, 4).is("blocked Widget w [eu]").says("has no scale subresource")

	widget.Kind.Version = "v1"
	plan := planScale(r, widget, 4).says("the next apply of its manifests would take the scale back")
	Check(t, Equal(diffOf(plan.Changes[0]), "spec.size: 2 -> 4"))
	plan.apply()
	r.first.Expect(path, "spec.size", "4")

	planRestart(r, widget).is("blocked Widget w [eu]").says("has no pod template")
	r.jsonPatch("test", path, "add", "/spec/template", `{"spec":{"containers":[{"name":"web"}]}}`)
	planRestart(r, widget).is("update Widget w [eu]").apply()

	GrantAll("tenant", r.Space, r.first)
	r.fleetOptions.As = "tenant"
	planScale(r, widget, 0).says("its CRD cannot be read").apply()
	r.first.Expect(path, "spec.size", "0")
}

func TestARestartAndAScaleKeepDecryptedValuesHidden(t *testing.T) {
	r := newRig(t, "eu")
	r.options.Journal = history.Journal(t.TempDir())
	marks := secret.Marks{{"spec", "replicas"}, {"spec", "template", "spec", "containers", "[web]", "image"}}
	manifest := strings.Replace(Deployment("web", "s3cr3t-image"), "replicas: 2", "replicas: 918273", 1)
	createEverywhere(r, Annotated(manifest, secret.MarksAnnotation, marks.String()))
	Check(t, Lacks(details(planRestart(r, webWorkload(r)).says(secret.Hidden).Plan), "s3cr3t", "918273"))
	plan := planScale(r, webWorkload(r), 1).says(secret.Hidden)
	run := plan.apply().Run
	journalled, err := os.ReadFile(filepath.Join(string(r.options.Journal), run+".jsonl"))
	Check(t, err)
	Check(t, Lacks(details(plan.Plan)+string(journalled), "s3cr3t", ":918273", " 918273"))
	_, err = plan.engine.Undo(t.Context(), run, nil)
	Check(t, Contains(err, "the replicas are a decrypted value"))
}
