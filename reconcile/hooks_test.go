package reconcile_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

func TestAFailedHookStopsTheReleaseAndTheRolloutAndShowsItsLog(t *testing.T) {
	r := newRigWithControllers(t, "eu", "us").withRelease(shopObjects + shopHooks)
	r.plan().apply()
	writes := r.logWrites()
	r.options.Concurrency = 1

	progress := r.set("tag", "2", "migration", CrashingImage).plan().run(approveAll)

	Check(t, Equal(outcomes(progress), "eu conf-1 skipped, eu conf-2 skipped, eu web skipped, eu shop failed, "+
		"us conf-1 skipped, us conf-2 skipped, us web skipped, us shop skipped"))
	hook := "pre-upgrade hook Job " + string(r.Space) + "/migrate"
	Check(t, Contains(progress.Results[3].Message, hook+" has failed", "revision 2 is marked as failed"))
	Check(t, Contains(progress.Results[7].Message, hook+" has failed on eu"))
	Check(t, Contains(progress.Errors, "log of "+hook+": "+sandbox.CurrentLog))
	Check(t, Equal(writes.take(), "+script +backup +migrate -script"))
	Check(t, Equal(r.helm(4).History("shop"), "1 deployed, 2 failed"))

	r.set("tag", "2").plan().apply()
	r.plan().is()
	Check(t, Equal(r.helm(4).History("shop"), "1 superseded, 2 failed, 3 deployed"))
}

func TestTheLogOfAHookShowsNoValueAndStaysText(t *testing.T) {
	uses := strings.Replace(Job("migrate", CrashingImage), "image:", "envFrom: [{secretRef: {name: theirs}}], image:", 1)
	r := newRigWithControllers(t, "eu").withRelease(AsHook(uses, "pre-install")).set("token", "value-of-the-record")
	r.chart().Set["pin"] = int64(98765432)
	r.first.Apply("other", r.In(Secret("theirs", "key: value-of-the-secret")))
	answerLogsWith(r, "\x1b[2Jcannot log in with value-of-the-record\nor with value-of-the-secret or 98765432\n")
	progress := r.plan().run(approveAll)
	Check(t, Contains(progress.Errors, `\x1b[2Jcannot log in with`, "or with"))
	Check(t, Lacks(progress, "value-of-the", "98765432", "\x1b"))
}

func TestARetryAfterAFailedHookCompletesTheSameRevision(t *testing.T) {
	r := newRigWithControllers(t, "eu").withRelease(ConfigMap("conf", "1") + AsHook(Job("migrate", "web:1"), "pre-install"))
	refuseOnce(r, "migrate")
	run := r.inWaves(reconcile.Wave{}).plan().start(reconcile.Approval{Attended: true})
	Eventually(t, func() error { return Contains(run.Progress().Halted, "did not go through") })
	Check(t, Equal(r.helm(4).History("shop"), "1 failed"))

	run.Retry()
	Check(t, Equal(outcomes(run.Wait()), "eu conf done, eu shop done"))
	Check(t, Equal(r.helm(4).History("shop"), "1 deployed"))
}

func TestAHookThatDoesNotEndInTimeFailsItsRelease(t *testing.T) {
	r := newRig(t, "eu").withRelease(ConfigMap("conf", "1") + AsHook(Job("migrate", "web:1"), "pre-install"))
	progress := r.inWaves(reconcile.Wave{Timeout: time.Second}).plan().run(approveAll)
	Check(t, Equal(outcomes(progress), "eu conf skipped, eu shop failed"))
	Check(t, Contains(progress.Results[1].Message, "has not ended within 1s"))
	Check(t, Equal(r.helm(4).History("shop"), "1 failed"))
}

func TestAJobThatNoPolicyClearsAwayIsNotTakenForANewRunOfItsHook(t *testing.T) {
	migrate := AsHook(Job("migrate", "web:1"), "pre-install,pre-upgrade", "hook-delete-policy: hook-failed")
	r := newRigWithControllers(t, "eu").withRelease(ConfigMap("conf", "{{ .Values.tag }}") + migrate)
	r.plan().apply()
	r.set("tag", "2").plan().is("update ConfigMap conf [eu]", "blocked Release shop [eu]").
		says("migrate cannot be created", "before-hook-creation")

	r.kubectl("", "delete", "job", "migrate", "--namespace", string(r.Space))
	writes := r.logWrites()
	r.plan().apply()
	Check(t, Equal(writes.take(), "+migrate +conf"))
}

func TestAnUndoWritesAgainTheObjectThatItsHookTakesThePlaceOf(t *testing.T) {
	twins := ConfigMap("twin", "real") + AsHook(ConfigMap("twin", "hook"), "pre-rollback", cleansUp)
	r := newRig(t, "eu").withRelease(ConfigMap("conf", "{{ .Values.tag }}") + twins)
	r.plan().apply()
	r.undo(r.set("tag", "2").plan().apply()).
		is("update ConfigMap conf [eu]", "update ConfigMap twin [eu]", "update Release shop [eu]").apply()
	r.first.Expect(r.ConfigMap("twin"), "data.value", "real")
	r.set().plan().is()
}

func TestAnAbortDuringAHookLeavesNoPendingRevision(t *testing.T) {
	r := newRig(t, "eu").withRelease(ConfigMap("conf", "1") + AsHook(Job("migrate", "web:1"), "pre-install", cleansUp))
	run := r.plan().start(approveAll)
	Eventually(t, func() error { return Contains(run.Progress().Waits["eu"], "waiting for pre-install hook Job") })
	run.Abort()

	Check(t, Equal(outcomes(run.Wait()), "eu conf skipped, eu shop failed"))
	Check(t, Equal(r.helm(4).History("shop"), "1 failed"))
	r.first.Expect(r.Job("migrate"), "kind", "Job")
	Check(t, Equal(hooksOf(r.plan()), "pre-install migrate [eu]"))
}

func TestAHookThatCleansUpAfterItselfOrHasNoNameRuns(t *testing.T) {
	vanishing := withSpec(Job("vanishing", "web:1"), "ttlSecondsAfterFinished: 0")
	unnamed := strings.Replace(AsHook(Job("unnamed", "web:1"), "post-install"), "name: unnamed", "generateName: unnamed-", 1)
	r := newRigWithControllers(t, "eu").withRelease(AsHook(vanishing, "pre-install") + unnamed)
	plan := r.plan()
	Check(t, Equal(hooksOf(plan), "pre-install vanishing [eu], post-install unnamed- [eu]"))
	plan.apply()
	r.plan().is()
	Check(t, Contains(r.first.Names(strings.TrimSuffix(r.Job(""), "/")), "unnamed-"))
}

func TestAHookThatCannotRunBlocksItsRelease(t *testing.T) {
	r := newRig(t, "eu").withRelease(ConfigMap("conf", "1") + AsHook(Job("migrate", ""), "pre-install"))
	plan := r.plan().is("create ConfigMap conf [eu]", "blocked Release shop [eu]").says("migrate cannot be created")
	Check(t, Equal(outcomes(plan.run(approveAll)), "eu conf skipped, eu shop skipped"))
}

func TestAHookAsksBeforeItTakesThePlaceOfAnothersObject(t *testing.T) {
	r := newRig(t, "eu").withRelease(AsHook(ConfigMap("script", "ours"), "pre-install"))
	plan := r.plan()
	r.first.Apply("other", r.In(ConfigMap("script", "theirs")))
	Check(t, Contains(plan.run(approveAll).Results[0].Message, "someone has created that since the plan was made"))
	r.plan().is("blocked Release shop [eu]").says("takes the place of an object that is not the release's")
	r.first.Expect(r.ConfigMap("script"), "data.value", "theirs")

	r.adopting().plan().apply()
	r.first.Expect(r.ConfigMap("script"), "data.value", "ours")
}

func TestWithWaitTheLastHooksFollowTheHealthOfTheObjects(t *testing.T) {
	r := newRigWithControllers(t, "eu")
	r.withRelease(r.Holdable(Deployment("web", "web:1")) + AsHook(ConfigMap("notify", "1"), "post-install"))
	r.first.HoldPods(r.Space)
	run := r.plan().start(reconcile.Approval{Wait: true})
	Eventually(t, func() error { return Contains(run.Progress().Waits["eu"], "Deployment") })
	r.first.Expect(r.ConfigMap("notify"), "kind", Missing)

	r.first.ReleasePods(r.Space)
	Check(t, Equal(run.Wait().Succeeded(), "true"))
	r.first.Expect(r.ConfigMap("notify"), "kind", "ConfigMap")
}

func TestWithoutAReleaseAHookThatIsBlockedOrFailsHoldsBackTheRest(t *testing.T) {
	hooks := AsHook(Job("migrate", "{{ .Values.migration }}"), "pre-install,pre-upgrade") +
		AsHook(Job("seed", "web:1"), "post-install")
	r := newRigWithControllers(t, "eu").withChart(Deployment("web", "web:{{ .Values.tag }}") + hooks)
	writes := r.logWrites()
	r.plan().apply()
	Check(t, Equal(writes.take(), "+migrate +web +seed"))
	r.plan().is()

	r.set("tag", "2", "migration", CrashingImage).plan().is("blocked Deployment web [eu]", "blocked Job migrate [eu]")
	r.options.Allow = reconcile.AllowReplace
	plan := r.plan()
	Check(t, Equal(outcomes(plan.runOnly(plan.Changes[0])), "eu web skipped"))
	progress := plan.run(approveAll)
	Check(t, Equal(outcomes(progress), "eu web skipped, eu migrate failed"))
	Check(t, Contains(progress.Errors, sandbox.CurrentLog))
	r.plan().is("blocked Deployment web [eu]").says("migrate, which has failed")

	writes.take()
	r.loadPlan(r.set("tag", "2", "migration", "web:2").plan().saved()).apply()
	Check(t, Equal(writes.take(), "-migrate +migrate +web"))
	r.plan().is()
}

// refuseOnce has the first cluster refuse the first create of the object with a name.
func refuseOnce(r *rig, name string) {
	var refused atomic.Bool
	r.intercept(func(answer http.ResponseWriter, request *http.Request, server http.Handler) {
		isNamed := IsWrite(request) && strings.Contains(string(peekBody(request)), `"name":"`+name+`"`)
		if isNamed && request.Method == http.MethodPost && !refused.Swap(true) {
			http.Error(answer, "not now", http.StatusForbidden)
			return
		}
		server.ServeHTTP(answer, request)
	})
}

func TestARetryDoesNotRepeatTheHooksThatCameBeforeTheWrites(t *testing.T) {
	hooks := AsHook(ConfigMap("conf", "hook"), "pre-install", cleansUp) + AsHook(ConfigMap("notify", "1"), "post-install")
	r := newRig(t, "eu").withRelease(ConfigMap("conf", "real") + hooks).inWaves(reconcile.Wave{})
	refuseOnce(r, "notify")
	run := r.plan().start(reconcile.Approval{Attended: true})
	Eventually(t, func() error { return Contains(run.Progress().Halted, "did not go through") })
	run.Retry()
	Check(t, Equal(outcomes(run.Wait()), "eu conf done, eu shop done"))
	r.first.Expect(r.ConfigMap("conf"), "data.value", "real")
}

func TestAReleaseIsUninstalledThoughItsLastHookFails(t *testing.T) {
	r := newRig(t, "eu").withRelease(ConfigMap("conf", "1") + AsHook(ConfigMap("farewell", "1"), "post-delete"))
	r.plan().apply()
	refuseOnce(r, "farewell")
	Check(t, Contains(planUninstall(r).run(approveAll).Results[1].Message, "403", "uninstalled all the same"))
	r.first.Expect(r.firstRecordPath(), "kind", Missing)
	planUninstall(r).apply()
	expectNoInventory(r)
}

func TestTheHookOfAReleaseCannotBePlaced(t *testing.T) {
	placed := strings.Replace(AsHook(ConfigMap("seed", "1"), "post-install"), "{helm.sh", "{fleetdeck/clusters: us, helm.sh", 1)
	newRig(t, "eu").withRelease(placed).plan().says("error", "shop/templates/all.yaml", "cannot have fleetdeck/clusters")
}
