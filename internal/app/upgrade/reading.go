package upgrade

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/kustomize"
	"fleetdeck/reconcile"
)

const (
	// memberDeadline bounds all the requests to one member. Each has the fleet's timeout too.
	memberDeadline = 5 * time.Minute
	// sourcesAtOnce is how many sources of evidence are read at once on one member.
	sourcesAtOnce = 6
)

var errTooSlow = fmt.Errorf("reading the cluster took more than %s", memberDeadline)

// Gap is evidence that could not be read.
type Gap struct {
	// Subject is what was not read, such as "Helm's Secrets".
	Subject string
	Cause   string
	// MattersFrom is the first version for which the evidence could hold a use. It is zero if that is any.
	MattersFrom Version
	// IsHint is true if the evidence would only have been a hint, so that the answer is complete without it.
	IsHint bool
}

// String gives a whole message.
func (g Gap) String() string { return g.Subject + " could not be read: " + g.Cause }

// newGap shortens a refusal, whose text names the user and so would differ between members.
func newGap(subject string, err error) Gap {
	if apierrors.IsForbidden(err) {
		return Gap{Subject: subject, Cause: "listing them across the cluster is forbidden"}
	}
	return Gap{Subject: subject, Cause: err.Error()}
}

func notReadyGap(member *fleet.Member) Gap {
	return Gap{Subject: "the cluster", Cause: member.Problem()}
}

// Reading is the evidence of one member, or a part of it.
type Reading struct {
	Uses []Use
	Gaps []Gap
	// releases are the Helm releases whose deployed record was read in full.
	releases []types.NamespacedName
}

func (r *Reading) add(other Reading) {
	r.Uses = append(r.Uses, other.Uses...)
	r.Gaps = append(r.Gaps, other.Gaps...)
	r.releases = append(r.releases, other.releases...)
}

// readMember reads all the evidence of a member. Only the bundles are read if it is not ready.
func readMember(ctx context.Context, member *fleet.Member, metric sharedMetric, options Options) Reading {
	bundles := options.Bundles
	if member.State != fleet.Ready {
		// A chart cannot be rendered for such a member, which needs no second error.
		return Reading{Uses: readBundles(member, bundles).Uses, Gaps: []Gap{notReadyGap(member)}}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, memberDeadline, errTooSlow)
	defer cancel()
	all := Reading{Gaps: slices.Concat(scopeGaps(member), discoveryGaps(member.Catalog))}
	all.add(readSources([]func() Reading{
		func() Reading { return readBundles(member, bundles) },
		func() Reading { return readRequested(ctx, member, metric) },
		func() Reading { return readReleases(ctx, member, secretStorage) },
		func() Reading { return readReleases(ctx, member, configMapStorage) },
	}))
	deployed := newDeployedReleases(all)
	var lists []func() Reading
	for _, listed := range planListings(member.Catalog, options.UpTo) {
		lists = append(lists, func() Reading { return readManagedFields(ctx, member, listed, deployed) })
	}
	all.add(readSources(lists))
	return all
}

func readSources(sources []func() Reading) Reading {
	var all Reading
	var mu sync.Mutex
	async.Each(sources, sourcesAtOnce, func(read func() Reading) {
		part := read()
		mu.Lock()
		defer mu.Unlock()
		all.add(part)
	})
	return all
}

// scopeGaps tells of a member that a hub limits to some namespaces. An upgrade affects the others too.
func scopeGaps(member *fleet.Member) []Gap {
	namespaces := member.NamespacesOf(kube.Core("secrets"))
	if slices.Contains(namespaces, "") {
		return nil
	}
	return []Gap{{Subject: "other namespaces", Cause: "the hub's Secret is only for " + strings.Join(namespaces, ", ")}}
}

func readBundles(member *fleet.Member, bundles reconcile.Previewer) Reading {
	var reading Reading
	if bundles == nil {
		return reading
	}
	bundles(member, func(name string, objects []*unstructured.Unstructured, err error) {
		if err != nil {
			reading.Gaps = append(reading.Gaps, Gap{Subject: bundleTitle(name), Cause: err.Error()})
		}
		for _, use := range usesInManifests(objects, member.Catalog, "default") {
			use.Evidence = InBundle
			use.By = name
			reading.Uses = append(reading.Uses, use)
		}
	})
	return reading
}

// usesInManifests returns uses that lack their evidence. namespace is for the objects that need one and name none.
func usesInManifests(manifests []*unstructured.Unstructured, catalog *discovery.Catalog, namespace string) []Use {
	var uses []Use
	for _, manifest := range manifests {
		api := manifest.GroupVersionKind()
		use := Use{API: api, Namespace: manifest.GetNamespace(), Name: manifest.GetName(), RemovedIn: removalOf(api)}
		switch {
		case use.RemovedIn == never:
			continue
		case !isNamespaced(api, catalog):
			use.Namespace = ""
		case use.Namespace == "":
			use.Namespace = namespace
		}
		uses = append(uses, use)
	}
	return uses
}

// isNamespaced also answers for a version or a kind that the member no longer serves.
func isNamespaced(api schema.GroupVersionKind, catalog *discovery.Catalog) bool {
	if served := catalog.Versions(api.GroupKind()); len(served) > 0 {
		return served[0].Namespaced
	}
	return api.Kind != "PodSecurityPolicy" && !kustomize.IsClusterScoped(api)
}

// eachListed visits a collection in all the namespaces that are the member's, and holds only one page at a time.
func eachListed[T any](ctx context.Context, member *fleet.Member, first kube.Request, visit func(*T)) error {
	client := kube.Client{Transport: member}
	for _, path := range client.CollectionPaths(first.Path) {
		request := first
		request.Path = path
		if err := kube.EachListed(ctx, client, request, visit); err != nil {
			return err
		}
	}
	return nil
}
