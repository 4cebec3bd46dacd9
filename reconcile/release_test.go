package reconcile_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile"
)

var upgradeToTag2 = []string{
	"delete ConfigMap conf-1 [eu]", "create ConfigMap conf-2 [eu]", "update Deployment web [eu]", "update Release shop [eu]",
}

func TestHelmTakesOurReleaseForItsOwn(t *testing.T) {
	withEachHelm(t, func(t *testing.T, major int) {
		r := newRigWithControllers(t, "eu").withRelease(shopObjects + shopHooks)
		helm := r.helm(major)
		r.plan().apply()
		password := r.password()
		r.set("tag", "2").plan().is(upgradeToTag2...).apply()
		r.plan().is()

		Check(t, Contains(helm.Run("list"), "shop", "deployed", "shop-1.0.0"))
		Check(t, Equal(helm.History("shop"), "1 superseded, 2 deployed"))
		Check(t, Contains(helm.Run("get", "all", "shop"), `tag: "2"`, "name: conf-2", "name: migrate"))

		helm.Run("upgrade", "shop", r.chart().Path, "--set-string", "tag=3")
		r.first.Expect(r.Deployment("web"), Image, "web:3")
		r.plan().is("create ConfigMap conf-2 [eu]", "delete ConfigMap conf-3 [eu]", "update Deployment web [eu]",
			"update Release shop [eu]")

		helm.Run("rollback", "shop", "2")
		r.first.Expect(r.Deployment("web"), Image, "web:2")
		r.plan().is("update ConfigMap conf-2 [eu]").says("fleetdeck/bundle").apply() // Helm has created it anew
		r.plan().is()
		Check(t, Equal(r.password(), password))

		r.set("tag", "4").plan().apply()
		Check(t, Equal(helm.History("shop"), "1 superseded, 2 superseded, 3 superseded, 4 superseded, 5 deployed"))

		helm.Run("uninstall", "shop")
		r.first.Await(r.Deployment("web"), "kind", Missing)
		r.plan().is("create ConfigMap conf-4 [eu]", "create Deployment web [eu]", "create Release shop [eu]",
			"create Secret db [eu]")
	})
}

// contentsOn gives what a chart has left in the rig's namespace, without what tells two clusters apart, and without our label.
func contentsOn(r *rig, cluster Cluster) string {
	var text strings.Builder
	for _, collection := range []string{r.ConfigMap(""), r.Deployment(""), r.Job(""), r.Core("secrets", "")} {
		collection = strings.TrimSuffix(collection, "/")
		for _, name := range cluster.Names(collection) {
			if strings.HasPrefix(name, "fleetdeck-") || name == "kube-root-ca.crt" {
				continue
			}
			live := cluster.Object(collection + "/" + name)
			if live == nil { // it has gone since the list
				continue
			}
			fmt.Fprintln(&text, live.GetKind(), name, live.GetLabels()["status"])
			if live.GetKind() == "ConfigMap" || live.GetKind() == "Deployment" {
				content := fields.Named("metadata", "labels", "fleetdeck/bundle").Without(fields.Content(live.Object))
				text.WriteString(fields.YAML(fields.Named("spec", "template", "metadata", "creationTimestamp").Without(content)))
			}
		}
	}
	return text.String()
}

func TestAReleaseLeavesWhatHelmLeavesAndRunsTheSameHooks(t *testing.T) {
	withEachHelm(t, func(t *testing.T, major int) {
		facts := ConfigMap("conf-facts", "{{ .Release.IsInstall }} {{ .Release.IsUpgrade }} {{ .Release.Revision }}")
		r := newRigWithControllers(t, "eu", "us").withRelease(shopObjects + facts + shopHooks)
		r.contexts = r.contexts[:1]
		ours := r.logWrites()
		helms := &writeLog{}
		helm := NewHelm(t, major, r.clusters["us"].Through(helms.intercept), r.Space)
		requireSame := func(writes string) {
			t.Helper()
			Check(t, Equal(helms.take(), writes))
			Check(t, Equal(ours.take(), writes))
			Eventually(t, func() error { return Equal(contentsOn(r, r.first), contentsOn(r, r.clusters["us"])) })
		}

		helm.Run("install", "shop", r.chart().Path)
		r.plan().apply()
		requireSame("+script +migrate -migrate -script +web +notify +seed -seed")

		helm.Run("upgrade", "shop", r.chart().Path, "--set-string", "tag=2")
		upgrade := r.set("tag", "2").plan()
		const hooks = "pre-upgrade script [eu], pre-upgrade backup [eu], pre-upgrade migrate [eu], post-upgrade notify [eu]"
		Check(t, Equal(hooksOf(upgrade), hooks))
		run := upgrade.apply()
		requireSame("+script +backup +migrate -migrate -script +web -notify +notify")

		helm.Run("rollback", "shop")
		r.undo(run).apply()
		requireSame("+before-rollback +web +after-rollback")

		helm.Run("uninstall", "shop")
		planUninstall(r).apply()
		requireSame("+drain -drain -web +farewell")
		expectNoInventory(r)
	})
}

func TestAReleaseIsAdoptedUpgradedAndGivenBack(t *testing.T) {
	withEachHelm(t, func(t *testing.T, major int) {
		r := newRigWithControllers(t, "eu").withRelease(shopObjects + shopHooks)
		helm := r.helm(major)
		helm.Run("install", "shop", r.chart().Path)
		password := r.password()
		writes := r.logWrites()
		r.plan().is("blocked ConfigMap conf-1 [eu]", "blocked Deployment web [eu]", "blocked Release shop [eu]",
			"blocked Secret db [eu]")

		adoption := r.adopting().plan()
		for _, change := range adoption.Changes {
			if change.Kind != "Release" {
				Check(t, Equal(diffOf(change), fmt.Sprintf(`metadata.labels.fleetdeck/bundle: null -> %q`, r.bundle.Name)))
			}
		}
		adopted := adoption.apply()
		Check(t, Equal(writes.take(), "+web"))
		Check(t, Equal(helm.History("shop"), "1 deployed"))
		r.options.Allow = 0
		r.plan().is()

		upgraded := r.set("tag", "2").plan().is(upgradeToTag2...).apply()
		r.undo(upgraded).apply()
		r.set().plan().is()
		Check(t, Equal(helm.History("shop"), "1 superseded, 2 superseded, 3 deployed"))

		r.set("tag", "2").plan().apply()
		helm.Run("rollback", "shop", "1") // to a revision that Helm has applied in its own way
		r.first.Expect(r.Deployment("web"), Image, "web:1")

		r.adopting().undo(adopted).apply()
		r.first.Expect(r.Deployment("web"), `metadata.labels["fleetdeck/bundle"]`, Missing)
		helm.Run("upgrade", "shop", r.chart().Path, "--set-string", "tag=3")
		Check(t, Equal(r.password(), password))
	})
}

func TestTheUndoOfAnAdoptionWithAnUpgradeGivesTheReleaseBackAsItWas(t *testing.T) {
	r := newRig(t, "eu").withRelease(shopObjects)
	helm := r.helm(4)
	helm.Run("install", "shop", r.chart().Path)
	before := contentsOn(r, r.first)

	run := r.set("tag", "2").adopting().plan().apply()
	r.options.Allow = 0
	r.undo(run).apply()

	records := "Secret sh.helm.release.v1.shop.v1 superseded\nSecret sh.helm.release.v1.shop.v2 superseded\n"
	want := strings.Replace(before, "Secret sh.helm.release.v1.shop.v1", records+"Secret sh.helm.release.v1.shop.v3", 1)
	Check(t, Equal(contentsOn(r, r.first), want))
	expectNoInventory(r)
	helm.Run("upgrade", "shop", r.chart().Path, "--set-string", "tag=3")
}

func TestAnInstallAndAnUninstallAreUndone(t *testing.T) {
	r := newRig(t, "eu").withRelease(shopObjects)
	installed := r.plan().apply()
	password := r.password()

	uninstalled := planUninstall(r).apply()
	r.first.Expect(r.firstRecordPath(), "kind", Missing)
	r.undo(uninstalled).apply()
	r.plan().is()
	Check(t, Equal(r.password(), password))
	Check(t, Equal(r.helm(4).History("shop"), "2 deployed"))

	r.set("tag", "2").plan().apply()
	r.undo(installed).
		is("delete ConfigMap conf-2 [eu]", "delete Deployment web [eu]", "delete Release shop [eu]", "delete Secret db [eu]").
		apply()
	Check(t, Equal(contentsOn(r, r.first), ""))
	expectNoInventory(r)
}

func TestAnUninstallThatKeepsTheObjectsLeavesTheReleaseToHelm(t *testing.T) {
	r := newRig(t, "eu").withRelease(shopObjects)
	r.plan().apply()
	run := planUninstallAs(r, reconcile.Uninstall{Bundle: r.bundle.Name, KeepObjects: true}).apply()
	expectNoInventory(r)
	Check(t, Equal(r.helm(4).History("shop"), "1 deployed"))

	r.adopting().undo(run).apply()
	r.options.Allow = 0
	r.plan().is()
}

func TestCorrectingDriftRunsNoHookAndAddsNoRevision(t *testing.T) {
	random := ConfigMap("conf-random", "{{ randAlpha 8 }} {{ .Release.Revision }} {{ .Release.IsInstall }}")
	r := newRig(t, "eu").withRelease(shopObjects + random + AsHook(ConfigMap("notify", "1"), "post-install,post-upgrade"))
	r.plan().apply()
	r.plan().is()
	password := r.password()
	writes := r.logWrites()
	r.first.Edit("person", r.Deployment("web"), `{"spec":{"replicas":9}}`)
	r.first.Delete(r.Core("secrets", "db"))

	drift := r.plan().is("update Deployment web [eu]", "create Secret db [eu]")
	Check(t, Equal(hooksOf(drift), ""))
	drift.apply()

	Check(t, Equal(writes.take(), "+web"))
	Check(t, Equal(r.password(), password))
	Check(t, Equal(r.helm(4).History("shop"), "1 deployed"))
}

func TestAReleaseIsWrittenWholeOrNotAtAll(t *testing.T) {
	r := newRig(t, "eu").withRelease(shopObjects + AsHook(ConfigMap("script", "1"), "pre-upgrade"))
	r.plan().apply()
	writes := r.logWrites()
	plan := r.set("tag", "2").plan().is(upgradeToTag2...)

	Check(t, Equal(outcomes(plan.runOnly(plan.Changes[2])), "eu web skipped"))
	Check(t, Equal(outcomes(plan.runOnly(plan.Changes[3])), "eu shop skipped"))
	proposal := plan.Propose(plan.Changes[1:], false)
	Check(t, Equal(len(proposal.Approval.Changes), "0"))
	Check(t, Contains(proposal.Blocked[0].Reason, "is written whole", "conf-1, which is not in the approval"))

	r.first.Edit("person", r.Deployment("web"), `{"spec":{"replicas":9}}`)
	Check(t, Equal(outcomes(plan.run(approveAll)), "eu conf-1 skipped, eu conf-2 skipped, eu web stale, eu shop skipped"))
	Check(t, Equal(writes.take(), ""))
	Check(t, Equal(r.helm(4).History("shop"), "1 deployed"))
}

func TestAReleaseThatSomeoneElseHasUpgradedIsStale(t *testing.T) {
	r := newRig(t, "eu").withRelease(shopObjects)
	r.plan().apply()
	plan := r.set("tag", "2").plan()
	saved := plan.saved()
	r.helm(4).Run("upgrade", "shop", r.chart().Path, "--set", "unused=1")

	const allStale = "eu conf-1 stale, eu conf-2 stale, eu web stale, eu shop stale"
	progress := plan.run(approveAll)
	Check(t, Equal(outcomes(progress), allStale))
	Check(t, Contains(progress.Results[0].Message, "Helm release "+string(r.Space)+"/shop has changed since the plan was made"))
	Check(t, Equal(outcomes(r.loadPlan(saved).run(approveAll)), allStale))
}

func TestALivePlanFollowsHelmsWrites(t *testing.T) {
	r := newRig(t, "eu").withRelease(shopObjects)
	live := r.watch()
	applyLive(t, live, awaitPlan(t, live,
		"create ConfigMap conf-1 [eu]", "create Deployment web [eu]", "create Release shop [eu]", "create Secret db [eu]"))
	awaitPlan(t, live)
	r.helm(3).Run("upgrade", "shop", r.chart().Path, "--set", "unused=1")
	applyLive(t, live, awaitPlan(t, live, "update Release shop [eu]"))
	awaitPlan(t, live)
}

func TestASavedPlanOfAReleaseHoldsNoValueAndIsAppliedOnce(t *testing.T) {
	random := ConfigMap("conf-random", "{{ randAlpha 8 }}")
	token := AsHook(Secret("token", "token: {{ .Values.token }}"), "pre-install,pre-upgrade")
	r := newRig(t, "eu", "us").withRelease(shopObjects + random + token)
	values := filepath.Join(t.TempDir(), "values.yaml")
	r.chart().Values = []string{Write(t, values, "token: first-token-value\nunused: unused-secret-value\n")}
	plan := r.plan()
	saved := plan.saved()
	for _, value := range []string{"first-token-value", "unused-secret-value"} {
		Check(t, Lacks(string(saved)+details(plan.Plan), value, base64.StdEncoding.EncodeToString([]byte(value))))
	}

	r.loadPlan(saved).apply()
	r.plan().is()
	Check(t, Lacks(r.clusters["us"].Field(r.Core("secrets", "db"), "data.password"), r.password()))
	Check(t, Lacks(outcomes(r.loadPlan(saved).run(approveAll)), "done"))

	Write(t, values, "token: second-token-value\n")
	saved = r.plan().saved()
	Write(t, values, "token: third-token-value\n")
	r.loadPlan(saved).says("the chart or its values are not those that were planned")
	Write(t, values, "token: second-token-value\n")
	r.loadPlan(saved).apply()
	r.plan().is()
	Check(t, Equal(r.helm(4).History("shop"), "1 superseded, 2 deployed"))
}

func TestASavedPlanAdoptsAndUninstallsARelease(t *testing.T) {
	r := newRig(t, "eu").withRelease(shopObjects).adopting()
	r.helm(4).Run("install", "shop", r.chart().Path)
	r.loadPlan(r.plan().saved()).apply()
	r.plan().is()
	r.loadPlan(planUninstall(r).saved()).apply()
	Check(t, Equal(contentsOn(r, r.first), ""))
}

func TestAReleaseThatHelmHasLeftPendingIsExplainedAndRepaired(t *testing.T) {
	r := newRig(t, "eu").withRelease(shopObjects)
	r.plan().apply()
	leavePending(r)
	r.plan().is("blocked Release shop [eu]").says("a helm process has left it pending-upgrade", "--adopt")
	r.adopting().plan().apply()
	Check(t, Equal(r.helm(4).History("shop"), "1 superseded, 2 failed, 3 deployed"))
}

func TestAReleaseOfAControllerIsBlocked(t *testing.T) {
	r := newRig(t, "eu").withRelease(shopObjects).adopting()
	r.helm(4).Run("install", "shop", r.chart().Path)
	r.first.Edit("helm-controller", r.firstRecordPath(), `{"metadata":{"labels":{"a":"b"}}}`)

	plan := r.plan().says("blocked Release shop", "is kept by Flux")
	Check(t, Equal(outcomes(plan.run(approveAll)), "eu conf-1 skipped, eu web skipped, eu shop skipped, eu db skipped"))
}

func TestARecordThatNoSecretCanHoldIsFoundWhenPlanning(t *testing.T) {
	r := newRig(t, "eu").withRelease(ConfigMap("conf", "1"))
	noise := make([]byte, 1<<20)
	_, _ = rand.Read(noise)
	Write(t, filepath.Join(r.chart().Path, "noise.bin"), string(noise))
	r.plan().is("create ConfigMap conf [eu]", "blocked Release shop [eu]").says("its record would take", ".helmignore")
}

func TestAReleaseKeepsTenRecords(t *testing.T) {
	r := newRig(t, "eu").withRelease(ConfigMap("conf", "{{ .Values.tag }}"))
	first := r.plan().apply()
	second := r.set("tag", "2").plan().apply()
	helm := r.helm(3)
	for range 9 {
		helm.Run("rollback", "shop", "2", "--history-max", "0")
	}
	r.set("tag", "3").plan().apply()

	Check(t, Equal(strings.Count(helm.History("shop"), "superseded"), "9"))
	r.undo(second).says("no longer has revision 1")
	r.undo(first).is("delete ConfigMap conf [eu]", "delete Release shop [eu]")
}

func TestTheCRDsFolderIsCreatedFirstAndNeverRemoved(t *testing.T) {
	r := newRig(t, "eu")
	r.withRelease(Widget(r.group()+"/v1", "w", 1) + AsHook(Widget(r.group()+"/v1", "early", 1), "pre-install"))
	Write(t, filepath.Join(r.chart().Path, "crds", "widget.yaml"), CRD(r.group()))
	run := r.plan().apply()
	r.plan().is()
	Check(t, Lacks(r.helm(4).Run("get", "manifest", "shop"), "CustomResourceDefinition"))

	r.undo(run).is("delete Release shop [eu]", "delete Widget w [eu]").apply()
	r.first.Expect(CRDPath(r.group()), "kind", "CustomResourceDefinition")
}

func TestALostReplyToTheWriteOfARecordAddsNoRevision(t *testing.T) {
	r := newRig(t, "eu").withRelease(shopObjects)
	var writes atomic.Int32
	r.intercept(func(answer http.ResponseWriter, request *http.Request, server http.Handler) {
		body, _ := kube.Decode(peekBody(request))
		isRecord := IsWrite(request) && body != nil && body.Object["type"] == "helm.sh/release.v1"
		if isRecord && writes.Add(1)%2 == 1 {
			server.ServeHTTP(httptest.NewRecorder(), request)
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(answer, request)
	})
	r.plan().apply()
	r.set("tag", "2").plan().apply()
	Check(t, Equal(r.helm(4).History("shop"), "1 superseded, 2 deployed"))
	Check(t, Equal(writes.Load(), "10"))
}

func TestAChartWithoutAReleaseBecomesOneAndGoesBack(t *testing.T) {
	r := newRig(t, "eu").withChart(shopObjects + ConfigMap("conf-mode", "{{ .Release.IsInstall }}"))
	r.plan().apply()
	password := r.password()

	r.chart().AsRelease = true
	converted := r.plan().says("has applied its objects without a release").apply()
	r.plan().is()
	r.first.Expect(r.ConfigMap("conf-mode"), "data.value", "false")
	Check(t, Equal(r.helm(4).History("shop"), "1 deployed"))

	r.undo(converted).apply()
	r.first.Expect(r.firstRecordPath(), "kind", Missing)
	r.plan().apply()

	r.chart().AsRelease = false
	retirement := r.plan().says("blocked Release shop", "is retired", "to keep the release and its history instead")
	Check(t, Lacks(outcomes(retirement.run(approveAll)), "done"))
	r.adopting().plan().apply()
	r.plan().is()
	r.first.Expect(r.firstRecordPath(), "kind", Missing)
	Check(t, Equal(r.password(), password))
}

func TestAPasswordThatWasRotatedIsKeptAsUnderHelm(t *testing.T) {
	r := newRig(t, "eu").withRelease(shopObjects).adopting()
	r.helm(4).Run("install", "shop", r.chart().Path)
	rotate := func(password string) {
		r.first.Edit("person", r.Core("secrets", "db"), `{"data":{"password":"`+password+`"}}`)
	}
	rotate("Zmlyc3Q=")
	r.plan().apply()
	Check(t, Equal(r.password(), "Zmlyc3Q="))

	r.set("tag", "2").plan().apply()
	live := r.watch()
	awaitPlan(t, live)
	rotate("c2Vjb25k")
	r.plan().is()
	r.first.Edit("person", r.Deployment("web"), `{"spec":{"replicas":9}}`)
	awaitPlan(t, live, "update Deployment web [eu]")
	r.set("tag", "3").plan().apply()
	Check(t, Equal(r.password(), "c2Vjb25k"))
}

// failUnderHelm has Helm 4 install a chart, and give up on a Deployment that nothing rolls out.
func failUnderHelm(r *rig) Helm {
	r.withRelease(passwordOfInstall + Deployment("web", "web:1") + AsHook(ConfigMap("seed", "1"), "post-install")).adopting()
	helm := r.helm(4)
	helm.Fail("install", "shop", r.chart().Path, "--wait", "--timeout", "1s")
	Check(r.t, Equal(helm.History("shop"), "1 failed"))
	return helm
}

func TestAnInstallThatHasFailedUnderHelmIsUpgraded(t *testing.T) {
	r := newRig(t, "eu")
	helm := failUnderHelm(r)
	password := r.password()

	plan := r.plan().says("its last revision has not gone through")
	Check(t, Equal(hooksOf(plan), ""))
	r.undo(plan.apply()).apply()

	Check(t, Equal(r.password(), password))
	Check(t, Equal(helm.History("shop"), "1 failed, 2 superseded, 3 deployed"))
}

func TestAnInstallThatHelmHasNotFinishedStaysAnUpgradeAfterARefusedRecord(t *testing.T) {
	check := func(r *rig) {
		password := r.password()
		refuseOnce(r, "sh.helm.release.v1.shop.v2")
		Check(r.t, Contains(outcomes(r.plan().run(approveAll)), "shop failed"))

		plan := r.plan().says("is upgraded")
		Check(r.t, Equal(hooksOf(plan), ""))
		plan.apply()
		Check(r.t, Equal(r.password(), password))
	}
	t.Run("failed under Helm 4", func(t *testing.T) {
		r := newRig(t, "eu")
		failUnderHelm(r)
		check(r)
	})
	t.Run("left pending by Helm 3", func(t *testing.T) {
		r := newRig(t, "eu").withRelease(passwordOfInstall).adopting()
		r.helm(3).Run("install", "shop", r.chart().Path)
		r.first.Edit("helm", r.firstRecordPath(), `{"metadata":{"labels":{"status":"pending-install"}}}`)
		check(r)
	})
}

func TestAJobThatHelmHasRunAndThatHasGoneIsNotRunAgain(t *testing.T) {
	job := withSpec(Job("seed", "{{ .Values.migration }}"), "ttlSecondsAfterFinished: 0")
	r := newRigWithControllers(t, "eu").withRelease(job + ConfigMap("conf", "{{ .Values.tag }}")).adopting()
	r.helm(4).Run("install", "shop", r.chart().Path)
	r.first.Await(r.Job("seed"), "kind", Missing)

	r.plan().is("update ConfigMap conf [eu]", "update Release shop [eu]").apply()
	r.plan().is()
	r.set("tag", "2").plan().is("update ConfigMap conf [eu]", "update Release shop [eu]")
	r.set("migration", "web:2").plan().is("create Job seed [eu]", "update Release shop [eu]")
}

func TestAnInstallOverObjectsSaysSoAndItsUndoRunsNoHook(t *testing.T) {
	r := newRig(t, "eu").withRelease(ConfigMap("conf", "1") + AsHook(ConfigMap("drop", "1"), "pre-delete")).adopting()
	r.kubectl(ConfigMap("conf", "1"), "apply", "-f", "-")
	run := r.plan().says("some of its objects exist").apply()
	Check(t, Equal(hooksOf(r.undo(run).is("update ConfigMap conf [eu]", "delete Release shop [eu]")), ""))
}

func TestTheSecondOfTwoEqualInstallsIsStaleAndChangesNothing(t *testing.T) {
	r := newRig(t, "eu").withRelease(ConfigMap("conf", "1"))
	first := r.plan()
	second := r.plan()
	first.apply()
	Check(t, Equal(outcomes(second.run(approveAll)), "eu conf stale, eu shop stale"))
	r.plan().is()
}

func TestNamesAndValuesThatVaryMakeNoUpgradeButAPatchDoes(t *testing.T) {
	varying := ConfigMap("of-{{ .Release.Revision }}", "1") + ConfigMap("a-{{ randAlpha 8 | lower }}", "1")
	r := newRig(t, "eu").withRelease(ConfigMap("conf", "{{ .Values.tag }}") + ConfigMap("random", "{{ randAlpha 8 }}") + varying)
	patch := Write(t, filepath.Join(t.TempDir(), "patch.yaml"), ConfigMap("conf", "patched"))
	r.bundle.Overrides = []reconcile.Override{{Target: match(t, "eu"), Patches: []string{patch}}}
	r.plan().apply()
	r.set("tag", "2").plan().apply()
	r.plan().is()

	Write(t, patch, ConfigMap("conf", "patched")+ConfigMap("random", "pinned"))
	r.plan().apply()
	r.first.Expect(r.ConfigMap("random"), "data.value", "pinned")
	r.plan().is()
}

func TestAReleaseIsUninstalledThoughAnotherBundleHasTakenOneObject(t *testing.T) {
	r := newRig(t, "eu").withRelease(ConfigMap("own", "1") + ConfigMap("shared", "1"))
	r.plan().apply()
	r.first.Edit("fleetdeck", r.ConfigMap("shared"), `{"metadata":{"labels":{"fleetdeck/bundle":"other"}}}`)
	planUninstall(r).is("delete ConfigMap own [eu]", "delete Release shop [eu]").apply()
	r.first.Expect(r.ConfigMap("shared"), "kind", "ConfigMap")
}

func TestTheUndoOfAnUpgradeLeavesLaterEditsUnlessThereAreLaterRevisions(t *testing.T) {
	r := newRig(t, "eu").withRelease(shopObjects)
	r.plan().apply()
	run := r.set("tag", "2").plan().apply()
	r.first.Edit("person", r.Core("secrets", "db"), `{"data":{"password":"cm90YXRlZA=="}}`)
	r.first.Edit("person", r.Deployment("web"), `{"spec":{"replicas":9}}`)
	r.undo(run).apply()
	Check(t, Equal(r.password(), "cm90YXRlZA=="))
	r.first.Expect(r.Deployment("web"), "spec.replicas", "9")
	r.set().plan().is("update Deployment web [eu]")
	r.undo(run).is()

	run = r.set("tag", "3").plan().apply()
	r.helm(4).Run("upgrade", "shop", r.chart().Path, "--set-string", "tag=4")
	r.undo(run).says("that is revision 3", "later edits are lost too").apply()
	r.set().plan().is()
}

func TestAnUpgradeShowsWhatIsNewInItsHooksAndNothingOfTheRecord(t *testing.T) {
	hooks := AsHook(ConfigMap("drop", "{{ .Values.table }}"), "pre-delete") +
		AsHook(Secret("key", "a: {{ .Values.table }}x"), "post-upgrade")
	added := "{{ if .Release.IsUpgrade }}\n" + AsHook(ConfigMap("new", "1"), "pre-upgrade") + "{{ end }}"
	r := newRig(t, "eu").withRelease(hooks + added)
	r.set("table", "old-table").plan().apply()
	plan := r.set("table", "new-table").plan().is("update Release shop [eu]")
	Check(t, Contains(diffOf(plan.Changes[0]), `"(as in the release's record)" -> "new-table"`, `"name":"new"`, `-> "(hidden)"`))
	Check(t, Lacks(details(plan.Plan), "old-table", "new-tablex"))
}

func TestARenamedBundleLeavesItsReleaseToTheNewName(t *testing.T) {
	r := newRig(t, "eu").withRelease(shopObjects + AsHook(ConfigMap("drop", "1"), "pre-delete"))
	r.plan().apply()
	former := r.bundle.Name
	r.set("tag", "2").bundle.Name = Unique()
	leaving := planUninstallAs(r, reconcile.Uninstall{Bundle: former, StateNamespace: string(r.Space)})
	Check(t, Equal(hooksOf(leaving), ""))
	leaving.apply()
	r.adopting().plan().apply()
	Check(t, Equal(r.helm(4).History("shop"), "1 superseded, 2 deployed"))
}

func TestWhatAnUninstallHasKeptIsTakenOnAgainWithoutConsent(t *testing.T) {
	kept := Annotated(ConfigMap("data", "1"), "helm.sh/resource-policy", "keep")
	r := newRig(t, "eu").withRelease(ConfigMap("conf", "1") + kept)
	r.plan().apply()
	r.undo(planUninstall(r).apply()).apply()
	planUninstall(r).apply()
	r.undo(r.plan().apply()).apply()
	r.first.Expect(r.ConfigMap("data"), "kind", "ConfigMap")
}

func TestTheLastHookOfAnUninstallRunsBeforeItsNamespaceGoes(t *testing.T) {
	r := newRig(t, "eu")
	own := Space(Unique())
	farewell := AsHook(ConfigMap("farewell", "1"), "post-delete", cleansUp)
	r.withRelease(Namespace(string(own)) + own.In(ConfigMap("own", "1")+farewell))
	r.options.Allow = reconcile.AllowCascade
	r.plan().apply()
	writes := r.logWrites()
	planUninstall(r).apply()
	Check(t, Equal(writes.take(), "-own +farewell -farewell"))
	r.first.Expect(own.Path(), "status.phase", "Terminating")
}
