package reconcile_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

func TestAnObjectThatChangedAfterReviewIsStale(t *testing.T) {
	r := newRig(t, "eu")
	all := func(value string, names ...string) (text string) {
		for _, name := range names {
			text += ConfigMap(name, value)
		}
		return text
	}
	r.converge(all("1", "deleted", "edited", "labelled", "recreated", "untouched"))
	plan := r.save(all("2", "appeared", "deleted", "edited", "labelled", "recreated", "untouched")).plan()
	r.first.Apply("other", r.In(ConfigMap("appeared", "theirs")))
	r.first.Delete(r.ConfigMap("deleted"))
	r.first.Edit("other", r.ConfigMap("edited"), `{"data":{"value":"theirs"}}`)
	r.first.Edit("other", r.ConfigMap("labelled"), `{"metadata":{"labels":{"hold":"yes"}}}`)
	r.first.Delete(r.ConfigMap("recreated"))
	r.first.Apply("other", r.In(ConfigMap("recreated", "1")))

	Check(t, Equal(outcomes(plan.run(approveAll)),
		"eu appeared stale, eu deleted stale, eu edited stale, eu labelled stale, eu recreated stale, eu untouched done"))
	for name, want := range map[string]string{
		"appeared": "theirs", "deleted": Missing, "edited": "theirs", "labelled": "1", "recreated": "1", "untouched": "2",
	} {
		r.first.Expect(r.ConfigMap(name), "data.value", want)
	}
}

func TestAFileEditedAfterReviewIsNotApplied(t *testing.T) {
	r := newRig(t, "eu")
	plan := r.save(ConfigMap("a", "shown")).plan()
	r.save(ConfigMap("a", "not shown"))
	plan.apply()
	r.first.Expect(r.ConfigMap("a"), "data.value", "shown")
}

func TestAChangeCanBeApprovedForSomeOfItsMembers(t *testing.T) {
	r := newRig(t, "eu", "us")
	plan := r.save(ConfigMap("a", "1")).plan()
	Check(t, Equal(outcomes(plan.runOnly(plan.Changes[0].Only("us"))), "us a done"))
	r.plan().is("create ConfigMap a [eu]")
}

func TestReadOnlyRefusesARun(t *testing.T) {
	r := newRig(t, "eu")
	r.options.ReadOnly = true
	plan := r.save(ConfigMap("a", "1")).plan()
	_, err := plan.engine.Apply(t.Context(), reconcile.Approval{Plan: plan.Plan, Changes: plan.Changes})
	if !errors.Is(err, reconcile.ErrReadOnly) {
		t.Errorf("got %v", err)
	}
}

func TestAWriteCancelledInFlightIsUnknown(t *testing.T) {
	r := newRig(t, "eu")
	arrived := make(chan struct{})
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if request.Method == http.MethodPatch && IsWrite(request) {
			close(arrived)
			<-request.Context().Done()
			return
		}
		server.ServeHTTP(w, request)
	})
	plan := r.save(ConfigMap("a", "1"), Deployment("web", "web:1")).plan()
	run := plan.start(approveAll)
	<-arrived
	run.Abort()
	Check(t, Equal(outcomes(run.Wait()), "eu a unknown, eu web skipped"))
}

func TestASilentMemberHoldsUpNoApply(t *testing.T) {
	r := newRig(t, "eu")
	link := r.first.Link(0)
	link.Freeze()
	r.contexts = append(r.contexts, sandbox.Context{Name: "frozen", Address: link.Address})
	r.fleetOptions.Timeout = time.Hour
	run, err := r.save(ConfigMap("a", "1")).engine().Converge(t.Context(), r.spec, approveAll, func(*reconcile.Plan) {})
	Check(t, err)
	Eventually(t, func() error { return Equal(outcomes(run.Progress()), "eu a done") })
	link.Cut()
	Check(t, Contains(run.Wait().Errors, "frozen: unreachable"))
}

func TestAStatusThatIsKeptInAnAnnotationDoesNotVoidAnApproval(t *testing.T) {
	r := newRig(t, "eu", "old")
	autoscaler := func(maxReplicas string) string {
		return `{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {maxReplicas: ` + maxReplicas + `, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`
	}
	r.converge(autoscaler("3"))
	plan := r.save(autoscaler("4")).plan()
	status := "/apis/autoscaling/v2/namespaces/" + string(r.Space) + "/horizontalpodautoscalers/web/status"
	r.first.Edit("controller", status, `{"status":{"desiredReplicas":2,
"conditions":[{"type":"AbleToScale","status":"True"}],
"currentMetrics":[{"type":"Resource","resource":{"name":"memory","current":{"averageValue":"1Mi"}}}]}}`)
	plan.apply()
}

func TestOnlyARunOfTheWholePlanFailsForAMemberThatIsDown(t *testing.T) {
	r := newRig(t, "eu", "us")
	r.contexts = append(r.contexts, sandbox.Context{Name: "down", Address: sandbox.FreeAddress()})
	plan := r.save(keep).plan()
	Check(t, Equal(plan.runOnly(plan.Changes[0].Only("us")).Succeeded(), "true"))
	Check(t, Contains(r.plan().run(approveAll).Errors, "down: unreachable"))
}
