package releases

import (
	"cmp"
	"context"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile"
)

// membersAtOnce is how many members are read at a time, unless a Query says otherwise.
const membersAtOnce = 32

// Query says which releases Read looks for.
type Query struct {
	// Namespace is the only one to look in. It is empty for all.
	Namespace string
	// Fallbacks are the namespaces to look in where Secrets may not be listed in all, beside those of the bundles' releases.
	Fallbacks []string
	// Bundles are those that the members hold.
	Bundles []reconcile.InstalledBundle
	// KeptBy, unless it is empty, leaves out the releases that no bundle of these names keeps on any member.
	KeptBy []string
	// AtOnce is how many members are read at a time.
	AtOnce int
}

// Read asks each ready member once.
func Read(ctx context.Context, members []*fleet.Member, query Query) *Survey {
	bundles := map[string][]reconcile.InstalledBundle{}
	var named []reconcile.InstalledBundle
	for _, bundle := range query.Bundles {
		bundles[bundle.Member] = append(bundles[bundle.Member], bundle)
		if slices.Contains(query.KeptBy, bundle.Name) {
			named = append(named, bundle)
		}
	}
	wanted := keepersOf(named)
	if len(query.KeptBy) > 0 && len(wanted) == 0 {
		return NewSurvey(nil, len(members))
	}
	isUnwanted := func(head helm.Head) bool { return len(query.KeptBy) > 0 && wanted[head.Release] == "" }
	var cache Cache
	var holdings []Holding
	var mu sync.Mutex
	async.Each(members, cmp.Or(query.AtOnce, membersAtOnce), func(member *fleet.Member) {
		if member.State != fleet.Ready {
			return
		}
		keepers := keepersOf(bundles[member.Name])
		heads, err := listHeads(ctx, kube.Client{Transport: member}, query, keepers)
		holding, _ := cache.holdingOf(ctx, member, slices.DeleteFunc(heads.newest(), isUnwanted))
		holding = withListError(withKeepers(holding, keepers), query.Namespace, err)
		mu.Lock()
		defer mu.Unlock()
		holdings = append(holdings, holding)
	})
	return NewSurvey(holdings, len(members))
}

// listHeads returns, with a refusal to list all namespaces, what it has found in those that it may list.
func listHeads(ctx context.Context, client kube.Client, query Query, keepers keepers) (headSet, error) {
	heads := headSet{}
	refusal := addHeads(ctx, client, query.Namespace, heads)
	if !apierrors.IsForbidden(refusal) || query.Namespace != "" {
		return heads, refusal
	}
	namespaces := distinct.Append([]string{metav1.NamespaceDefault}, query.Fallbacks...)
	for release := range keepers {
		namespaces = distinct.Append(namespaces, release.Namespace)
	}
	for _, namespace := range namespaces {
		err := addHeads(ctx, client, namespace, heads)
		if err != nil && !apierrors.IsForbidden(err) {
			return heads, err
		}
	}
	return heads, refusal
}

// addHeads lists one namespace, or all. It adds nothing of a list that breaks off, which may lack the newest revisions.
func addHeads(ctx context.Context, client kube.Client, namespace string, heads headSet) error {
	watch := recordWatch(namespace)
	watch.Listed = heads.addAll
	_, err := client.ListOnce(ctx, watch)
	return err
}

// withListError adds to a holding the result of listing its records, or marks it as complete if err is nil. It replaces the
// text of a refusal, which names the user and so would differ between members.
func withListError(holding Holding, namespace string, err error) Holding {
	switch {
	case err == nil:
		holding.IsComplete = true
	case !apierrors.IsForbidden(err):
		holding.Errors = append(holding.Errors, "cannot look for Helm releases: "+err.Error())
	case namespace == "":
		const notice = "Secrets may not be listed in all namespaces, so Helm releases may be missing; -n NAMESPACE looks in one"
		holding.Notices = append(holding.Notices, notice)
	default:
		holding.Notices = append(holding.Notices, "Secrets may not be listed in "+namespace+", so Helm releases may be missing")
	}
	return holding
}

// keepers names the bundle that keeps each release.
type keepers map[helm.ID]string

func keepersOf(bundles []reconcile.InstalledBundle) keepers {
	found := keepers{}
	for _, bundle := range bundles {
		if bundle.Release {
			found[helm.ID{Namespace: bundle.ReleaseNamespace, Name: bundle.ReleaseName}] = bundle.Name
		}
	}
	return found
}

// withKeepers returns a copy whose instances name their bundles. With nil keepers it marks those as unknown.
func withKeepers(holding Holding, keepers keepers) Holding {
	holding.Instances = slices.Clone(holding.Instances)
	for i, instance := range holding.Instances {
		holding.Instances[i].Bundle = keepers[instance.Release]
		holding.Instances[i].IsBundleUnknown = keepers == nil
	}
	return holding
}
