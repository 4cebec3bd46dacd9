package object

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
)

// Version tells whether two reads of an object saw the same, but for its status. The zero value stands for a missing object.
// Inventories store it in this form.
type Version struct {
	ResourceVersion string `json:"resourceVersion,omitempty"`
	// Metadata is a digest of the metadata, less what a write to the status changes. It is empty
	// for a kind without a generation, whose metadata cannot tell an edit from a status report.
	Metadata string `json:"metadata,omitempty"`
}

// VersionOf takes a whole object, or its metadata alone, or nil.
func VersionOf(live *unstructured.Unstructured) Version {
	if live == nil {
		return Version{}
	}
	version := Version{ResourceVersion: live.GetResourceVersion()}
	if live.GetGeneration() > 0 {
		content := &unstructured.Unstructured{Object: fields.Content(live.Object)} // less the annotations that count rollouts
		// The field managers count, since a few kinds, such as PriorityClass, have fields that do not raise the generation.
		version.Metadata = DigestOf(live.GetUID(), live.GetGeneration(), content.GetLabels(), content.GetAnnotations(),
			live.GetOwnerReferences(), live.GetFinalizers(), live.GetDeletionTimestamp(), ContentManagers(live)).Base64()
	}
	return version
}

// Same reports whether at most the status has been written between the two.
func (v Version) Same(other Version) bool {
	onlyStatusDiffers := v.Metadata != "" && v.Metadata == other.Metadata
	return v.ResourceVersion == other.ResourceVersion || onlyStatusDiffers
}
