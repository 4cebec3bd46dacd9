package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/store"
	"fleetdeck/reconcile/manifest"
)

// maxBundlesNamed is how many bundles an error offers in place of one that is unknown.
const maxBundlesNamed = 20

// Uninstall is a request for Engine.Uninstall. It names the bundle to remove from the members.
type Uninstall struct {
	Bundle string
	// StateNamespace is where the bundle keeps its records. The default is that of the spec's
	// bundle of this name, or else the one namespace in which the members have an inventory of it.
	StateNamespace string
	// KeepObjects leaves the objects in the cluster, and only stops the bundle from owning them.
	KeepObjects bool
}

// uninstallPlanner gathers the plan that takes one bundle off the members.
type uninstallPlanner struct {
	env     *environment
	request Uninstall
	spec    Spec
	// location has no namespace if nothing tells which it is.
	location store.Location
	// settings is nil if the spec has no bundle at that location.
	settings *Bundle
	snapshot *fleet.Snapshot
	clusters []clusterInventories
}

func planUninstall(ctx context.Context, env *environment, spec Spec, request Uninstall) (*Plan, error) {
	if request.Bundle == "" {
		return nil, errors.New("the bundle's name is empty; `fleetdeck bundles` lists them")
	}
	if err := (&desired.Bundle{Name: request.Bundle, StateNamespace: request.StateNamespace}).Validate(); err != nil {
		return nil, err
	}
	u := &uninstallPlanner{env: env, request: request, spec: spec}
	u.locateBySettings()
	expected := store.Location{Bundle: request.Bundle, Namespace: cmp.Or(u.location.Namespace, metav1.NamespaceDefault)}
	var err error
	u.clusters, u.snapshot, err = findInventories(ctx, env, append(recordLocations(spec), expected), u.selector())
	if err != nil {
		return nil, err
	}
	if err := u.locateByInventories(); err != nil {
		return nil, err
	}
	plan := u.planMembers(ctx)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	isUnknown := len(u.holders(u.location)) == 0 && u.settings == nil
	if isUnknown && len(plan.Errors) == 0 {
		return nil, errors.New(u.explainUnknown())
	}
	if isUnknown {
		plan.Errors = append(plan.Errors, Problem{Message: u.explainUnknown()})
	} else {
		u.addNotices(plan)
	}
	return plan.finish(env.options.Allow), nil
}

func (u *uninstallPlanner) locateBySettings() {
	u.location = store.Location{Bundle: u.request.Bundle, Namespace: u.request.StateNamespace}
	for _, bundle := range u.spec.allBundles() {
		location := recordLocation(bundle)
		matchesByName := u.location.Namespace == "" && location.Bundle == u.location.Bundle
		if location == u.location || matchesByName {
			u.location = location
			u.settings = &bundle
		}
	}
}

// locateByInventories finds the state namespace from the clusters, unless it is known. Several candidates are an error, since
// bundles of one name may belong to different teams.
func (u *uninstallPlanner) locateByInventories() error {
	if u.location.Namespace != "" {
		return nil
	}
	namespaces := u.otherNamespaces()
	if len(namespaces) > 1 {
		return fmt.Errorf("bundle %s has inventories in the namespaces %s; say with --state-namespace which to uninstall",
			u.location.Bundle, strings.Join(namespaces, ", "))
	}
	if len(namespaces) == 1 {
		u.location.Namespace = namespaces[0]
	}
	return nil
}

// otherNamespaces lists the other state namespaces in which any cluster has a bundle of the same name.
func (u *uninstallPlanner) otherNamespaces() []string {
	namespaces := sets.New[string]()
	for _, cluster := range u.clusters {
		for _, head := range cluster.Heads {
			if head.Location.Bundle == u.location.Bundle && head.Location != u.location {
				namespaces.Insert(head.Location.Namespace)
			}
		}
	}
	return sets.List(namespaces)
}

// concerns reports whether the uninstall covers a cluster with these names. As in any plan, a cluster outside the bundle's
// target is covered only with Spec.Leavers.
func (u *uninstallPlanner) concerns(aliases ...*fleet.Member) bool {
	return u.spec.Leavers || slices.ContainsFunc(aliases, u.selector().Matches)
}

// selector is the bundle's target. It selects all members if the spec does not have the bundle.
func (u *uninstallPlanner) selector() fleet.Selector {
	if u.settings == nil {
		return fleet.Selector{}
	}
	return u.settings.Target
}

// holders returns the planned clusters that hold the bundle, and also an inventory at location.
func (u *uninstallPlanner) holders(location store.Location) []clusterInventories {
	return slices.DeleteFunc(slices.Clone(u.clusters), func(cluster clusterInventories) bool {
		return !u.concerns(cluster.aliases...) || !cluster.Has(u.location) || !cluster.Has(location)
	})
}

// planMembers returns a plan that has yet to be finished.
func (u *uninstallPlanner) planMembers(ctx context.Context) *Plan {
	others := &desired.BundleSet{}
	cache := &manifest.Cache{}
	defer cache.Close()
	for _, bundle := range u.spec.allBundles() {
		if recordLocation(bundle) != u.location {
			others.Others = append(others.Others, desired.NewRenderer(ctx, bundle.internal(), cache, func() {}))
		}
	}
	type memberResults struct {
		cluster clusterInventories
		results []*diff.Result
	}
	var planned []*memberResults
	for _, cluster := range u.clusters {
		if u.concerns(cluster.aliases...) {
			planned = append(planned, &memberResults{cluster: cluster})
		}
	}
	async.Each(planned, u.env.options.Concurrency, func(member *memberResults) {
		member.results = u.planCluster(ctx, member.cluster, others)
	})
	collected := newCollector(others, u.snapshot, u.env.options.Allow)
	for _, member := range planned {
		collected.addMember(member.cluster.member, member.results, false)
	}
	for _, member := range u.snapshot.Members {
		if member.State != fleet.Ready && u.concerns(member) {
			collected.addMember(member, nil, false)
			collected.plan.addFailure(member.Name, u.location.Bundle, member.Problem())
		}
	}
	plan := collected.complete(u.spec.Waves)
	plan.Bundles = []string{u.location.Bundle}
	plan.fixedCommit = new("")
	return plan
}

// planCluster returns no result for a cluster that is known not to hold the bundle.
func (u *uninstallPlanner) planCluster(
	ctx context.Context, cluster clusterInventories, others *desired.BundleSet,
) []*diff.Result {
	failed := func(err error) []*diff.Result {
		return []*diff.Result{{Target: u.target(ctx, cluster, others, &store.Inventory{}), Err: err}}
	}
	if cluster.err != nil {
		return failed(cluster.err)
	}
	// A search that was partly refused may have missed the inventory, and reading it tells whether it has.
	mayBeHidden := cluster.Partial && u.location.Namespace != ""
	if !cluster.Has(u.location) && !mayBeHidden {
		return nil
	}
	client := kube.Client{Transport: cluster.member}
	inventory, err := store.ReadInventory(ctx, client, u.location)
	if err != nil {
		return failed(err)
	}
	target := u.target(ctx, cluster, others, inventory)
	if u.settings == nil { // then the settings that protect the cluster may be missing too
		target.WasProtected, err = store.WasProtected(ctx, client, u.location)
		if err != nil {
			return failed(err)
		}
	}
	return []*diff.Result{diff.PlanUninstall(ctx, target, u.env.diffOptions())}
}

// target returns the target that removes the bundle from a cluster. It takes the cluster's other names from the inventory,
// since a name that is not selected may be protected.
func (u *uninstallPlanner) target(
	ctx context.Context, cluster clusterInventories, others *desired.BundleSet, inventory *store.Inventory,
) *desired.Target {
	bundle := &desired.Bundle{Name: u.location.Bundle, StateNamespace: u.location.Namespace}
	if u.settings != nil {
		settings := u.settings.internal()
		bundle.MaxDeletes = settings.MaxDeletes
		bundle.CreateNamespace = settings.CreateNamespace
		bundle.Namespace = settings.Namespace
		bundle.Overrides = settings.Overrides // their vars may be in the namespace
	}
	why := desired.Uninstalled
	if u.request.KeepObjects {
		why = desired.Released
	}
	inputs := &desired.Inputs{Bundles: others, Cluster: desired.NewCluster(u.snapshot, cluster.member, inventory.Names)}
	inputs.Charts = desired.NewCharts(ctx, cluster.member, nil)
	return desired.UninstallTarget(inputs, bundle, why)
}

// explainUnknown says that neither the spec nor a cluster has the bundle, and lists the bundles that the clusters do have.
func (u *uninstallPlanner) explainUnknown() string {
	if namespaces := u.otherNamespaces(); len(namespaces) > 0 {
		return fmt.Sprintf("no cluster holds a bundle %s with the state namespace %s; it has inventories in %s",
			u.location.Bundle, u.location.Namespace, strings.Join(namespaces, ", "))
	}
	held := sets.New[string]()
	for _, cluster := range u.clusters {
		for _, head := range cluster.Heads {
			held.Insert(head.Location.Bundle)
		}
	}
	const unknown = "there is no bundle %s on the selected clusters that answered; they hold %s"
	message := fmt.Sprintf(unknown, u.location.Bundle, cmp.Or(printable.FirstFew(sets.List(held), maxBundlesNamed), "none"))
	for _, notice := range partialSearchNotices(u.clusters) {
		message += "; " + notice.Message
	}
	return message
}

// dependents returns the bundles of the spec that depend on the one to uninstall, directly or through others.
func (u *uninstallPlanner) dependents() []*desired.Bundle {
	bundles := internalBundles(u.spec.allBundles())
	// The spec need not have the bundle any more, and only a known one is followed.
	orders := desired.OrderBundles(slices.Concat([]*desired.Bundle{{Name: u.location.Bundle}}, bundles))
	return slices.DeleteFunc(bundles, func(bundle *desired.Bundle) bool {
		order, _ := orders.Of(bundle) // a fault of dependsOn is no reason to withhold a warning
		return !order.Follows(u.location.Bundle)
	})
}

// addNotices says what the changes alone do not show.
func (u *uninstallPlanner) addNotices(plan *Plan) {
	note := func(format string, args ...any) {
		plan.addNotice("", "bundle "+u.location.Bundle+": "+fmt.Sprintf(format, args...))
	}
	for _, bundle := range u.dependents() {
		if holders := u.holders(diff.LocationOf(bundle)); len(holders) > 0 {
			note("bundle %s depends on it, and is still on %s; uninstall that first, unless it can do without",
				bundle.Name, firstFewClusters(holders))
		}
	}
	if len(u.holders(u.location)) == 0 {
		note("none of the selected clusters that answered holds it")
	} else {
		note("its inventory, %s, goes once it lists nothing; its revisions stay, for undo", u.location.Inventory().Key)
		if u.settings != nil {
			note("it is still in the settings, so the next apply brings it back where they select the cluster")
		}
	}
	unplanned := slices.DeleteFunc(slices.Clone(u.clusters), func(cluster clusterInventories) bool {
		return u.concerns(cluster.aliases...) || !cluster.Has(u.location)
	})
	if len(unplanned) > 0 {
		note("it stays on %s, which its settings do not select; --context, -l or --all reach that too",
			firstFewClusters(unplanned))
	}
	if namespaces := u.otherNamespaces(); len(namespaces) > 0 {
		note("a bundle of the same name has its inventory in %s, and stays; --state-namespace picks that one",
			strings.Join(namespaces, ", "))
	}
}

func firstFewClusters(clusters []clusterInventories) string {
	var names []string
	for _, cluster := range clusters {
		names = append(names, cluster.member.Name)
	}
	return printable.FirstFew(names, maxMembersNamed)
}
