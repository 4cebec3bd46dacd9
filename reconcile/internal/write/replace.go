package write

import (
	"context"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// replaceWait is how long a replace waits for the old object to go.
const replaceWait = time.Minute

// Dependent is an object that the old object of a replace owns.
type Dependent struct {
	object.Address
	UID types.UID
}

// Replace deletes an object, waits until it is gone, and creates it again.
type Replace struct {
	Create Create
	// Orphan keeps the garbage collector from the old object's dependents.
	// Dependents are those of them that are deleted all the same.
	Orphan     bool
	Dependents []Dependent
	// Displaced are deleted first, since they hold what the new object needs. With them, there may be no old object of its name.
	Displaced []Displaced
	// NeedsRoom is true if the server refuses the create until it has noticed that the deleted objects are gone.
	NeedsRoom bool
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
	if err := r.removeDisplaced(ctx, sender, guard); err != nil {
		return nil, err
	}
	if guard.UID != "" {
		live, err := r.deleteOld(ctx, sender, guard)
		if err != nil {
			return nil, err
		}
		if err := awaitGone(ctx, sender, r.Create.Object, guard.UID, live); err != nil {
			return nil, err
		}
	}
	r.deleteDependents(ctx, sender)
	if r.NeedsRoom {
		return Awaited{Strategy: r.Create, What: "room", Limit: replaceWait}.Send(ctx, sender, Guard{})
	}
	return r.Create.Send(ctx, sender, Guard{})
}

// removeDisplaced deletes none of them unless all the objects of the replace are as they were shown.
func (r Replace) removeDisplaced(ctx context.Context, sender *Sender, guard Guard) error {
	if len(r.Displaced) > 0 && !sender.Begun {
		if err := r.checkUnedited(ctx, sender, guard); err != nil {
			return err
		}
	}
	for _, displaced := range r.Displaced {
		if err := displaced.remove(ctx, sender); err != nil {
			return err
		}
	}
	return nil
}

// checkUnedited returns a conflict if the replace's own object has changed or has appeared, and ErrStale for a displaced one.
func (r Replace) checkUnedited(ctx context.Context, sender *Sender, guard Guard) error {
	own, err := sender.Client.Get(ctx, r.Create.Object.Path())
	if err != nil {
		return err
	}
	if own != nil && own.GetResourceVersion() != guard.ResourceVersion {
		return asConflict(r.Create.Object.Address, errChangedMeanwhile)
	}
	for _, displaced := range r.Displaced {
		if _, err := displaced.readUnedited(ctx, sender); err != nil {
			return err
		}
	}
	return nil
}

// awaitGone waits until a deleted object, which was last seen as live, has gone. live is nil if it has.
func awaitGone(
	ctx context.Context, sender *Sender, deleted *desired.Object, uid types.UID, live *unstructured.Unstructured,
) error {
	deadline := time.Now().Add(replaceWait)
	for attempt := 1; live != nil && live.GetUID() == uid; attempt++ {
		if time.Now().After(deadline) {
			return fmt.Errorf("it is still there%s; apply again once it is gone", object.FinalizerClause(live))
		}
		sender.OnWait(fmt.Sprintf("waiting for %s to go%s", deleted.Key, object.FinalizerClause(live)))
		async.Sleep(ctx, kube.Backoff(attempt, 100*time.Millisecond, 2*time.Second))
		var err error
		live, err = sender.Client.Get(ctx, deleted.Path())
		if err != nil {
			return err
		}
	}
	sender.OnWait("")
	return nil
}

// deleteOld returns the old object if it has not gone yet. It leaves sender.Begun set unless the delete surely has not landed.
func (r Replace) deleteOld(ctx context.Context, sender *Sender, guard Guard) (*unstructured.Unstructured, error) {
	live, err := Delete{Object: r.Create.Object, Orphan: r.Orphan}.Send(ctx, sender, guard)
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
	sender.Begun = len(r.Displaced) > 0
	return nil, err
}

// deleteDependents comes before the create, or the new object would adopt them. A failure does not hold the create back.
func (r Replace) deleteDependents(ctx context.Context, sender *Sender) {
	sender.Receipt.Orphans = nil
	for _, dependent := range r.Dependents {
		_, err := sender.Client.Do(ctx, kube.Deletion{Path: dependent.Path(), UID: dependent.UID}.Request())
		isGone := err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err)
		if !isGone {
			sender.Receipt.Orphans = append(sender.Receipt.Orphans, dependent.Key)
		}
	}
}
