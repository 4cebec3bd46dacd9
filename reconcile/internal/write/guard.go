package write

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

const (
	// MaxConflicts is how often a write is tried again on an object that keeps changing.
	MaxConflicts = 50
	// conflictsBeforeTesting is how many conflicts show that status changes too often for a resource version to be current.
	conflictsBeforeTesting = 3
)

// Guard describes the live object that a write was planned against. It is zero for a missing object.
type Guard struct {
	UID             types.UID
	ResourceVersion string
	// ContentDigest changes when someone edits the object, but not with its status, its scale or an ignored field.
	ContentDigest object.Digest
	// ExactDigest changes with anything but status.
	ExactDigest object.Digest

	// expected takes the place of ResourceVersion where that is never current. See jsonpatch.go.
	expected *unstructured.Unstructured
}

// GuardOf describes live, which may be nil.
func GuardOf(wanted *desired.Object, live *unstructured.Unstructured) Guard {
	if live == nil {
		return Guard{}
	}
	content := fields.Content(live.Object)
	compared := content
	for _, path := range append(wanted.IgnoredIn(content), fields.Named("spec", "replicas")) {
		compared = path.Without(compared)
	}
	return Guard{
		UID:             live.GetUID(),
		ResourceVersion: live.GetResourceVersion(),
		ContentDigest:   object.DigestOf(live.GetUID(), fields.Content(compared)),
		ExactDigest:     object.DigestOf(live.GetUID(), content, object.ContentManagers(live), live.GetDeletionTimestamp()),
	}
}

// GuardAfterConflicts is the guard for another try after some conflicts in which only status has changed.
func GuardAfterConflicts(wanted *desired.Object, live *unstructured.Unstructured, conflicts int) Guard {
	guard := GuardOf(wanted, live)
	if conflicts >= conflictsBeforeTesting {
		guard.ResourceVersion = ""
		guard.expected = live
	}
	return guard
}
