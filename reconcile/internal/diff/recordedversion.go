package diff

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/fleet"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// An entry of the inventory may record a version of its object in which a plan had nothing to show. While the manifest
// is the same and the object's metadata gives that version, a plan has nothing to show again, and need not read the body.

// withVersion returns an entry with the version of live, if a plan has nothing to show for that, and otherwise without one.
// Each check that a plan makes of an unchanged object has to be made here too.
func withVersion(entry store.Entry, member *fleet.Member, wanted *desired.Object, live *unstructured.Unstructured) store.Entry {
	entry.Version = object.Version{}
	entry.Server = ""
	if !mayHaveVersion(wanted) || live.GetDeletionTimestamp() != nil || entry.Manifest != manifestDigest(wanted, wanted.Content) {
		return entry
	}
	// With this annotation, what is applied also depends on the bundle's settings. See withStateNamespace.
	if live.GetAnnotations()[object.StateNamespaceAnnotation] != "" {
		return entry
	}
	content := withIgnoredAsLive(wanted, live)
	hasMoreToShow := len(injectedAuthorities(wanted, live)) > 0 || len(additionsTo(wanted, live, entry)) > 0
	if !hasMoreToShow && !staysHeadless(wanted, content, live) && isUnchanged(wanted, content, live, entry) {
		entry.Version = object.VersionOf(live)
		entry.Server = serverOf(member, wanted)
	}
	return entry
}

// renewedEntry returns the entry of an unchanged object with its present version, or nil if the entry needs no other.
func renewedEntry(entry store.Entry, member *fleet.Member, wanted *desired.Object, live *unstructured.Unstructured) *store.Entry {
	if entry.Manifest == "" {
		return nil
	}
	// The digest of the metadata is worked out only where the resource version does not settle it.
	isRecorded := entry.ResourceVersion == live.GetResourceVersion() || entry.Same(object.VersionOf(live))
	if isRecorded && entry.Server == serverOf(member, wanted) {
		return nil
	}
	renewed := withVersion(entry, member, wanted, live)
	if renewed.ResourceVersion == "" {
		return nil
	}
	return &renewed
}

// serverOf returns the minor version of a member's Kubernetes. An upgrade may drop a field from a built-in kind, and the
// server then hides that field without giving the object a new version. It is empty for the kinds that this cannot happen to.
func serverOf(member *fleet.Member, wanted *desired.Object) string {
	kind := wanted.GroupKind()
	if object.IsCustom(kind) || kind == object.CRDKind || kind.String() == "ConfigMap" {
		return ""
	}
	major, rest, _ := strings.Cut(member.Version, ".")
	minor, _, _ := strings.Cut(rest, ".")
	return major + "." + minor
}

// mayHaveVersion is false where the plan of an object rests on more than its manifest and its content, and where
// the inventory has no digest of the manifest, from which a sensitive value could be guessed.
func mayHaveVersion(wanted *desired.Object) bool {
	isOrdinary := wanted.Removal == "" && wanted.Obstacle == "" && !wanted.Unowned && wanted.Hook == nil
	return isOrdinary && wanted.Content != nil && !secret.HasValues(wanted.Content)
}

// hasRecordedVersion reports whether an object's entry has a version, and that is for this manifest and this server.
func hasRecordedVersion(one sought) bool {
	entry := one.inventory.Entry(one.Key)
	if entry.ResourceVersion == "" || !mayHaveVersion(one.Object) {
		return false
	}
	return entry.Server == serverOf(one.target.Member, one.Object) && entry.Manifest == manifestDigest(one.Object, one.Content)
}

// judgeableByMetadata returns a test for those of some objects whose metadata could show that they are unchanged.
// A custom resource passes only if its CRD is among the objects, since isOlderThanSchema needs the CRD's metadata.
func judgeableByMetadata(objects []sought) func(sought) bool {
	crds := map[object.Key]bool{}
	for _, one := range objects {
		if one.GroupKind() == object.CRDKind {
			crds[one.Key] = true
		}
	}
	return func(one sought) bool {
		return mayHaveVersion(one.Object) && (!object.IsCustom(one.GroupKind()) || crds[one.CRD()])
	}
}

// unchangedVersion returns the version of an object whose listed metadata shows it to be as the inventory has recorded.
func unchangedVersion(wanted sought, listed *listing) (version object.Version, unchanged bool) {
	live := listed.metadata[wanted.Key]
	entry := wanted.inventory.Entry(wanted.Key)
	if live == nil || live.UID != entry.UID || !hasRecordedVersion(wanted) {
		return object.Version{}, false
	}
	if object.IsCustom(wanted.GroupKind()) && isOlderThanSchema(live, listed.metadataOf(wanted.CRD())) {
		return object.Version{}, false
	}
	if live.ResourceVersion == entry.ResourceVersion {
		return entry.Version, true
	}
	decoded, _ := kube.Decode(kube.JSON(live)) // it was encoded here
	version = object.VersionOf(decoded)
	return version, version.Same(entry.Version)
}

// isOlderThanSchema reports whether a CRD, which is nil if it is unknown, may have changed since fleetdeck wrote one
// of its resources. The server hides a field that has left the schema, and gives the resource no new version for that.
func isOlderThanSchema(resource *metav1.PartialObjectMetadata, crd metav1.Object) bool {
	if crd == nil {
		return true
	}
	if crd.GetGeneration() == 1 {
		return false
	}
	i := slices.IndexFunc(resource.ManagedFields, func(manager metav1.ManagedFieldsEntry) bool {
		return manager.Manager == object.FieldManager && manager.Time != nil
	})
	if i < 0 || len(crd.GetManagedFields()) == 0 {
		return true
	}
	written := resource.ManagedFields[i].Time
	return slices.ContainsFunc(crd.GetManagedFields(), func(manager metav1.ManagedFieldsEntry) bool {
		return manager.Subresource != "status" && !manager.Time.Before(written)
	})
}
