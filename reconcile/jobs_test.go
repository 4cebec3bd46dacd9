package reconcile_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

// selfCleaningJob is named migrate. Kubernetes deletes it as soon as it has ended.
func selfCleaningJob(image string) string {
	return withSpec(Job("migrate", image), "ttlSecondsAfterFinished: 0")
}

// awaitJobsGone waits until no cluster has a Job in the rig's namespace.
func awaitJobsGone(r *rig) {
	r.t.Helper()
	for _, cluster := range r.clusters {
		Eventually(r.t, func() error { return Equal(cluster.Names(strings.TrimSuffix(r.Job(""), "/")), "[]") })
	}
}

// hideJobFromPolls has each read of the Job wait until that has gone, once it has been written.
// It answers 403 to the requests whose URI holds forbidden.
func hideJobFromPolls(r *rig, forbidden string) {
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if strings.Contains(request.URL.RequestURI(), forbidden) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		for request.Method == http.MethodGet && request.URL.Path == r.Job("migrate") {
			if job, _ := r.first.Client.Get(request.Context(), request.URL.Path); job == nil {
				break
			}
			time.Sleep(20 * time.Millisecond)
		}
		server.ServeHTTP(w, request)
	})
}

func TestAJobThatCleansUpAfterItselfCountsAndRunsOnceForEachManifest(t *testing.T) {
	t.Parallel()
	for name, forbidden := range map[string]string{"by its watch": "/events", "by its events": "watch=true"} {
		t.Run(name, func(t *testing.T) {
			r := newRigWithControllers(t, "eu").named()
			hideJobFromPolls(r, forbidden)
			awaitSuccess(t, r.save(keep, selfCleaningJob("migrate:1")).plan().start(waitForHealth))
			awaitJobsGone(r)
			r.plan().is()
			r.options.Thorough = true
			r.plan().is()
			r.converge(ConfigMap("keep", "2"), selfCleaningJob("migrate:1"))

			plan := r.save(ConfigMap("keep", "2"), selfCleaningJob(CrashingImage)).plan().is("create Job migrate [eu]")
			Check(t, Contains(awaitHalt(t, plan.start(waitForHealth)), "has failed, and is gone", "backoff limit"))
			r.plan().is("create Job migrate [eu]")
		})
	}
}

func TestAJobThatIsDeletedBeforeItsEndHaltsAndIsOfferedAgain(t *testing.T) {
	r := newRigWithControllers(t, "eu").named()
	run := r.save(r.Holdable(selfCleaningJob("migrate:1"))).plan().start(waitForHealth)
	awaitReason(t, run, "0 of 1 completed")
	r.first.Delete(r.Job("migrate"))
	Check(t, Contains(awaitHalt(t, run), "has been deleted, and was not seen to complete"))
	r.plan().is("create Job migrate [eu]")
}

func TestAJobThatIsGoneBeforeItsTTLIsOfferedAgain(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(withSpec(Job("migrate", "migrate:1"), "ttlSecondsAfterFinished: 86400"))
	r.first.Delete(r.Job("migrate"))
	r.plan().is("create Job migrate [eu]")
}

func TestAJobRunsAgainOnceItsNamespaceHasBeenDeleted(t *testing.T) {
	r := newRigWithControllers(t, "eu").named()
	r.bundle.Namespace = Unique()
	namespace := "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: " + r.bundle.Namespace + "}\n"
	awaitSuccess(t, r.save(namespace, selfCleaningJob("migrate:1")).plan().start(waitForHealth))
	path := "/api/v1/namespaces/" + r.bundle.Namespace
	r.first.Delete(path)
	r.first.Await(path, "kind", Missing)
	r.plan().is("create Namespace "+r.bundle.Namespace+" [eu]", "create Job migrate [eu]")
	r.first.Apply("test", namespace)
	Check(t, Contains(rows(r.plan().Plan), "create Job migrate"))
}

func TestAJobThatOutlastsItsRunIsNotRunAgain(t *testing.T) {
	r := newRigWithControllers(t, "eu", "us").named().inWaves(reconcile.Wave{Timeout: time.Hour})
	run := r.save(r.Holdable(selfCleaningJob("migrate:1"))).plan().start(approveAll)
	awaitReason(t, run, "0 of 1 completed")
	run.Abort()
	run.Wait()
	for _, cluster := range r.clusters {
		cluster.ReleasePods(r.Space)
	}
	awaitJobsGone(r)
	Eventually(t, func() error { return Equal(rows(r.plan().Plan), "create Job migrate [us]") })
	awaitSuccess(t, r.plan().start(approveAll))
	Check(t, Contains(r.first.Field(r.inventoryPath(), "data.objects"), `"jobState":"completed"`))
}

func TestOnlyAJobThatCleansUpAfterItselfMayBeMissing(t *testing.T) {
	r := newRigWithControllers(t, "eu").named()
	r.converge(r.Holdable(selfCleaningJob("migrate:1")), Job("plain", "j"))
	r.first.ReleasePods(r.Space)
	r.first.Await(r.Job("plain"), "status.succeeded", "1")
	r.first.Delete(r.Job("plain"))
	awaitJobsGone(r)
	r.plan().is("create Job plain [eu]")
}

func TestACanaryWhoseJobHasGoneIsJudgedByHowThatEnded(t *testing.T) {
	t.Parallel()
	onCanaryAlone := func(t *testing.T, image string, approval reconcile.Approval) *rig {
		t.Helper()
		r := newRigWithControllers(t, "eu", "us").named()
		both := r.contexts
		r.contexts = both[:1]
		awaitSuccess(t, r.save(selfCleaningJob(image)).plan().start(approval))
		awaitJobsGone(r)
		r.contexts = both
		return r.inWaves(reconcile.Wave{Timeout: time.Hour})
	}
	t.Run("completed at a gate", func(t *testing.T) {
		r := onCanaryAlone(t, "migrate:1", waitForHealth)
		content := r.plan().is("create Job migrate [us]").saved()
		Check(t, Equal(outcomes(awaitSuccess(t, r.loadPlan(content).start(approveAll))), "us migrate done"))
		awaitJobsGone(r)
		r.plan().is()
	})
	t.Run("failed without a gate", func(t *testing.T) {
		r := onCanaryAlone(t, CrashingImage, approveAll)
		Eventually(t, func() error {
			return Contains(r.first.Field(r.Core("events", ""), "items"), "BackoffLimitExceeded")
		})
		run := r.plan().is("create Job migrate [us]").start(approveAll)
		Check(t, Contains(awaitHalt(t, run), "eu: Job", "has failed, and is gone"))
	})
}

func TestAJobIsNotOfferedAgainDuringTheSoak(t *testing.T) {
	r := newRigWithControllers(t, "eu").named().inWaves(reconcile.Wave{Timeout: time.Hour, Soak: time.Hour})
	run := r.save(selfCleaningJob("migrate:1")).plan().start(approveAll)
	awaitPhases(t, run, "eu=soaking")
	awaitJobsGone(r)
	r.plan().is()
	r.first.Expect(r.leasePath(), "kind", Missing)
	run.Abort()
	run.Wait()
}

func TestAJobRunsAgainAfterItsRunIsUndone(t *testing.T) {
	r := newRigWithControllers(t, "eu").named()
	progress := awaitSuccess(t, r.save(keep, selfCleaningJob("migrate:1")).plan().start(waitForHealth))
	awaitJobsGone(r)
	r.undo(progress).apply()
	r.plan().is("create ConfigMap keep [eu]", "create Job migrate [eu]")
}

func TestAnInventoryOfTheFirstReleaseKeepsAJobFromRunningAgain(t *testing.T) {
	r := newRigWithControllers(t, "eu").named()
	awaitSuccess(t, r.save(selfCleaningJob("migrate:1")).plan().start(waitForHealth))
	awaitJobsGone(r)
	r.first.Expect(r.inventoryPath(), "data.version", "1")
	entries := r.first.Field(r.inventoryPath(), "data.objects")
	Check(t, Contains(entries, `"jobState":"completed"`))
	asReleased := regexp.MustCompile(`,"job\w*":("[^"]*"|\d+)`).ReplaceAllString(entries, "")
	r.first.Edit("fleetdeck", r.inventoryPath(), fmt.Sprintf(`{"data":{"objects":%q}}`, asReleased))
	r.plan().is()
	r.save(selfCleaningJob("migrate:2")).plan().is("create Job migrate [eu]")
}

func TestAnIngressControllerGoesThroughTwoWaves(t *testing.T) {
	r := newRigWithControllers(t, "eu", "us").named().inWaves(reconcile.Wave{Timeout: time.Hour})
	text, err := os.ReadFile("testdata/ingress.yaml")
	Check(t, err)
	manifests := strings.ReplaceAll(string(text), "NAMESPACE", string(r.Space))
	progress := awaitSuccess(t, r.save(manifests).plan().start(approveAll))
	Check(t, Contains(outcomes(progress), "eu create-certificate done", "us patch-webhook done"))
	awaitJobsGone(r)
	r.plan().is()

	r.save(strings.ReplaceAll(manifests, "controller:1", "controller:2"))
	plan := r.plan().is("update Deployment controller [eu us]")
	awaitSuccess(t, plan.start(approveAll))
	r.plan().is()
}
