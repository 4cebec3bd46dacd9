package reconcile_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"fleetdeck/fleet"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

var onlyOnB = Annotated(ConfigMap("only-on-b", "1"), "fleetdeck/clusters", "b")

// newRigWithTwoNames reaches one cluster as a and as b, which has an override. It returns the network that b is behind.
func newRigWithTwoNames(t *testing.T) (*rig, *sandbox.Link) {
	r := newRig(t, "eu").named()
	link := r.first.Link(0)
	r.contexts = []sandbox.Context{{Name: "a", Address: r.first.Address}, {Name: "b", Address: link.Address}}
	overrideOn(r, "b", "settings", "for-b")
	r.save(onlyOnB, ConfigMap("settings", "plain"), ConfigMap("shared", "1"))
	return r, link
}

func TestWhatRestsOnANameThatIsNotSelectedIsHeldBack(t *testing.T) {
	r, _ := newRigWithTwoNames(t)
	r.plan().apply()
	r.fleetOptions.Select = match(t, "a")
	r.options.Allow = reconcile.AllowEmpty
	plan := r.save(onlyOnB, ConfigMap("settings", "plain"), ConfigMap("shared", "2")).plan().
		is("blocked ConfigMap only-on-b [a]", "blocked ConfigMap settings [a]", "update ConfigMap shared [a]").
		says(`it depends on context "b", which may be another name for this cluster, and is not selected`)
	Check(t, Equal(outcomes(plan.run(approveAll)), "a only-on-b skipped, a settings skipped, a shared done"))

	// A run without the name does not make the cluster forget it.
	r.plan().is("blocked ConfigMap only-on-b [a]", "blocked ConfigMap settings [a]")
	r.fleetOptions.Select = fleet.Selector{}
	r.plan().is()
}

func TestALivePlanHoldsBackWhatRestsOnANameWhileItIsDown(t *testing.T) {
	r, link := newRigWithTwoNames(t)
	r.bundle.PruneSelector = "fleetdeck/bundle=" + r.bundle.Name
	r.plan().apply()
	live := r.watch()
	awaitPlan(t, live)
	link.Cut()
	Eventually(t, func() error {
		plan := live.Plan()
		Check(t, Lacks(rows(plan), "delete", "update"))
		return Contains(details(plan), "blocked ConfigMap only-on-b [a]", "blocked ConfigMap settings [a]", "does not answer")
	})
	link.Restore()
	awaitPlan(t, live)
}

func TestAMemberIsStillPlanningWhileItsOtherNameConnects(t *testing.T) {
	r, link := newRigWithTwoNames(t)
	r.plan().apply()
	link.Freeze()
	r.fleetOptions.Timeout = time.Hour
	live := r.watch()
	Eventually(t, func() error { return Contains(details(live.Plan()), `context "b"`, "is still connecting") })
	Check(t, Equal(live.Plan().Members["a"].Planning, "true"))
}

func TestProtectionOutlastsTheAbsenceOfItsName(t *testing.T) {
	r, _ := newRigWithTwoNames(t)
	r.fleetOptions.Rules = []fleet.Rule{{Select: match(t, "b"), Protected: true}}
	r.plan().run(reconcile.Approval{Allow: reconcile.AllowProtected})
	r.contexts = r.contexts[:1]
	plan := r.save(onlyOnB, ConfigMap("settings", "plain"), ConfigMap("shared", "2")).plan().
		says(`a: is protected as context "b"`)
	Check(t, Contains(outcomes(plan.run(approveAll)), "a shared skipped"))
	r.first.Expect(r.ConfigMap("shared"), "data.value", "1")
}

func TestAContextWithTheSameSettingsProtectsFromTheFirstRunOn(t *testing.T) {
	r := newRig(t, "eu")
	r.contexts = append(r.contexts, sandbox.Context{Name: "prod", Address: r.first.Address})
	r.fleetOptions.Rules = []fleet.Rule{{Select: match(t, "prod"), Protected: true}}
	r.fleetOptions.Select = match(t, "eu")
	Check(t, Equal(outcomes(r.save(keep).plan().run(approveAll)), "eu keep skipped"))
}

func TestANameThatIsGoneIsForgottenOnceThatIsConfirmed(t *testing.T) {
	r, _ := newRigWithTwoNames(t)
	r.plan().apply()
	r.contexts = r.contexts[:1]
	r.plan().is("blocked ConfigMap only-on-b [a]", "blocked ConfigMap settings [a]").says("is not in the fleet", "--allow-empty")
	r.options.Allow = reconcile.AllowEmpty
	r.plan().is("delete ConfigMap only-on-b [a]", "update ConfigMap settings [a]").apply()
	r.options.Allow = 0
	r.save(ConfigMap("settings", "edited"), ConfigMap("shared", "1")).plan().is("update ConfigMap settings [a]")
}

func TestANameThatLeadsToAnotherClusterIsForgotten(t *testing.T) {
	r, _ := newRigWithTwoNames(t)
	r.plan().apply()
	r.contexts[1].Address = Get(t, "us").Address
	r.bundle.Target = match(t, "a")
	r.plan().is("delete ConfigMap only-on-b [a]", "update ConfigMap settings [a]").apply()
	Check(t, Equal(r.first.Field(r.inventoryPath(), "data.names"), `[{"name":"a"}]`))
}

func TestASavedPlanRecordsTheNamesThatItWasPlannedWith(t *testing.T) {
	r, _ := newRigWithTwoNames(t)
	content := r.plan().saved()
	r.fleetOptions.Select = match(t, "a")
	r.loadPlan(content).apply()
	r.plan().is("blocked ConfigMap only-on-b [a]", "blocked ConfigMap settings [a]")
}

func TestAnObjectThatMovedToABundleOfAnAbsentNameStays(t *testing.T) {
	r, _ := newRigWithTwoNames(t)
	r.plan().apply()
	second := r.secondBundle()
	second.Target = match(t, "b")
	r.saveTo(second, ConfigMap("shared", "1")).save(onlyOnB, ConfigMap("settings", "plain"))
	r.fleetOptions.Select = match(t, "a")
	r.plan().is("blocked ConfigMap only-on-b [a]", "blocked ConfigMap settings [a]", "blocked ConfigMap shared [a]")
}

func TestNamesThatCannotBeComparedNeverPruneEachOther(t *testing.T) {
	r, _ := newRigWithTwoNames(t)
	user := Unique()
	GrantAll(user, r.Space, r.first)
	r.contexts[0] = NewGateway(r.first).Route("tenant", r.first, user)
	r.contexts[0].Name = "a"
	r.fleetOptions.Select = match(t, "b")
	r.plan().apply()
	r.fleetOptions.Select = fleet.Selector{}
	r.plan().is("blocked ConfigMap only-on-b [a]", "blocked ConfigMap settings [a]").
		says("the right to get namespace kube-system")
}

func TestARecordedNameCostsAPlanNoRequest(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(numberedConfigMaps(0, 10, "1")...)
	var requests atomic.Int32
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		requests.Add(1)
		server.ServeHTTP(w, request)
	})
	r.plan().is()
	underItsOwnName := requests.Swap(0)
	r.contexts[0].Name = "renamed"
	r.plan().is()
	Check(t, Equal(requests.Load(), fmt.Sprint(underItsOwnName)))
}

func TestABrokenBundleForOtherClustersHoldsBackNoDeleteWhileANameIsAbsent(t *testing.T) {
	r, _ := newRigWithTwoNames(t)
	r.plan().apply()
	r.fleetOptions.Select = match(t, "a")
	broken := r.secondBundle()
	broken.Target = match(t, "elsewhere")
	r.saveTo(broken, "kind: [").save(onlyOnB, ConfigMap("settings", "plain")).plan().says("delete ConfigMap shared [a]")
}
