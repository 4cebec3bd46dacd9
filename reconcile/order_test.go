package reconcile_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

var approveAndWait = reconcile.Approval{Wait: true, WaitTimeout: time.Hour}

// reading returns the Deployment web, whose pods take their environment from a ConfigMap.
func reading(configMap string) string {
	return Deployment("web", "web:1", "envFrom: [{configMapRef: {name: "+configMap+"}}]")
}

// newRenameRig has pods that use conf-1, and manifests in which they use conf-2. The new pods wait for ReleasePods.
func newRenameRig(t *testing.T, names ...string) *rig {
	t.Helper()
	r := newRigWithControllers(t, names...).named()
	r.save(ConfigMap("conf-1", "1"), reading("conf-1")).plan().run(approveAndWait)
	return r.save(ConfigMap("conf-2", "2"), r.Holdable(reading("conf-2")))
}

func TestDeletesFollowTheHealthGateAndAreUndoneWithTheRest(t *testing.T) {
	r := newRenameRig(t, "eu")
	run := r.plan().start(approveAndWait)
	awaitReason(t, run, "1 of 2 updated")
	Check(t, Equal(outcomes(run.Progress()), "eu conf-1 , eu conf-2 done, eu web done"))
	r.first.Expect(r.ConfigMap("conf-1"), "data.value", "1")
	r.first.Expect(r.leasePath(), "kind", Missing) // a colleague may undo meanwhile
	r.undo(run.Progress()).is("delete ConfigMap conf-2 [eu]", "update Deployment web [eu]")

	r.first.ReleasePods(r.Space)
	progress := run.Wait()
	Check(t, Equal(outcomes(progress), "eu conf-1 done, eu conf-2 done, eu web done"))
	awaitPhases(t, run, "eu=healthy")
	r.first.Expect(r.inventoryPath(), "data.count", "2")
	Check(t, Equal(countRevisions(r), "2"))
	r.undo(progress).is("create ConfigMap conf-1 [eu]", "delete ConfigMap conf-2 [eu]", "update Deployment web [eu]")
}

func TestWhatOldPodsUseOutlastsAHaltAndTheNextRun(t *testing.T) {
	r := newRenameRig(t, "eu")
	halted := r.plan().run(reconcile.Approval{Wait: true, WaitTimeout: time.Millisecond})
	Check(t, Equal(outcomes(halted), "eu conf-1 skipped, eu conf-2 done, eu web done"))
	Check(t, Contains(halted.Results, "the health gate was not passed"))

	saved := r.plan().is("delete ConfigMap conf-1 [eu]").saved()
	run := r.loadPlan(saved).start(approveAndWait)
	awaitReason(t, run, "Deployment "+string(r.Space)+"/web: ")
	r.first.Expect(r.ConfigMap("conf-1"), "data.value", "1")
	r.first.ReleasePods(r.Space)
	Check(t, Equal(outcomes(run.Wait()), "eu conf-1 done"))
}

func TestAnUnhealthyWorkloadHoldsBackNoDeleteOfWhatItDoesNotUse(t *testing.T) {
	r := newRigWithControllers(t, "eu").named()
	stuck := r.Holdable(reading("keep"))
	r.converge(keep, ConfigMap("unused", "1"), stuck)
	r.first.Await(r.Deployment("web"), "status.replicas", "2")
	Check(t, Equal(outcomes(r.save(keep, stuck).plan().run(approveAndWait)), "eu unused done"))
}

func TestARetryAfterAHaltSendsTheDeletes(t *testing.T) {
	r := newRenameRig(t, "eu").inWaves(reconcile.Wave{Timeout: time.Second})
	run := r.plan().start(reconcile.Approval{Attended: true})
	Eventually(t, func() error { return Contains(run.Progress().Halted, "not healthy within") })
	r.first.ReleasePods(r.Space)
	Eventually(t, func() error {
		run.Retry()
		return Equal(run.Progress().Finished, "true")
	})
	Check(t, Equal(outcomes(run.Wait()), "eu conf-1 done, eu conf-2 done, eu web done"))
	r.plan().is()
}

func TestADeleteIsStaleIfAnotherRunAppliedTheBundleDuringTheGate(t *testing.T) {
	r := newRenameRig(t, "eu")
	run := r.plan().start(approveAndWait)
	awaitReason(t, run, "1 of 2 updated")
	revert := r.converge(ConfigMap("conf-1", "1"), ConfigMap("conf-2", "2"), reading("conf-1"))
	progress := run.Wait()
	Check(t, Equal(outcomes(progress), "eu conf-1 stale, eu conf-2 done, eu web done"))
	Check(t, Contains(progress.Results, "another run "+revert.Run))
	r.plan().is()
}

func TestOutsideTheWavesOnlyTheUnhealthyMemberKeepsWhatIsToBeDeleted(t *testing.T) {
	r := newRig(t, "eu", "us").named()
	r.converge(keep, ConfigMap("old", "1"))
	run := r.save(keep, Deployment("web", "web:1")).plan().start(approveAndWait)
	awaitPhases(t, run, "eu=checking us=checking")
	r.first.Edit("controller", r.Deployment("web")+"/status",
		`{"status":{"observedGeneration":1,"replicas":2,"updatedReplicas":2,"readyReplicas":2,"availableReplicas":2}}`)
	awaitPhases(t, run, "eu=soaking us=checking")
	r.clusters["us"].Delete(r.Deployment("web"))
	Check(t, Equal(outcomes(run.Wait()), "eu old done, eu web done, us old skipped, us web done"))
}

func TestOutsideTheWavesASlowMemberGetsItsDeletesAfterAnotherHasFailed(t *testing.T) {
	r := newRig(t, "eu", "us").named()
	r.converge(keep, ConfigMap("old", "1"))
	run := r.save(keep, Deployment("web", "web:1")).plan().start(approveAndWait)
	awaitPhases(t, run, "eu=checking us=checking")
	r.clusters["us"].Delete(r.Deployment("web"))
	awaitPhases(t, run, "eu=checking us="+string(reconcile.Troubled))
	r.first.Edit("controller", r.Deployment("web")+"/status",
		`{"status":{"observedGeneration":1,"replicas":2,"updatedReplicas":2,"readyReplicas":2,"availableReplicas":2}}`)
	Check(t, Equal(outcomes(run.Wait()), "eu old done, eu web done, us old skipped, us web done"))
}

const operatorAccount = "---\napiVersion: v1\nkind: ServiceAccount\nmetadata: {name: operator}\n"

// setFinalizers acts as the operator of the Widget "w".
func setFinalizers(r *rig, group, finalizers string) {
	r.t.Helper()
	path := "/apis/" + group + "/v1/namespaces/" + string(r.Space) + "/widgets/w"
	patch := `{"metadata":{"finalizers":` + finalizers + `}}`
	Check(r.t, r.first.Patch(r.t.Context(), "operator", path, types.MergePatchType, patch))
}

func TestAnOperatorIsDeletedOnlyOnceItsCustomResourcesHaveGone(t *testing.T) {
	r := newRig(t, "eu").named()
	group := Unique() + ".example.com"
	r.converge(keep, CRD(group), operatorAccount, Deployment("manager", "web:1"), Widget(group+"/v1", "w", 1))
	setFinalizers(r, group, `["example.com/cleanup"]`)
	r.save(keep, CRD(group))
	gaveUp := r.plan().run(reconcile.Approval{Wait: true, WaitTimeout: time.Millisecond})
	Check(t, Equal(outcomes(gaveUp), "eu manager skipped, eu operator skipped, eu w done"))
	Check(t, Contains(gaveUp.Results[0].Message, "to clean up after Widget", "finalizer example.com/cleanup"))

	run := r.plan().start(approveAll)
	awaitReason(t, run, "finalizer example.com/cleanup")
	r.first.Expect(r.Deployment("manager"), "kind", "Deployment")
	setFinalizers(r, group, "null")
	Check(t, Equal(outcomes(run.Wait()), "eu manager done, eu operator done, eu w done"))
	r.first.Expect(r.inventoryPath(), "data.count", "2")
}

func TestAnOperatorOutlastsTheObjectsThatItsCRDTakesAlong(t *testing.T) {
	r := newRig(t, "eu").named()
	r.options.Allow = reconcile.AllowCascade
	group := Unique() + ".example.com"
	r.converge(keep, CRD(group), Deployment("manager", "web:1"))
	r.first.Apply("tenant", r.In(Widget(group+"/v1", "w", 1)))
	setFinalizers(r, group, `["example.com/cleanup"]`)
	run := r.save(keep).plan().start(approveAll)
	awaitReason(t, run, "CustomResourceDefinition widgets."+group+": is being deleted")
	r.first.Expect(r.Deployment("manager"), "kind", "Deployment")
	setFinalizers(r, group, "null")
	Check(t, Equal(outcomes(run.Wait()), "eu widgets."+group+" done, eu manager done"))
}

func TestAnOperatorOutlastsACustomResourceWhoseDeleteIsBlocked(t *testing.T) {
	r := newRig(t, "eu").named()
	group := Unique() + ".example.com"
	r.converge(keep, CRD(group), Deployment("manager", "web:1"), Widget(group+"/v1", "w", 1))
	widget := r.first.Object("/apis/" + group + "/v1/namespaces/" + string(r.Space) + "/widgets/w")
	r.first.Apply("operator", ownedBy(r.In(keep), widget))
	plan := r.save(keep, CRD(group)).plan().says("blocked Widget")
	Check(t, Equal(len(plan.Propose(plan.Changes, false).Approval.Changes), "0"))
	Check(t, Equal(outcomes(plan.run(approveAll)), "eu manager skipped, eu w skipped"))
}

func TestAnOperatorOutlastsACRDThatStays(t *testing.T) {
	r := newRig(t, "eu").named()
	group := Unique() + ".example.com"
	r.converge(CRD(group), Deployment("manager", "web:1"))
	r.first.Apply("tenant", r.In(Widget(group+"/v1", "w", 1)))
	setFinalizers(r, group, `["example.com/cleanup"]`)
	bothStay := "eu widgets." + group + " skipped, eu manager skipped"
	Check(t, Equal(outcomes(planUninstall(r).says("--allow-cascade").run(approveAll)), bothStay))

	r.options.Allow = reconcile.AllowCascade
	r.first.Apply("tenant", r.In(Annotated(Widget(group+"/v1", "w", 1), "fleetdeck/prune", "false")))
	Check(t, Contains(outcomes(planUninstall(r).says("blocked CustomResourceDefinition").run(approveAll)), "eu manager skipped"))
	r.first.Expect(r.Deployment("manager"), "kind", "Deployment")
}

func accountWithToken(name string) string {
	return fmt.Sprintf(`---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: %[1]s}}
---
{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
  metadata: {name: %[1]s, annotations: {kubernetes.io/service-account.name: %[1]s}}}
`, name)
}

func TestTokensAreWrittenAfterTheirAccounts(t *testing.T) {
	r := newRigWithControllers(t, "eu").named()
	const accounts = 12
	var manifests []string
	for i := range accounts {
		manifests = append(manifests, accountWithToken(fmt.Sprint("a", i)))
	}
	requests := r.first.Requests(string(r.Space))
	r.save(manifests...).plan().apply()
	written := strings.Join(requests(sandbox.Event.Writes), "\n")
	Check(t, Equal(strings.LastIndex(written, "/serviceaccounts/a") < strings.Index(written, "/secrets/a"), "true"))
	for i := range accounts {
		Eventually(t, func() error {
			return Lacks(r.first.Field(r.Core("secrets", fmt.Sprint("a", i)), "data.token"), Missing)
		})
	}
	r.plan().is()
}

// refusedConfigMap has a key that no server takes.
var refusedConfigMap = strings.Replace(ConfigMap("conf", "1"), "value:", "not valid:", 1)

func TestAWorkloadIsHeldBackWithItsBlockedConfiguration(t *testing.T) {
	r := newRig(t, "eu").named()
	plan := r.save(refusedConfigMap, reading("conf"), Deployment("other", "web:1")).plan()
	plan.is("blocked ConfigMap conf [eu]", "create Deployment other [eu]", "create Deployment web [eu]")

	proposal := plan.Propose(plan.Changes, false)
	Check(t, Equal(rows(&reconcile.Plan{Changes: proposal.Approval.Changes}), "create Deployment other [eu]"))
	Check(t, Equal(proposal.Blocked[1].Reason, "it needs ConfigMap "+string(r.Space)+"/conf, which is blocked"))

	progress := plan.run(approveAll)
	Check(t, Equal(outcomes(progress), "eu conf skipped, eu other done, eu web skipped"))
	Check(t, Contains(progress.Results[2].Message, "it needs ConfigMap "+string(r.Space)+"/conf"))
	r.first.Expect(r.Deployment("web"), "kind", Missing)
	r.first.Expect(r.inventoryPath(), "data.count", "1")

	alone := plan.Propose(plan.Changes[2:], false)
	Check(t, Equal(outcomes(plan.runOnly(alone.Approval.Changes...)), "eu web done"))
}

func TestWhatNeedsAFailedWriteWaitsForItsRetry(t *testing.T) {
	r := newRig(t, "eu").named().inWaves(reconcile.Wave{Timeout: time.Hour})
	var mended atomic.Bool
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if IsWrite(request) && strings.Contains(request.URL.Path, "/serviceaccounts/") && !mended.Load() {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		server.ServeHTTP(w, request)
	})
	web := Deployment("web", "web:1", "env: [{name: T, valueFrom: {secretKeyRef: {name: ci, key: token}}}]")
	run := r.save(accountWithToken("ci"), web).plan().start(reconcile.Approval{Attended: true})
	Eventually(t, func() error { return Contains(run.Progress().Halted, "did not go through") })
	Check(t, Equal(outcomes(run.Progress()), "eu web skipped, eu ci skipped, eu ci failed"))
	mended.Store(true)
	run.Retry()
	awaitPhases(t, run, "eu=checking")
	run.Abort()
	Check(t, Equal(outcomes(run.Wait()), "eu web done, eu ci done, eu ci done"))
}
