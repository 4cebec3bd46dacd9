package reconcile

import (
	"fmt"
	"slices"

	"fleetdeck/internal/k8s/helm"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// This file plans the undo of a run that changed a Helm release.

// undoRelease adds the release's part of an undo to a target that already has the objects as they were before the run.
func undoRelease(target *desired.Target, revision *store.Revision, change *store.ReleaseChange) error {
	target.Bundle.Ignore = change.Ignore
	var release *desired.Release
	var err error
	switch intent := change.Intent; {
	case intent == object.Adopt:
		release, err = desired.RecordedRelease(target, change.ID, object.LetGo)
	case intent == object.LetGo:
		release, err = desired.RecordedRelease(target, change.ID, object.Keep)
	case intent.DeletesRecords():
		release, err = restoreRecord(target, change)
	case change.From > 0:
		release, err = rollBack(target, revision, change)
	case intent == object.Install && !hasAdopted(revision), intent == object.Rollback:
		release, err = desired.RecordedRelease(target, change.ID, object.Uninstall)
	default: // the objects were there before the release
		release, err = desired.RecordedRelease(target, change.ID, object.Retire)
	}
	if err != nil {
		return err
	}
	release.LetsGo = change.Adopted
	target.Release = release
	if release.Intent == object.Rollback || release.Intent == object.Uninstall {
		removeFormerObjects(target)
	}
	return nil
}

func hasAdopted(revision *store.Revision) bool {
	return slices.ContainsFunc(revision.Changes, func(change store.Change) bool { return change.Adopted })
}

// restoreRecord brings back the record that the run has deleted.
func restoreRecord(target *desired.Target, change *store.ReleaseChange) (*desired.Release, error) {
	record, err := helm.Decode(change.Record)
	if err != nil {
		return nil, fmt.Errorf("release %s, as the revision has it: %w", change.ID, err)
	}
	intent := object.Rollback
	if change.Intent == object.Retire {
		intent = object.Restore
	}
	release, _, err := desired.RollbackRelease(target, change.ID, record, intent)
	return release, err
}

// rollBack plans a rollback to the release's revision from before the run. Normally it reverts only what the run changed. If
// the release has had further revisions, the result would not match the record, so it restores all of the record's objects.
func rollBack(target *desired.Target, revision *store.Revision, change *store.ReleaseChange) (*desired.Release, error) {
	heads, err := target.Charts.Heads(change.ID)
	if err != nil {
		return nil, err
	}
	head, isKept := heads.Of(change.From)
	if !isKept {
		const gone = "release %s no longer has revision %d, which the undo would go back to; `helm history` lists those it has"
		return nil, fmt.Errorf(gone, change.ID, change.From)
	}
	record, err := target.Charts.Record(head)
	if err != nil {
		return nil, err
	}
	release, recorded, err := desired.RollbackRelease(target, change.ID, record, object.Rollback)
	if err != nil {
		return nil, err
	}
	if heads.Last().Revision <= change.From+1 || release.Intent == object.Keep {
		recorded = displacedByHooks(release, recorded, target.Objects)
	} else {
		const whole = "that is revision %d, and it has had others than the run's since; " +
			"as with helm rollback, those and later edits are lost too"
		release.Why = fmt.Sprintf(whole, change.From)
	}
	adopted := map[object.Key]store.Change{}
	for _, written := range revision.Changes {
		if written.Adopted {
			adopted[written.Key] = written
		}
	}
	for i, wanted := range recorded {
		if written, wasAdopted := adopted[wanted.Key]; wasAdopted || change.Adopted {
			recorded[i] = withoutBundle(wanted, written)
		}
	}
	others := slices.DeleteFunc(target.Objects, func(other *desired.Object) bool { return hasKey(recorded, other.Key) })
	target.Objects = slices.Concat(recorded, others)
	return release, nil
}

// displacedByHooks returns the recorded objects that the run did not change, but that a pre hook
// of the same name will replace.
func displacedByHooks(release *desired.Release, recorded, changed []*desired.Object) []*desired.Object {
	var displaced []*desired.Object
	for _, wanted := range recorded {
		isTwin := slices.ContainsFunc(release.Pre, func(hook *desired.Hook) bool { return hook.Key == wanted.Key })
		if isTwin && !hasKey(changed, wanted.Key) {
			displaced = append(displaced, wanted)
		}
	}
	return displaced
}

// withoutBundle returns an object of a record as it was before the run adopted it.
func withoutBundle(recorded *desired.Object, written store.Change) *desired.Object {
	released := recorded.WithManifest(desired.NewManifest(object.BundleLabelPath.Without(recorded.Content)))
	released.Undo = &desired.Undo{Action: written.Action, Adopted: true, Foreign: written.Foreign, IsRollback: true}
	return released
}

// removeFormerObjects adds the removal of what the release has gained since the run.
func removeFormerObjects(target *desired.Target) {
	for _, key := range target.Release.Former {
		if hasKey(target.Objects, key) || slices.Contains(target.Release.HookKeys, key) {
			continue
		}
		if removal := desired.NewRemoval(key, target.Member.Catalog, desired.NotInRevision); removal != nil {
			target.Objects = append(target.Objects, removal)
		}
	}
}

func hasKey(objects []*desired.Object, key object.Key) bool {
	return slices.ContainsFunc(objects, func(wanted *desired.Object) bool { return wanted.Key == key })
}
