package write

import (
	"context"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// replaceWait is how long a replace waits for the old object to go.
const replaceWait = time.Minute

// Delete deletes an object, and does not wait for its finalizers.
type Delete struct {
	Object *desired.Object
}

func (d Delete) request(guard Guard, dryRun bool) kube.Request {
	return kube.Deletion{Path: d.Object.Path(), UID: guard.UID, ResourceVersion: guard.ResourceVersion, DryRun: dryRun}.Request()
}

// DryRun implements Strategy. A plan does not send it, since it would take the right to delete.
func (d Delete) DryRun() kube.Request { return d.request(Guard{}, true) }

// Send implements Strategy.
func (d Delete) Send(ctx context.Context, sender *Sender, guard Guard) (*unstructured.Unstructured, error) {
	answer, err := sender.send(ctx, d.request(guard, false))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil || answer.GetKind() == "Status" {
		return nil, err
	}
	// Some kinds answer with the object even when it is gone.
	live, err := sender.Client.Get(ctx, d.Object.Path())
	if err == nil && (live == nil || live.GetUID() != guard.UID) {
		return nil, nil
	}
	return answer, nil
}

// Replace deletes an object, waits until it is gone, and creates it again.
type Replace struct {
	Create Create
}

// DryRun implements Strategy. It only validates the new object: a POST is validated
// before the server notices that the name is taken, so "already exists" means valid.
func (r Replace) DryRun() kube.Request {
	wanted := r.Create.Object
	return kube.Request{
		Method:      http.MethodPost,
		Path:        kube.Path(wanted.Resource, wanted.Namespace, ""),
		Query:       writeQuery(true),
		ContentType: "application/json",
		Body:        kube.JSON(r.Create.Content),
	}
}

// Send implements Strategy. With a sender that has begun, it goes on from where the last call ended.
func (r Replace) Send(ctx context.Context, sender *Sender, guard Guard) (*unstructured.Unstructured, error) {
	wanted := r.Create.Object
	live, err := r.deleteOld(ctx, sender, guard)
	if err != nil {
		return nil, err
	}
	deadline := time.Now().Add(replaceWait)
	for attempt := 1; live != nil && live.GetUID() == guard.UID; attempt++ {
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("it is still there%s; apply again once it is gone", object.FinalizerClause(live))
		}
		sender.OnWait(fmt.Sprintf("waiting for %s to go%s", wanted.Key, object.FinalizerClause(live)))
		async.Sleep(ctx, kube.Backoff(attempt, 100*time.Millisecond, 2*time.Second))
		live, err = sender.Client.Get(ctx, wanted.Path())
		if err != nil {
			return nil, err
		}
	}
	sender.OnWait("")
	return r.Create.Send(ctx, sender, Guard{})
}

// deleteOld returns the old object if it has not gone yet. It leaves sender.Begun set unless the delete surely has not landed.
func (r Replace) deleteOld(ctx context.Context, sender *Sender, guard Guard) (*unstructured.Unstructured, error) {
	live, err := Delete{Object: r.Create.Object}.Send(ctx, sender, guard)
	sender.Begun = sender.Begun || err == nil || kube.Uncertain(err)
	if !sender.Begun || !apierrors.IsConflict(err) {
		return live, err
	}
	// A delete that has landed makes its own repetition conflict, if a finalizer holds the object.
	live, readErr := sender.Client.Get(ctx, r.Create.Object.Path())
	switch {
	case readErr != nil:
		return nil, readErr
	case live == nil:
		return nil, nil
	case live.GetUID() != guard.UID:
		return nil, err
	case live.GetDeletionTimestamp() != nil:
		return live, nil
	}
	sender.Begun = false
	return nil, err
}
