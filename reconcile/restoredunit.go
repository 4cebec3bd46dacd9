package reconcile

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/observe"
	"fleetdeck/reconcile/internal/planfile"
	"fleetdeck/reconcile/internal/store"
)

// restoredUnit is one unit of a saved plan with its target.
type restoredUnit struct {
	saved  planfile.Unit
	target *desired.Target
	// objects has one for each saved operation.
	objects []*desired.Object
	// secretsErr says why the Secrets among them are still masked.
	secretsErr error
	// outdated says which object that its chart read from the cluster has changed since. It is empty if none has.
	outdated string
	// writtenBy has, for each object that was written since the plan was made, a run that wrote it.
	writtenBy map[object.Key]string
	// hasTooManyRuns is true if so many runs have followed the plan that some of their revisions may have been deleted.
	hasTooManyRuns bool
}

// findLaterRuns reads the bundle's revisions to learn which objects were written since the plan was made. The live objects
// cannot tell: one that was created and then pruned looks unchanged.
func (u *restoredUnit) findLaterRuns(ctx context.Context, planned time.Time) error {
	if u.saved.Bundle == "" || len(u.target.Objects) == 0 {
		return nil
	}
	client := kube.Client{Transport: u.target.Member}
	location := diff.LocationOf(u.target.Bundle)
	later, err := store.ReadChosenRevisions(ctx, client, location.Namespace, func(head store.RevisionHead) bool {
		return head.Location == location && head.Run.Started.After(planned)
	})
	if err != nil {
		return fmt.Errorf("bundle %s: cannot tell whether the plan has been applied before: %w", location.Bundle, err)
	}
	u.hasTooManyRuns = len(later) >= store.RevisionsKept
	u.writtenBy = map[object.Key]string{}
	for _, revision := range later {
		for _, change := range revision.Changes {
			if change.Outcome == object.Done {
				u.writtenBy[change.Key] = revision.Run.ID
			}
		}
	}
	return nil
}

// checkBasis finds out whether the objects that the unit's chart read from the member have changed.
func (u *restoredUnit) checkBasis(ctx context.Context) (err error) {
	u.outdated, err = observe.WhyOutdated(ctx, kube.Client{Transport: u.target.Member}, u.saved.Basis)
	return err
}

func (u *restoredUnit) lacksValues(saved planfile.Operation, wanted *desired.Object) bool {
	return u.secretsErr != nil && needsRender(saved, wanted)
}

// compareWith returns a result with exactly the saved operations. It marks as stale those that the new plan does not repeat.
func (u *restoredUnit) compareWith(planned *diff.Result) *diff.Result {
	result := new(*planned)
	result.Objects = nil
	result.Operations = nil
	result.ObsoleteEntries = nil
	if result.Err != nil {
		return result
	}
	result.Sweep = u.saved.Sweep
	current := map[*desired.Object]*diff.Operation{}
	for _, op := range planned.Operations {
		current[op.Object] = op
	}
	for i, wanted := range u.objects {
		if wanted.Unowned && current[wanted] == nil && u.saved.Operations[i].Action == object.Create {
			continue // it exists by now, which is all that was asked
		}
		if u.saved.Operations[i].Release != nil {
			result.Operations = append(result.Operations, u.confirm(u.saved.Operations[i], wanted, planned.ReleaseOperation()))
			continue
		}
		result.Objects = append(result.Objects, wanted)
		result.Operations = append(result.Operations, u.confirm(u.saved.Operations[i], wanted, current[wanted]))
	}
	for _, address := range u.saved.Holds {
		result.Objects = append(result.Objects, &desired.Object{Address: address.Parsed()})
	}
	return result
}

// confirm returns the newly planned operation if it matches the saved one. Otherwise, or if now is nil, it returns the saved
// operation, marked as stale or blocked so that it is shown and never written.
func (u *restoredUnit) confirm(saved planfile.Operation, wanted *desired.Object, now *diff.Operation) *diff.Operation {
	looksAsSaved := now != nil && isAsSaved(now, saved) && u.outdated == ""
	if looksAsSaved && !takesMore(now, saved) && u.writtenBy[wanted.Key] == "" && !u.hasTooManyRuns {
		confirmed := *now
		confirmed.Needs |= saved.Needs
		confirmed.Reason = cmp.Or(saved.Reason, now.Reason)
		return &confirmed
	}
	op := &diff.Operation{
		Object:      wanted,
		Action:      saved.Action,
		Reason:      saved.Reason,
		Fields:      saved.Fields,
		ShownDigest: object.DigestOf(saved.Fields, saved.Object),
	}
	if wanted.Content != nil {
		op.After = diff.Masked(wanted.Content)
	}
	if saved.Release != nil { // its objects must not go without it
		op.Release = &desired.Release{ID: saved.Release.ID, Intent: saved.Release.Intent}
	}
	switch {
	case saved.Action == object.Blocked:
	case u.outdated != "":
		op.StaleBecause = u.outdated
	case u.lacksValues(saved, wanted):
		op.StaleBecause = u.secretsErr.Error()
	case now != nil && now.Action == object.Blocked:
		op.StaleBecause = now.Reason
	case !looksAsSaved:
		op.StaleBecause = "the object has changed since the plan was made"
	case takesMore(now, saved):
		op.StaleBecause = "it would take objects along that the plan did not name"
	case u.writtenBy[wanted.Key] != "":
		op.StaleBecause = "run " + u.writtenBy[wanted.Key] + " has written the object since the plan was made"
	default:
		op.StaleBecause = fmt.Sprintf("the bundle has had %d runs or more since the plan was made", store.RevisionsKept)
	}
	return op
}

// isAsSaved reports whether an operation has the saved action, live object and diff. It ignores the fields' managers.
func isAsSaved(now *diff.Operation, saved planfile.Operation) bool {
	digestOfValues := func(changed []object.Field) object.Digest {
		var values []json.RawMessage
		for _, field := range withoutGeneratedFields(changed, now.Generated) {
			values = append(values, kube.JSON(field.Path), field.From, field.To)
		}
		return object.DigestOf(values)
	}
	sameObject := now.Guard.UID == saved.UID && liveStateOf(now) == saved.Live
	if saved.Release != nil { // the unit's seal and its basis cover the rest
		return now.Action == saved.Action && now.Release.Intent == saved.Release.Intent
	}
	return now.Action == saved.Action && sameObject && digestOfValues(now.Fields) == digestOfValues(saved.Fields)
}

// takesMore reports whether an operation takes an object along that the saved one did not name.
// A plan of the first release names none, but its consent covers what a Namespace, a CRD or a claim holds.
func takesMore(now *diff.Operation, saved planfile.Operation) bool {
	if saved.Takes == nil && saved.Needs&object.AllowCascade != 0 {
		return false
	}
	return !sets.New(saved.Takes...).HasAll(now.Cascade.Notable()...)
}
