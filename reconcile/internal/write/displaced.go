package write

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
)

// Displaced is an object that the plan deletes, and that has to be gone before another can be created.
type Displaced struct {
	Object *desired.Object
	Guard  Guard
}

// remove deletes the object unless someone has edited it, and waits until it has gone. It can be repeated.
func (d Displaced) remove(ctx context.Context, sender *Sender) error {
	for conflicts := 0; ; conflicts++ {
		live, err := sender.Client.Get(ctx, d.Object.Path())
		if err != nil || live == nil {
			return err
		}
		guard := GuardAfterConflicts(d.Object, live, conflicts)
		if live.GetDeletionTimestamp() == nil {
			if guard.ContentDigest != d.Guard.ContentDigest {
				return fmt.Errorf("%s: %w", d.Object.Key, ErrStale)
			}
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
		return nil
	}
}
