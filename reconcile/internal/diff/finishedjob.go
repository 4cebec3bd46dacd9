package diff

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/filledin"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// This file tells a Job that has cleaned up after itself from one that is still to be run.

// JobDigest stands for a Job's manifest. Neither an ignored field nor a new life of its owner makes it another Job.
// Nor does another decrypted value, which could be guessed from a digest.
func JobDigest(wanted *desired.Object) string {
	return object.DigestOf(withoutIgnored(wanted, filledin.WithoutOwnerUIDs(secret.Mask(wanted.Content)))).Base64()
}

// hasRunAndGone reports whether a missing object is a Job that was run from this manifest, and need not be run again.
func hasRunAndGone(ctx context.Context, client kube.Client, wanted *desired.Object, entry store.Entry) bool {
	if !wasRunFrom(wanted, entry) {
		return false
	}
	hasRun := entry.JobState == store.JobCompleted
	switch entry.JobState {
	case store.JobNotAwaited:
		hasRun = !isGoneTooEarly(wanted, entry)
	case store.JobAwaited: // it has outlasted its run
		hasRun = kube.EndOfDeletedJob(ctx, client, wanted.Namespace, entry.UID).Completed
	}
	return hasRun && !hasLostNamespace(ctx, client, wanted, entry)
}

// wasRunByHelm is hasRunAndGone for a Job of a release's running revision that no run has created.
func wasRunByHelm(release *desired.Release, wanted *desired.Object, entry store.Entry) bool {
	isOurs := entry.Pending || wasRunFrom(wanted, entry)
	return !isOurs && object.IsSelfCleaningJob(wanted.Content) && release.HasDeployed(wanted)
}

// clockSkew is how far a server's clock may be ahead.
const clockSkew = time.Minute

// isGoneTooEarly reports whether a missing Job is younger than its TTL, and so has been deleted by someone.
func isGoneTooEarly(wanted *desired.Object, entry store.Entry) bool {
	seconds, _, _ := unstructured.NestedInt64(wanted.Content, "spec", "ttlSecondsAfterFinished")
	return time.Since(time.Unix(entry.JobCreated, 0))+clockSkew < time.Duration(seconds)*time.Second
}

// hasLostNamespace reports whether the namespace in which a Job ran has been deleted since, along with what the Job had made.
func hasLostNamespace(ctx context.Context, client kube.Client, wanted *desired.Object, entry store.Entry) bool {
	namespace, err := client.Get(ctx, kube.Path(kube.Core("namespaces"), "", wanted.Namespace))
	if err != nil { // it may be forbidden, and to run a Job twice does more harm
		return false
	}
	isNewerThanJob := namespace != nil && entry.JobCreated != 0 && namespace.GetCreationTimestamp().Unix() > entry.JobCreated
	return namespace == nil || isNewerThanJob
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
