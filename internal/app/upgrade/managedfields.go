package upgrade

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/lifecycle"
)

const clientSideApplier = "kubectl-client-side-apply"

// controlPlaneManagers are upgraded with the API server, so what they write never blocks that.
var controlPlaneManagers = []string{
	"api-priority-and-fairness-config-consumer-v1",
	"api-priority-and-fairness-config-producer-v1",
	"kube-apiserver",
	"kube-controller-manager",
	"kube-scheduler",
}

// listing is a kind whose objects may have been written with a version that goes away.
type listing struct {
	// Kind is the version in which to list it.
	discovery.Kind
	// firstRemoval is that of the first of its served versions to go.
	firstRemoval Version
}

// planListings leaves out the versions that the member no longer serves: no client can still be writing with those.
func planListings(catalog *discovery.Catalog, upTo Version) []listing {
	var listings []listing
	for _, kind := range catalog.Kinds() {
		removal := removalOf(kind.GroupVersionKind)
		if removal == never || removal > upTo || !kind.Can("list") {
			continue
		}
		lasting := longestLived(kind, catalog)
		i := slices.IndexFunc(listings, func(listed listing) bool { return listed.Resource == lasting.Resource })
		if i < 0 {
			listings = append(listings, listing{Kind: lasting, firstRemoval: removal})
		} else {
			listings[i].firstRemoval = min(listings[i].firstRemoval, removal)
		}
	}
	return listings
}

// longestLived returns the served version of a kind that is removed last, so that listing it is no deprecated request if
// that can be helped. It may be in another group, as for the Ingresses of extensions/v1beta1.
func longestLived(kind discovery.Kind, catalog *discovery.Catalog) discovery.Kind {
	ending, _ := lifecycle.Of(kind.GroupVersionKind)
	successor := kind.GroupKind()
	if ending.Replacement != "" {
		successor = schema.FromAPIVersionAndKind(ending.Replacement, kind.Kind).GroupKind()
	}
	best := kind
	for _, other := range slices.Concat(catalog.Versions(successor), catalog.Versions(kind.GroupKind())) {
		if other.Can("list") && removalOf(other.GroupVersionKind) > removalOf(best.GroupVersionKind) {
			best = other
		}
	}
	return best
}

// discoveryGaps tells of the API groups that are unknown on a member, if they could hold a version that goes away.
// An aggregated API that is down, such as metrics.k8s.io, does not.
func discoveryGaps(catalog *discovery.Catalog) []Gap {
	var gaps []Gap
	for _, unknown := range catalog.UnknownGroups() {
		gap := Gap{Subject: "API group " + unknown.String(), Cause: "its discovery failed", MattersFrom: never}
		for api := range lifecycle.All() {
			if unknown.Group == "*" || api.GroupVersion() == unknown {
				gap.MattersFrom = min(gap.MattersFrom, removalOf(api))
			}
		}
		if gap.MattersFrom != never {
			gaps = append(gaps, gap)
		}
	}
	return gaps
}

func readManagedFields(ctx context.Context, member *fleet.Member, listed listing, deployed deployedReleases) Reading {
	var reading Reading
	if !listed.Namespaced && !member.Manages("") { // scopeGaps tells of it
		return reading
	}
	request := kube.Request{Path: kube.Path(listed.Resource, "", ""), Accept: kube.MetadataList}
	isServed := func(api schema.GroupVersionKind) bool {
		support := member.Catalog.Support(api)
		return support == discovery.Served || support == discovery.Unknown
	}
	uses := sets.New[Use]() // all the events of one manager give the same
	err := eachListed(ctx, member, request, func(object *metav1.PartialObjectMetadata) {
		for _, use := range usesInManagedFields(listed.GroupVersionKind, &object.ObjectMeta, isServed) {
			if !deployed.accountsFor(use, object.Annotations) {
				uses.Insert(use)
			}
		}
	})
	reading.Uses = uses.UnsortedList()
	if err != nil {
		gap := newGap(listed.Resource.GroupResource().String(), err)
		gap.MattersFrom = listed.firstRemoval
		reading.Gaps = append(reading.Gaps, gap)
	}
	return reading
}

// usesInManagedFields returns a use for each manager whose last write of an object had a version that goes away.
func usesInManagedFields(
	listedAs schema.GroupVersionKind, object *metav1.ObjectMeta, isServed func(schema.GroupVersionKind) bool,
) []Use {
	newUse := func(api schema.GroupVersionKind, manager string) Use {
		use := Use{API: api, RemovedIn: removalOf(api), Evidence: InManagedFields, By: manager}
		if api.Kind != "Event" { // one client may have written thousands, and only the client matters
			use.Namespace = object.Namespace
			use.Name = object.Name
		}
		return use
	}
	var uses []Use
	for _, entry := range object.ManagedFields {
		use := newUse(schema.FromAPIVersionAndKind(entry.APIVersion, listedAs.Kind), entry.Manager)
		isCurrent := use.RemovedIn != never && isServed(use.API) && !isSuperseded(entry, object)
		if isCurrent && !slices.Contains(controlPlaneManagers, entry.Manager) {
			uses = append(uses, use)
		}
	}
	// An object whose kind has no successor is lost even if nothing says who wrote it.
	if ending, _ := lifecycle.Of(listedAs); len(object.ManagedFields) == 0 && ending.RemovedIn != "" && ending.Replacement == "" {
		uses = append(uses, newUse(listedAs, ""))
	}
	return uses
}

// isSuperseded reports whether the entry's manager has since written with another version.
// The server keeps the old entry for as long as one of its fields stays unchanged.
func isSuperseded(entry metav1.ManagedFieldsEntry, object *metav1.ObjectMeta) bool {
	if entry.Manager == clientSideApplier || entry.Manager == "kubectl-create" {
		if applied := lastAppliedVersion(object); applied != "" {
			return applied != entry.APIVersion
		}
	}
	return slices.ContainsFunc(object.ManagedFields, func(other metav1.ManagedFieldsEntry) bool {
		isSameWriter := other.Manager == entry.Manager && other.Subresource == entry.Subresource
		return isSameWriter && other.APIVersion != entry.APIVersion && entry.Time.Before(other.Time)
	})
}

// lastAppliedVersion returns the apiVersion of kubectl's last client-side apply, which the times of entries do not always tell.
// It is empty if kubectl has never written with the version in the annotation, which is then that of another client.
func lastAppliedVersion(object *metav1.ObjectMeta) string {
	var applied metav1.TypeMeta
	_ = json.Unmarshal([]byte(object.Annotations[corev1.LastAppliedConfigAnnotation]), &applied) // it may be missing
	for _, entry := range object.ManagedFields {
		if entry.Manager == clientSideApplier && entry.APIVersion == applied.APIVersion {
			return applied.APIVersion
		}
	}
	return ""
}
