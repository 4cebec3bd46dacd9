package apply

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/observe"
)

var errOvertaken = errors.New("someone else has written the release since the plan was made; plan again")

// releaseRecords writes Helm's records of one release. Wherever it is cut off, they are in a state that Helm leaves too.
type releaseRecords struct {
	storage helm.Storage
	run     string
	// heads are those that list has found, as this run has left them.
	heads helm.Heads
	// open is the revision that is under way, or nil.
	open *helm.Record
	// mayHaveStored is true once a record has been stored, or may have been.
	mayHaveStored bool
}

func (r *releaseRecords) isUnderWay() bool { return r.open != nil }

// list reads the heads. The newest has to be the one that was planned against, or one of this run.
func (r *releaseRecords) list(ctx context.Context, planned *observe.History) error {
	var err error
	r.heads, err = r.storage.Heads(ctx)
	if err != nil {
		return fmt.Errorf("its records cannot be listed: %w", err)
	}
	last := r.heads.Last()
	if last.Metadata.ResourceVersion == planned.Last().Metadata.ResourceVersion {
		return nil
	}
	if last.Revision == 0 {
		return errOvertaken
	}
	newest, err := r.storage.Read(ctx, last)
	if err == nil && newest.Note.Run != r.run {
		return errOvertaken
	}
	return err
}

// takeOverFromHelm adds comments to the manifests of some revisions, and rewrites those that Helm 4 has applied on the
// server's side. It would go back to those in the same way, and conflict with the fields that fleetdeck owns by then.
func (r *releaseRecords) takeOverFromHelm(ctx context.Context, comments map[int]string) error {
	for _, head := range r.heads {
		record, err := r.storage.Read(ctx, head)
		if errors.Is(err, helm.ErrNotARecord) { // Helm cannot go back to it either
			continue
		}
		if err != nil {
			return err
		}
		lacksComment := !strings.HasSuffix(record.Manifest, comments[head.Revision])
		if !lacksComment && !record.IsAppliedServerSide() {
			continue
		}
		if lacksComment {
			record.Manifest += comments[head.Revision]
		}
		if err := r.replace(ctx, record); err != nil {
			return err
		}
	}
	return nil
}

// begin stores a release's new revision as pending. One that another process has left under way has failed.
func (r *releaseRecords) begin(ctx context.Context, release *desired.Release) error {
	var previous *helm.Record
	if newest := release.History.Newest; newest != nil {
		previous = newest.Record
	}
	action := release.Intent.HelmAction()
	if action == "" {
		action = helm.Rollback
	}
	record := release.Record.Begun(action, previous, time.Now())
	last := r.heads.Last()
	var err error
	if last.Revision == record.Revision { // an earlier attempt has stored it
		err = r.replace(ctx, record)
	} else {
		err = r.failIfUnderWay(ctx, last)
		if err == nil {
			err = r.create(ctx, record)
		}
	}
	if err == nil {
		r.open = record
	}
	return err
}

func (r *releaseRecords) failIfUnderWay(ctx context.Context, head helm.Head) error {
	if !head.IsUnderWay() {
		return nil
	}
	return r.setStatus(ctx, head, helm.Failed, "Left "+string(head.Status)+" by a process that has died")
}

func (r *releaseRecords) noteHookRun(hook *helm.Hook, started time.Time, succeeded bool) {
	if r.open != nil {
		r.open = r.open.WithHookRun(hook, started, succeeded)
	}
}

// end stores the last status of the revision that is under way.
func (r *releaseRecords) end(ctx context.Context, status helm.Status, description string) error {
	err := r.replace(ctx, r.open.WithStatus(status, description))
	if err == nil {
		r.open = nil
	}
	return err
}

// supersedeAndTrim follows a revision that has been deployed. It supersedes the others, and deletes the oldest.
func (r *releaseRecords) supersedeAndTrim(ctx context.Context) error {
	newest := r.heads.Last().Revision
	surplus := len(r.heads) - helm.RevisionsKept
	var faults []error
	for _, head := range r.heads {
		switch {
		case head.Revision == newest:
		case head.Status == helm.Deployed: // it is kept whatever its age, since an undo goes back to it
			faults = append(faults, r.setStatus(ctx, head, helm.Superseded, ""))
		case surplus > 0:
			surplus--
			faults = append(faults, r.storage.Delete(ctx, head))
		}
	}
	return errors.Join(faults...)
}

// storeNote says in the newest record what its manifest was found to be made of.
func (r *releaseRecords) storeNote(ctx context.Context, note helm.Note) error {
	record, err := r.storage.Read(ctx, r.heads.Last())
	if err != nil {
		return err
	}
	record.Note = note
	return r.replace(ctx, record)
}

func (r *releaseRecords) markUninstalling(ctx context.Context) error {
	if r.heads.IsInstalled() {
		return r.setStatus(ctx, r.heads.Last(), helm.Uninstalling, "Deletion in progress")
	}
	return nil
}

// deleteAll starts with the oldest, so that what is left at any time says what the release is.
func (r *releaseRecords) deleteAll(ctx context.Context) error {
	for _, head := range r.heads {
		if err := r.storage.Delete(ctx, head); err != nil {
			return fmt.Errorf("its record of revision %d cannot be deleted: %w", head.Revision, err)
		}
	}
	return nil
}

// setStatus keeps the description if it is given none.
func (r *releaseRecords) setStatus(ctx context.Context, head helm.Head, status helm.Status, description string) error {
	record, err := r.storage.Read(ctx, head)
	if err != nil {
		return fmt.Errorf("its record of revision %d cannot be read: %w", head.Revision, err)
	}
	if description == "" {
		description = record.Info.Description
	}
	return r.replace(ctx, record.WithStatus(status, description))
}

func (r *releaseRecords) create(ctx context.Context, record *helm.Record) error {
	record.Note.Run = r.run
	head, err := r.storage.Create(ctx, record, r.heads.Last())
	return r.noteStored(ctx, record, head, err)
}

func (r *releaseRecords) replace(ctx context.Context, record *helm.Record) error {
	record.Note.Run = r.run
	known, _ := r.heads.Of(record.Revision)
	head, err := r.storage.Replace(ctx, record, known)
	return r.noteStored(ctx, record, head, err)
}

// noteStored takes the answer to the write of a record. A conflict may be with this very write, if its first reply was lost.
func (r *releaseRecords) noteStored(ctx context.Context, record *helm.Record, head helm.Head, err error) error {
	isMissing := apierrors.IsNotFound(err) && len(r.heads) > 0
	if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || isMissing {
		head, err = r.findOwn(ctx, record)
	} else if err != nil {
		err = fmt.Errorf("its record of revision %d cannot be stored: %w", record.Revision, err)
	}
	r.mayHaveStored = r.mayHaveStored || err == nil || kube.Uncertain(err)
	if err == nil {
		r.heads = r.heads.With(head)
	}
	return err
}

// findOwn returns the head of a record if that is stored as this run has sent it.
func (r *releaseRecords) findOwn(ctx context.Context, record *helm.Record) (helm.Head, error) {
	heads, err := r.storage.Heads(ctx)
	if err != nil {
		return helm.Head{}, err
	}
	head, exists := heads.Of(record.Revision)
	if !exists || head.Status != record.Info.Status {
		return head, errOvertaken
	}
	stored, err := r.storage.Read(ctx, head)
	if err == nil && stored.Note.Run != r.run {
		return head, errOvertaken
	}
	return head, err
}
