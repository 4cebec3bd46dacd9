package reconcile_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

// withRetention returns the StatefulSet db with two replicas, and a retention policy for its claims.
func withRetention(policy string) string {
	const more = "serviceName: db\n  replicas: 2\n  podManagementPolicy: Parallel\n  persistentVolumeClaimRetentionPolicy: {%s}"
	return strings.Replace(statefulSet, "serviceName: db", fmt.Sprintf(more, policy), 1)
}

func claimPath(r *rig, name string) string { return r.Core("persistentvolumeclaims", name) }

func TestAReplaceKeepsClaimsAndAPruneNamesThem(t *testing.T) {
	r := newRigWithControllers(t, "eu").named()
	db := withRetention("whenDeleted: Delete")
	r.converge(keep, db)
	for _, name := range []string{"data-db-0", "data-db-1"} {
		r.first.Await(claimPath(r, name), "metadata.ownerReferences[0].kind", "StatefulSet")
	}
	r.first.Await(r.Core("pods", "db-0"), "kind", "Pod")
	claim := r.first.Field(claimPath(r, "data-db-0"), "metadata.uid")

	r.options.Allow = reconcile.AllowReplace
	replace := r.save(keep, strings.Replace(db, "serviceName: db", "serviceName: other", 1)).plan().
		is("replace StatefulSet db [eu]")
	Check(t, Contains(replace.Changes[0].Takes, "Pod "+string(r.Space)+"/db-0"))
	Check(t, Lacks(replace.Changes[0].Takes, "PersistentVolumeClaim"))
	replace.apply()
	r.first.Await(r.Core("pods", "db-0"), "spec.subdomain", "other")
	r.first.Expect(claimPath(r, "data-db-0"), "metadata.uid", claim)
	r.first.Expect(claimPath(r, "data-db-0"), "metadata.deletionTimestamp", Missing)

	r.first.Await(claimPath(r, "data-db-1"), "metadata.ownerReferences[0].kind", "StatefulSet")
	prune := r.save(keep).plan().is("blocked StatefulSet db [eu]").says("data-db-0", "data-db-1", "--allow-cascade")
	Check(t, Contains(prune.Changes[0].Takes, "PersistentVolumeClaim "+string(r.Space)+"/data-db-1"))
	Check(t, Equal(outcomes(prune.run(reconcile.Approval{Allow: reconcile.AllowCascade})), "eu db done"))
	r.first.Await(claimPath(r, "data-db-1"), "kind", Missing)
}

func TestScalingDownNeedsConsentWhereItDeletesClaims(t *testing.T) {
	r := newRigWithControllers(t, "eu").named()
	db := withRetention("whenScaled: Delete")
	r.converge(db)
	r.first.Await(claimPath(r, "data-db-1"), "kind", "PersistentVolumeClaim")
	plan := r.save(strings.Replace(db, "replicas: 2", "replicas: 1", 1)).plan().
		is("blocked StatefulSet db [eu]").says("--allow-cascade")
	Check(t, Equal(plan.Changes[0].Takes, "[PersistentVolumeClaim "+string(r.Space)+"/data-db-1]"))
}

func TestDataAnyNumberOfOwnersAwayNeedsConsent(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(keep, ConfigMap("top", "1"))
	r.first.Apply("operator", ownedBy(r.In(ConfigMap("middle", "1")), r.first.Object(r.ConfigMap("top"))))
	r.first.Apply("operator", ownedBy(r.In(claim("data", "1Gi")), r.first.Object(r.ConfigMap("middle"))))
	r.save(keep).plan().is("blocked ConfigMap top [eu]").
		says("2 objects would go", "data would be lost with PersistentVolumeClaim")
}

func TestWhatABundleWantsBlocksTheDeleteOfItsOwner(t *testing.T) {
	r := newRig(t, "eu").named()
	r.options.Allow = reconcile.AllowCascade
	r.converge(keep, ConfigMap("owner", "1"))
	r.first.Apply("operator", ownedBy(r.In(keep), r.first.Object(r.ConfigMap("owner"))))
	r.save(keep).plan().is("blocked ConfigMap owner [eu]").says("/keep (in the manifests)")
}

func TestAContainerStaysWhileWhatIsInItMust(t *testing.T) {
	for name, test := range map[string]struct {
		prepare func(r *rig, inner Space) (stillWanted string)
		says    string
	}{
		"wanted": {func(_ *rig, inner Space) string { return inner.In(ConfigMap("a", "1")) }, "/a (in the manifests)"},
		"marked": {func(r *rig, inner Space) string {
			r.first.Apply("other", inner.In(Annotated(ConfigMap("a", "1"), "fleetdeck/prune", "false")))
			return ""
		}, "/a (marked fleetdeck/prune=false)"},
		"records": {func(r *rig, inner Space) string {
			second := r.secondBundle()
			second.StateNamespace = string(inner)
			r.saveTo(second, ConfigMap("second", "1")).plan().apply()
			r.spec.Bundles = r.spec.Bundles[:1]
			return ""
		}, "(a record of bundle"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "eu").named()
			r.options.Allow = reconcile.AllowCascade
			inner := Space(Unique())
			r.converge(keep, Namespace(string(inner)))
			r.save(keep, test.prepare(r, inner)).plan().says("blocked Namespace", test.says).run(approveAll)
			r.first.Expect(inner.Path(), "status.phase", "Active")
		})
	}
}

func TestACRDStaysWhileABundleWantsItsKind(t *testing.T) {
	r := newRig(t, "eu").named()
	r.options.Allow = reconcile.AllowCascade
	group := Unique() + ".example"
	r.converge(CRD(group), Widget(group+"/v1", "w", 1))
	r.save(Widget(group+"/v1", "w", 1)).plan().says("blocked CustomResourceDefinition", "/w (in the manifests)")
}

func TestADeleteThatWouldTakeMoreThanWasShownIsStale(t *testing.T) {
	r := newRig(t, "eu").named()
	r.options.Allow = reconcile.AllowCascade
	inner := Space(Unique())
	r.converge(keep, Namespace(string(inner)))
	plan := r.save(keep).plan().says("0 objects would go with it")
	content := plan.saved()
	r.first.Apply("other", inner.In(ConfigMap("new", "1")))
	Check(t, Equal(outcomes(plan.run(approveAll)), "eu "+string(inner)+" stale"))
	r.loadPlan(content).says("stale: it would take objects along that the plan did not name").run(approveAll)
	r.first.Expect(inner.Path(), "status.phase", "Active")
}

func TestLosingMostOfABundleIsWarnedOfAndCanBeLimited(t *testing.T) {
	r := newRig(t, "eu", "us").named()
	r.converge(ConfigMap("a", "1"), ConfigMap("b", "1"))
	plan := r.save(ConfigMap("a", "1")).plan()
	Check(t, Equal(plan.Sweeps(plan.Changes), "[]"))

	plan = r.save(ConfigMap("other", "1")).plan()
	Check(t, Contains(plan.Notices[0].Message, "deletes everything that it holds on eu, us"))
	saved := r.loadPlan(plan.saved())
	Check(t, Equal(saved.Sweeps(saved.Changes), "["+plan.Notices[0].Message+"]"))

	r.bundle.MaxDeletes = new(1)
	r.plan().is("blocked ConfigMap a [eu us]", "blocked ConfigMap b [eu us]", "create ConfigMap other [eu us]").
		says("maxDeletes allows 1")
	r.options.MaxDeletes = new(0)
	Check(t, Contains(outcomes(r.loadPlan(plan.saved()).run(approveAll)), "eu a stale, eu b stale"))
	r.options.MaxDeletes = new(2)
	r.plan().is("delete ConfigMap a [eu us]", "delete ConfigMap b [eu us]")
}

func TestTheSameNameInAnotherStateNamespaceIsAnotherBundle(t *testing.T) {
	r := newRig(t, "eu").named()
	firstState := r.bundle.StateNamespace
	r.converge(keep, ConfigMap("a", "1"))
	r.bundle.StateNamespace = string(NewSpace(r.first))
	r.save(ConfigMap("a", "1")).plan().is("blocked ConfigMap a [eu]").says("state namespace "+firstState, "--adopt")
	r.options.Allow = reconcile.AllowAdopt
	r.converge(ConfigMap("a", "1"))

	r.options.Allow = 0
	r.bundle.StateNamespace = firstState
	r.save(keep, ConfigMap("a", "1")).plan().is("blocked ConfigMap a [eu]")
	r.converge(keep)
	r.first.Expect(r.ConfigMap("a"), "data.value", "1")
}

func TestArgoCDsOptionsForDeletesAreHonoured(t *testing.T) {
	r := newRig(t, "eu").named()
	marked := func(name, option string) string {
		return Annotated(ConfigMap(name, "1"), "argocd.argoproj.io/sync-options", "ServerSideApply=true,"+option)
	}
	r.converge(keep, marked("confirm", "Prune=confirm"), marked("stays", "Delete=false"))
	r.save(keep).plan().is("blocked ConfigMap confirm [eu]", "delete ConfigMap stays [eu]").
		says("Prune=confirm", "--allow-cascade")
	r.options.Allow = reconcile.AllowEmpty | reconcile.AllowCascade
	r.save().plan().is("delete ConfigMap confirm [eu]", "delete ConfigMap keep [eu]")
}

func TestMovingTheFirstOrdinalNeedsConsentWhereItDeletesClaims(t *testing.T) {
	r := newRigWithControllers(t, "eu").named()
	db := withRetention("whenScaled: Delete")
	r.converge(db)
	r.first.Await(claimPath(r, "data-db-1"), "kind", "PersistentVolumeClaim")
	r.first.Await(r.Core("pods", "db-0"), "kind", "Pod")
	moved := strings.Replace(db, "replicas: 2", "replicas: 2\n  ordinals: {start: 1}", 1)
	plan := r.save(moved).plan().is("blocked StatefulSet db [eu]").says("--allow-cascade")
	Check(t, Equal(plan.Changes[0].Takes, "[PersistentVolumeClaim "+string(r.Space)+"/data-db-0]"))
	plan.run(reconcile.Approval{Allow: reconcile.AllowCascade})
	r.first.Await(claimPath(r, "data-db-0"), "kind", Missing)
	r.first.Expect(claimPath(r, "data-db-1"), "metadata.deletionTimestamp", Missing)
}

func TestANamespaceStaysWithAnObjectThatAnotherBundleHasAdopted(t *testing.T) {
	r := newRig(t, "eu").named()
	r.options.Allow = reconcile.AllowCascade | reconcile.AllowAdopt
	inner := Space(Unique())
	adopted := inner.In(ConfigMap("a", "1"))
	r.converge(keep, Namespace(string(inner)), adopted)
	firstName := r.bundle.Name
	r.bundle.Name = "adopter"
	r.converge(adopted)
	r.bundle.Name = firstName
	r.save(keep).plan().is("blocked Namespace " + string(inner) + " [eu]").says("/a (of bundle adopter)")
}

func TestANamespaceStaysWithAnObjectWhoseDeleteIsBlocked(t *testing.T) {
	r := newRig(t, "eu").named()
	r.options.Allow = reconcile.AllowCascade
	inner := Space(Unique())
	r.converge(keep, Namespace(string(inner)))
	second := r.secondBundle()
	second.MaxDeletes = new(0)
	r.saveTo(second, ConfigMap("stays", "1"), inner.In(ConfigMap("a", "1"))).plan().apply()
	r.saveTo(second, ConfigMap("stays", "1")).save(keep).plan().says("blocked Namespace", "would take along what is blocked")
}

func TestADeleteIsStaleIfAKindCanNoLongerBeListed(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(keep, ConfigMap("a", "1"))
	var isRefused atomic.Bool
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if isRefused.Load() && strings.HasSuffix(request.URL.Path, "/jobs") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		server.ServeHTTP(w, request)
	})
	plan := r.save(keep).plan().is("delete ConfigMap a [eu]")
	isRefused.Store(true)
	Check(t, Equal(outcomes(plan.run(approveAll)), "eu a stale"))
	r.plan().says("not every kind can be listed").apply()
}

func TestADeleteOutlastsAnOutageOrABusyServerWhileKindsAreListed(t *testing.T) {
	for name, fail := range map[string]func(http.ResponseWriter){
		"dropped": func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
		"busy":    func(w http.ResponseWriter) { w.WriteHeader(http.StatusTooManyRequests) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "eu").named()
			r.converge(keep, ConfigMap("a", "1"))
			var failuresLeft atomic.Int32
			r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
				if strings.HasSuffix(request.URL.Path, "/ingresses") && failuresLeft.Add(-1) >= 0 {
					fail(w)
					return
				}
				server.ServeHTTP(w, request)
			})
			plan := r.save(keep).plan().is("delete ConfigMap a [eu]")
			failuresLeft.Store(4)
			Check(t, Equal(outcomes(plan.run(approveAll)), "eu a done"))
		})
	}
}

func TestARunListsEachKindOnceForDeletesOfSeveralKinds(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(keep, ConfigMap("a", "1"), Deployment("web", "web:1"), operatorAccount)
	var lists atomic.Int32
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if strings.HasSuffix(request.URL.Path, "/jobs") {
			lists.Add(1)
		}
		server.ServeHTTP(w, request)
	})
	r.save(keep).plan().apply()
	Check(t, Equal(lists.Load(), "2")) // for the plan and for the run
}

func TestEndingTheRetentionOfAReleasedVolumeNeedsConsent(t *testing.T) {
	r := newRigWithControllers(t, "eu").named()
	name := Unique()
	volume := func(policy string) string {
		return fmt.Sprintf(`---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
  csi: {driver: none.example, volumeHandle: a}, storageClassName: unclaimed, persistentVolumeReclaimPolicy: %s}}
`, name, policy)
	}
	r.converge(volume("Delete"))
	path := "/api/v1/persistentvolumes/" + name
	r.first.Await(path, "status.phase", "Available")
	r.first.Await(path, "metadata.finalizers[0]", "kubernetes.io/pv-protection")
	retained := r.converge(volume("Retain"))
	r.first.Edit("kube-controller-manager", path, `{"spec":{"claimRef":{"namespace":"default","name":"gone","uid":"1"}}}`)
	r.first.Await(path, "status.phase", "Released")
	r.undo(retained).is("blocked PersistentVolume "+name+" [eu]").says("deletes its data", "--allow-cascade")
	r.save(volume("Delete")).plan().is("blocked PersistentVolume " + name + " [eu]")
}

func TestADeleteNamesWhatIsTiedToItsObjectByName(t *testing.T) {
	r := newRig(t, "eu").named()
	const external = "---\n{apiVersion: v1, kind: Service, metadata: {name: ext}, spec: {ports: [{port: 80}]}}\n"
	account, token, _ := strings.Cut(strings.TrimPrefix(accountWithToken("ci"), "---\n"), "---\n")
	r.converge(keep, external, "---\n"+account, "---\n"+token)
	r.first.Apply("other", r.In("---\napiVersion: v1\nkind: Endpoints\nmetadata: {name: ext}\n"))
	plan := r.save(keep, "---\n"+token).plan().is("delete Service ext [eu]", "blocked ServiceAccount ci [eu]").
		says("/ci (in the manifests)")
	Check(t, Equal(plan.Changes[0].Takes, "[Endpoints "+string(r.Space)+"/ext]"))
	plan.run(approveAll)
	r.first.Expect(r.Core("endpoints", "ext"), "kind", Missing)
}
