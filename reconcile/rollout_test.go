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

// inWaves makes the first cluster the canary, and the others production.
func (r *rig) inWaves(canary reconcile.Wave) *rig {
	canary.Name, canary.Target = "canary", match(r.t, r.contexts[0].Name)
	r.spec.Waves = []reconcile.Wave{canary, {Name: "production", Batch: 50, Percent: true, Timeout: time.Hour}}
	return r
}

func (r *rig) report(name string, ready int) {
	c := Get(r.t, name)
	c.Edit("controller", r.Deployment("web")+"/status", fmt.Sprintf(`{"status":{"observedGeneration":%s,"replicas":2,"updatedReplicas":2,"readyReplicas":%[2]d,"availableReplicas":%[2]d}}`,
		c.Field(r.Deployment("web"), "metadata.generation"), ready))
}

func (s shown) start(approval reconcile.Approval) *reconcile.Run {
	s.rig.t.Helper()
	approval.Plan, approval.Changes = s.Plan, s.Changes
	run, err := s.engine.Apply(s.rig.t.Context(), approval)
	Check(s.rig.t, err)
	return run
}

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

func TestEachBatchWaitsForTheHealthOfTheOneBefore(t *testing.T) {
	r := newRig(t, "eu", "old", "us")
	r.converge(Deployment("web", "web:1"))
	r.report("eu", 2)
	run := r.inWaves(reconcile.Wave{Timeout: time.Hour, Soak: 3 * time.Second}).save(Deployment("web", "web:2")).plan().start(approveAll)
	awaitPhases(t, run, "eu=checking old=queued us=queued")
	Eventually(t, func() error { return Contains(run.Progress().Waits, "has not seen the newest generation") })
	r.report("eu", 2)
	awaitPhases(t, run, "eu=soaking old=queued us=queued")
	r.report("eu", 1)
	awaitPhases(t, run, "eu=checking old=queued us=queued")
	r.report("eu", 2)
	awaitPhases(t, run, "eu=healthy old=checking us=queued")

	run.Pause()
	r.report("old", 2)
	awaitPhases(t, run, "eu=healthy old=healthy us=queued")
	Get(t, "us").Expect(r.Deployment("web"), Image, "web:1")
	run.Resume()
	awaitPhases(t, run, "eu=healthy old=healthy us=checking")
	r.report("us", 2)
	Check(t, Equal(run.Wait().Succeeded(), "true"))
}

func TestACanaryInTroubleKeepsLaterMembersUntouched(t *testing.T) {
	r := newRig(t, "eu", "us").named()
	go r.eu.StandIn(t.Context(), string(r.Space), 20*time.Millisecond)
	requests := Get(t, "us").Requests(string(r.Space))
	halts := func(why string) {
		t.Helper()
		progress := r.plan().run(approveAll)
		Check(t, Contains(progress.Halted, "eu: ", why))
		Check(t, Contains(outcomes(progress), "us web skipped"))
		Check(t, Equal(requests(sandbox.Event.Writes), "[]"))
	}
	r.inWaves(reconcile.Wave{Timeout: 3 * time.Second}).save(Deployment("web", "web:broken"))
	halts("0 of 2 updated; Failed: Back-off pulling image web:broken")
	r.plan().is("create Deployment web [us]")
	halts("not healthy within 3s") // a second try must not skip the canary

	r.eu.Edit("helm", r.Deployment("web"), `{"metadata":{"annotations":{"meta.helm.sh/release-name":"x"}}}`)
	r.save(Deployment("web", "web:2"))
	halts("is blocked there")
	r.contexts[0].Address = sandbox.FreeAddress()
	halts("unreachable")
}

func TestAHaltedRunCanRetryOrGoOn(t *testing.T) {
	r := newRig(t, "eu", "us").named()
	link := r.eu.Link(0)
	r.contexts[0].Address = link.Address
	plan := r.inWaves(reconcile.Wave{Timeout: time.Second}).save(keep, Deployment("web", "web:1")).plan()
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
	r.report("us", 2)
	Check(t, Contains(run.Wait().Errors, "went on past eu"))
	r.plan().is()
}

func TestWaitUsesKstatusAndDoesNotCallARunningJobHealthy(t *testing.T) {
	r := newRig(t, "eu")
	for manifest, want := range map[string]string{
		service("type: LoadBalancer"): "",
		"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: p}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}": "PVC is not Bound",
		"{apiVersion: batch/v1, kind: Job, metadata: {name: j}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: j, image: j}]}}}}":     "0 of 1 completed",
	} {
		progress := r.save(manifest).plan().run(reconcile.Approval{Wait: true, WaitTimeout: time.Millisecond})
		Check(t, Contains(progress.Halted, want))
		Check(t, Equal(progress.Succeeded(), fmt.Sprint(want == "")))
	}
}

func TestAJobThatHasCompletedMayBeCleanedUp(t *testing.T) {
	r := newRig(t, "old")
	const manifest = "---\n{apiVersion: batch/v1, kind: Job, metadata: {name: j}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: j, image: j}]}}}}"
	job := "/apis/batch/v1/namespaces/" + string(r.Space) + "/jobs/j"
	// The Job sorts first, so the wait names the other only once the Job has been seen complete.
	run := r.save(statefulSet, manifest).plan().start(reconcile.Approval{Wait: true})
	Eventually(t, func() error { return Contains(run.Progress().Waits, "0 of 1 completed") })
	r.eu.Edit("controller", job+"/status", `{"status":{"succeeded":1,"conditions":[{"type":"Complete","status":"True"}]}}`)
	Eventually(t, func() error { return Contains(run.Progress().Waits, "StatefulSet") })
	r.eu.Delete(job)
	r.eu.Edit("controller", "/apis/apps/v1/namespaces/"+string(r.Space)+"/statefulsets/db/status", `{"status":{"observedGeneration":1,"replicas":1,"readyReplicas":1,"updatedReplicas":1}}`)
	Check(t, Equal(run.Wait().Errors, "[]"))
}

func TestAProtectedMemberNeedsConsentUnderAnyOfItsNames(t *testing.T) {
	r := newRig(t, "eu", "us")
	r.contexts = append(r.contexts, sandbox.Context{Name: "prod", Address: r.eu.Address})
	r.members.Rules = []fleet.Rule{{Select: match(t, "prod"), Protected: true}}
	plan := r.save(keep).plan().is("create ConfigMap keep [eu us]")
	progress := plan.run(approveAll)
	Check(t, Equal(outcomes(progress), "eu keep skipped, us keep done"))
	Check(t, Contains(progress.Results[0].Message, "--allow-protected"))
	r.options.Allow = reconcile.AllowProtected
	content := r.plan().saved()
	r.options.Allow, r.members.Rules = 0, nil
	Check(t, Equal(outcomes(r.resume(content).run(approveAll)), "eu keep skipped"))
	Check(t, Equal(outcomes(r.resume(content).run(reconcile.Approval{Allow: reconcile.AllowProtected})), "eu keep done"))
}

func TestTheJournalComesFirstAndSurvivesATornLine(t *testing.T) {
	r := newRig(t, "eu")
	r.options.Journal = history.Journal(Write(t, filepath.Join(t.TempDir(), "a-file"), ""))
	progress := r.save(keep, ConfigMap("other", "1")).plan().run(approveAll)
	Check(t, Contains(progress.Errors, "the journal cannot be written"))
	r.eu.Expect(r.ConfigMap("keep"), "kind", Missing)

	r.options.Journal = history.Journal(t.TempDir())
	id := r.plan().apply().Run
	path := filepath.Join(string(r.options.Journal), id+".jsonl")
	text, err := os.ReadFile(path)
	Check(t, err)
	Write(t, path, string(text[:strings.LastIndex(string(text), `"outcome":"done","message"`)]))
	run, err := r.options.Journal.Read(id)
	Check(t, err)
	Check(t, Contains(fmt.Sprint(run.Outcome, run.Members, len(run.Changes), run.Results), "unknown[eu] 2", " done }", "no outcome was recorded"))

	Write(t, path, `{"version":2,"run":[]}`)
	_, err = r.options.Journal.List()
	Check(t, Contains(err, "newer fleetdeck"))
}
