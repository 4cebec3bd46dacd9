package reconcile_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"fleetdeck/fleet"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

// named gives the bundle a name of its own, and its state the rig's namespace.
func (r *rig) named() *rig {
	r.bundle.Name, r.bundle.StateNamespace = Unique(), string(r.Space)
	return r
}

func (r *rig) secondBundle() *reconcile.Bundle {
	second := r.addBundle()
	second.Name, second.StateNamespace = r.bundle.Name+"-2", string(r.Space)
	return second
}

func (r *rig) inventory() string { return r.ConfigMap("fleetdeck-" + r.bundle.Name) }

func (r *rig) labelled(manifest string) string {
	return strings.Replace(r.In(manifest), "\nmetadata: {", "\nmetadata: {labels: {app: shop, fleetdeck/bundle: "+r.bundle.Name+"}, ", 1)
}

func match(t *testing.T, globs ...string) fleet.Selector {
	t.Helper()
	selector, err := fleet.NewSelector(globs, "")
	Check(t, err)
	return selector
}

var keep = ConfigMap("keep", "1")

func TestOnlyWhatIsOursIsPruned(t *testing.T) {
	r := newRig(t, "eu", "old").named()
	r.converge(keep, ConfigMap("ours", "1"), ConfigMap("recreated", "1"), Annotated(ConfigMap("spared", "1"), "fleetdeck/prune", "false"), Deployment("web", "web:1"))
	r.eu.Apply("controller", r.labelled(ConfigMap("copy", "1")))
	r.eu.Delete(r.ConfigMap("recreated"))
	r.eu.Apply("other", r.labelled(ConfigMap("recreated", "theirs")))

	requests := r.eu.Requests(string(r.Space))
	r.save(ConfigMap("keep", "2")).plan().is("update ConfigMap keep [eu old]", "delete ConfigMap ours [eu old]", "delete ConfigMap recreated [old]", "delete Deployment web [eu old]").apply()
	r.plan().is()
	for name, want := range map[string]string{"copy": "1", "recreated": "theirs", "spared": "1", "ours": Missing} {
		r.eu.Expect(r.ConfigMap(name), "data.value", want)
	}
	r.eu.Expect(r.inventory(), "data.count", "1")
	Check(t, Contains(requests(func(e sandbox.Event) bool { return e.Writes() && !strings.Contains(e.RequestURI, "leases") }),
		fmt.Sprint("patch ", r.ConfigMap("keep"), " delete ", r.Deployment("web"), " delete ", r.ConfigMap("ours"))))
}

func TestTheMarksOfOtherToolsSpareAnObjectToo(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(keep, Annotated(ConfigMap("helm", "1"), "helm.sh/resource-policy", "keep"), Annotated(ConfigMap("flux", "1"), "kustomize.toolkit.fluxcd.io/prune", "disabled"),
		Annotated(ConfigMap("argo", "1"), "argocd.argoproj.io/sync-options", "Validate=false, Prune=false"),
		Annotated(ConfigMap("other-option", "1"), "argocd.argoproj.io/sync-options", "PruneLast=true"), Annotated(ConfigMap("overruled", "1"), "helm.sh/resource-policy", "keep"))
	r.eu.Edit("other", r.ConfigMap("overruled"), `{"metadata":{"annotations":{"fleetdeck/prune":"true"}}}`)
	r.save(keep).plan().is("delete ConfigMap other-option [eu]", "delete ConfigMap overruled [eu]")
}

func TestAnUnnamedBundleLeavesNoTraceAndPrunesNothing(t *testing.T) {
	r := newRig(t, "eu")
	requests := r.eu.Requests(string(r.Space))
	r.converge(keep, ConfigMap("b", "1"))
	r.save(keep).plan().is()
	r.eu.Expect(r.ConfigMap("b"), "metadata.labels", Missing)
	Check(t, Equal(len(requests(sandbox.Event.Writes)), "2"))
}

func TestADeleteIsGuardedByUID(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(keep, ConfigMap("b", "1"))
	plan := r.save(keep).plan().is("delete ConfigMap b [eu]")
	r.eu.Delete(r.ConfigMap("b"))
	r.eu.Apply("other", r.labelled(ConfigMap("b", "1")))
	Check(t, Equal(outcomes(plan.run(approveAll)), "eu b stale"))
	r.eu.Expect(r.ConfigMap("b"), "data.value", "1")
}

func TestDeletesWaitForTheMembersApplies(t *testing.T) {
	r := newRig(t, "eu", "us").named()
	r.converge(ConfigMap("old-name", "1"))
	plan := r.save(ConfigMap("new-name", "1")).plan()
	r.eu.Apply("other", r.In(ConfigMap("new-name", "theirs")))
	Check(t, Equal(outcomes(plan.run(approveAll)), "eu new-name stale, eu old-name skipped, us new-name done, us old-name done"))
	Check(t, Lacks(r.eu.Field(r.inventory(), "data.objects"), "new-name"))
}

func TestAnotherVersionIsTheSameObjectAndAnUnknownGroupIsNotPruned(t *testing.T) {
	r := newRig(t, "old").named()
	group := Unique() + ".example"
	r.eu.Apply("test", CRD(group)+r.In(Widget(group+"/v2", "other", 1)))
	var failing atomic.Bool
	r.contexts[0] = r.eu.Through(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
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
	r.save(keep, Widget(group+"/v2", "w", 1)).plan().is()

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
	Check(t, Equal(outcomes(r.plan().says("blocked ConfigMap keep", "no manifests here", "--allow-empty").run(approveAll)), "eu keep skipped"))
	r.options.Allow = reconcile.AllowEmpty
	r.plan().is("delete ConfigMap keep [eu]").apply()
	r.eu.Expect(r.inventory(), "kind", Missing)
}

func TestWhatTakesOthersWithItNeedsConsent(t *testing.T) {
	r := newRig(t, "eu").named()
	group, inner := Unique()+".example", Space(Unique())
	r.converge(keep, Namespace(string(inner)), CRD(group), `---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}}
`)
	r.eu.Apply("other", inner.In(ConfigMap("a", "1")+Widget(group+"/v1", "w", 1))+r.In(Widget(group+"/v1", "x", 1)+Widget(group+"/v1", "z", 1)))
	plan := r.save(keep).plan().is("blocked CustomResourceDefinition widgets."+group+" [eu]", "blocked Namespace "+string(inner)+" [eu]", "blocked PersistentVolumeClaim data [eu]")
	for i, amount := range []string{"3 objects would go", "2 objects would go", "(5Gi) may go"} {
		Check(t, Contains(plan.Changes[i].Reason, amount, "--allow-cascade"))
	}
	Check(t, Lacks(outcomes(plan.run(approveAll)), "done"))
	Check(t, Contains(plan.run(reconcile.Approval{Allow: reconcile.AllowCascade}).Results, "held up by finalizer kubernetes.io/pvc-protection"))
	r.plan().says("is already being deleted, held up by finalizer kubernetes.io/pvc-protection")
	Check(t, Contains(r.eu.Field(r.inventory(), "data.objects"), `"data"`))
}

func TestAnObjectThatMovesToAnotherBundleIsHandedOver(t *testing.T) {
	r := newRig(t, "eu").named()
	first, second := r.bundle, r.secondBundle()
	r.saveTo(second, ConfigMap("second", "1")).converge(keep, ConfigMap("moving", "1"))
	uid, both := r.eu.Field(r.ConfigMap("moving"), "metadata.uid"), r.spec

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
	r.eu.Expect(r.ConfigMap("moving"), "metadata.uid", uid)
	r.save(keep, ConfigMap("moving", "1")).plan().is("blocked ConfigMap moving [eu]", "blocked ConfigMap moving [eu]").says("another bundle defines it too")
	r.save(keep).saveTo(second, ConfigMap("second", "1")).plan().is("delete ConfigMap moving [eu]")
}

func TestPlacementGivesEachMemberItsOwnList(t *testing.T) {
	r := newRig(t, "eu", "us").named()
	r.converge(keep)
	r.save(Annotated(keep, "fleetdeck/clusters", "e*, asia")).plan().
		is("update ConfigMap keep [eu]", "delete ConfigMap keep [us]").says(`"asia" matches no cluster`).apply()
	Get(t, "us").Expect(r.inventory(), "kind", Missing)

	r.bundle.Target = match(t, "us")
	r.save(keep).plan().is("create ConfigMap keep [us]").apply()
	r.spec.Leavers = true
	r.plan().is("delete ConfigMap keep [eu]").says("has left the bundle's target").apply()
	r.plan().is()
}

func TestTwoContextsOnOneClusterAreAppliedOnceAndNeverPruneEachOther(t *testing.T) {
	r := newRig(t, "eu").named()
	alias := sandbox.Context{Name: "alias", Address: r.eu.Link(0).Address}
	r.contexts = append(r.contexts, alias)
	r.save(keep).plan().is("create ConfigMap keep [alias]").says("eu: is the same cluster as alias")
	r.bundle.Target, r.spec.Leavers = match(t, "eu"), true
	r.plan().is("create ConfigMap keep [eu]").apply()
	r.plan().is()
	r.contexts = []sandbox.Context{alias}
	r.plan().is("blocked ConfigMap keep [alias]").says(`applied through context "eu"`)
}

func TestAbsentAndPruneSelector(t *testing.T) {
	r := newRig(t, "eu").named()
	r.bundle.PruneSelector = "app=shop"
	labelled := func(manifest, more string) string {
		return strings.Replace(r.In(manifest), "\nmetadata: {", "\nmetadata: {labels: {app: shop}, "+more, 1)
	}
	r.eu.Apply("other", r.In(ConfigMap("banned", "1")+ConfigMap("unlabelled", "1"))+labelled(ConfigMap("stray", "1"), "")+labelled(Secret("other-kind", "a: b"), "")+
		labelled(ConfigMap("controlled", "1"), "ownerReferences: [{apiVersion: v1, kind: Pod, name: p, uid: u, controller: true}], "))
	absent := func(name string) string { return Annotated(ConfigMap(name, ""), "fleetdeck/absent", "true") }
	r.save(keep, absent("banned"), absent("never-there")).plan().is("delete ConfigMap banned [eu]", "create ConfigMap keep [eu]", "delete ConfigMap stray [eu]").apply()
	live := r.watch()
	awaitPlan(t, live)
	r.eu.Apply("other", labelled(ConfigMap("later", "1"), ""))
	awaitPlan(t, live, "delete ConfigMap later [eu]")
	r.save(Annotated(keep, "fleetdeck/prunes", "false"))
	Eventually(t, func() error { return Contains(rows(live.Plan()), "all.yaml:2: annotation fleetdeck/prunes is unknown") })
}

func TestABadInventoryStopsTheBundleOnThatMember(t *testing.T) {
	r := newRig(t, "eu", "us").named()
	r.converge(keep, ConfigMap("b", "1"))
	lines := r.eu.Field(r.inventory(), "data.objects")
	firstLine, _, _ := strings.Cut(lines, "\n")
	r.save(keep)
	for _, c := range []struct{ version, objects, complaint string }{
		{"2", lines, "written by a newer fleetdeck"}, {"", lines, "has no format version"}, {"1", lines[:len(lines)-9], "damaged at entry 2"}, {"1", firstLine, "has 1 entries"},
	} {
		r.eu.Edit("other", r.inventory(), fmt.Sprintf(`{"data":{"version":%q,"objects":%q}}`, c.version, c.objects))
		plan := r.plan().says("delete ConfigMap b [us]\nerror eu: bundle "+r.bundle.Name, c.complaint)
		Check(t, Equal(len(plan.Changes), "1"))
	}
	r.eu.Edit("other", r.inventory(), `{"data":{"parts":"keep"}}`)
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
