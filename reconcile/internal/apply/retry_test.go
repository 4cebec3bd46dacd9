package apply

import (
	"testing"

	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
)

// operationShowing has one field in its diff, unless change is empty.
func operationShowing(action object.Action, change string, needs object.Consent) *diff.Operation {
	op := &diff.Operation{Action: action, Needs: needs, ShownDigest: object.DigestOf(change)}
	if change != "" {
		op.Fields = []object.Field{{Path: change}}
	}
	return op
}

func TestWhatFollowsAConflict(t *testing.T) {
	create := operationShowing(object.Create, "manifest", 0)
	update := operationShowing(object.Update, "image", 0)
	otherUpdate := operationShowing(object.Update, "image and replicas", 0)
	adoption := operationShowing(object.Update, "image", object.AllowAdopt)
	record := operationShowing(object.Update, "", 0)
	onlyAdoption := operationShowing(object.Update, "", object.AllowAdopt)
	replace := operationShowing(object.Replace, "image", object.AllowReplace)
	remove := operationShowing(object.Delete, "", 0)
	blocked := operationShowing(object.Blocked, "image", 0)
	for name, test := range map[string]struct {
		found replanned
		want  decision
	}{
		"only status has changed":      {replanned{shown: update, again: update, exists: true, unedited: true}, sendAgain},
		"less consent is needed":       {replanned{shown: adoption, again: update, exists: true, unedited: true}, sendAgain},
		"a delete is still the same":   {replanned{shown: remove, again: remove, exists: true, unedited: true}, sendAgain},
		"only a record was planned":    {replanned{shown: record, again: record, exists: true, unedited: true}, sendAgain},
		"it is as planned":             {replanned{shown: update, exists: true}, alreadyDone},
		"a create lost its reply":      {replanned{shown: create, again: record, exists: true}, alreadyDone},
		"another field was edited":     {replanned{shown: update, again: update, exists: true}, stale},
		"the diff is another":          {replanned{shown: update, again: otherUpdate, exists: true, unedited: true}, stale},
		"more consent is needed":       {replanned{shown: update, again: adoption, exists: true, unedited: true}, stale},
		"another tool has created it":  {replanned{shown: create, again: onlyAdoption, exists: true}, stale},
		"it is blocked now":            {replanned{shown: update, again: blocked, exists: true, unedited: true}, stale},
		"someone deleted it":           {replanned{shown: update, again: create}, stale},
		"someone else began a replace": {replanned{shown: replace, again: create}, stale},
		"it is gone, and may stay so":  {replanned{shown: update}, stale},
		"a rule spares it now":         {replanned{shown: remove, exists: true}, stale},
	} {
		if got := test.found.decide(); got != test.want {
			t.Errorf("%s: got decision %d, want %d", name, got, test.want)
		}
	}
}
