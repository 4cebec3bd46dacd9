package reconcile_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"fleetdeck/fleet"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile"
)

const bundleLabel = "metadata.labels.fleetdeck/bundle"

// planUninstall plans the removal of the first bundle.
func planUninstall(r *rig) shownPlan {
	r.t.Helper()
	return planUninstallAs(r, reconcile.Uninstall{Bundle: r.bundle.Name})
}

func planUninstallAs(r *rig, request reconcile.Uninstall) shownPlan {
	r.t.Helper()
	engine := r.engine()
	plan, err := engine.Uninstall(r.t.Context(), r.spec, request)
	Check(r.t, err)
	return shownPlan{Plan: plan, t: r.t, engine: engine}
}

// expectNoInventory requires that the first bundle has none on any cluster.
func expectNoInventory(r *rig) {
	r.t.Helper()
	for _, cluster := range r.clusters {
		cluster.Expect(r.inventoryPath(), "data.count", Missing)
	}
}

func TestUninstallNeedsNoFilesAndIsUndone(t *testing.T) {
	r := newRig(t, "eu", "us").named()
	r.converge(ConfigMap("a", "1"), Secret("login", "password: open-sesame"))
	manifests := r.bundle.Manifests.Paths
	r.bundle.Manifests.Paths = []string{filepath.Join(t.TempDir(), "gone")}

	plan := planUninstall(r).is("delete ConfigMap a [eu us]", "delete Secret login [eu us]").says("still in the settings")
	Check(t, Lacks(details(plan.Plan), "open-sesame", "b3Blbi1zZXNhbWU", "check the bundle's name"))
	run := plan.apply()
	r.first.Expect(r.ConfigMap("a"), "data.value", Missing)
	expectNoInventory(r)
	planUninstall(r).is().says("none of the selected clusters that answered holds it")

	r.undo(run).is("create ConfigMap a [eu us]", "create Secret login [eu us]").apply()
	r.first.Expect(r.inventoryPath(), "data.count", "2")
	r.bundle.Manifests.Paths = manifests
	r.plan().is()
}

func TestUninstallFindsTheStateNamespaceAndDoesNotChooseBetweenTwo(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(ConfigMap("a", "1"))
	other := NewSpace(r.first)
	r.bundle.StateNamespace = string(other)
	r.converge(ConfigMap("b", "1"))
	planUninstall(r).is("delete ConfigMap b [eu]").says("a bundle of the same name has its inventory in " + string(r.Space))

	r.spec.Bundles = nil
	_, err := r.engine().Uninstall(t.Context(), r.spec, reconcile.Uninstall{Bundle: r.bundle.Name})
	Check(t, Contains(err, string(r.Space), string(other), "--state-namespace"))
	planUninstallAs(r, reconcile.Uninstall{Bundle: r.bundle.Name, StateNamespace: string(other)}).
		is("delete ConfigMap b [eu]").apply()
	planUninstall(r).is("delete ConfigMap a [eu]").apply()
	expectNoInventory(r)
	_, err = r.engine().Uninstall(t.Context(), r.spec, reconcile.Uninstall{Bundle: r.bundle.Name})
	Check(t, Contains(err, "there is no bundle "+r.bundle.Name))
}

func TestUninstallSparesWhatPruningSpares(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(
		ConfigMap("a", "1"), ConfigMap("moved", "1"), ConfigMap("recreated", "1"), ConfigMap("taken", "1"),
		Namespace(string(r.Space)),
		Annotated(ConfigMap("argo", "1"), "argocd.argoproj.io/sync-options", "Delete=false"),
		Annotated(ConfigMap("marked", "1"), "fleetdeck/prune", "false"),
	)
	r.first.Delete(r.ConfigMap("recreated"))
	r.first.Apply("other", r.In(ConfigMap("recreated", "theirs")))
	r.first.Edit("other", r.ConfigMap("taken"), `{"metadata":{"labels":{"fleetdeck/bundle":"theirs"}}}`)
	second := r.secondBundle()
	r.saveTo(second, "{")
	planUninstall(r).says("blocked ConfigMap a [eu]", "while bundle "+second.Name+" cannot be read")

	r.saveTo(second, ConfigMap("moved", "2"))
	planUninstall(r).is(
		"update Namespace "+string(r.Space)+" [eu]",
		"delete ConfigMap a [eu]", "update ConfigMap argo [eu]", "update ConfigMap marked [eu]", "update ConfigMap moved [eu]",
	).says(
		"marked fleetdeck/prune=false", "Delete=false", "another bundle of the settings", "holds the revisions",
		"recreated stays: it was created again by someone else", "taken stays: it now belongs to bundle theirs",
	).apply()
	expectNoInventory(r)
	r.first.Expect(r.ConfigMap("recreated"), "data.value", "theirs")
	r.first.Expect(r.ConfigMap("taken"), bundleLabel, "theirs")
	r.first.Expect(r.ConfigMap("marked"), "data.value", "1")
	r.first.Expect(r.ConfigMap("marked"), bundleLabel, Missing)
	r.spec.Bundles = r.spec.Bundles[1:]
	r.plan().is("update ConfigMap moved [eu]").apply()
}

func TestUninstallLeavesTheNamespacesOfCreateNamespace(t *testing.T) {
	r := newRig(t, "eu").named()
	r.bundle.Namespace = Unique()
	r.bundle.CreateNamespace = true
	shared := Unique()
	r.converge(ConfigMap("a", "1"), Namespace(shared))
	second := r.secondBundle()
	second.Namespace = shared
	second.CreateNamespace = true
	r.saveTo(second, ConfigMap("b", "1"))
	planUninstall(r).is("update Namespace "+shared+" [eu]", "delete ConfigMap a [eu]").says("with createNamespace").apply()
	r.first.Expect("/api/v1/namespaces/"+r.bundle.Namespace, "status.phase", "Active")
	r.first.Expect("/api/v1/namespaces/"+shared, bundleLabel, Missing)
	expectNoInventory(r)
}

func TestUninstallWithoutSettingsKeepsTheProtectionOfTheLastRun(t *testing.T) {
	r := newRig(t, "eu", "us").named()
	r.fleetOptions.Rules = []fleet.Rule{{Select: match(t, "eu"), Protected: true}}
	r.options.Allow = reconcile.AllowProtected
	r.converge(ConfigMap("a", "1"))

	r.fleetOptions.Rules = nil
	r.options.Allow = 0
	r.spec.Bundles = nil
	progress := planUninstall(r).run(approveAll)
	Check(t, Equal(outcomes(progress), "eu a skipped, us a done"))
	Check(t, Contains(progress.Results, "--allow-protected"))
}

func TestUninstallWithoutSettingsLooksPastARevisionThatIsNotWhole(t *testing.T) {
	r := newRig(t, "eu").named()
	r.fleetOptions.Rules = []fleet.Rule{{Select: match(t, "eu"), Protected: true}}
	r.options.Allow = reconcile.AllowProtected
	r.converge(ConfigMap("a", "1"))
	last := r.converge(ConfigMap("a", "2"))
	parts, err := r.first.Client.ListMetadata(t.Context(), r.Core("secrets", ""), kube.Labelled("fleetdeck/run="+last.Run))
	Check(t, err)
	r.first.Edit("test", r.Core("secrets", parts.Items[0].Name), `{"data":null}`)

	r.fleetOptions.Rules = nil
	r.options.Allow = 0
	r.spec.Bundles = nil
	Check(t, Equal(outcomes(planUninstall(r).run(approveAll)), "eu a skipped"))
}

func TestUninstallKeepsToConsentAndLimits(t *testing.T) {
	r := newRig(t, "eu").named()
	namespace := Unique()
	r.converge(Namespace(namespace), ConfigMap("a", "1"))
	r.bundle.MaxDeletes = new(1)
	planUninstall(r).is("blocked Namespace "+namespace+" [eu]", "blocked ConfigMap a [eu]").says("pass --max-deletes 2")

	r.options.MaxDeletes = new(2)
	planUninstall(r).is("blocked Namespace "+namespace+" [eu]", "delete ConfigMap a [eu]").says("--allow-cascade").run(approveAll)
	r.first.Expect(r.inventoryPath(), "data.count", "1")

	r.options.Allow = reconcile.AllowCascade
	planUninstall(r).is("delete Namespace " + namespace + " [eu]").apply()
	r.first.Expect("/api/v1/namespaces/"+namespace, "status.phase", "Terminating")
	expectNoInventory(r)
}

func TestUninstallOfANamespaceAndACRDGoesInWavesAndIsUndone(t *testing.T) {
	r := newRigWithControllers(t, "eu").named()
	r.bundle.Namespace = Unique()
	r.options.Allow = reconcile.AllowCascade
	r.converge(Namespace(r.bundle.Namespace), CRD(r.group()), Widget(r.group()+"/v1", "w", 1), ConfigMap("a", "1"))
	run := planUninstall(r.inWaves(reconcile.Wave{})).apply()
	r.first.Expect("/api/v1/namespaces/"+r.bundle.Namespace, "metadata.name", Missing)
	r.first.Expect(CRDPath(r.group()), "metadata.name", Missing)
	expectNoInventory(r)

	r.undo(run).apply()
	r.first.Expect(r.inventoryPath(), "data.count", "4")
	r.plan().is()
}

func TestUninstallThatKeepsObjectsOnlyLetsGo(t *testing.T) {
	r := newRig(t, "eu", "us").named()
	r.converge(ConfigMap("a", "1"), Deployment("web", "web:1"))
	uid := r.first.Field(r.Deployment("web"), "metadata.uid")
	r.bundle.MaxDeletes = new(0)
	r.inWaves(reconcile.Wave{Timeout: time.Second}) // no pod starts here

	plan := planUninstallAs(r, reconcile.Uninstall{Bundle: r.bundle.Name, KeepObjects: true})
	plan.is("update ConfigMap a [eu us]", "update Deployment web [eu us]").says("stays in the cluster", "its inventory")
	Check(t, Equal(diffOf(plan.Changes[1]), fmt.Sprintf("%s: %q -> null", bundleLabel, r.bundle.Name)))
	Check(t, Equal(plan.Waves(plan.Changes)[0].Wave, "canary"))
	run := plan.apply()
	expectNoInventory(r)
	r.first.Expect(r.Deployment("web"), "metadata.uid", uid)
	r.first.Expect(r.Deployment("web"), bundleLabel, Missing)
	Check(t, Lacks(r.first.Object(r.Deployment("web")).GetManagedFields(), "fleetdeck"))

	r.undo(run).is("update ConfigMap a [eu us]", "update Deployment web [eu us]").apply()
	r.first.Expect(r.inventoryPath(), "data.count", "2")
	r.plan().is()
}

func TestUninstallRemovesAnInventoryWhoseObjectsHaveGone(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(ConfigMap("a", "1"))
	r.first.Delete(r.ConfigMap("a"))
	const entries = `{"kind":"ConfigMap","namespace":%q,"name":"a","uid":"1"}` + "\n" +
		`{"group":"gone.example.com","kind":"Widget","name":"w","uid":"2"}` + "\n"
	r.first.Edit("test", r.inventoryPath(), fmt.Sprintf(`{"data":{"count":"2","objects":%q}}`, fmt.Sprintf(entries, r.Space)))
	plan := planUninstall(r).is("delete ConfigMap fleetdeck-" + r.bundle.Name + " [eu]")

	r.plan().apply()
	Check(t, Contains(outcomes(plan.run(approveAll)), "stale"))
	r.first.Expect(r.inventoryPath(), "data.count", "2")

	r.first.Delete(r.ConfigMap("a"))
	planUninstall(r).is("delete ConfigMap fleetdeck-" + r.bundle.Name + " [eu]").apply()
	expectNoInventory(r)
}

func TestUninstallPointsOutDependentsAndClustersOutsideTheTarget(t *testing.T) {
	r := newRig(t, "eu", "us").named()
	second := r.secondBundle()
	second.Target = match(t, "us")
	r.saveTo(second, ConfigMap("b", "1")).converge(ConfigMap("a", "1"))
	second.DependsOn = []string{r.bundle.Name}
	planUninstall(r).is("delete ConfigMap a [eu us]").says("bundle " + second.Name + " depends on it, and is still on us;")
	between := r.addBundle()
	between.Name = r.bundle.Name + "-between"
	between.Target = match(t, "elsewhere")
	between.DependsOn = second.DependsOn
	second.DependsOn = []string{between.Name}
	planUninstall(r).says("bundle " + second.Name + " depends on it")

	r.bundle.Target = match(t, "eu")
	plan := planUninstall(r).is("delete ConfigMap a [eu]").says("it stays on us")
	Check(t, Lacks(details(plan.Plan), "depends on it"))
	r.spec.Leavers = true
	planUninstall(r).is("delete ConfigMap a [eu us]")
}

func TestUninstallGoesThroughTheNameOfTheClusterThatTheBundleSelects(t *testing.T) {
	r := newRig(t, "eu").named()
	r.contexts[0].Name = "b"
	r.bundle.Target = match(t, "b")
	r.converge(ConfigMap("a", "1"))
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if strings.Contains(request.URL.Path, "/configmaps") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		server.ServeHTTP(w, request)
	})
	r.contexts[0].Name = "a"
	r.contexts = append(r.contexts, sandbox.Context{Name: "b", Address: r.first.Address})
	r.plan().is()
	planUninstall(r).is("delete ConfigMap a [b]").apply()
}

// listInstalled gives the rig's bundles on the members, one to a line, and then the notices.
func listInstalled(r *rig) string {
	r.t.Helper()
	installed, err := r.engine().Installed(r.t.Context(), r.spec)
	Check(r.t, err)
	var lines []string
	for _, bundle := range installed.Bundles {
		if bundle.StateNamespace == string(r.Space) {
			lines = append(lines, fmt.Sprintln(bundle.Member, bundle.Name, bundle.Objects, bundle.Run, bundle.InSettings))
		}
	}
	return strings.Join(lines, "") + fmt.Sprint(installed.Notices)
}

// forbidInventoryLists has the first cluster refuse to list inventories at the paths that start with prefix.
func forbidInventoryLists(r *rig, prefix string) {
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		listsInventories := request.URL.Query().Get("labelSelector") == "fleetdeck/state=inventory"
		if listsInventories && strings.HasPrefix(request.URL.Path, prefix) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		server.ServeHTTP(w, request)
	})
}

func TestInstalledBundlesAreFoundWithFewRights(t *testing.T) {
	r := newRig(t, "eu").named()
	second := r.secondBundle()
	run := r.saveTo(second, ConfigMap("b", "1"), ConfigMap("c", "1")).converge(ConfigMap("a", "1")).Run
	const copiedLabels = "labels: {fleetdeck/state: inventory, fleetdeck/of: copy}"
	r.first.Apply("test", r.In(WithMetadata(ConfigMap("backup", "1"), copiedLabels)))
	r.spec.Bundles = r.spec.Bundles[:1]
	listed := fmt.Sprintln("eu", r.bundle.Name, 1, run, true)
	unlisted := fmt.Sprintln("eu", second.Name, 2, run, false)
	Check(t, Equal(listInstalled(r), listed+unlisted+"[]"))

	forbidInventoryLists(r, "/api/v1/configmaps")
	Check(t, Contains(listInstalled(r), listed+unlisted+"[ConfigMaps may not be listed in all namespaces of eu"))
	forbidInventoryLists(r, "/")
	Check(t, Contains(listInstalled(r), listed+"[ConfigMaps may not be listed"))
	planUninstallAs(r, reconcile.Uninstall{Bundle: second.Name, StateNamespace: string(r.Space)}).
		is("delete ConfigMap b [eu]", "delete ConfigMap c [eu]")
}

func TestAPlanPointsOutABundleThatHasLeftTheSettings(t *testing.T) {
	r := newRig(t, "eu", "us").named()
	second := r.secondBundle()
	r.saveTo(second, ConfigMap("b", "1")).converge(ConfigMap("a", "1"))
	r.spec.Complete = true
	r.spec.Others = r.spec.Bundles[1:]
	r.spec.Bundles = r.spec.Bundles[:1]
	Check(t, Equal(r.plan().is().Notices, "[]"))

	r.spec.Others = nil
	const notice = "[bundle %[1]s is not in the settings, but is still on %[2]s; " +
		"unless it is someone else's, `fleetdeck uninstall %[1]s` removes it]"
	GrantAll("operator", r.Space, r.first)
	r.contexts[0].User = "operator" // whose reads are audited
	requests := r.first.Requests(string(r.Space) + "/configmaps?labelSelector=fleetdeck%2Fstate")
	Check(t, Equal(r.plan().is().Notices, fmt.Sprintf(notice, second.Name, "eu, us")))
	Eventually(t, func() error { return Equal(len(requests(func(sandbox.Event) bool { return true })), "1") })

	forbidInventoryLists(r, "/")
	Check(t, Equal(r.plan().is().Notices, fmt.Sprintf(notice, second.Name, "us")))
	r.spec.Complete = false
	Check(t, Equal(r.plan().is().Notices, "[]"))
}

func TestALivePlanFollowsBundlesThatLeaveTheSettingsAndTheCluster(t *testing.T) {
	r := newRig(t, "eu").named()
	second := r.secondBundle()
	r.saveTo(second, ConfigMap("b", "1")).converge(ConfigMap("a", "1"))
	r.spec.Complete = true
	live := r.watch()
	r.spec.Bundles = r.spec.Bundles[:1]
	live.SetSpec(r.spec)
	Eventually(t, func() error { return Contains(live.Plan().Notices, "fleetdeck uninstall "+second.Name) })
	planUninstallAs(r, reconcile.Uninstall{Bundle: second.Name}).apply()
	Eventually(t, func() error { return Equal(live.Plan().Notices, "[]") })
}
