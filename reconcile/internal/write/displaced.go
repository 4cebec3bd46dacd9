package write

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
)

// Displaced is an object that the plan deletes, and that has to be gone before another can be created.
type Displaced struct {
	Object *desired.Object
	Guard  Guard
}

// readUnedited returns the object, or nil if it has gone. It returns ErrStale if someone has edited it.
func (d Displaced) readUnedited(ctx context.Context, sender *Sender) (*unstructured.Unstructured, error) {
	live, err := sender.Client.Get(ctx, d.Object.Path())
	if err != nil || live == nil {
		return nil, err
	}
	if live.GetDeletionTimestamp() == nil && GuardOf(d.Object, live).ContentDigest != d.Guard.ContentDigest {
		return nil, fmt.Errorf("%s: %w", d.Object.Key, ErrStale)
	}
	return live, nil
}

// remove deletes the object unless someone has edited it, and waits until it has gone. It can be repeated.
func (d Displaced) remove(ctx context.Context, sender *Sender) error {
	for conflicts := 0; ; conflicts++ {
		live, err := d.readUnedited(ctx, sender)
		if live == nil {
			return err
		}
		guard := GuardAfterConflicts(d.Object, live, conflicts)
		if live.GetDeletionTimestamp() == nil {
			live, err = Delete{Object: d.Object}.Send(ctx, sender, guard)
			sender.Begun = sender.Begun || err == nil || kube.Uncertain(err)
		}
		if apierrors.IsConflict(err) && conflicts < MaxConflicts {
			continue
		}
		if err == nil {
			err = awaitGone(ctx, sender, d.Object, guard.UID, live)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", d.Object.Key, err)
		}
		sender.Displaced = append(sender.Displaced, d.Object.Key)
		return nil
	}
}
