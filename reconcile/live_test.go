package reconcile_test

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

// awaitPlan waits until a live plan has settled with exactly these rows.
func awaitPlan(t *testing.T, live *reconcile.Live, lines ...string) *reconcile.Plan {
	t.Helper()
	var plan *reconcile.Plan
	Eventually(t, func() error {
		plan = live.Plan()
		if !plan.Settled {
			return fmt.Errorf("the plan has not settled: %+v", plan)
		}
		return Equal(rows(plan), strings.Join(lines, "\n"))
	})
	return plan
}

// applyLive approves all of a plan, and returns the outcomes.
func applyLive(t *testing.T, live *reconcile.Live, plan *reconcile.Plan) string {
	t.Helper()
	run, err := live.Apply(t.Context(), reconcile.Approval{Plan: plan, Changes: plan.Changes})
	Check(t, err)
	return outcomes(run.Wait())
}

func TestALivePlanFollowsFilesAndObjects(t *testing.T) {
	r := newRig(t, "eu", "old")
	live := r.save(ConfigMap("a", "1"), Deployment("web", "web:1")).watch()
	applyLive(t, live, awaitPlan(t, live, "create ConfigMap a [eu old]", "create Deployment web [eu old]"))
	awaitPlan(t, live)

	r.first.Edit("other", r.Deployment("web"), `{"spec":{"replicas":9}}`)
	Get(t, "old").Delete(r.ConfigMap("a"))
	awaitPlan(t, live, "create ConfigMap a [old]", "update Deployment web [eu]")
	r.first.Edit("other", r.Deployment("web"), `{"spec":{"replicas":2}}`)
	Write(t, filepath.Join(r.bundle.Manifests.Paths[0], "new", "b.yaml"), ConfigMap("b", "1"))
	awaitPlan(t, live, "create ConfigMap a [old]", "create ConfigMap b [eu old]")
}

func TestOnlyTheObjectThatChangedIsPlannedAgain(t *testing.T) {
	r := newRig(t, "eu")
	r.converge(ConfigMap("a", "1"), ConfigMap("b", "1"), Deployment("web", "web:1"))
	live := r.watch()
	awaitPlan(t, live)
	requests := r.first.Requests(string(r.Space))
	r.first.Edit("controller", r.Deployment("web")+"/status", `{"status":{"replicas":2}}`)
	r.first.Edit("other", r.ConfigMap("a"), `{"data":{"value":"2"}}`)
	awaitPlan(t, live, "update ConfigMap a [eu]")
	Eventually(t, func() error { return Equal(requests(sandbox.Event.DryRun), "[patch "+r.ConfigMap("a")+"]") })
}

func TestAnApprovalCoversNoLaterMemberAndNoLaterEdit(t *testing.T) {
	r := newRig(t, "eu", "us")
	both := r.contexts
	r.contexts = both[:1]
	live := r.save(ConfigMap("a", "1"), ConfigMap("b", "1")).watch()
	reviewed := awaitPlan(t, live, "create ConfigMap a [eu]", "create ConfigMap b [eu]")
	r.save(ConfigMap("a", "1"), ConfigMap("b", "edited"), ConfigMap("c", "1"))
	Write(t, r.kubeconfig, string(Sandbox(t).Kubeconfig(both...)))
	awaitPlan(t, live, "create ConfigMap a [eu us]", "create ConfigMap b [eu us]", "create ConfigMap c [eu us]")
	Check(t, Equal(applyLive(t, live, reviewed), "eu a done, eu b stale"))
	awaitPlan(t, live, "create ConfigMap a [us]", "create ConfigMap b [eu us]", "create ConfigMap c [eu us]")
}

func TestAMemberThatDiedIsNotInSync(t *testing.T) {
	r := newRig(t, "eu")
	r.converge(ConfigMap("a", "1"))
	link := r.first.Link(0)
	r.contexts[0].Address = link.Address
	live := r.watch()
	Check(t, Equal(awaitPlan(t, live).Members["eu"].InSync(), "true"))
	link.Cut()
	Eventually(t, func() error { return Contains(rows(live.Plan()), "eu: unreachable") })
	Check(t, Equal(live.Plan().Members["eu"].InSync(), "false"))
	r.first.Delete(r.ConfigMap("a"))
	link.Restore()
	awaitPlan(t, live, "create ConfigMap a [eu]")
}

func TestADeleteIsStaleAsSoonAsItsFileIsBack(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(keep, ConfigMap("back", "1"))
	var slow atomic.Bool
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if slow.Load() && request.Method == http.MethodGet && strings.HasSuffix(request.URL.Path, "/back") {
			<-request.Context().Done()
			return
		}
		server.ServeHTTP(w, request)
	})
	live := r.save(keep).watch()
	reviewed := awaitPlan(t, live, "delete ConfigMap back [eu]")
	slow.Store(true) // so the plan still lists the delete when it is approved
	r.save(keep, ConfigMap("back", "1"))
	Check(t, Equal(applyLive(t, live, reviewed), "eu back stale"))
	r.first.Expect(r.ConfigMap("back"), "data.value", "1")
}

func TestPlanningWithAContextThatHasEndedGivesItsError(t *testing.T) {
	r := newRig(t, "eu").named().save(ConfigMap("settings", "1"))
	engine := r.plan().engine
	ended, cancel := context.WithCancel(t.Context())
	cancel()

	_, err := engine.Plan(ended, r.spec)
	Check(t, Equal(err, "context canceled"))
	_, err = engine.Undo(ended, "20260101-000000-none", nil)
	Check(t, Equal(err, "context canceled"))

	live := engine.Watch(ended, r.spec)
	defer live.Close()
	Check(t, Equal(live.Plan().Changes, "[]"))
}
