package reconcile

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/store"
)

const (
	// installedInterval is the least time between two searches of a member whose inventories are followed.
	installedInterval = time.Second
	// maxInstalledPause is the longest time after which a search that has failed is tried again.
	maxInstalledPause = 5 * time.Minute
)

// Installed is the result of Engine.Installed: the bundles that have an inventory on the members.
type Installed struct {
	// Bundles are sorted by member, name and state namespace.
	Bundles []InstalledBundle
	// Errors are members that did not answer, and inventories that cannot be read.
	// Notices tell of members that could not be searched in all namespaces.
	Errors, Notices []Problem
}

// InstalledBundle is one bundle on one member.
type InstalledBundle struct {
	Member         string `json:"cluster"`
	Name           string `json:"name"`
	StateNamespace string `json:"stateNamespace"`
	// Objects is the number of objects in its inventory, and Run is the last run that wrote the inventory.
	Objects int    `json:"objects"`
	Run     string `json:"run"`
	// Release is true if the bundle keeps a Helm release. It is false if the bundle only applies
	// the objects that a chart renders.
	Release bool `json:"release"`
	// InSettings is true if the spec has a bundle of this name and state namespace.
	InSettings bool `json:"inSettings"`
	// ReleaseNamespace and ReleaseName name the Helm release, if Release is true.
	ReleaseNamespace string `json:"-"`
	ReleaseName      string `json:"-"`
}

// clusterInventories is what the search for inventories has found in one cluster.
type clusterInventories struct {
	store.InventoryList
	member  *fleet.Member
	aliases []*fleet.Member
	err     error
}

// recordLocations returns where the named bundles of a spec keep their records.
func recordLocations(spec Spec) []store.Location {
	var locations []store.Location
	for _, bundle := range spec.allBundles() {
		if bundle.Name != "" {
			locations = append(locations, recordLocation(bundle))
		}
	}
	return locations
}

func recordLocation(bundle Bundle) store.Location {
	return store.Location{Bundle: bundle.Name, Namespace: bundle.internal().RecordNamespace()}
}

// stateNamespaceLocations returns a location without a bundle for each state namespace of the options.
func stateNamespaceLocations(env *environment) []store.Location {
	var locations []store.Location
	for _, namespace := range slices.Sorted(maps.Values(env.options.StateNamespaces)) {
		locations = append(locations, store.Location{Namespace: namespace})
	}
	return locations
}

// findInventories lists the inventories of each ready cluster, sorted by member. A cluster with several names is read once,
// through the first name that preferred selects, or else its first. See store.ListInventories for expected.
func findInventories(
	ctx context.Context, env *environment, expected []store.Location, preferred fleet.Selector,
) ([]clusterInventories, *fleet.Snapshot, error) {
	expected = slices.Concat(expected, stateNamespaceLocations(env))
	var clusters []clusterInventories
	var mu sync.Mutex
	snapshot, err := env.eachCluster(ctx, func(_ *fleet.Member, aliases []*fleet.Member) {
		member := aliases[max(slices.IndexFunc(aliases, preferred.Matches), 0)]
		list, err := store.ListInventories(ctx, kube.Client{Transport: member}, expected)
		if err != nil {
			err = fmt.Errorf("cannot look for inventories: %w", err)
		}
		mu.Lock()
		defer mu.Unlock()
		clusters = append(clusters, clusterInventories{InventoryList: list, member: member, aliases: aliases, err: err})
	})
	slices.SortFunc(clusters, func(a, b clusterInventories) int { return strings.Compare(a.member.Name, b.member.Name) })
	return clusters, snapshot, err
}

// partialSearchNotices has one notice for all the clusters that could not be searched in full, or none.
func partialSearchNotices(clusters []clusterInventories) []Problem {
	var names []string
	for _, cluster := range clusters {
		if cluster.Partial && cluster.err == nil {
			names = append(names, cluster.member.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	const partial = "ConfigMaps may not be listed in all namespaces of %s, so bundles were looked for only " +
		"in \"default\" and in the state namespaces of the settings and of --state-namespace"
	return []Problem{{Message: fmt.Sprintf(partial, printable.FirstFew(names, maxMembersNamed))}}
}

func listInstalled(ctx context.Context, env *environment, spec Spec) (*Installed, error) {
	inSettings := recordLocations(spec)
	clusters, snapshot, err := findInventories(ctx, env, inSettings, fleet.Selector{})
	if err != nil {
		return nil, err
	}
	installed := &Installed{Errors: sourceProblems(snapshot), Notices: partialSearchNotices(clusters)}
	for _, member := range snapshot.Members {
		if member.State != fleet.Ready {
			installed.Errors = append(installed.Errors, notReadyProblem(member))
		}
	}
	for _, cluster := range clusters {
		installed.Errors = append(installed.Errors, problemsOf(cluster.member.Name, cluster.err)...)
		for _, head := range cluster.Heads {
			installed.Errors = append(installed.Errors, problemsOf(cluster.member.Name, head.Err)...)
			for _, alias := range cluster.aliases {
				installed.Bundles = append(installed.Bundles, newInstalledBundle(alias.Name, head, inSettings))
			}
		}
	}
	slices.SortFunc(installed.Bundles, func(a, b InstalledBundle) int {
		return cmp.Or(
			strings.Compare(a.Member, b.Member),
			strings.Compare(a.Name, b.Name),
			strings.Compare(a.StateNamespace, b.StateNamespace),
		)
	})
	installed.Errors = sortProblems(installed.Errors)
	return installed, nil
}

func newInstalledBundle(member string, head store.InventoryHead, inSettings []store.Location) InstalledBundle {
	return InstalledBundle{
		Member:           member,
		Name:             head.Location.Bundle,
		StateNamespace:   head.Location.Namespace,
		Objects:          head.Objects,
		Run:              head.Run,
		Release:          head.Release != helm.ID{},
		InSettings:       slices.Contains(inSettings, head.Location),
		ReleaseNamespace: head.Release.Namespace,
		ReleaseName:      head.Release.Name,
	}
}

func followInstalled(ctx context.Context, env *environment, member *fleet.Member, report func([]InstalledBundle, error)) {
	var inSettings []store.Location
	for bundle, namespace := range env.options.StateNamespaces {
		inSettings = append(inSettings, store.Location{Bundle: bundle, Namespace: namespace})
	}
	client := kube.Client{Transport: member}
	changed := async.NewSignal()
	var watching async.Group
	defer watching.Wait()
	watching.Go(func() { client.Follow(ctx, inventoryChanges(changed)) })
	changed.Wait(ctx)
	for failures := 0; ctx.Err() == nil; {
		list, err := store.ListInventories(ctx, client, inSettings)
		if ctx.Err() != nil {
			return
		}
		var bundles []InstalledBundle
		for _, head := range list.Heads {
			bundles = append(bundles, newInstalledBundle(member.Name, head, inSettings))
		}
		report(bundles, err)
		async.Sleep(ctx, installedInterval)
		if err == nil {
			failures = 0
			changed.Wait(ctx)
			continue
		}
		failures++
		changed.WaitAtMost(ctx, kube.Backoff(failures, installedInterval, maxInstalledPause))
	}
}

// inventoryChanges returns a watch that raises changed whenever an inventory may have changed. If watching is forbidden, each
// failed attempt raises it, so that the caller polls.
func inventoryChanges(changed async.Signal) kube.Watch {
	watch := store.InventoryWatch("")
	watch.ChangesOnly = true
	watch.Listed = func([]json.RawMessage) { changed.Raise() }
	watch.Changed = func(json.RawMessage, bool) { changed.Raise() }
	watch.Failed = func(error) { changed.Raise() }
	return watch
}
