package store

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
)

// RevisionsKept is how many revisions a bundle keeps in each cluster.
const RevisionsKept = 10

// quotaWait is how long the quota controller may take to notice that Secrets have gone.
const quotaWait = 10 * time.Second

// OpenRevision is a stored revision whose run is under way.
type OpenRevision struct {
	location Location
	run      Run
	head     *corev1.Secret
}

// WriteRevision stores a revision without outcomes. It writes the first part last, so that a revision is whole if that exists.
// With an error it still returns the revision, since Discard may have parts to delete.
func WriteRevision(ctx context.Context, client kube.Client, revision *Revision) (*OpenRevision, error) {
	location := revision.Location
	run := revision.Run
	open := &OpenRevision{location: location, run: run}
	chunks := pack(kube.JSON(revision))
	for i, chunk := range slices.Backward(chunks) {
		part := &corev1.Secret{
			ObjectMeta: location.metadata("revision", fmt.Sprintf("%s.%s.%d", location.name(), run.ID, i)),
			Type:       "fleetdeck/revision",
			Data:       map[string][]byte{contentKey: chunk},
		}
		part.Labels[runLabel] = run.ID
		part.Annotations = map[string]string{
			versionAnnotation: strconv.Itoa(revision.formatVersion()),
			partAnnotation:    strconv.Itoa(i),
			partsAnnotation:   strconv.Itoa(len(chunks)),
			startedAnnotation: run.Started.Format(time.RFC3339Nano),
			userAnnotation:    run.User,
			commitAnnotation:  run.Commit,
			undoesAnnotation:  run.Undoes,
			outcomeAnnotation: string(object.Unknown),
		}
		if err := open.writePart(ctx, client, part, i); err != nil {
			return open, location.explain("store a revision", err)
		}
		open.head = part
	}
	return open, nil
}

// writePart makes room at a full quota, for this part and those that follow it.
func (r *OpenRevision) writePart(ctx context.Context, client kube.Client, part *corev1.Secret, following int) error {
	_, err := put(ctx, client, r.location.secrets(), part)
	shortfall := kube.QuotaShortfall(err)
	if shortfall > 0 && r.MakeRoom(ctx, client, shortfall+following) {
		err = UntilQuotaAllows(ctx, func() error {
			_, err := put(ctx, client, r.location.secrets(), part)
			return err
		})
	}
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// UntilQuotaAllows repeats a create for as long as a quota may take to count the room that MakeRoom has made.
func UntilQuotaAllows(ctx context.Context, create func() error) error {
	deadline := time.Now().Add(quotaWait)
	for attempt := 1; ; attempt++ {
		err := create()
		if kube.QuotaShortfall(err) == 0 || time.Now().After(deadline) {
			return err
		}
		if !async.Sleep(ctx, kube.Backoff(attempt, 50*time.Millisecond, time.Second)) {
			return err
		}
	}
}

// MakeRoom deletes the bundle's oldest revisions until count Secrets have gone, and reports whether it could.
// It spares the newest and the one that the run undoes, and deletes none unless that frees enough.
func (r *OpenRevision) MakeRoom(ctx context.Context, client kube.Client, count int) bool {
	stored, err := listRevisionSecrets(ctx, client, r.location)
	if err != nil {
		return false
	}
	others := otherRuns(stored, r.run.ID)
	var evicted []metav1.PartialObjectMetadata
	for i, run := range slices.Backward(others) {
		if i > 0 && run != r.run.Undoes && len(evicted) < count {
			evicted = append(evicted, partsOfRuns(stored, run)...)
		}
	}
	if len(evicted) < count {
		return false
	}
	r.deleteParts(ctx, client, evicted)
	return true
}

// Reopen stores outcomes before the run goes on writing, with Unknown for each change that it may yet send.
// It reports false if later runs have evicted the revision.
func (r *OpenRevision) Reopen(ctx context.Context, client kube.Client, outcomes []object.Outcome) (exists bool, err error) {
	err = r.writeOutcomes(ctx, client, outcomes, object.Unknown)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return true, r.location.explain("update its revision", err)
	}
	return true, nil
}

// Complete adds an outcome for each change, and deletes the bundle's revisions that are too old.
// A change that is pending is stored as skipped, which stays true unless the revision is reopened.
func (r *OpenRevision) Complete(ctx context.Context, client kube.Client, outcomes []object.Outcome) error {
	var stored []metav1.PartialObjectMetadata
	list := func() error {
		var err error
		stored, err = listRevisionSecrets(ctx, client, r.location)
		return err
	}
	write := func() error { return r.writeOutcomes(ctx, client, outcomes, overallOutcome(outcomes)) }
	if err := async.Both(list, write); err != nil {
		return r.location.explain("complete its revision", err)
	}
	others := otherRuns(stored, r.run.ID)
	tooOld := others[min(len(others), RevisionsKept-1):]
	r.deleteParts(ctx, client, partsOfRuns(stored, tooOld...))
	return nil
}

// Discard deletes the revision of a run that has changed nothing, so that it takes no other's place.
func (r *OpenRevision) Discard(ctx context.Context, client kube.Client) error {
	stored, err := listRevisionSecrets(ctx, client, r.location)
	if err != nil {
		return r.location.explain("complete its revision", err)
	}
	r.deleteParts(ctx, client, partsOfRuns(stored, r.run.ID))
	return nil
}

func (r *OpenRevision) deleteParts(ctx context.Context, client kube.Client, parts []metav1.PartialObjectMetadata) {
	for _, part := range parts {
		deletion := kube.Deletion{Path: r.location.secrets() + "/" + part.Name, UID: part.UID}
		_, _ = client.Do(ctx, deletion.Request()) // one that stays behind goes when it is too old
	}
}

func (r *OpenRevision) writeOutcomes(
	ctx context.Context, client kube.Client, outcomes []object.Outcome, overall object.Outcome,
) error {
	var letters []byte
	for _, outcome := range outcomes {
		if outcome == object.Pending {
			outcome = object.Skipped
		}
		letters = append(letters, outcome[0])
	}
	r.head.Data[outcomesKey] = letters
	r.head.Annotations[outcomeAnnotation] = string(overall)
	_, err := client.Do(ctx, kube.Request{
		Method:      http.MethodPut,
		Path:        r.location.secrets() + "/" + r.head.Name,
		ContentType: "application/json",
		Body:        kube.JSON(r.head),
	})
	return err
}

func overallOutcome(outcomes []object.Outcome) object.Outcome {
	if slices.ContainsFunc(outcomes, func(outcome object.Outcome) bool { return outcome != object.Done }) {
		return object.Failed
	}
	return object.Done
}

// listRevisionSecrets returns the parts of all of one bundle's revisions.
func listRevisionSecrets(ctx context.Context, client kube.Client, location Location) ([]metav1.PartialObjectMetadata, error) {
	selector := revisionSelector + "," + object.OfLabel + "=" + location.Bundle
	page, err := client.ListMetadata(ctx, location.secrets(), kube.Labelled(selector))
	return page.Items, err
}

// otherRuns names the runs, other than current, that parts belong to, the newest first.
func otherRuns(parts []metav1.PartialObjectMetadata, current string) []string {
	heads := make([]RevisionHead, len(parts))
	for i, part := range parts {
		heads[i] = headOf(part.ObjectMeta)
	}
	slices.SortFunc(heads, func(a, b RevisionHead) int { return b.Compare(a) })
	var runs []string
	for _, head := range heads {
		if head.Run.ID != current {
			runs = distinct.Append(runs, head.Run.ID)
		}
	}
	return runs
}

func partsOfRuns(parts []metav1.PartialObjectMetadata, runs ...string) []metav1.PartialObjectMetadata {
	var picked []metav1.PartialObjectMetadata
	for _, part := range parts {
		if slices.Contains(runs, part.Labels[runLabel]) {
			picked = append(picked, part)
		}
	}
	return picked
}
