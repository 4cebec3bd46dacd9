package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

// mostConflicts is how often a write chases an object that keeps moving.
const mostConflicts = 50

var errStale = errors.New("it has changed since it was shown; plan again")

// write carries out one task. After a conflict it plans the object again, and
// goes on only if nobody has edited it and the diff is the one that was shown.
func (v *visit) write(t *task) (Outcome, string) {
	op, uncertain := t.operation, false
	for conflicts := 0; ; conflicts++ {
		live, err := v.send(t, op)
		uncertain = uncertain || kube.Uncertain(err)
		if (apierrors.IsConflict(err) || apierrors.IsNotFound(err) && op.patch != nil) && conflicts < mostConflicts {
			if op, live, err = v.replan(t, op, conflicts); err == nil && op != nil {
				continue
			}
		}
		if err != nil {
			return v.judge(t, err, uncertain)
		}
		if live != nil {
			var sent map[string]any
			if op != nil {
				sent = op.send
			}
			t.written = &written{entry: entryOf(t.want, sent, live), content: guardOf(t.want, live).content}
		}
		switch err := v.establish(t, live); {
		case err != nil:
			return Failed, err.Error()
		case t.action == Delete && live != nil:
			return Done, "is being deleted" + heldBy(live)
		case op == nil && !uncertain:
			return Done, "was already as planned"
		}
		return Done, ""
	}
}

func (v *visit) judge(t *task, err error, uncertain bool) (Outcome, string) {
	message := scrub(err.Error(), t.want, nil)
	stopped := errors.Is(err, context.Canceled) || v.run.ctx.Err() != nil && !kube.Answered(err)
	if !kube.Answered(err) && !errors.Is(err, errStale) && !t.touched {
		v.giveUp(err)
	}
	switch {
	case uncertain && stopped:
		return Unknown, "stopped while it was in flight; plan again to see"
	case uncertain:
		return Unknown, "sent, but not confirmed: " + message
	case t.touched && t.action == Replace:
		return Failed, "deleted, but not created again: " + message
	case t.touched:
		return Failed, "changed as shown, but the ownership of its fields is not in order yet: " + message
	case stopped:
		return Skipped, v.whyStopped()
	case errors.Is(err, errStale), apierrors.IsConflict(err):
		return Stale, errStale.Error()
	}
	return Failed, message
}

// replan returns the operation to try next, or none if the object needs nothing any more.
func (v *visit) replan(t *task, op *operation, conflicts int) (*operation, *unstructured.Unstructured, error) {
	live, err := v.client.Get(v.ctx, op.path())
	if err != nil {
		return nil, nil, err
	}
	// Where only status moves, a dry-run between each read and write would lose the race for ever.
	if now := chasing(op.want, live, conflicts); conflicts > 0 && live != nil && now.exact == op.guard.exact {
		again := *op
		again.guard = now
		return &again, live, nil
	}
	if t.action == Delete && (live == nil || live.GetUID() == t.guard.uid && live.GetDeletionTimestamp() != nil) {
		return nil, live, nil
	}
	c := &comparer{client: v.client, unit: t.unit, options: &v.run.engine.options}
	plan := c.compare
	if t.byHand {
		plan = c.planHandEdits
	}
	again, err := plan(v.ctx, op.want, live)
	switch {
	case errors.Is(err, errExists), err == nil && again == nil && (t.action == Delete || live == nil):
		return nil, nil, errStale
	case err != nil || again == nil:
		return nil, live, err
	case again.action == Update && len(again.fields) == 0 && again.needs&^t.needs == 0 && again.change != t.change:
		return nil, live, nil // only the record is missing, as after a reply that was lost
	case t.touched && t.action == Replace && again.action == Create:
		return again, nil, nil
	case again.action != t.action || again.change != t.change || again.needs&^t.needs != 0 || !v.unedited(t, again.guard.content):
		return nil, nil, errStale
	}
	return again, live, nil
}

// unedited reports whether an object is as it was shown, or as an earlier task of this visit left it.
func (v *visit) unedited(t *task, content digest) bool {
	return content == t.guard.content || t.byHand && slices.ContainsFunc(v.tasks, func(other *task) bool {
		return other.key == t.key && !other.byHand && other.written != nil && other.written.content == content
	})
}

// send returns the object as it is after the write, or nil if it is gone.
func (v *visit) send(t *task, op *operation) (*unstructured.Unstructured, error) {
	switch {
	case op.action == Create:
		return v.create(op)
	case op.action == Delete:
		return v.remove(op)
	case op.action == Replace:
		return v.replace(t, op)
	case op.patch == nil:
		live, err := v.change(t, op.guard, op.applying)
		if err != nil || !op.releases() || !op.undoing.Foreign {
			return live, err
		}
		t.touched = true
		return v.release(t, live)
	}
	live, err := v.change(t, op.guard, op.patch.to(op.want))
	if err != nil || op.byHand {
		return live, err
	}
	t.touched = true
	return v.finishTakeover(t, op, live)
}

// writer makes the request of a write, or of its dry-run.
type writer func(g guard, dryRun bool) kube.Request

func (op *operation) applying(g guard, dryRun bool) kube.Request {
	return applyRequest(op.want, op.send, g, dryRun)
}

// followUp sends a write that belongs to one which is done.
func (v *visit) followUp(t *task, live *unstructured.Unstructured, write func(live *unstructured.Unstructured) writer) (*unstructured.Unstructured, error) {
	return v.whileUnedited(t, live, func(live *unstructured.Unstructured, conflicts int) (*unstructured.Unstructured, error) {
		return v.change(t, chasing(t.want, live, conflicts), write(live))
	})
}

// whileUnedited tries again after a conflict, as long as only status moves in between.
func (v *visit) whileUnedited(t *task, live *unstructured.Unstructured, try func(live *unstructured.Unstructured, conflicts int) (*unstructured.Unstructured, error)) (*unstructured.Unstructured, error) {
	content := func(object *unstructured.Unstructured) digest {
		return guardOf(t.want, &unstructured.Unstructured{Object: lastAppliedPath.Without(object.Object)}).content
	}
	for expected, conflicts := content(live), 0; ; conflicts++ {
		after, err := try(live, conflicts)
		if !apierrors.IsConflict(err) {
			return after, err
		}
		if live, err = v.client.Get(v.ctx, t.path()); err != nil {
			return nil, err
		}
		if live == nil || content(live) != expected || conflicts == mostConflicts {
			return nil, fmt.Errorf("it was changed by someone else meanwhile: %w", errStale)
		}
	}
}

func (v *visit) remove(op *operation) (*unstructured.Unstructured, error) {
	answer, err := v.object(deleteRequest(op.path(), op.guard))
	if apierrors.IsNotFound(err) || err == nil && answer.GetKind() == "Status" {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	// Some kinds answer with the object even when it is gone.
	if live, err := v.client.Get(v.ctx, op.path()); err == nil && (live == nil || live.GetUID() != op.guard.uid) {
		return nil, nil
	}
	return answer, nil
}

func (v *visit) object(request kube.Request) (*unstructured.Unstructured, error) {
	response, err := v.client.Do(v.ctx, request)
	if err != nil {
		return nil, err
	}
	return kube.Decode(response.Body)
}

// create uses apply, not POST, or later applies would conflict with our own first write.
func (v *visit) create(op *operation) (*unstructured.Unstructured, error) {
	for attempt := 1; ; attempt++ {
		live, err := v.object(applyRequest(op.want, op.send, guard{version: onlyCreate}, false))
		// Each of several API servers learns of a new CRD in its own time.
		if !op.awaitsCRD || !apierrors.IsNotFound(err) || attempt == 6 || !async.Sleep(v.ctx, kube.Backoff(attempt, 100*time.Millisecond, 2*time.Second)) {
			return live, err
		}
	}
}

// establish waits until a CRD that was written is served.
func (v *visit) establish(t *task, live *unstructured.Unstructured) error {
	if t.groupKind() != crdKind || t.action == Delete || live == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(v.ctx, time.Minute)
	defer cancel()
	for attempt := 1; live != nil; attempt++ {
		if kube.Condition(live, "Established").Status == "True" {
			return nil
		}
		if names := kube.Condition(live, "NamesAccepted"); names.Status == "False" {
			return fmt.Errorf("written, but not established: %s", names.Message)
		}
		async.Sleep(ctx, kube.Backoff(attempt, 20*time.Millisecond, time.Second))
		var err error
		if live, err = v.client.Get(ctx, t.path()); v.run.ctx.Err() != nil {
			return nil // the write itself is done, and nothing follows it
		} else if err != nil {
			return fmt.Errorf("written, but not seen to be established: %w", err)
		}
	}
	return errors.New("written, and then deleted by someone else")
}
