package watch

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/reconcile/internal/object"
)

// Version tells whether two reads of an object saw the same, but for its status. The zero value stands for a missing object.
type Version struct {
	ResourceVersion string
	// metadata is zero for a kind without a generation, whose metadata cannot tell an edit from a status report.
	metadata object.Digest
}

// VersionOf takes a whole object, or its metadata alone, or nil.
func VersionOf(live *unstructured.Unstructured) Version {
	if live == nil {
		return Version{}
	}
	version := Version{ResourceVersion: live.GetResourceVersion()}
	if live.GetGeneration() > 0 {
		version.metadata = object.DigestOf(live.GetUID(), live.GetGeneration(), live.GetLabels(), live.GetAnnotations(),
			live.GetOwnerReferences(), live.GetFinalizers(), live.GetDeletionTimestamp(), object.ContentManagers(live))
	}
	return version
}

func (v Version) same(other Version) bool {
	onlyStatusDiffers := v.metadata != object.Digest{} && v.metadata == other.metadata
	return v.ResourceVersion == other.ResourceVersion || onlyStatusDiffers
}

// Changes are what the watches have reported over some time.
type Changes struct {
	// Unidentified is true if something has changed that may not be among the watched objects.
	Unidentified bool

	newest map[object.Key]Version
	// interrupted are the kinds whose watch may have missed events.
	interrupted map[schema.GroupKind]bool
}

func newChanges() Changes {
	return Changes{newest: map[object.Key]Version{}, interrupted: map[schema.GroupKind]bool{}}
}

// Outdate reports whether an object that was read at some version has to be read again.
func (c Changes) Outdate(key object.Key, read Version) bool {
	newest, reported := c.newest[key]
	return reported && !newest.same(read) || c.interrupted[key.GroupKind()]
}
