package reconcile_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

var (
	operatorDeployment = Deployment("operator", "web:1")
	approveImpatiently = reconcile.Approval{WaitTimeout: 300 * time.Millisecond}
)

// addDependent names the rig's bundle, and adds one that depends on it.
func addDependent(r *rig) *reconcile.Bundle {
	dependent := r.named().secondBundle()
	dependent.DependsOn = []string{r.bundle.Name}
	return dependent
}

// startOperator reports the Deployment operator as available on the first cluster, which has no controllers, once it exists.
func startOperator(r *rig) {
	r.t.Helper()
	r.first.Await(r.Deployment("operator"), "metadata.name", "operator")
	generation := r.first.Field(r.Deployment("operator"), "metadata.generation")
	r.setStatus(r.Deployment("operator")+"/status",
		`{"observedGeneration":`+generation+`,"replicas":2,"updatedReplicas":2,"readyReplicas":2,"availableReplicas":2}`)
}

// planOnly has the next plans take only one bundle, and know of the first, as --bundle does.
func planOnly(r *rig, bundle *reconcile.Bundle) {
	r.spec.Others = []reconcile.Bundle{*r.bundle}
	r.spec.Bundles = []reconcile.Bundle{*bundle}
}

func clusterScopedCRD(group string) string {
	return strings.Replace(CRD(group), "Namespaced", "Cluster", 1)
}

func TestOneApprovalBringsAnOperatorAndThenItsResource(t *testing.T) {
	r := newRigWithControllers(t, "eu")
	app := addDependent(r)
	r.save(CRD(r.group()), r.Holdable(operatorDeployment)).saveTo(app, Widget(r.group()+"/v1", "w", 1))
	plan := r.plan()
	order := fmt.Sprintf("[{%s 1 [] true false} {%s 2 [%[1]s] true false}]", r.bundle.Name, app.Name)
	Check(t, Equal(plan.Order(plan.Changes), order))

	run := plan.start(approveAll)
	awaitReason(t, run, "waiting for bundle "+r.bundle.Name+": Deployment")
	r.first.Expect(widgetPath(r, "v1"), "spec.size", Missing)
	r.first.ReleasePods(r.Space)
	progress := awaitSuccess(t, run)
	r.first.Expect(widgetPath(r, "v1"), "spec.size", "1")
	plan = r.plan().is()
	Check(t, Equal(plan.Order(plan.Changes), "[]"))
	Check(t, Contains(rows(r.undo(progress).Plan), "delete Widget w", "delete Deployment operator"))
}

func TestAnUnhealthyDependencyHoldsBackItsDependentsOnThatMemberOnly(t *testing.T) {
	r := newRig(t, "eu", "us")
	app := addDependent(r)
	free := r.addBundle()
	r.save(operatorDeployment).saveTo(app, ConfigMap("app", "1")).saveTo(free, ConfigMap("free", "1"))
	run := r.plan().start(reconcile.Approval{WaitTimeout: time.Hour})
	startOperator(r)
	r.clusters["us"].Await(r.Deployment("operator"), "metadata.name", "operator")
	r.clusters["us"].Delete(r.Deployment("operator"))
	progress := run.Wait()
	Check(t, Equal(outcomes(progress),
		"eu app done, eu free done, eu operator done, us app skipped, us free done, us operator done"))
	Check(t, Contains(progress.Results, "it depends on bundle "+r.bundle.Name+", which is not ready: Deployment"))
	r.clusters["us"].Expect(r.ConfigMap("fleetdeck-"+app.Name), "kind", Missing)
}

func TestADependencyWithoutChangesIsWaitedForThroughABundleThatTheMemberDoesNotGet(t *testing.T) {
	r := newRig(t, "eu")
	between := addDependent(r)
	between.Target = match(t, "elsewhere")
	r.saveTo(between, keep).converge(operatorDeployment)
	app := r.addBundle()
	app.DependsOn = []string{between.Name}
	r.saveTo(app, ConfigMap("app", "1")).inWaves(reconcile.Wave{Timeout: 300 * time.Millisecond})
	saved := r.plan().is("create ConfigMap app [eu]").saved()
	for _, plan := range []shownPlan{r.plan(), r.loadPlan(saved)} {
		progress := plan.run(approveAll)
		Check(t, Equal(outcomes(progress), "eu app skipped"))
		Check(t, Contains(progress.Results, "bundle "+r.bundle.Name+", which was not healthy within 300ms: Deployment"))
		Check(t, Contains(progress.Halted, "eu"))
	}
	startOperator(r)
	r.loadPlan(saved).apply()
	r.plan().is()
}

func TestADependencyOutsideTheApprovalHasToBeThereAlready(t *testing.T) {
	r := newRig(t, "eu")
	app := addDependent(r)
	plan := r.save(ConfigMap("base", "1")).saveTo(app, ConfigMap("app", "1")).plan()
	progress := plan.runOnly(plan.Changes[1])
	Check(t, Equal(outcomes(progress), "eu app skipped"))
	Check(t, Contains(progress.Results, "bundle "+r.bundle.Name, "/base: does not exist yet"))

	planOnly(r, app)
	alone := r.plan().is("create ConfigMap app [eu]").says("is not written until bundle " + r.bundle.Name + " is ready")
	Check(t, Equal(outcomes(alone.run(approveAll)), "eu app skipped"))

	// A change of the dependency that is not approved holds nothing back.
	plan.runOnly(plan.Changes[0])
	alone = r.save(ConfigMap("base", "2")).plan()
	Check(t, Lacks(details(alone.Plan), "is not written until"))
	alone.apply()
	r.first.Expect(r.ConfigMap("base"), "data.value", "1")
}

func TestABlockedChangeOfADependencyHoldsBackItsDependents(t *testing.T) {
	r := newRig(t, "eu")
	app := addDependent(r)
	plan := r.save(keep, Widget(r.group()+"/v1", "w", 1)).saveTo(app, ConfigMap("app", "1")).plan()
	proposal := plan.Propose(plan.Changes, false)
	Check(t, Equal(len(proposal.Approval.Changes), "1"))
	Check(t, Contains(proposal.Blocked[1].Reason, "it depends on bundle "+r.bundle.Name+", where Widget"))
	progress := plan.run(approveAll)
	Check(t, Equal(outcomes(progress), "eu app skipped, eu keep done, eu w skipped"))
	Check(t, Contains(progress.Results, "/w did not go through"))
}

func TestAKindAndANamespaceFromAControllerAreWaitedFor(t *testing.T) {
	for _, from := range []string{"the manifests", "a saved plan"} {
		t.Run(from, func(t *testing.T) {
			r := newRig(t, "eu")
			app := addDependent(r)
			made := Space(Unique())
			clusterWide := "wide." + r.group()
			r.save(operatorDeployment).saveTo(app,
				made.In(Widget(r.group()+"/v1", "w", 1)), Widget(clusterWide+"/v1", "wide", 2), made.In(ConfigMap("app", "1")))
			plan := r.plan()
			if from == "a saved plan" {
				Check(t, Contains(string(plan.saved()), `"version": 2`))
				plan = r.loadPlan(plan.saved())
			}
			plan.says("not validated where it lacks kind", "lacks Namespace "+string(made), "expected from bundle "+r.bundle.Name)
			Check(t, Lacks(details(plan.Plan), "blocked", "stale"))

			run := plan.start(approveAll)
			startOperator(r)
			awaitReason(t, run, "waiting for kind")
			r.first.Apply("operator", CRD(r.group())+clusterScopedCRD(clusterWide))
			awaitReason(t, run, "waiting for Namespace "+string(made))
			r.first.Apply("operator", Namespace(string(made)))
			progress := awaitSuccess(t, run)
			Check(t, Contains(progress.Results, "its kind is cluster-scoped"))
			r.plan().is()
			r.undo(progress).apply()
			r.first.Expect("/apis/"+clusterWide+"/v1/widgets/wide", "kind", Missing)
		})
	}
}

func TestATimeoutSaysWhatWasNotProvidedAndTheNextPlanIsBlocked(t *testing.T) {
	r := newRig(t, "eu")
	app := addDependent(r)
	made := Space(Unique())
	r.save(keep).saveTo(app, Widget(r.group()+"/v1", "w", 1), made.In(ConfigMap("inside", "1")), ConfigMap("app", "1"))
	progress := r.plan().run(approveImpatiently)
	Check(t, Contains(outcomes(progress), "app done", "inside skipped", "w skipped"))
	Check(t, Contains(progress.Results, "waited 300ms for kind", "waited 300ms for Namespace "+string(made)))
	Check(t, Contains(rows(r.plan().says("kind not served there").Plan), "blocked Widget w", "blocked ConfigMap inside"))
}

func TestAMissingKindIsNotValidatedWhileTheDependencyIsUnhealthy(t *testing.T) {
	r := newRig(t, "eu")
	app := addDependent(r)
	r.saveTo(app, keep).save(operatorDeployment).plan().run(approveImpatiently)
	r.saveTo(app, Widget(r.group()+"/v1", "w", 1), "---\napiVersion: apps/v1\nkind: Deploymnet\nmetadata: {name: typo}\n")
	live := r.watch()
	awaitPlan(t, live, "blocked Deploymnet typo [eu]", "create Widget w [eu]")
	startOperator(r)
	awaitPlan(t, live, "blocked Deploymnet typo [eu]", "blocked Widget w [eu]")
}

func TestARetryWritesAKindThatCameLateAndUndoFindsIt(t *testing.T) {
	r := newRig(t, "eu").inWaves(reconcile.Wave{Timeout: 300 * time.Millisecond})
	app := addDependent(r)
	r.save(keep).saveTo(app, Widget(r.group()+"/v1", "w", 1), ConfigMap("app", "1"))
	run := r.plan().start(reconcile.Approval{Attended: true})
	Eventually(t, func() error { return Contains(run.Progress().Halted, "did not go through") })
	r.first.Apply("operator", clusterScopedCRD(r.group()))
	Eventually(t, func() error {
		run.Retry()
		return Equal(run.Progress().Finished, "true")
	})
	r.plan().is()
	Check(t, Contains(rows(r.undo(run.Wait()).Plan), "delete Widget w"))
}

// startingWebhook returns the manifest of a webhook for the objects that have a label. It fails until it is told to answer.
func startingWebhook(r *rig, label, value string) (manifest string, answering *atomic.Bool) {
	answering = &atomic.Bool{}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(request.Body).Decode(&review); err != nil || !answering.Load() {
			http.Error(w, "starting", http.StatusServiceUnavailable)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	}))
	r.t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return fmt.Sprintf(`---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: starting.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: %[2]q, caBundle: %[3]s}
  objectSelector: {matchLabels: {%[4]s: %[5]s}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps, secrets]}]
`, r.Space, server.URL, base64.StdEncoding.EncodeToString(authority), label, value), answering
}

func TestAWebhookOfADependencyIsWaitedFor(t *testing.T) {
	for covered, label := range map[string]string{"the objects": "fleetdeck/bundle", "the records": "fleetdeck/of"} {
		t.Run(covered, func(t *testing.T) {
			r := newRig(t, "eu")
			app := addDependent(r)
			webhook, answering := startingWebhook(r, label, app.Name)
			run := r.save(operatorDeployment, webhook).saveTo(app, ConfigMap("app", "1")).plan().start(approveAll)
			Eventually(t, func() error { // the server takes a moment to learn of the webhook
				probe := dryRunOfSecret(r)
				probe.Body = fmt.Appendf(nil, `{"metadata":{"name":"probe","labels":{%q:%q}}}`, label, app.Name)
				_, err := r.first.Client.Do(t.Context(), probe)
				return Contains(err, "failed calling webhook")
			})
			startOperator(r)
			awaitReason(t, run, "waiting for an answer from webhook starting.example.com")
			answering.Store(true)
			awaitSuccess(t, run)
			r.plan().is()
		})
	}
}

func TestDeletesGoInReverseAndTheirUndoInOrder(t *testing.T) {
	r := newRig(t, "eu")
	app := addDependent(r)
	r.options.Allow = reconcile.AllowEmpty
	held := WithMetadata(ConfigMap("app", "1"), "finalizers: [example.com/hold]")
	run := r.save(operatorDeployment).saveTo(app, held).plan().start(approveAll)
	startOperator(r)
	awaitSuccess(t, run)

	plan := r.save().saveTo(app).plan()
	progress := plan.run(reconcile.Approval{Wait: true, WaitTimeout: 300 * time.Millisecond})
	Check(t, Equal(outcomes(progress), "eu app done, eu operator skipped"))
	Check(t, Contains(progress.Results, "bundle "+app.Name+" depends on it, and still has ConfigMap"))

	r.first.Edit("operator", r.ConfigMap("app"), `{"metadata":{"finalizers":null}}`)
	startOperator(r)
	r.save(operatorDeployment).saveTo(app, ConfigMap("app", "1")).plan().apply()
	progress = r.save().saveTo(app).plan().apply()
	run = r.undo(progress).start(approveAll)
	awaitReason(t, run, "waiting for bundle "+r.bundle.Name)
	r.first.Expect(r.ConfigMap("app"), "kind", Missing)
	startOperator(r)
	awaitSuccess(t, run)
}

func TestAJobOfADependencyThatHasCleanedUpCountsAsDone(t *testing.T) {
	r := newRigWithControllers(t, "eu")
	app := addDependent(r)
	r.saveTo(app, ConfigMap("app", "1")).save(selfCleaningJob("web:1")).plan().apply()
	awaitJobsGone(r)
	r.loadPlan(r.saveTo(app, ConfigMap("app", "2")).plan().is("update ConfigMap app [eu]").saved()).apply()
}

func TestACRDOfALaterTierIsBlockedButItsNamespaceComesInTime(t *testing.T) {
	r := newRig(t, "eu")
	app := addDependent(r)
	made := Space(Unique())
	r.saveTo(app, Namespace(string(made)), CRD(r.group()))
	r.save(Widget(r.group()+"/v1", "w", 1)).plan().says("its CRD comes with bundle " + app.Name + ", which is written later")
	r.converge(made.In(keep))
}

func TestAnUnknownDependencyAndACircleAreErrorsOfThePlan(t *testing.T) {
	r := newRig(t, "eu")
	app := addDependent(r)
	r.save(keep).saveTo(app, ConfigMap("app", "1")).saveTo(r.addBundle(), ConfigMap("free", "1"))
	r.bundle.DependsOn = []string{app.Name}
	circle := fmt.Sprintf("error dependsOn goes in a circle: %s → %s → %[1]s", r.bundle.Name, app.Name)
	plan := r.plan().is("create ConfigMap free [eu]", circle)
	Check(t, Equal(plan.Members["eu"].Failed, "true"))
	r.bundle.DependsOn = []string{"nothing"}
	r.plan().is("create ConfigMap free [eu]",
		"error bundle "+r.bundle.Name+`: dependsOn names "nothing", but there is no such bundle`)
}

func TestABundleUnderAnotherNameOfTheClusterWaitsForTheNextRun(t *testing.T) {
	r, _ := newRigWithTwoNames(t)
	app := r.secondBundle()
	app.DependsOn = []string{r.bundle.Name}
	app.Target = match(t, "b")
	progress := r.saveTo(app, ConfigMap("app", "1")).plan().run(approveAll)
	Check(t, Contains(progress.Results, "/app: not sent, since it comes after bundle "+r.bundle.Name))
	r.plan().is("create ConfigMap app [b]").apply()
}

// addDependentUnderB has the first bundle change through context a, and one that depends on it through context b.
func addDependentUnderB(r *rig) {
	r.save(ConfigMap("base", "1"), ConfigMap("settings", "plain")).plan().apply()
	app := r.secondBundle()
	app.DependsOn = []string{r.bundle.Name}
	app.Target = match(r.t, "b")
	r.save(ConfigMap("base", "2"), ConfigMap("settings", "plain")).saveTo(app, ConfigMap("app", "1"))
}

func TestARetryDoesNotWriteABundleAheadOfItsDependencyUnderAnotherName(t *testing.T) {
	r, _ := newRigWithTwoNames(t)
	addDependentUnderB(r)
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if IsWrite(request) && strings.HasSuffix(request.URL.Path, "/configmaps/base") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		server.ServeHTTP(w, request)
	})
	r.contexts[0].Name = "a"
	var endings atomic.Int32
	countEndings := func(reconcile.Result) { endings.Add(1) }
	run := r.inWaves(reconcile.Wave{}).plan().start(reconcile.Approval{Attended: true, OnResult: countEndings})
	Eventually(t, func() error { return Contains(run.Progress().Halted, "did not go through") })
	run.Retry()
	Eventually(t, func() error { return Equal(endings.Load(), "4") })
	run.Abort()
	Check(t, Equal(outcomes(run.Wait()), "a base failed, b app skipped"))
}

func TestABundleDoesNotGoAheadWhileAnotherNameOfItsClusterIsPlanned(t *testing.T) {
	r, _ := newRigWithTwoNames(t)
	addDependentUnderB(r)
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if request.URL.Query().Has("dryRun") {
			time.Sleep(2 * time.Second) // longer than a planned member waits for the others
		}
		server.ServeHTTP(w, request)
	})
	r.contexts[0].Name = "a"
	run, err := r.engine().Converge(t.Context(), r.spec, approveAll, func(*reconcile.Plan) {})
	Check(t, err)
	Check(t, Equal(outcomes(run.Wait()), "a base done, b app skipped"))
}

func TestNothingGoesAheadOfABundleThatCannotBePlanned(t *testing.T) {
	r := newRig(t, "eu")
	app := addDependent(r)
	r.saveTo(app, ConfigMap("app", "1")).converge(ConfigMap("base", "1"), keep)
	setInventoryVersion := func(bundle, version string) {
		r.first.Edit("test", r.ConfigMap("fleetdeck-"+bundle), fmt.Sprintf(`{"data":{"version":%q}}`, version))
	}

	setInventoryVersion(r.bundle.Name, "99")
	plan := r.save(ConfigMap("base", "2"), keep).saveTo(app, ConfigMap("app", "2")).plan()
	for _, plan := range []shownPlan{plan, r.loadPlan(plan.saved())} {
		progress := plan.run(approveAll)
		Check(t, Equal(outcomes(progress), "eu app skipped"))
		Check(t, Contains(progress.Results, "it comes after bundle "+r.bundle.Name+", which could not be planned"))
	}

	setInventoryVersion(r.bundle.Name, "1")
	setInventoryVersion(app.Name, "99")
	Check(t, Equal(outcomes(r.save(keep).plan().run(approveAll)), "eu base skipped"))
}

func TestAProposalLeavesOutTheDeletesThatComeAfterABlockedOne(t *testing.T) {
	r := newRig(t, "eu")
	app := addDependent(r)
	r.saveTo(app, ConfigMap("app", "1"), ConfigMap("stays", "1")).converge(ConfigMap("base", "1"), keep)
	app.MaxDeletes = new(0)
	plan := r.save(keep).saveTo(app, ConfigMap("stays", "1")).plan()
	plan.is("delete ConfigMap base [eu]", "blocked ConfigMap app [eu]")
	proposal := plan.Propose(plan.Changes, false)
	Check(t, Equal(len(proposal.Approval.Changes), "0"))
	Check(t, Contains(proposal.Blocked[1].Reason, "it is deleted only after ConfigMap "+string(r.Space)+"/app, which is blocked"))
}

func TestASavedPlanJudgesADependencyByItsOwnHealthRules(t *testing.T) {
	r := newRig(t, "eu")
	app := addDependent(r)
	r.saveTo(app, ConfigMap("app", "1")).converge(keep)
	setHealthRule(r, "v1", "ConfigMap", "data.value == 'up'", "")
	saved := r.saveTo(app, ConfigMap("app", "1"), Widget(r.group()+"/v1", "w", 1)).plan().is("create Widget w [eu]").saved()
	r.options.Registry = nil
	run := r.loadPlan(saved).says("not validated where it lacks kind").start(approveAll)
	awaitReason(t, run, "waiting for bundle "+r.bundle.Name)
	r.first.Apply("operator", CRD(r.group()))
	r.first.Edit("operator", r.ConfigMap("keep"), `{"data":{"value":"up"}}`)
	awaitSuccess(t, run)
}

func TestASavedObjectWithAnOwnerIsStaleIfItsKindTurnsOutClusterScoped(t *testing.T) {
	r := newRig(t, "eu")
	app := addDependent(r)
	r.first.Apply("test", r.In(ConfigMap("owner", "1")))
	owned := ownedBy(Widget(r.group()+"/v1", "w", 1), r.first.Object(r.ConfigMap("owner")))
	saved := r.save(keep).saveTo(app, owned).plan().saved()
	r.first.Apply("operator", clusterScopedCRD(r.group()))
	Eventually(t, func() error { return Contains(details(r.loadPlan(saved).Plan), "it was shown with an owner") })
	Check(t, Equal(outcomes(r.loadPlan(saved).run(approveAll)), "eu w stale, eu keep done"))
}

func TestDeletesWaitForADependentThatCannotBePlanned(t *testing.T) {
	for name, breakDependent := range map[string]func(*rig, *reconcile.Bundle){
		"its inventory is unreadable": func(r *rig, app *reconcile.Bundle) {
			r.first.Edit("test", r.ConfigMap("fleetdeck-"+app.Name), `{"data":{"version":"99"}}`)
		},
		"its dependsOn has a fault": func(_ *rig, app *reconcile.Bundle) { app.DependsOn = append(app.DependsOn, "typo") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "eu")
			app := addDependent(r)
			r.saveTo(app, ConfigMap("app", "1")).converge(ConfigMap("base", "1"), keep)
			breakDependent(r, app)
			plan := r.save(keep).plan()
			for _, plan := range []shownPlan{plan, r.loadPlan(plan.saved())} {
				progress := plan.run(approveAll)
				Check(t, Equal(outcomes(progress), "eu base skipped"))
				Check(t, Contains(progress.Results, "it comes after bundle "+app.Name+", which could not be planned"))
			}
			Check(t, Contains(string(plan.saved()), `"version": 2`))
		})
	}
}

func TestASavedPlanKnowsWhatCouldNotBePlannedUnderAnotherName(t *testing.T) {
	r, _ := newRigWithTwoNames(t)
	addDependentUnderB(r)
	r.first.Edit("test", r.inventoryPath(), `{"data":{"version":"99"}}`)
	saved := r.plan().saved()
	r.fleetOptions.Select = match(t, "b")
	Check(t, Equal(outcomes(r.loadPlan(saved).run(approveAll)), "b app skipped"))
}

func TestDeletesWaitForADependentWhoseNameOfTheClusterIsDown(t *testing.T) {
	r, link := newRigWithTwoNames(t)
	r.bundle.Overrides = nil
	app := r.secondBundle()
	app.Target = match(t, "b")
	r.saveTo(app, ConfigMap("app", "1")).converge(ConfigMap("base", "1"), keep)
	app.DependsOn = []string{r.bundle.Name}
	link.Cut()
	Check(t, Equal(outcomes(r.save(keep).plan().run(approveAll)), "a base skipped"))
}

func TestADependencyIsWaitedForWhileItsNameOfTheClusterIsNotSelected(t *testing.T) {
	r, _ := newRigWithTwoNames(t)
	r.bundle.Overrides = nil
	r.bundle.Target = match(t, "b")
	app := r.secondBundle()
	r.save(operatorDeployment).saveTo(app, ConfigMap("app", "1")).plan().apply()
	app.DependsOn = []string{r.bundle.Name}
	r.fleetOptions.Select = match(t, "a")
	progress := r.saveTo(app, ConfigMap("app", "2")).plan().run(approveImpatiently)
	Check(t, Equal(outcomes(progress), "a app skipped"))
	startOperator(r)
	r.plan().apply()
}

func TestTheNamespaceOfADependentOutlastsWhatItsDependencyHasThere(t *testing.T) {
	r := newRig(t, "eu")
	app := addDependent(r)
	shared := Space(Unique())
	r.options.Allow = reconcile.AllowEmpty | reconcile.AllowCascade
	held := WithMetadata(ConfigMap("app", "1"), "finalizers: [example.com/hold]")
	r.saveTo(app, Namespace(string(shared)), held).converge(shared.In(ConfigMap("base", "1")))

	progress := r.save().saveTo(app).plan().run(reconcile.Approval{Wait: true, WaitTimeout: 300 * time.Millisecond})
	Check(t, Contains(outcomes(progress), "eu app done", "eu base skipped", "eu "+string(shared)+" skipped"))
	expectStanding(r, shared)

	r.first.Edit("operator", r.ConfigMap("app"), `{"metadata":{"finalizers":null}}`)
	r.plan().apply()
	r.first.Expect(shared.Path(), "status.phase", "Terminating")
}
