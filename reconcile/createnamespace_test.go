package reconcile_test

import (
	"os"
	"testing"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

// inNewNamespace has bundles create a namespace that does not exist yet, and put their objects there.
func inNewNamespace(bundles ...*reconcile.Bundle) Space {
	space := Space(Unique())
	for _, bundle := range bundles {
		bundle.Namespace = string(space)
		bundle.CreateNamespace = true
	}
	return space
}

func expectStanding(r *rig, space Space) {
	r.t.Helper()
	r.first.Expect(space.Path(), "status.phase", "Active")
}

func TestACreatedNamespaceIsNeverTheBundles(t *testing.T) {
	r := newRig(t, "eu").named()
	space := inNewNamespace(r.bundle)
	r.bundle.StateNamespace = string(space)
	r.options.Allow = reconcile.AllowEmpty | reconcile.AllowCascade
	created := r.save(keep).plan().is("create Namespace "+string(space)+" [eu]", "create ConfigMap keep [eu]").apply()
	r.plan().is()
	Check(t, Lacks(r.first.Object(space.Path()).GetLabels(), "fleetdeck"))
	r.first.Expect(space.ConfigMap("fleetdeck-"+r.bundle.Name), "data.count", "1")
	r.undo(created).is("delete ConfigMap keep [eu]")
	r.save().plan().is("delete ConfigMap keep [eu]").apply()
	expectStanding(r, space)
}

func TestAMissingNamespaceSuggestsTheSettingWhereThatWouldCreateIt(t *testing.T) {
	r := newRig(t, "eu")
	other := Space(Unique())
	Check(t, Equal(r.save(other.In(keep)).plan().Changes[0].Reason,
		`namespaces "`+string(other)+`" not found; add the Namespace to the manifests`))
	r.bundle.Namespace = string(other)
	r.plan().says("or set createNamespace: true")
}

func TestANamespaceThatExistsIsLeftAloneAndOneThatGoesIsNoticed(t *testing.T) {
	r := newRigWithControllers(t, "eu").named()
	space := inNewNamespace(r.bundle)
	r.first.Apply("colleague", WithMetadata(Namespace(string(space)), "labels: {app.kubernetes.io/managed-by: Helm}"))
	version := r.first.Object(space.Path()).GetResourceVersion()
	r.save(keep).plan().is("create ConfigMap keep [eu]").apply()
	Check(t, Equal(r.first.Object(space.Path()).GetResourceVersion(), version))
	live := r.watch()
	awaitPlan(t, live)
	r.first.Delete(space.Path())
	awaitPlan(t, live, "create Namespace "+string(space)+" [eu]", "create ConfigMap keep [eu]")
}

func TestTwoBundlesShareANamespaceThroughASavedPlan(t *testing.T) {
	r := newRig(t, "eu", "us")
	other := r.addBundle()
	space := inNewNamespace(r.bundle, other)
	saved := r.save(keep).saveTo(other, ConfigMap("other", "1")).plan().
		is("create Namespace "+string(space)+" [eu us]", "create ConfigMap keep [eu us]", "create ConfigMap other [eu us]").
		saved()
	Check(t, Contains(string(saved), `"version": 2`))
	r.clusters["us"].Apply("colleague", Namespace(string(space)))
	plan := r.loadPlan(saved).
		is("create Namespace "+string(space)+" [eu]", "create ConfigMap keep [eu us]", "create ConfigMap other [eu us]")
	r.first.Apply("colleague", Namespace(string(space)))
	Check(t, Contains(plan.apply().Results, "was already as planned"))
	Check(t, Contains(string(r.save(keep, ConfigMap("more", "1")).plan().saved()), `"version": 1`))
}

func TestASavedPlanCreatesTheNamespaceOutsideTheRecords(t *testing.T) {
	r := newRig(t, "eu").named()
	inNewNamespace(r.bundle)
	created := r.loadPlan(r.save(keep).plan().saved()).apply()
	r.plan().is()
	r.first.Expect(r.inventoryPath(), "data.count", "1")
	r.undo(created).is("delete ConfigMap keep [eu]")
}

func TestAManifestOfTheNamespaceWinsAndItsRemovalDeletesNothing(t *testing.T) {
	for _, definer := range []string{"the same bundle", "another bundle"} {
		t.Run(definer, func(t *testing.T) {
			r := newRig(t, "eu").named()
			base := r.secondBundle()
			space := inNewNamespace(r.bundle)
			r.options.Allow = reconcile.AllowCascade
			r.save(keep).saveTo(base, keep)
			if definer == "the same bundle" {
				base = r.bundle
			}
			r.saveTo(base, keep, WithMetadata(Namespace(string(space)), "labels: {team: shop}")).plan().apply()
			r.first.Expect(space.Path(), "metadata.labels.team", "shop")
			r.saveTo(base, keep).plan().is()
			r.saveTo(base, ConfigMap("keep", "changed")).plan().apply()
			r.first.Expect(r.ConfigMap("fleetdeck-"+base.Name), "data.count", "1")
			expectStanding(r, space)
		})
	}
}

func TestTheNamespaceOfCreateNamespaceOutlastsABundleThatHadItsManifest(t *testing.T) {
	r := newRig(t, "eu").named()
	prefix := Unique()
	r.bundle.Namespace = prefix + "-${cluster}"
	r.bundle.CreateNamespace = true
	r.bundle.Optional = true
	r.options.Allow = reconcile.AllowEmpty | reconcile.AllowCascade
	r.converge(Namespace(prefix+"-eu"), keep)
	planUninstall(r).is("update Namespace "+prefix+"-eu [eu]", "delete ConfigMap keep [eu]")

	r.spec.Leavers = true
	r.bundle.Target = match(t, "elsewhere")
	r.plan().is("delete ConfigMap keep [eu]")

	r.bundle.Target = match(t, "eu")
	Check(t, os.RemoveAll(r.bundle.Manifests.Paths[0]))
	r.plan().is("delete ConfigMap keep [eu]")
}

func TestANamespaceOfABundleOutsideThePlanIsNotCreatedBare(t *testing.T) {
	r := newRig(t, "eu").named()
	app := r.secondBundle()
	space := inNewNamespace(app)
	r.save(Namespace(string(space))).saveTo(app, keep)
	planOnly(r, app)
	plan := r.plan().is("blocked Namespace "+string(space)+" [eu]", "create ConfigMap keep [eu]").says("apply that first")
	Check(t, Contains(plan.run(approveAll).Results, "not sent, since it needs Namespace"))
}

func TestSomeoneWithRightsInOneNamespaceCanUseCreateNamespace(t *testing.T) {
	r := newRig(t, "eu").named()
	user := Unique()
	GrantAll(user, r.Space, r.first)
	r.contexts[0] = NewGateway(r.first).Route("tenant", r.first, user)
	r.contexts[0].Name = "eu"
	r.bundle.CreateNamespace = true
	r.save(keep).plan().is("create ConfigMap keep [eu]").apply()
}
