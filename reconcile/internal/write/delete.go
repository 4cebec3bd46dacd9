package write

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
)

// Delete deletes an object, and does not wait for its finalizers.
type Delete struct {
	Object *desired.Object
	// Orphan keeps its dependents.
	Orphan bool
}

func (d Delete) request(guard Guard, dryRun bool) kube.Request {
	deletion := kube.Deletion{
		Path:            d.Object.Path(),
		UID:             guard.UID,
		ResourceVersion: guard.ResourceVersion,
		DryRun:          dryRun,
		Orphan:          d.Orphan,
	}
	return deletion.Request()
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
