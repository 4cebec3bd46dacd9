package reconcile_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

func TestOnlyWhatIsOursIsPruned(t *testing.T) {
	r := newRig(t, "eu", "old").named()
	r.converge(keep, ConfigMap("ours", "1"), ConfigMap("recreated", "1"),
		Annotated(ConfigMap("spared", "1"), "fleetdeck/prune", "false"), Deployment("web", "web:1"))
	r.first.Apply("controller", r.withBundleLabel(ConfigMap("copy", "1")))
	r.first.Delete(r.ConfigMap("recreated"))
	r.first.Apply("other", r.withBundleLabel(ConfigMap("recreated", "theirs")))

	requests := r.first.Requests(string(r.Space))
	r.save(ConfigMap("keep", "2")).plan().is(
		"update ConfigMap keep [eu old]",
		"delete ConfigMap ours [eu old]",
		"delete ConfigMap recreated [old]",
		"delete Deployment web [eu old]",
	).apply()
	r.plan().is()
	for name, want := range map[string]string{"copy": "1", "recreated": "theirs", "spared": "1", "ours": Missing} {
		r.first.Expect(r.ConfigMap(name), "data.value", want)
	}
	r.first.Expect(r.inventoryPath(), "data.count", "1")
	writesButTheLock := func(e sandbox.Event) bool { return e.Writes() && !strings.Contains(e.RequestURI, "leases") }
	Check(t, Contains(requests(writesButTheLock),
		fmt.Sprint("patch ", r.ConfigMap("keep"), " delete ", r.Deployment("web"), " delete ", r.ConfigMap("ours"))))
}

func TestTheMarksOfOtherToolsSpareAnObjectToo(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(keep,
		Annotated(ConfigMap("helm", "1"), "helm.sh/resource-policy", "keep"),
		Annotated(ConfigMap("flux", "1"), "kustomize.toolkit.fluxcd.io/prune", "disabled"),
		Annotated(ConfigMap("argo", "1"), "argocd.argoproj.io/sync-options", "Validate=false, Prune=false"),
		Annotated(ConfigMap("other-option", "1"), "argocd.argoproj.io/sync-options", "PruneLast=true"),
		Annotated(ConfigMap("overruled", "1"), "helm.sh/resource-policy", "keep"))
	r.first.Edit("other", r.ConfigMap("overruled"), `{"metadata":{"annotations":{"fleetdeck/prune":"true"}}}`)
	r.save(keep).plan().is("delete ConfigMap other-option [eu]", "delete ConfigMap overruled [eu]")
}

func TestAnUnnamedBundleLeavesNoTraceAndPrunesNothing(t *testing.T) {
	r := newRig(t, "eu")
	requests := r.first.Requests(string(r.Space))
	r.converge(keep, ConfigMap("b", "1"))
	r.save(keep).plan().is()
	r.first.Expect(r.ConfigMap("b"), "metadata.labels", Missing)
	Check(t, Equal(len(requests(sandbox.Event.Writes)), "2"))
}

func TestADeleteIsGuardedByUID(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(keep, ConfigMap("b", "1"))
	plan := r.save(keep).plan().is("delete ConfigMap b [eu]")
	r.first.Delete(r.ConfigMap("b"))
	r.first.Apply("other", r.withBundleLabel(ConfigMap("b", "1")))
	Check(t, Equal(outcomes(plan.run(approveAll)), "eu b stale"))
	r.first.Expect(r.ConfigMap("b"), "data.value", "1")
}

func TestDeletesWaitForTheMembersApplies(t *testing.T) {
	r := newRig(t, "eu", "us").named()
	r.converge(ConfigMap("old-name", "1"))
	plan := r.save(ConfigMap("new-name", "1")).plan()
	r.first.Apply("other", r.In(ConfigMap("new-name", "theirs")))
	Check(t, Equal(outcomes(plan.run(approveAll)), "eu new-name stale, eu old-name skipped, us new-name done, us old-name done"))
	Check(t, Lacks(r.first.Field(r.inventoryPath(), "data.objects"), "new-name"))
}

func TestAnotherVersionIsTheSameObjectAndAnUnknownGroupIsNotPruned(t *testing.T) {
	r := newRig(t, "old").named()
	group := Unique() + ".example"
	r.first.Apply("test", CRD(group)+r.In(Widget(group+"/v2", "other", 1)))
	var failing atomic.Bool
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		RefuseAggregatedDiscovery(request)
		if failing.Load() && strings.HasPrefix(request.URL.Path, "/apis/"+group) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		server.ServeHTTP(w, request)
	})
	Eventually(t, func() error {
		return Contains(rows(r.save(keep, Widget(group+"/v1", "w", 1)).plan().Plan), "create Widget")
	})
	r.plan().apply()
	r.save(keep, Widget(group+"/v2", "w", 1)).plan().is("update Widget w [old]").says("only the ownership").apply()
	r.plan().is()

	failing.Store(true)
	r.plan().is("blocked Widget w [old]").says("is unknown there")
	r.save(ConfigMap("keep", "2")).plan().is("update ConfigMap keep [old]", "blocked Widget w [old]").run(approveAll)
	failing.Store(false)
	r.plan().is("delete Widget w [old]")
}

func TestAMissingOrEmptyFolderDeletesNothingUnlessAllowed(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(keep)
	folder := r.bundle.Manifests.Paths[0]
	Check(t, os.RemoveAll(folder))
	r.options.Allow = reconcile.AllowEmpty
	Check(t, Equal(len(r.plan().says("no such file").Changes), "0"))

	Check(t, os.Mkdir(folder, 0o755))
	r.options.Allow = 0
	plan := r.plan().says("blocked ConfigMap keep", "no manifests here", "--allow-empty")
	Check(t, Equal(outcomes(plan.run(approveAll)), "eu keep skipped"))
	r.options.Allow = reconcile.AllowEmpty
	r.plan().is("delete ConfigMap keep [eu]").apply()
	r.first.Expect(r.inventoryPath(), "kind", Missing)
}

func TestAnObjectThatMovesToAnotherBundleIsHandedOver(t *testing.T) {
	r := newRig(t, "eu").named()
	first := r.bundle
	second := r.secondBundle()
	r.saveTo(second, ConfigMap("second", "1")).converge(keep, ConfigMap("moving", "1"))
	uid := r.first.Field(r.ConfigMap("moving"), "metadata.uid")
	both := r.spec

	r.save(keep).saveTo(second, "broken: [")
	r.plan().says("blocked ConfigMap moving", "it may have moved there")
	r.saveTo(second, ConfigMap("second", "1"), ConfigMap("moving", "1"))
	r.spec = reconcile.Spec{Bundles: []reconcile.Bundle{*first}, Others: []reconcile.Bundle{*second}}
	r.plan().is()
	r.spec = reconcile.Spec{Bundles: []reconcile.Bundle{*second}}
	r.plan().is("blocked ConfigMap moving [eu]").says("belongs to bundle "+first.Name, "--adopt")

	r.spec = both
	r.plan().is("update ConfigMap moving [eu]").says("handed over").apply()
	r.plan().is()
	r.first.Expect(r.ConfigMap("moving"), "metadata.uid", uid)
	r.save(keep, ConfigMap("moving", "1")).plan().
		is("blocked ConfigMap moving [eu]", "blocked ConfigMap moving [eu]").says("another bundle defines it too")
	r.save(keep).saveTo(second, ConfigMap("second", "1")).plan().is("delete ConfigMap moving [eu]")
}

func TestPlacementGivesEachMemberItsOwnList(t *testing.T) {
	r := newRig(t, "eu", "us").named()
	r.converge(keep)
	r.save(Annotated(keep, "fleetdeck/clusters", "e*, asia")).plan().
		is("update ConfigMap keep [eu]", "delete ConfigMap keep [us]").says(`"asia" matches no cluster`).apply()
	Get(t, "us").Expect(r.inventoryPath(), "kind", Missing)

	r.bundle.Target = match(t, "us")
	r.save(keep).plan().is("create ConfigMap keep [us]").apply()
	r.spec.Leavers = true
	r.plan().is("delete ConfigMap keep [eu]").says("has left the bundle's target").apply()
	r.plan().is()
}

func TestTwoContextsOnOneClusterAreAppliedOnceAndNeverPruneEachOther(t *testing.T) {
	r := newRig(t, "eu").named()
	alias := sandbox.Context{Name: "alias", Address: r.first.Link(0).Address}
	r.contexts = append(r.contexts, alias)
	r.save(keep).plan().is("create ConfigMap keep [alias]").says("eu: is the same cluster as alias")
	r.bundle.Target = match(t, "eu")
	r.spec.Leavers = true
	r.plan().is("create ConfigMap keep [eu]").apply()
	r.plan().is()
	r.contexts = []sandbox.Context{alias}
	r.plan().is("blocked ConfigMap keep [alias]").says(`applied through context "eu"`)
}

func TestAbsentAndPruneSelector(t *testing.T) {
	r := newRig(t, "eu").named()
	r.bundle.PruneSelector = "app=shop"
	labelled := func(manifest string) string { return WithMetadata(r.In(manifest), "labels: {app: shop}") }
	const controller = "ownerReferences: [{apiVersion: v1, kind: Pod, name: p, uid: u, controller: true}]"
	r.first.Apply("other", r.In(ConfigMap("banned", "1")+ConfigMap("unlabelled", "1")))
	r.first.Apply("other", labelled(ConfigMap("stray", "1"))+labelled(Secret("other-kind", "a: b")))
	r.first.Apply("other", WithMetadata(labelled(ConfigMap("controlled", "1")), controller))
	absent := func(name string) string { return Annotated(ConfigMap(name, ""), "fleetdeck/absent", "true") }
	r.save(keep, absent("banned"), absent("never-there")).plan().
		is("delete ConfigMap banned [eu]", "create ConfigMap keep [eu]", "delete ConfigMap stray [eu]").apply()
	live := r.watch()
	awaitPlan(t, live)
	r.first.Apply("other", labelled(ConfigMap("later", "1")))
	awaitPlan(t, live, "delete ConfigMap later [eu]")
	r.save(Annotated(keep, "fleetdeck/prunes", "false"))
	Eventually(t, func() error { return Contains(rows(live.Plan()), "all.yaml:2: annotation fleetdeck/prunes is unknown") })
}

func TestABadInventoryStopsTheBundleOnThatMember(t *testing.T) {
	r := newRig(t, "eu", "us").named()
	r.converge(keep, ConfigMap("b", "1"))
	lines := r.first.Field(r.inventoryPath(), "data.objects")
	firstLine, _, _ := strings.Cut(lines, "\n")
	r.save(keep)
	for _, c := range []struct{ version, objects, complaint string }{
		{version: "2", objects: lines, complaint: "written by a newer fleetdeck"},
		{version: "", objects: lines, complaint: "has no format version"},
		{version: "1", objects: lines[:len(lines)-9], complaint: "damaged at entry 2"},
		{version: "1", objects: firstLine, complaint: "has 1 entries"},
	} {
		r.first.Edit("other", r.inventoryPath(), fmt.Sprintf(`{"data":{"version":%q,"objects":%q}}`, c.version, c.objects))
		plan := r.plan().says("delete ConfigMap b [us]\nerror eu: bundle "+r.bundle.Name, c.complaint)
		Check(t, Equal(len(plan.Changes), "1"))
	}
	r.first.Edit("other", r.inventoryPath(), `{"data":{"parts":"keep"}}`)
	r.plan().says(`"keep" is no part of it`)
}

func TestABundleMayCreateItsOwnStateNamespace(t *testing.T) {
	r := newRig(t, "eu").named()
	r.bundle.StateNamespace = Unique()
	Check(t, Contains(r.save(keep).plan().run(approveAll).Errors, "create it, or choose another"))
	r.converge(keep, Namespace(r.bundle.StateNamespace))
	r.save(keep).plan().says("blocked Namespace", "holds the bundle's inventory")
}

func TestFiveThousandObjectsFit(t *testing.T) {
	r := newRig(t, "us").named()
	var manifests []string
	for i := range 5000 {
		manifests = append(manifests, ConfigMap(fmt.Sprintf("a-name-of-an-ordinary-length-%d", i), "1"))
	}
	r.save(manifests...).plan().apply()
	r.save(manifests[1:]...).plan().is("delete ConfigMap a-name-of-an-ordinary-length-0 [us]")
}
