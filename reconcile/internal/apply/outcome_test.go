package apply

import (
	"context"
	"errors"
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/write"
)

func describeEnding(ending Ending) string { return string(ending.Outcome) + ": " + ending.Message }

func TestTheOutcomeOfAWriteThatSucceeded(t *testing.T) {
	live := &unstructured.Unstructured{}
	live.SetFinalizers([]string{"example.com/backup"})
	for _, test := range []struct {
		action   object.Action
		live     *unstructured.Unstructured
		unneeded bool
		want     string
	}{
		{object.Update, live, false, "done: "},
		{object.Update, live, true, "done: was already as planned"},
		{object.Delete, nil, false, "done: "},
		{object.Delete, nil, true, "done: was already as planned"},
		{object.Delete, live, false, "done: is being deleted, held up by finalizer example.com/backup"},
		{object.Delete, live, true, "done: is being deleted, held up by finalizer example.com/backup"},
	} {
		if got := describeEnding(endingOfSuccess(test.action, test.live, test.unneeded)); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestTheOutcomeOfAWriteThatFailed(t *testing.T) {
	refusal := apierrors.NewBadRequest("the value of a Secret")
	conflict := apierrors.NewConflict(schema.GroupResource{Resource: "secrets"}, "key", errors.New("modified"))
	const isStale = "stale: it has changed since it was shown; plan again"
	for name, test := range map[string]struct {
		failure failure
		want    string
	}{
		"refused":             {failure{err: refusal}, "failed: scrubbed"},
		"conflicts never end": {failure{err: conflict}, isStale},
		"edited":              {failure{err: fmt.Errorf("meanwhile: %w", write.ErrStale)}, isStale},
		"stopped before":      {failure{err: context.Canceled, stopped: true}, "skipped: not sent"},
		"no answer": {
			failure{err: context.DeadlineExceeded, uncertain: true},
			"unknown: sent, but not confirmed: scrubbed",
		},
		"no answer, and then a conflict": {
			failure{err: conflict, uncertain: true},
			"unknown: sent, but not confirmed: scrubbed",
		},
		"no answer to the second half of a replace": {
			failure{action: object.Replace, err: context.DeadlineExceeded, uncertain: true, begun: true},
			"unknown: may have been deleted and not created again; apply again to create it: scrubbed",
		},
		"stopped in flight": {
			failure{err: context.Canceled, uncertain: true, stopped: true},
			"unknown: stopped while it was in flight; plan again to see",
		},
		"stopped between the halves of a replace": {
			failure{action: object.Replace, err: context.Canceled, begun: true, stopped: true},
			"failed: deleted, but not created again: scrubbed",
		},
		"refused after both halves of a replace": {
			failure{action: object.Replace, err: write.ErrStale, begun: true, stored: true},
			"failed: changed as shown, but the ownership of its fields is not in order yet: scrubbed",
		},
		"edited in the middle of a takeover": {
			failure{action: object.Update, err: write.ErrStale, begun: true},
			"failed: changed as shown, but the ownership of its fields is not in order yet: scrubbed",
		},
	} {
		test.failure.message = "scrubbed"
		test.failure.whyStopped = "not sent"
		if got := describeEnding(endingOfFailure(test.failure)); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
