package reconcile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"fleetdeck/fleet"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/history"
)

// awaitPhases waits until the members of a run are in these phases, given as "eu=healthy us=queued".
func awaitPhases(t *testing.T, run *reconcile.Run, want string) {
	t.Helper()
	Eventually(t, func() error {
		var phases []string
		for _, stop := range run.Progress().Stops {
			phases = append(phases, stop.Member+"="+string(stop.Phase))
		}
		return Equal(strings.Join(phases, " "), want)
	})
}

// awaitReason waits until a run gives this reason for waiting.
func awaitReason(t *testing.T, run *reconcile.Run, reason string) {
	t.Helper()
	Eventually(t, func() error { return Contains(run.Progress().Waits, reason) })
}

func TestEachBatchWaitsForTheHealthOfTheOneBefore(t *testing.T) {
	r := newRigWithControllers(t, "eu", "old", "us")
	eu := r.clusters["eu"]
	r.converge(Deployment("web", "web:1"))
	eu.Await(r.Deployment("web"), "status.availableReplicas", "2")
	r.inWaves(reconcile.Wave{Timeout: time.Hour, Soak: 5 * time.Second})
	run := r.save(r.Holdable(Deployment("web", "web:2"))).plan().start(approveAll)
	awaitPhases(t, run, "eu=checking old=queued us=queued")
	awaitReason(t, run, "1 of 2 updated")
	eu.ReleasePods(r.Space)
	awaitPhases(t, run, "eu=soaking old=queued us=queued")

	// The canary loses its pods during the soak.
	eu.HoldPods(r.Space)
	eu.Delete(r.Pods())
	awaitPhases(t, run, "eu=checking old=queued us=queued")
	eu.ReleasePods(r.Space)
	awaitPhases(t, run, "eu=healthy old=checking us=queued")

	run.Pause()
	r.clusters["old"].ReleasePods(r.Space)
	awaitPhases(t, run, "eu=healthy old=healthy us=queued")
	r.clusters["us"].Expect(r.Deployment("web"), Image, "web:1")
	run.Resume()
	awaitPhases(t, run, "eu=healthy old=healthy us=checking")
	r.clusters["us"].ReleasePods(r.Space)
	Check(t, Equal(run.Wait().Succeeded(), "true"))
}

// A real controller sees a new generation too soon for a test, so this cluster has none.
func TestTheStatusOfAnEarlierGenerationPassesNoGate(t *testing.T) {
	r := newRig(t, "eu")
	r.converge(Deployment("web", "web:1"))
	r.first.Edit("controller", r.Deployment("web")+"/status",
		`{"status":{"observedGeneration":1,"replicas":2,"updatedReplicas":2,"readyReplicas":2,"availableReplicas":2}}`)
	run := r.inWaves(reconcile.Wave{Timeout: time.Hour}).save(Deployment("web", "web:2")).plan().start(approveAll)
	awaitReason(t, run, "has not seen the newest generation")
	run.Abort()
	run.Wait()
}

func TestAHaltQuotesTheWarningEventOfTheWorkload(t *testing.T) {
	r := newRigWithControllers(t, "eu", "us")
	r.first.Apply("test", r.In(`---
apiVersion: v1
kind: ResourceQuota
metadata: {name: none}
spec: {hard: {count/replicasets.apps: "0"}}
`))
	r.first.Await(r.Core("resourcequotas", "none"), "status.used", "map[count/replicasets.apps:0]")
	r.inWaves(reconcile.Wave{Timeout: time.Second}).save(Deployment("web", "web:1"))
	Eventually(t, func() error { // each run halts at the canary, but an early one may come before the event
		return Contains(r.plan().run(approveAll).Halted, "eu: ", "; ReplicaSetCreateError: ", "exceeded quota")
	})
}

func TestACanaryInTroubleKeepsLaterMembersUntouched(t *testing.T) {
	r := newRigWithControllers(t, "eu", "us").named()
	requests := r.clusters["us"].Requests(string(r.Space))
	halts := func(why ...string) {
		t.Helper()
		progress := r.plan().run(approveAll)
		Check(t, Contains(progress.Halted, "eu: "))
		Check(t, Contains(progress.Halted, why...))
		Check(t, Contains(outcomes(progress), "us web skipped"))
		Check(t, Equal(requests(sandbox.Event.Writes), "[]"))
	}
	r.inWaves(reconcile.Wave{Timeout: time.Minute}).save(Deployment("web", CrashingImage))
	halts("in CrashLoopBackOff")
	r.plan().is("create Deployment web [us]")
	r.first.Await(r.Deployment("web"), "status.updatedReplicas", "2")
	halts("in CrashLoopBackOff", "0 of 2 ready") // a second try must not skip the canary

	r.first.Edit("helm", r.Deployment("web"), `{"metadata":{"annotations":{"meta.helm.sh/release-name":"x"}}}`)
	r.save(Deployment("web", "web:2"))
	halts("is blocked there")
	r.contexts[0].Address = sandbox.FreeAddress()
	halts("unreachable")
}

func TestAHaltedRunCanRetryOrGoOn(t *testing.T) {
	r := newRigWithControllers(t, "eu", "us").named()
	link := r.first.Link(0)
	r.contexts[0].Address = link.Address
	plan := r.inWaves(reconcile.Wave{Timeout: time.Second}).save(keep, r.Holdable(Deployment("web", "web:1"))).plan()
	link.Cut()
	run := plan.start(reconcile.Approval{Attended: true})
	Eventually(t, func() error { return Contains(run.Progress().Halted, "did not go through") })
	link.Restore()
	run.Retry()
	run.Retry() // as from a key that repeats
	Eventually(t, func() error { return Contains(run.Progress().Halted, "not healthy within") })
	Check(t, Equal(outcomes(run.Progress()), "eu keep done, eu web done, us keep , us web "))
	run.Resume()
	awaitPhases(t, run, "eu=failed us=checking")
	r.clusters["us"].ReleasePods(r.Space)
	Check(t, Contains(run.Wait().Errors, "went on past eu"))
	r.plan().is()
}

func TestWaitUsesKstatusAndDoesNotCallARunningJobHealthy(t *testing.T) {
	r := newRigWithControllers(t, "eu")
	for manifest, want := range map[string]string{
		service("type: LoadBalancer"): "",
		claim("p", "1Gi"):             "PVC is not Bound",
		r.Holdable(Job("j", "j")):     "0 of 1 completed",
	} {
		progress := r.save(manifest).plan().run(reconcile.Approval{Wait: true, WaitTimeout: time.Millisecond})
		Check(t, Contains(progress.Halted, want))
		Check(t, Equal(progress.Succeeded(), fmt.Sprint(want == "")))
	}
}

// volumeForStatefulSet is reserved for the claim of statefulSet in one namespace.
const volumeForStatefulSet = `---
apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  csi: {driver: none.example, volumeHandle: %[1]s}
  claimRef: {namespace: %[1]s, name: data-db-0}
`

func TestAJobThatHasCompletedMayBeCleanedUp(t *testing.T) {
	r := newRigWithControllers(t, "eu")
	// The Job sorts first, so the wait names the other only once the Job has been seen complete.
	run := r.save(statefulSet, r.Holdable(Job("j", "j"))).plan().start(reconcile.Approval{Wait: true})
	awaitReason(t, run, "0 of 1 completed")
	r.first.ReleasePods(r.Space)
	awaitReason(t, run, "StatefulSet")
	r.first.Delete(r.Job("j"))
	r.first.Apply("test", fmt.Sprintf(volumeForStatefulSet, r.Space))
	Check(t, Equal(run.Wait().Errors, "[]"))
}

func TestAProtectedMemberNeedsConsentUnderAnyOfItsNames(t *testing.T) {
	r := newRig(t, "eu", "us")
	r.contexts = append(r.contexts, sandbox.Context{Name: "prod", Address: r.first.Address})
	r.fleetOptions.Rules = []fleet.Rule{{Select: match(t, "prod"), Protected: true}}
	plan := r.save(keep).plan().is("create ConfigMap keep [eu us]")
	progress := plan.run(approveAll)
	Check(t, Equal(outcomes(progress), "eu keep skipped, us keep done"))
	Check(t, Contains(progress.Results[0].Message, "--allow-protected"))
	r.options.Allow = reconcile.AllowProtected
	content := r.plan().saved()
	r.options.Allow = 0
	r.fleetOptions.Rules = nil
	Check(t, Equal(outcomes(r.loadPlan(content).run(approveAll)), "eu keep skipped"))
	Check(t, Equal(outcomes(r.loadPlan(content).run(reconcile.Approval{Allow: reconcile.AllowProtected})), "eu keep done"))
}

func TestTheJournalComesFirstAndSurvivesATornLine(t *testing.T) {
	r := newRig(t, "eu")
	r.options.Journal = history.Journal(Write(t, filepath.Join(t.TempDir(), "a-file"), ""))
	progress := r.save(keep, ConfigMap("other", "1")).plan().run(approveAll)
	Check(t, Contains(progress.Errors, "the journal cannot be written"))
	r.first.Expect(r.ConfigMap("keep"), "kind", Missing)

	r.options.Journal = history.Journal(t.TempDir())
	id := r.plan().apply().Run
	path := filepath.Join(string(r.options.Journal), id+".jsonl")
	text, err := os.ReadFile(path)
	Check(t, err)
	Write(t, path, string(text[:strings.LastIndex(string(text), `"outcome":"done","message"`)]))
	run, err := r.options.Journal.Read(id)
	Check(t, err)
	summary := fmt.Sprint(run.Outcome, run.Members, len(run.Changes), run.Results)
	Check(t, Contains(summary, "unknown[eu] 2", " done }", "no outcome was recorded"))

	Write(t, path, `{"version":2,"run":[]}`)
	_, err = r.options.Journal.List()
	Check(t, Contains(err, "newer fleetdeck"))
}
