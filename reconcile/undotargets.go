package reconcile

import (
	"context"
	"slices"

	"fleetdeck/fleet"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// formerState is what a revision tells of one object that its run may have changed.
type formerState struct {
	key    object.Key
	ignore []string
	undo   desired.Undo
	// item is the manifest that brings the object back. It is nil for one that the run created.
	item *desired.Item
}

// undoTargets returns a target for each revision, with the objects as they were before its run.
func undoTargets(
	ctx context.Context, member *fleet.Member, aliases []*fleet.Member, revisions []*store.Revision,
) []*desired.Target {
	charts := desired.NewCharts(ctx, member, nil)
	kinds := desired.NewKinds(member.Catalog)
	states := make([][]formerState, len(revisions))
	for i, revision := range revisions {
		for _, changes := range writtenChanges(revision) {
			state := formerStateOf(changes)
			if state.item != nil {
				kinds.Define(state.item)
			}
			states[i] = append(states[i], state)
		}
	}
	targets := make([]*desired.Target, len(revisions))
	for i, revision := range revisions {
		targets[i] = &desired.Target{
			Member:       member,
			Aliases:      aliases,
			Bundle:       &desired.Bundle{Name: revision.Location.Bundle, StateNamespace: revision.Location.Namespace},
			Objects:      formerObjects(member, states[i], kinds),
			Charts:       charts,
			Order:        revision.Order,
			WasProtected: revision.Protected,
		}
		if change := revision.ReleaseChange(); change != nil {
			targets[i].Err = undoRelease(targets[i], revision, change)
		}
	}
	desired.SharePrerequisites(targets)
	return targets
}

// writtenChanges returns, for each object, the changes that may have been written. An object that went along with
// another counts as deleted, whatever became of its own delete.
func writtenChanges(revision *store.Revision) [][]store.Change {
	isTaken := map[object.Key]bool{}
	var written []store.Change
	for _, change := range revision.Taken {
		isTaken[change.Key] = true
		if change.Object != nil {
			written = append(written, change)
		}
	}
	written = slices.Concat(written, slices.DeleteFunc(slices.Clone(revision.Changes), func(change store.Change) bool {
		isUntouched := !change.Outcome.MayHaveWritten() && !isTaken[change.Key]
		return change.Release != nil || isUntouched
	}))
	var grouped [][]store.Change
	indexOf := map[object.Key]int{}
	for _, change := range written {
		if _, known := indexOf[change.Key]; !known {
			indexOf[change.Key] = len(grouped)
			grouped = append(grouped, nil)
		}
		grouped[indexOf[change.Key]] = append(grouped[indexOf[change.Key]], change)
	}
	return grouped
}

// formerStateOf joins the changes to one object. There are two where an update went with the removal of hand edits.
func formerStateOf(changes []store.Change) formerState {
	first := changes[0]
	state := formerState{
		key:    first.Key,
		ignore: first.Ignore,
		undo:   desired.Undo{Action: first.Action, Adopted: first.Adopted, Foreign: first.Foreign},
	}
	var content map[string]any
	if whole, err := kube.Decode(first.Object); err == nil {
		state.undo.Object = whole.Object
		content = diff.Recreatable(whole.Object)
	}
	for _, change := range changes {
		if patch, err := kube.Decode(change.Patch); err == nil {
			state.undo.Patches = append(state.undo.Patches, patch.Object)
		}
		if before, err := kube.Decode(change.Before); err == nil {
			content = fields.Overlay(content, before.Object)
		}
	}
	if content != nil {
		state.item = desired.StoredItem(content, "the revision")
	}
	return state
}

func formerObjects(member *fleet.Member, states []formerState, kinds *desired.Kinds) []*desired.Object {
	var objects []*desired.Object
	for _, state := range states {
		if state.item != nil {
			wanted := kinds.Resolve(state.item)
			wanted.Ignore = state.ignore
			wanted.Undo = &state.undo
			objects = append(objects, wanted)
		} else if removal := removalOfCreated(member, state.key); removal != nil {
			objects = append(objects, removal)
		}
	}
	return objects
}

// removalOfCreated returns the removal of an object that the run created. It asks the catalog whether the kind is namespaced,
// since the revision only guessed that if the kind's CRD came with a retry.
func removalOfCreated(member *fleet.Member, key object.Key) *desired.Object {
	if versions := member.Catalog.Versions(key.GroupKind()); len(versions) > 0 && !versions[0].Namespaced {
		key.Namespace = ""
	}
	return desired.NewRemoval(key, member.Catalog, desired.CreatedByRun)
}
