package reconcile_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/discovery"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile"
)

// waitForHealth has a timeout that no test outlasts, so a run that halts has done so early.
var waitForHealth = reconcile.Approval{Wait: true, WaitTimeout: time.Hour}

// unscheduled, in the spec of a pod, keeps it from the node. Its status is then the test's to write.
const unscheduled = "schedulerName: none"

// manifestOf takes the spec as the inside of a flow mapping.
func manifestOf(apiVersion, kind, name, spec string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: {%s}\n", apiVersion, kind, name, spec)
}

// withSpec adds a field to the spec of a Deployment or a Job from testbed.
func withSpec(manifest, field string) string {
	return strings.Replace(manifest, "\nspec:\n", "\nspec:\n  "+field+"\n", 1)
}

// withUnscheduledPods changes a Deployment or a Job from testbed.
func withUnscheduledPods(manifest string) string {
	return strings.Replace(manifest, "      containers:", "      "+unscheduled+"\n      containers:", 1)
}

// podsWith lists those on the first cluster that have an image, or all for "". It leaves out those that are being deleted.
func podsWith(r *rig, image string) []*unstructured.Unstructured {
	r.t.Helper()
	pods, err := r.first.Client.List(r.t.Context(), corev1.SchemeGroupVersion.WithKind("Pod"), r.Pods(), nil)
	Check(r.t, err)
	return slices.DeleteFunc(pods, func(pod *unstructured.Unstructured) bool {
		hasImage := image == "" || strings.Contains(string(kube.JSON(pod.Object["spec"])), `"image":"`+image+`"`)
		return !hasImage || pod.GetDeletionTimestamp() != nil
	})
}

// setPodStatus does nothing to a pod that has gone.
func setPodStatus(r *rig, pod *unstructured.Unstructured, status string) {
	r.t.Helper()
	path := r.Core("pods", pod.GetName()) + "/status"
	err := r.first.Patch(r.t.Context(), "kubelet", path, types.MergePatchType, `{"status":`+status+`}`)
	if !apierrors.IsNotFound(err) {
		Check(r.t, err)
	}
}

// setStatusOfPods waits until two pods have an image, and gives each of them a status.
func setStatusOfPods(r *rig, image, status string) {
	r.t.Helper()
	Eventually(r.t, func() error { return Equal(len(podsWith(r, image)), "2") })
	for _, pod := range podsWith(r, image) {
		setPodStatus(r, pod, status)
	}
}

const readyPod = `{"phase":"Running","conditions":[{"type":"Ready","status":"True"}],"containerStatuses":null}`

// crashingPod is the status of a pod whose container has ended for a reason, and waits to be restarted once more.
func crashingPod(restarts int, reason string) string {
	return fmt.Sprintf(`{"phase":"Running","conditions":[{"type":"Ready","status":"False"}],"containerStatuses":[{"name":"web",
		"restartCount":%d,"state":{"waiting":{"reason":"CrashLoopBackOff"}},
		"lastState":{"terminated":{"exitCode":137,"reason":%q}}}]}`, restarts, reason)
}

func waitingPod(reason, message string) string {
	return fmt.Sprintf(`{"containerStatuses":[{"name":"web","state":{"waiting":{"reason":%q,"message":%q}}}]}`, reason, message)
}

// awaitHalt returns why a run has halted. It ends the test if the run passes, or goes on waiting.
func awaitHalt(t *testing.T, run *reconcile.Run) string {
	t.Helper()
	progress := awaitEnd(t, run)
	if progress.Halted == "" {
		t.Fatalf("the run has not halted: %+v", progress)
	}
	return progress.Halted
}

// awaitSuccess ends the test if the run fails, or goes on waiting.
func awaitSuccess(t *testing.T, run *reconcile.Run) *reconcile.Progress {
	t.Helper()
	progress := awaitEnd(t, run)
	if !progress.Succeeded() {
		t.Fatalf("the run has failed: %+v", progress)
	}
	return progress
}

func awaitEnd(t *testing.T, run *reconcile.Run) *reconcile.Progress {
	t.Helper()
	Eventually(t, func() error {
		if progress := run.Progress(); !progress.Finished {
			return fmt.Errorf("the run still waits: %v", progress.Waits)
		}
		return nil
	})
	return run.Wait()
}

func TestPodsThatCannotRunHaltTheCanaryAtOnce(t *testing.T) {
	t.Parallel()
	const container = "containers: [{name: web, image: '" + CrashingImage + "'}]"
	const template = "template: {metadata: {labels: {app: web}}, spec: {" + container + "}}"
	const selected = "selector: {matchLabels: {app: web}}, " + template
	const looping = "1 pod in CrashLoopBackOff: container web exited with code 1"
	for name, test := range map[string]struct{ manifest, want string }{
		"a failed Pod":   {manifestOf("v1", "Pod", "web", "restartPolicy: Never, "+container), "is in phase Failed; crashed"},
		"a crashing Pod": {manifestOf("v1", "Pod", "web", container), "is not ready; in CrashLoopBackOff"},
		"a failed Job":   {Job("web", CrashingImage), "backoff limit"},
		"a Deployment":   {manifestOf("apps/v1", "Deployment", "web", selected), looping},
		"a StatefulSet":  {manifestOf("apps/v1", "StatefulSet", "web", selected), looping},
		"a DaemonSet":    {manifestOf("apps/v1", "DaemonSet", "web", selected), looping},
		"a ReplicaSet":   {manifestOf("apps/v1", "ReplicaSet", "web", selected), looping},
		"a ReplicationController": {
			manifestOf("v1", "ReplicationController", "web", "selector: {app: web}, "+template), looping,
		},
		"a Deployment beside one that never starts": {
			manifestOf("apps/v1", "Deployment", "web", selected) + withUnscheduledPods(Deployment("other", "web:1")), looping,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRigWithControllers(t, "eu", "us").inWaves(reconcile.Wave{Timeout: time.Hour})
			run := r.save(test.manifest).plan().start(approveAll)
			Check(t, Contains(awaitHalt(t, run), "eu: ", "/web: ", test.want))
			Check(t, Contains(outcomes(run.Wait()), "eu web done", "us web skipped"))
		})
	}
}

func TestAHaltNamesWhatIsWrongWithThePods(t *testing.T) {
	t.Parallel()
	for want, status := range map[string]string{
		"2 pods in CrashLoopBackOff, out of memory (OOMKilled)": crashingPod(3, "OOMKilled"),
		"2 pods in ErrImagePull: rpc error: code = NotFound":    waitingPod("ErrImagePull", "rpc error: code = NotFound"),
		"2 pods in InvalidImageName":                            waitingPod("InvalidImageName", ""),
	} {
		t.Run(want, func(t *testing.T) {
			r := newRigWithControllers(t, "eu")
			r.converge(withUnscheduledPods(Deployment("web", "web:1")))
			setStatusOfPods(r, "web:1", status)
			run := r.save(Annotated(withUnscheduledPods(Deployment("web", "web:1")), "a", "b")).plan().start(waitForHealth)
			Check(t, Contains(awaitHalt(t, run), want))
		})
	}
}

func TestTroubleThatMayPassIsShownAndHaltsNothing(t *testing.T) {
	t.Parallel()
	for want, status := range map[string]string{
		"2 pods in CrashLoopBackOff":                  crashingPod(1, "Error"),
		"2 pods in ImagePullBackOff: pull QPS exceed": waitingPod("ImagePullBackOff", "pull QPS exceeded"),
	} {
		t.Run(want, func(t *testing.T) {
			r := newRigWithControllers(t, "eu")
			run := r.save(withUnscheduledPods(Deployment("web", "web:1"))).plan().start(waitForHealth)
			setStatusOfPods(r, "web:1", status)
			awaitReason(t, run, want)
			setStatusOfPods(r, "web:1", readyPod)
			awaitSuccess(t, run)
		})
	}
}

func TestUnschedulablePodsAreWaitedFor(t *testing.T) {
	r := newRigWithControllers(t, "eu")
	run := r.save(r.Holdable(Deployment("web", "web:1"))).plan().start(waitForHealth)
	awaitReason(t, run, "2 pods Unschedulable: 0/")
	r.first.ReleasePods(r.Space)
	awaitSuccess(t, run)
}

func TestTheFixOfACrashLoopIsNotHaltedByTheOldPods(t *testing.T) {
	r := newRigWithControllers(t, "eu")
	awaitHalt(t, r.save(Deployment("web", CrashingImage)).plan().start(waitForHealth))
	run := r.save(r.Holdable(Deployment("web", "web:2"))).plan().start(waitForHealth)
	awaitReason(t, run, "2 pods of an older revision in CrashLoopBackOff")
	r.first.ReleasePods(r.Space)
	awaitSuccess(t, run)
}

func TestACrashLoopGetsTimeWhileWhatItMayNeedIsStarting(t *testing.T) {
	r := newRigWithControllers(t, "eu")
	r.save(withUnscheduledPods(Deployment("web", "web:1")), withUnscheduledPods(Deployment("db", "db:1")))
	run := r.plan().start(waitForHealth)
	setStatusOfPods(r, "web:1", crashingPod(3, "Error"))
	awaitReason(t, run, "2 pods in CrashLoopBackOff")
	setStatusOfPods(r, "web:1", readyPod)
	awaitReason(t, run, "/db: ")
	setStatusOfPods(r, "db:1", readyPod)
	awaitSuccess(t, run)
}

func TestAGateNeedsNoRightsToPods(t *testing.T) {
	r := newRigWithControllers(t, "eu")
	var podLists atomic.Int32
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if !strings.HasSuffix(request.URL.Path, "/pods") {
			server.ServeHTTP(w, request)
			return
		}
		podLists.Add(1)
		w.WriteHeader(http.StatusForbidden)
	})
	run := r.save(r.Holdable(Deployment("web", "web:1"))).plan().start(waitForHealth)
	awaitReason(t, run, "0 of 2 ready")
	r.first.ReleasePods(r.Space)
	awaitSuccess(t, run)
	Check(t, Equal(podLists.Load(), "1"))
}

func TestAGateReadsNoPodsOfHealthyWorkloads(t *testing.T) {
	r := newRigWithControllers(t, "eu")
	r.converge(Deployment("web", "web:1"))
	r.first.Await(r.Deployment("web"), "status.availableReplicas", "2")
	var podLists atomic.Int32
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if strings.HasSuffix(request.URL.Path, "/pods") {
			podLists.Add(1)
		}
		server.ServeHTTP(w, request)
	})
	r.save(WithMetadata(Deployment("web", "web:1"), "labels: {a: b}"))
	Check(t, Equal(outcomes(awaitSuccess(t, r.plan().start(waitForHealth))), "eu web done"))
	Check(t, Equal(podLists.Load(), "0"))
}

func TestAPausedWorkloadHaltsAtOnce(t *testing.T) {
	r := newRigWithControllers(t, "eu")
	halt := func(manifest string) string { return awaitHalt(t, r.save(manifest).plan().start(waitForHealth)) }
	awaitSuccess(t, r.save(Deployment("web", "web:1")).plan().start(waitForHealth))
	// A pause with nothing to roll out holds nothing up.
	awaitSuccess(t, r.save(withSpec(Deployment("web", "web:1"), "paused: true")).plan().start(waitForHealth))
	Check(t, Contains(halt(withSpec(Deployment("web", "web:2"), "paused: true")), "is paused, with 0 of 2 updated"))
	Check(t, Contains(halt(withSpec(Deployment("new", "web:1"), "paused: true")), "is paused, with 0 of 2 updated"))
	Check(t, Contains(halt(withSpec(Job("j", "j"), "suspend: true")), "is suspended, with 0 of 1 completed"))
}

func TestAClaimThatWaitsForItsFirstConsumerIsHealthyWithANote(t *testing.T) {
	r := newRigWithControllers(t, "eu")
	r.first.Apply("test", fmt.Sprintf(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s},
  provisioner: none.example/none, volumeBindingMode: WaitForFirstConsumer}`, r.Space))
	ofClass := func(name string) string {
		return strings.Replace(claim(name, "1Gi"), "spec: {", fmt.Sprintf("spec: {storageClassName: %s, ", r.Space), 1)
	}
	progress := awaitSuccess(t, r.save(ofClass("backup")).plan().start(waitForHealth))
	Check(t, Contains(progress.Notices, "eu: PersistentVolumeClaim", "/backup: ", "waits for its first consumer"))

	// Someone with rights in one namespace learns the same from the claim's events.
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if strings.Contains(request.URL.Path, "/storageclasses/") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		server.ServeHTTP(w, request)
	})
	progress = awaitSuccess(t, r.save(ofClass("second")).plan().start(waitForHealth))
	Check(t, Contains(progress.Notices, "/second: "))

	// Once a pod has been placed for it, a volume is due.
	run := r.save(Annotated(ofClass("used"), "volume.kubernetes.io/selected-node", sandbox.NodeName)).plan().start(waitForHealth)
	awaitReason(t, run, "PVC is not Bound")
	run.Abort()
	run.Wait()
}

const argoRolloutCRD = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: rollouts.argoproj.io}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: Rollout, plural: rollouts}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

func TestAnArgoRolloutIsJudgedByItsPhase(t *testing.T) {
	r := newRig(t, "eu")
	r.converge(argoRolloutCRD)
	path := fmt.Sprintf("/apis/argoproj.io/v1alpha1/namespaces/%s/rollouts/web/status", r.Space)
	start := func(replicas int) *reconcile.Run {
		r.save(manifestOf("argoproj.io/v1alpha1", "Rollout", "web", fmt.Sprint("replicas: ", replicas)))
		return r.plan().start(waitForHealth)
	}
	run := start(1)
	r.setStatus(path, `{"observedGeneration":"1","phase":"Paused","message":"CanaryPauseStep"}`)
	awaitReason(t, run, "is paused: CanaryPauseStep")
	r.setStatus(path, `{"phase":"Healthy","message":null}`)
	awaitSuccess(t, run)

	run = start(2)
	awaitReason(t, run, "has not seen the newest generation")
	r.setStatus(path, `{"observedGeneration":"2","phase":"Degraded","message":"RolloutAborted"}`)
	Check(t, Contains(awaitHalt(t, run), "is degraded: RolloutAborted"))
}

func TestAnArgoRolloutIsWaitedForWhenItsDeploymentChanges(t *testing.T) {
	r := newRigWithControllers(t, "us")
	r.converge(argoRolloutCRD)
	path := fmt.Sprintf("/apis/argoproj.io/v1alpha1/namespaces/%s/rollouts/web", r.Space)
	rollout := manifestOf("argoproj.io/v1alpha1", "Rollout", "web", "workloadRef: {kind: Deployment, name: web}")
	template := func(image string) string {
		return strings.Replace(Deployment("web", image), "replicas: 2", "replicas: 0", 1)
	}
	r.converge(rollout, template("web:1"))
	report := func(phase string) {
		generation := r.first.Field(r.Deployment("web"), "metadata.generation")
		annotated := fmt.Sprintf(`{"metadata":{"annotations":{"rollout.argoproj.io/workload-generation":%q}}}`, generation)
		Check(t, r.first.Patch(t.Context(), "controller", path, types.MergePatchType, annotated))
		status := fmt.Sprintf(`{"observedGeneration":"1","workloadObservedGeneration":%q,"phase":%q}`, generation, phase)
		r.setStatus(path+"/status", status)
	}
	report("Healthy")
	run := r.save(rollout, template("web:2")).plan().is("update Deployment web [us]").start(waitForHealth)
	awaitReason(t, run, "has not seen the newest generation of its Deployment")
	report("Degraded")
	Check(t, Contains(awaitHalt(t, run), "Rollout", "is degraded"))
}

func TestADeploymentSaysWhyItsPodsAreRefused(t *testing.T) {
	r := newRigWithControllers(t, "eu")
	r.first.Edit("test", "/api/v1/namespaces/"+string(r.Space),
		`{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":"restricted"}}}`)
	Eventually(t, func() error { return Contains(details(r.save(Deployment("web", "web:1")).plan().Plan), "PodSecurity") })
	run := r.plan().start(waitForHealth)
	awaitReason(t, run, "violates PodSecurity")
	run.Abort()
	run.Wait()
}

func TestAHealthRuleForAMisspeltKindIsNoticed(t *testing.T) {
	r := newRig(t, "eu")
	setHealthRule(r, "v1", "Configmap", "true", "")
	r.save(keep).plan().says("the health rule for", "Configmap", "is not used")
	setHealthRule(r, "v1", "ConfigMap", "true", "")
	Check(t, Lacks(details(r.plan().Plan), "health rule"))
}

// addWidgets defines a kind on each cluster, and returns its API version and the path of the Widget w.
func addWidgets(r *rig) (apiVersion, path string) {
	r.t.Helper()
	group := Unique() + ".example"
	r.converge(CRD(group))
	return group + "/v1", fmt.Sprintf("/apis/%s/v1/namespaces/%s/widgets/w", group, r.Space)
}

func TestAnyKindMayGiveItsObservedGenerationAsText(t *testing.T) {
	r := newRig(t, "eu")
	apiVersion, path := addWidgets(r)
	r.converge(Widget(apiVersion, "w", 1))
	r.setStatus(path, `{"observedGeneration":"2"}`) // a status without a subresource counts as a generation
	run := r.save(Widget(apiVersion, "w", 2)).plan().start(waitForHealth)
	awaitReason(t, run, "has not seen the newest generation")
	r.setStatus(path, `{"observedGeneration":"4"}`)
	awaitSuccess(t, run)
}

// setHealthRule gives the rig's engines one rule.
func setHealthRule(r *rig, apiVersion, kind, healthy, failed string) {
	r.t.Helper()
	rule, err := discovery.NewHealthRule(healthy, failed)
	Check(r.t, err)
	r.options.Registry = discovery.NewRegistry()
	gvk := schema.FromAPIVersionAndKind(apiVersion, kind)
	r.options.Registry.SetHealthRules(map[schema.GroupVersionKind]*discovery.HealthRule{gvk: rule})
}

func TestAHealthRuleJudgesARunAndItsUndo(t *testing.T) {
	r := newRig(t, "eu")
	apiVersion, path := addWidgets(r)
	r.named()
	setHealthRule(r, apiVersion, "Widget", "status.size == spec.size", "status.phase == 'Lost'")
	run := r.save(Widget(apiVersion, "w", 1)).plan().start(waitForHealth)
	awaitReason(t, run, "waiting for status.size == spec.size (a field is missing: size)")
	r.setStatus(path, `{"size":1}`)
	awaitSuccess(t, run)

	run = r.save(Widget(apiVersion, "w", 2)).plan().start(waitForHealth)
	awaitReason(t, run, "waiting for status.size == spec.size")
	r.setStatus(path, `{"size":0,"phase":"Lost","message":"no disk\u001b[2J"}`)
	Check(t, Contains(awaitHalt(t, run), `has failed, since status.phase == 'Lost'; no disk\x1b[2J`))

	r.setStatus(path, `{"phase":"Mending"}`)
	undo := r.undo(run.Wait()).start(waitForHealth)
	awaitReason(t, undo, "waiting for status.size == spec.size")
	r.setStatus(path, `{"size":1}`)
	awaitSuccess(t, undo)
}

func TestASavedPlanKeepsItsHealthRules(t *testing.T) {
	r := newRig(t, "eu", "us")
	apiVersion, path := addWidgets(r)
	setHealthRule(r, apiVersion, "Widget", "// the operator sets it\nstatus.phase == 'Up'", "status.phase == 'Lost'")
	content := r.inWaves(reconcile.Wave{Timeout: time.Hour}).save(Widget(apiVersion, "w", 1)).plan().saved()
	r.options.Registry = nil
	run := r.loadPlan(content).start(approveAll)
	r.setStatus(path, `{"phase":"Lost"}`)
	Check(t, Contains(awaitHalt(t, run), "eu: Widget", "has failed"))
	Check(t, Equal(outcomes(run.Wait()), "eu w done, us w skipped"))

	_, err := reconcile.ReadPlan([]byte(strings.Replace(string(content), "== 'Lost'", "==", 1)))
	Check(t, Contains(err, "is damaged: the health rule for Widget: failed: at column"))
}

func TestAHealthRuleOverrulesThatOfABuiltInKind(t *testing.T) {
	r := newRig(t, "eu")
	setHealthRule(r, "batch/v1", "Job", "spec.suspend", "")
	awaitSuccess(t, r.save(withSpec(Job("j", "j"), "suspend: true")).plan().start(waitForHealth))
}
