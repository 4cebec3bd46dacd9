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

// OpenRevision is a stored revision whose run is under way.
type OpenRevision struct {
	location Location
	run      string
	head     *corev1.Secret
}

// WriteRevision stores a revision without outcomes. It writes the first part last, so that a revision is whole if that exists.
func WriteRevision(ctx context.Context, client kube.Client, revision *Revision) (*OpenRevision, error) {
	location := revision.Location
	run := revision.Run
	open := &OpenRevision{location: location, run: run.ID}
	chunks := pack(kube.JSON(revision))
	for i, chunk := range slices.Backward(chunks) {
		part := &corev1.Secret{
			ObjectMeta: location.metadata("revision", fmt.Sprintf("%s.%s.%d", location.name(), run.ID, i)),
			Type:       "fleetdeck/revision",
			Data:       map[string][]byte{contentKey: chunk},
		}
		part.Labels[runLabel] = run.ID
		part.Annotations = map[string]string{
			versionAnnotation: strconv.Itoa(revisionVersion),
			partAnnotation:    strconv.Itoa(i),
			partsAnnotation:   strconv.Itoa(len(chunks)),
			startedAnnotation: run.Started.Format(time.RFC3339Nano),
			userAnnotation:    run.User,
			commitAnnotation:  run.Commit,
			undoesAnnotation:  run.Undoes,
			outcomeAnnotation: string(object.Unknown),
		}
		if _, err := put(ctx, client, location.secrets(), part); err != nil && !apierrors.IsAlreadyExists(err) {
			return nil, location.explain("store a revision", err)
		}
		open.head = part
	}
	return open, nil
}

// Complete adds an outcome for each change, and deletes the bundle's revisions that are too old.
// If nothing can have been written, it deletes this one too, and reports that it is not kept.
func (r *OpenRevision) Complete(ctx context.Context, client kube.Client, outcomes []object.Outcome) (kept bool, err error) {
	var stored kube.Page[metav1.PartialObjectMetadata]
	list := func() error {
		var err error
		selector := revisionSelector + "," + ofLabel + "=" + r.location.Bundle
		stored, err = client.ListMetadata(ctx, r.location.secrets(), kube.Labelled(selector))
		return err
	}
	if err := async.Both(list, func() error { return r.writeOutcomes(ctx, client, outcomes) }); err != nil {
		return true, r.location.explain("complete its revision", err)
	}
	kept = slices.ContainsFunc(outcomes, object.Outcome.MayHaveWritten)
	keptRuns := runsToKeep(stored.Items, r.run, kept)
	for _, secret := range stored.Items {
		if !slices.Contains(keptRuns, secret.Labels[runLabel]) {
			deletion := kube.Deletion{Path: r.location.secrets() + "/" + secret.Name, UID: secret.UID}
			_, _ = client.Do(ctx, deletion.Request()) // the next run tries again
		}
	}
	return kept, nil
}

func (r *OpenRevision) writeOutcomes(ctx context.Context, client kube.Client, outcomes []object.Outcome) error {
	overall := object.Done
	var letters []byte
	for _, outcome := range outcomes {
		letters = append(letters, outcome[0])
		if outcome != object.Done {
			overall = object.Failed
		}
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

// runsToKeep picks the newest runs among the Secrets of a bundle's revisions. The current run counts as the newest.
func runsToKeep(secrets []metav1.PartialObjectMetadata, current string, keepCurrent bool) []string {
	heads := make([]RevisionHead, len(secrets))
	for i, secret := range secrets {
		heads[i] = headOf(secret.ObjectMeta)
	}
	slices.SortFunc(heads, func(a, b RevisionHead) int { return b.Compare(a) })
	var runs []string
	if keepCurrent {
		runs = append(runs, current)
	}
	for _, head := range heads {
		if len(runs) < RevisionsKept && head.Run.ID != current {
			runs = distinct.Append(runs, head.Run.ID)
		}
	}
	return runs
}
