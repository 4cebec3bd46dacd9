package reconcile_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/fleet"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/history"
)

const restartedAt = `spec.template.metadata.annotations["kubectl.kubernetes.io/restartedAt"]`

// appsWorkload names one of the group apps in the rig's namespace.
func appsWorkload(r *rig, kind, name string) reconcile.Workload {
	return reconcile.Workload{Kind: appsv1.SchemeGroupVersion.WithKind(kind), Namespace: string(r.Space), Name: name}
}

func webWorkload(r *rig) reconcile.Workload { return appsWorkload(r, "Deployment", "web") }

func planRestart(r *rig, workload reconcile.Workload) shownPlan {
	r.t.Helper()
	engine := r.engine()
	plan, err := engine.Restart(r.t.Context(), r.spec, workload)
	Check(r.t, err)
	return shownPlan{Plan: plan, t: r.t, engine: engine}
}

// createEverywhere puts manifests on all of the rig's clusters, outside any bundle.
func createEverywhere(r *rig, manifests string) {
	for _, cluster := range r.clusters {
		cluster.Apply("test", r.In(manifests))
	}
}

func TestARestartLeavesNoDriftAndOutlastsTheNextApply(t *testing.T) {
	for name, metadata := range map[string]string{
		"no annotations":    "{labels: {app: web}}",
		"null annotations":  "{labels: {app: web}, annotations: null}",
		"empty annotations": "{labels: {app: web}, annotations: {}}",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "eu", "us").named()
			r.converge(strings.Replace(Deployment("web", "web:1"), "metadata: {labels: {app: web}}", "metadata: "+metadata, 1))
			planRestart(r, webWorkload(r)).is("update Deployment web [eu us]").apply()
			first := r.first.Field(r.Deployment("web"), restartedAt)
			again := planRestart(r, webWorkload(r)).is("update Deployment web [eu us]")
			again.apply()
			second := r.first.Field(r.Deployment("web"), restartedAt)
			Check(t, Equal(diffOf(again.Changes[0]), fmt.Sprintf("%s: %q -> %q", restartedAt, first, second)))
			Check(t, Equal(fieldManagers(r), "[fleetdeck-restart/Update fleetdeck/Apply*]"))

			Check(t, Equal(len(r.plan().is().HandEdits), "0"))
			r.options.Thorough = true
			Check(t, Equal(len(r.plan().is().HandEdits), "0"))
			r.converge(Deployment("web", "web:2"))
			r.first.Expect(r.Deployment("web"), restartedAt, second)
		})
	}
}

func TestARestartLeavesAReleaseInSync(t *testing.T) {
	r := newRig(t, "eu").withRelease(Deployment("web", "web:{{ .Values.tag }}"))
	r.plan().apply()
	planRestart(r, webWorkload(r)).apply()
	at := r.first.Field(r.Deployment("web"), restartedAt)
	r.options.Thorough = true
	Check(t, Equal(len(r.plan().is().HandEdits), "0"))
	r.set("tag", "2").plan().apply()
	r.first.Expect(r.Deployment("web"), Image, "web:2")
	r.first.Expect(r.Deployment("web"), restartedAt, at)
}

func TestARestartSaysWhenAManifestHasItsOwnTime(t *testing.T) {
	r := newRig(t, "eu").named()
	const metadata = "metadata: {labels: {app: web}, annotations: {kubectl.kubernetes.io/restartedAt: yesterday}}"
	r.converge(strings.Replace(Deployment("web", "web:1"), "metadata: {labels: {app: web}}", metadata, 1))
	planRestart(r, webWorkload(r)).says("would set the time of the restart back")
}

func TestARestartIsGuarded(t *testing.T) {
	r := newRig(t, "eu")
	createEverywhere(r, Deployment("web", "web:1"))
	plan := planRestart(r, webWorkload(r))
	r.first.Edit("autoscaler", r.Deployment("web"), `{"spec":{"replicas":7}}`)
	plan.apply()
	r.first.Expect(r.Deployment("web"), "spec.replicas", "7")

	plan = planRestart(r, webWorkload(r))
	planRestart(r, webWorkload(r)).apply()
	Check(t, Equal(outcomes(plan.run(approveAll)), "eu web stale"))

	r.first.Delete(r.Deployment("web"))
	createEverywhere(r, Deployment("web", "web:1"))
	plan = planRestart(r, webWorkload(r))
	r.first.Delete(r.Deployment("web"))
	Check(t, Equal(outcomes(plan.run(approveAll)), "eu web stale"))
	createEverywhere(r, Deployment("web", "web:1"))
	Check(t, Equal(outcomes(plan.run(approveAll)), "eu web stale"))
	r.first.Expect(r.Deployment("web"), restartedAt, Missing)
}

func TestStatusWritesVoidNoRestartAndNoScale(t *testing.T) {
	OnNewestAndOldest(t, func(t *testing.T, name string) {
		r := newRig(t, name)
		createEverywhere(r, Deployment("web", "web:1"))
		r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
			if request.Method == http.MethodPatch {
				r.setStatus(r.Deployment("web")+"/status", fmt.Sprintf(`{"observedGeneration":%d}`, time.Now().UnixMicro()))
			}
			server.ServeHTTP(w, request)
		})
		planRestart(r, webWorkload(r)).apply()
		for _, replicas := range []int32{4, 0, 3} {
			planScale(r, webWorkload(r), replicas).apply()
			r.first.Expect(r.Deployment("web"), "spec.replicas", fmt.Sprint(replicas))
		}
		Check(t, Equal(fieldManagers(r), "[controller/Update fleetdeck-restart/Update test/Apply*]"))
	})
}

func TestARestartsGateGoesByTheNewPods(t *testing.T) {
	r := newRigWithControllers(t, "eu", "us").inWaves(reconcile.Wave{Timeout: time.Hour})
	r.first.Apply("test", r.In(withUnscheduledPods(Deployment("web", "web:1"))))
	r.clusters["us"].Apply("test", r.In(Deployment("web", "web:1")))
	setStatusOfPods(r, "web:1", crashingPod(9, "Error"))
	run := planRestart(r, webWorkload(r)).start(approveAll)
	awaitReason(t, run, "of an older revision in CrashLoopBackOff")
	Check(t, Equal(run.Progress().Halted, ""))
	Eventually(t, func() error { return Equal(len(podsWith(r, "web:1")), "3") })
	for _, pod := range podsWith(r, "web:1") {
		setPodStatus(r, pod, crashingPod(9, "Error"))
	}
	Check(t, Contains(awaitHalt(t, run), "eu: ", "1 pod in CrashLoopBackOff"))
	r.clusters["us"].Expect(r.Deployment("web"), restartedAt, Missing)
}

func TestARestartIsNotHaltedByTheDeadlineThatItsOldPodsMissed(t *testing.T) {
	r := newRigWithControllers(t, "eu")
	manifest := withSpec(withUnscheduledPods(Deployment("web", "web:1")), "strategy: {type: Recreate}")
	createEverywhere(r, withSpec(manifest, "progressDeadlineSeconds: 1"))
	Eventually(t, func() error {
		return Contains(r.first.Field(r.Deployment("web"), "status"), "ProgressDeadlineExceeded")
	})
	lingering := r.Core("pods", podsWith(r, "web:1")[0].GetName())
	r.first.Edit("test", lingering, `{"metadata":{"finalizers":["example.com/slow"]}}`)
	run := planRestart(r, webWorkload(r)).start(waitForHealth)
	awaitReason(t, run, "its old pods have yet to go")
	r.first.Edit("test", lingering, `{"metadata":{"finalizers":null}}`)
	Check(t, Contains(awaitHalt(t, run), "timed out progressing"))
}

// rolloutPod takes its name, which is also its image, and the UID of its Rollout.
const rolloutPod = `---
apiVersion: v1
kind: Pod
metadata: {name: %s, labels: {app: web, rollouts-pod-template-hash: abc},
  ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: web, uid: %q, controller: true}]}
spec: {containers: [{name: web, image: %[1]s}]}
`

func TestARestartOfAnArgoRolloutGoesByThePodsThatAreYounger(t *testing.T) {
	r := newRig(t, "eu")
	r.first.Apply("test", argoRolloutCRD)
	kind := schema.GroupVersionKind{Group: "argoproj.io", Version: "v1alpha1", Kind: "Rollout"}
	path := fmt.Sprintf("/apis/argoproj.io/v1alpha1/namespaces/%s/rollouts/web", r.Space)
	r.first.Await("/apis/argoproj.io/v1alpha1", "resources[name=rollouts].kind", "Rollout")
	createEverywhere(r, manifestOf("argoproj.io/v1alpha1", "Rollout", "web", "selector: {matchLabels: {app: web}}"))
	addCrashingPod := func(name string) time.Time {
		createEverywhere(r, fmt.Sprintf(rolloutPod, name, r.first.Field(path, "metadata.uid")))
		pod := podsWith(r, name)[0]
		setPodStatus(r, pod, crashingPod(9, "Error"))
		return pod.GetCreationTimestamp().Time
	}
	created := addCrashingPod("old")
	Eventually(t, func() error { return Equal(time.Since(created) > time.Second, "true") }) // a restartAt has whole seconds
	run := planRestart(r, reconcile.Workload{Kind: kind, Namespace: string(r.Space), Name: "web"}).
		says("spec.restartAt").start(waitForHealth)
	r.setStatus(path+"/status", `{"observedGeneration":"2","phase":"Degraded","currentPodHash":"abc"}`)
	awaitReason(t, run, "its old pods have yet to go; 1 pod of an older revision")
	addCrashingPod("new")
	Check(t, Contains(awaitHalt(t, run), "1 pod in CrashLoopBackOff"))
}

func TestARestartNamesTheMembersThatItCannotReach(t *testing.T) {
	r := newRig(t, "eu", "us")
	r.first.Apply("test", r.In(Deployment("web", "web:1")))
	r.contexts = append(r.contexts, sandbox.Context{Name: "down", Address: sandbox.FreeAddress()})
	r.contexts = append(r.contexts, sandbox.Context{Name: "viewer", Address: Get(t, "us").Address, User: "nobody"})
	plan := planRestart(r, webWorkload(r)).says("update Deployment web [eu]", "us: has no Deployment", "error down: ")
	plan.says("error viewer: ")
	Check(t, Equal(outcomes(plan.run(approveAll)), "eu web done"))

	r.spec.Waves = []reconcile.Wave{{Name: "canary", Target: match(t, "down")}, {Name: "rest"}}
	halting := planRestart(r, webWorkload(r))
	halting.says("down: will halt the run at wave canary", "viewer: will halt the run at wave rest")
	Check(t, Equal(outcomes(halting.run(approveAll)), "eu web skipped"))
	r.spec.Waves = nil

	chosen := webWorkload(r)
	chosen.Members = []string{"eu", "gone"}
	planRestart(r, chosen).is("update Deployment web [eu]", "error gone: is not among the selected clusters")
	chosen.Members = []string{"us"}
	_, err := r.engine().Restart(t.Context(), r.spec, chosen)
	Check(t, Contains(err, "none of the selected clusters that answered has Deployment"))
}

func TestARestartDoesNotWaitForAMemberThatWasNotChosen(t *testing.T) {
	r := newRig(t, "eu")
	createEverywhere(r, Deployment("web", "web:1"))
	hang := func(_ http.ResponseWriter, request *http.Request, _ http.Handler) { <-request.Context().Done() }
	r.contexts = append(r.contexts, Get(t, "us").Through(hang))
	r.fleetOptions.Timeout = time.Hour
	chosen := webWorkload(r)
	chosen.Members = []string{"eu"}
	planRestart(r, chosen).is("update Deployment web [eu]").apply()
}

func TestARestartOfAProtectedClusterNeedsConsentUnderAnyName(t *testing.T) {
	r, _ := newRigWithTwoNames(t)
	r.fleetOptions.Rules = []fleet.Rule{{Select: match(t, "b"), Protected: true}}
	r.bundle.Overrides = nil
	r.save(Deployment("web", "web:1")).plan().run(reconcile.Approval{Allow: reconcile.AllowProtected})
	both := planRestart(r, webWorkload(r)).is("update Deployment web [a]").says("b: is the same cluster as a")
	Check(t, Equal(outcomes(both.run(approveAll)), "a web skipped"))

	r.fleetOptions.Select = match(t, "a")
	unselected := planRestart(r, webWorkload(r)).says(`is protected as context "b"`)
	Check(t, Equal(outcomes(unselected.run(approveAll)), "a web skipped"))

	r.fleetOptions.Rules = nil
	r.spec = reconcile.Spec{}
	withoutSettings := planRestart(r, webWorkload(r))
	Check(t, Equal(outcomes(withoutSettings.run(approveAll)), "a web skipped"))
	Check(t, Equal(outcomes(withoutSettings.run(reconcile.Approval{Allow: reconcile.AllowProtected})), "a web done"))
}

func TestARestartAsksForConsentWhenTheRecordsOfProtectionCannotBeRead(t *testing.T) {
	r := newRig(t, "eu").named()
	r.save(Deployment("web", "web:1")).plan().apply()
	answerConfigMapsWith := func(code int) {
		r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
			if strings.Contains(request.URL.Path, "/configmaps") {
				http.Error(w, "no records", code)
				return
			}
			server.ServeHTTP(w, request)
		})
	}
	answerConfigMapsWith(http.StatusBadRequest)
	unread := planRestart(r, webWorkload(r)).says("counts as protected, since its records could not be read")
	Check(t, Equal(outcomes(unread.run(approveAll)), "eu web skipped"))
	answerConfigMapsWith(http.StatusForbidden)
	Check(t, Equal(outcomes(planRestart(r, webWorkload(r)).run(approveAll)), "eu web done"))
}

func TestARestartAsksForConsentIfAProtectedNameAnswersAfterItWasPlanned(t *testing.T) {
	r, link := newRigWithTwoNames(t)
	r.fleetOptions.Rules = []fleet.Rule{{Select: match(t, "b"), Protected: true}}
	r.fleetOptions.Live = true
	createEverywhere(r, Deployment("web", "web:1"))
	link.Cut()
	onA := webWorkload(r)
	onA.Members = []string{"a"}
	early := planRestart(r, onA)
	Check(t, Equal(early.Members["a"].Protected, "false"))
	link.Restore()
	Eventually(t, func() error {
		late, err := early.engine.Restart(t.Context(), r.spec, onA)
		Check(t, err)
		return Equal(late.Members["a"].Protected, "true")
	})
	Check(t, Equal(outcomes(early.run(approveAll)), "a web skipped"))
}

func TestARestartIsJournalledAndNeitherSavedNorUndone(t *testing.T) {
	r := newRig(t, "eu")
	r.options.Journal = history.Journal(t.TempDir())
	createEverywhere(r, Deployment("web", "web:1"))
	plan := planRestart(r, webWorkload(r))
	_, err := plan.Save()
	Check(t, Contains(err, "the plan of a restart cannot be saved"))
	run := plan.apply().Run
	recorded, err := plan.engine.Recall(t.Context(), run, nil)
	Check(t, err)
	Check(t, Equal(fmt.Sprint(recorded.Workload.Verb, " ", recorded.Workload.Name, " ", recorded.Outcome), "restart web done"))
	_, err = plan.engine.Undo(t.Context(), run, nil)
	Check(t, Contains(err, "there is nothing to undo"))

	r.options.ReadOnly = true
	plan = planRestart(r, webWorkload(r))
	_, err = plan.engine.Apply(t.Context(), reconcile.Approval{Plan: plan.Plan, Changes: plan.Changes})
	Check(t, Equal(errors.Is(err, reconcile.ErrReadOnly), "true"))
}

func TestWhatCannotBeRestartedSaysWhy(t *testing.T) {
	r := newRig(t, "eu")
	createEverywhere(r, withSpec(Deployment("web", "web:1"), "paused: true"))
	planRestart(r, webWorkload(r)).is("blocked Deployment web [eu]").says("is paused")
	r.first.Edit("test", r.Deployment("web"), `{"spec":{"paused":false,"replicas":0}}`)
	planRestart(r, webWorkload(r)).is("update Deployment web [eu]").says("there is no pod to restart")

	for says, workload := range map[string]reconcile.Workload{
		"cannot be restarted":        {Kind: schema.GroupVersionKind{Kind: "Secret"}, Namespace: "default", Name: "db"},
		"does not name one workload": appsWorkload(r, "Deployment", "web/scale"),
	} {
		_, err := r.engine().Restart(t.Context(), r.spec, workload)
		Check(t, Contains(err, says))
	}
}
