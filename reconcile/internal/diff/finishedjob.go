package diff

import (
	"slices"

	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// This file tells a Job that has cleaned up after itself from one that is still to be run.

// JobDigest stands for a Job's manifest. Neither an ignored field nor a new life of its owner makes it another Job.
func JobDigest(wanted *desired.Object) string {
	content := withoutOwnerUIDs(wanted.Content)
	for _, path := range slices.Backward(wanted.IgnoredIn(content)) {
		content = path.Without(content)
	}
	return object.DigestOf(content).Base64()
}

// hasRunAndGone reports whether a missing object is a Job that was run from this manifest, and need not be run again.
func hasRunAndGone(wanted *desired.Object, entry store.Entry) bool {
	return wasRunFrom(wanted, entry) && (entry.JobState == store.JobCompleted || entry.JobState == store.JobNotAwaited)
}

// wasRunFrom reports whether an entry is that of a self-cleaning Job which was created from this manifest.
func wasRunFrom(wanted *desired.Object, entry store.Entry) bool {
	switch {
	case wanted.GroupKind() != object.JobKind || wanted.Undo != nil || entry.Pending:
		return false
	case entry.Job != "":
		return entry.Job == JobDigest(wanted)
	}
	// The first release recorded nothing particular to Jobs.
	return object.IsSelfCleaningJob(wanted.Content) && entry.Manifest == manifestDigest(wanted, wanted.Content)
}
