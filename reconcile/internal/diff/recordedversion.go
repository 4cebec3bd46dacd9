package diff

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
func withVersion(entry store.Entry, wanted *desired.Object, live *unstructured.Unstructured) store.Entry {
	entry.Version = object.Version{}
	if !mayHaveVersion(wanted) || live.GetDeletionTimestamp() != nil || entry.Manifest != manifestDigest(wanted, wanted.Content) {
		return entry
	}
	content := withIgnoredAsLive(wanted, live)
	hasMoreToShow := len(injectedAuthorities(wanted, live)) > 0 || len(additionsTo(wanted, live, entry)) > 0
	isMarked := live.GetAnnotations()[object.StateNamespaceAnnotation] != "" // what it has to say is in no manifest
	if !hasMoreToShow && !isMarked && !staysHeadless(wanted, content, live) && isUnchanged(wanted, content, live, entry) {
		entry.Version = object.VersionOf(live)
	}
	return entry
}

// newerVersion returns the version for an entry to record, if it lacks that of an unchanged object. Otherwise it is zero.
func newerVersion(entry store.Entry, wanted *desired.Object, live *unstructured.Unstructured) object.Version {
	if entry.Manifest == "" || entry.ResourceVersion == live.GetResourceVersion() || entry.Same(object.VersionOf(live)) {
		return object.Version{}
	}
	return withVersion(entry, wanted, live).Version
}

// mayHaveVersion is false where the plan of an object rests on more than its manifest and its content, and where
// the inventory has no digest of the manifest, from which a sensitive value could be guessed.
func mayHaveVersion(wanted *desired.Object) bool {
	isOrdinary := wanted.Removal == "" && wanted.Obstacle == "" && !wanted.Unowned && wanted.Hook == nil
	return isOrdinary && wanted.Content != nil && !secret.HasValues(wanted.Content)
}

// hasRecordedVersion reports whether an entry has a version, and that is for this manifest.
func hasRecordedVersion(wanted *desired.Object, entry store.Entry) bool {
	return entry.ResourceVersion != "" && mayHaveVersion(wanted) && entry.Manifest == manifestDigest(wanted, wanted.Content)
}

// judgeableByMetadata returns a test for those of some objects whose metadata is enough to show that they are unchanged.
// That of a custom resource is not enough without that of its CRD. See isOlderThanSchema.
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
func unchangedVersion(wanted *desired.Object, entry store.Entry, listed *listing) (version object.Version, unchanged bool) {
	live := listed.metadata[wanted.Key]
	if live == nil || live.UID != entry.UID || !hasRecordedVersion(wanted, entry) {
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
