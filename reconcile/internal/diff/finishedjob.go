package diff

import (
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// hasRunAndGone reports whether a missing object is a Job that was created from this manifest and has cleaned up after itself.
func hasRunAndGone(wanted *desired.Object, entry store.Entry) bool {
	if wanted.GroupKind() != object.JobKind || wanted.Undo != nil || entry.Pending {
		return false
	}
	spec, _ := wanted.Content["spec"].(map[string]any)
	return spec["ttlSecondsAfterFinished"] != nil && entry.Manifest == manifestDigest(wanted, wanted.Content)
}
