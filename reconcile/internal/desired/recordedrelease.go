package desired

import (
	"cmp"
	"fmt"
	"slices"

	"fleetdeck/internal/k8s/helm"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/observe"
	"fleetdeck/reconcile/manifest"
)

// This file makes releases of the records in a member, without a chart's files.

// RecordedRelease asks for something that adds no revision: to keep a release, to let go of it, or to delete its records.
func RecordedRelease(target *Target, id helm.ID, intent object.Intent) (*Release, error) {
	history, err := target.Charts.History(id)
	if err != nil {
		return nil, err
	}
	release := &Release{ID: id, Intent: intent, History: history}
	if history.Newest == nil {
		if intent.DeletesRecords() {
			release.Intent = object.LetGo
		}
		return release, nil
	}
	release.Chart = history.Newest.Description.ChartName
	release.Note = history.Newest.Note
	if !intent.DeletesRecords() {
		return release, nil
	}
	head, _ := history.Of(cmp.Or(history.Current().Revision, history.Last().Revision))
	release.Record, err = target.Charts.Record(head)
	if err != nil {
		return nil, err
	}
	release.hooks = history.Newest.Hooks
	release.hookMarks = marksIn(history.Newest.Manifest)
	release.former, err = formerItems(target, id, history)
	return release.resolved(NewKinds(target.Member.Catalog)), err
}

// RollbackRelease asks for a new revision that is a copy of an earlier record, and returns the objects of that.
// intent is Rollback or Restore.
func RollbackRelease(target *Target, id helm.ID, record *helm.Record, intent object.Intent) (*Release, []*Object, error) {
	history, err := target.Charts.History(id)
	if err != nil {
		return nil, nil, err
	}
	earlier := observe.Summarise(record)
	items, err := recordedItems(target, id, earlier)
	if err != nil {
		return nil, nil, err
	}
	release := &Release{ID: id, Intent: intent, History: history, Chart: earlier.Description.ChartName, hooks: record.Hooks}
	release.hookMarks = marksIn(record.Manifest)
	release.Record = new(*record)
	release.Record.Info.RollbackRevision = record.Revision
	release.Record.Revision = max(history.Last().Revision, record.Revision) + 1
	release.Digest = object.DigestOf(earlier.ManifestDigest, earlier.Description)
	release.former, err = formerItems(target, id, history)
	if err != nil {
		return nil, nil, err
	}
	if newest := history.Newest; history.Last().Status == helm.Deployed &&
		release.Digest == object.DigestOf(newest.ManifestDigest, newest.Description) {
		release.Intent = object.Keep
	}
	kinds := NewKinds(target.Member.Catalog)
	kinds.Define(items...)
	release.defineKinds(kinds)
	objects := make([]*Object, len(items))
	for i, item := range items {
		objects[i] = kinds.Resolve(item)
		objects[i].Ignore = append(target.Bundle.ignoredPaths(objects[i].Key), alwaysIgnored(objects[i])...)
	}
	release = release.resolved(kinds)
	release.Former = slices.DeleteFunc(release.Former, func(key object.Key) bool {
		return slices.ContainsFunc(objects, func(wanted *Object) bool { return wanted.Key == key })
	})
	return release, objects, nil
}

func formerItems(target *Target, id helm.ID, history *observe.History) ([]*Item, error) {
	var all []*Item
	for _, revision := range history.Revisions() {
		items, err := recordedItems(target, id, revision)
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
	}
	return all, nil
}

func recordedItems(target *Target, id helm.ID, revision *observe.Revision) ([]*Item, error) {
	d := &draft{
		bundle: &Bundle{Name: target.Bundle.Name},
		inputs: inputs{Namespace: id.Namespace, Chart: &manifest.Chart{Name: id.Name, Release: id.Name, AsRelease: true}},
		output: &helm.Output{Manifest: revision.Manifest},
	}
	render := d.run(target.Charts.ctx, recordStages)
	if render.Err != nil {
		return nil, unreadableRecord(id, revision)
	}
	return render.Items, nil
}

// unreadableRecord gives no cause, since that could quote the record.
func unreadableRecord(id helm.ID, revision *observe.Revision) error {
	const unreadable = "release %s: the manifest of revision %d is not valid; `helm get manifest` shows it"
	return fmt.Errorf(unreadable, id, revision.Revision)
}
