package write

import (
	"context"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// Patch changes some fields of an object with a JSON merge patch. That replaces each list whole,
// so it reaches any state, also where the items of a list share a strategic merge key.
type Patch struct {
	Object *desired.Object
	Body   map[string]any
	Owners Owners
}

// request leaves out the guard's UID, since another would make the patch invalid and not
// a conflict. The resource version is enough, as a patch never creates an object.
func (p Patch) request(guard Guard, dryRun bool) kube.Request {
	body := withResourceVersion(p.Body, guard.ResourceVersion)
	return patchRequest(p.Object.Address, types.MergePatchType, kube.JSON(body), dryRun)
}

// DryRun implements Strategy.
func (p Patch) DryRun() kube.Request { return p.request(Guard{}, true) }

// Send implements Strategy.
func (p Patch) Send(ctx context.Context, sender *Sender, guard Guard) (*unstructured.Unstructured, error) {
	live, err := sender.update(ctx, p.Object, guard, p.request)
	if apierrors.IsNotFound(err) { // answer for a deleted object as an apply with its UID would
		return nil, asConflict(p.Object.Address, err)
	}
	if err != nil {
		return nil, err
	}
	return p.Owners.move(ctx, sender, p.Object, live)
}

// Takeover updates an object with a patch that can also remove the fields of other
// managers, which an apply cannot. It then makes fleetdeck the owner of the manifest's fields.
type Takeover struct {
	Patch   Patch
	Content map[string]any
	// Former names the managers whose claims end, since they would keep fields from ever being removed.
	Former []string
}

// DryRun implements Strategy. It tries the patch, which is the only request that changes content.
func (t Takeover) DryRun() kube.Request { return t.Patch.DryRun() }

// Send implements Strategy. The apply that tells which fields are the manifest's is only a dry-run.
func (t Takeover) Send(ctx context.Context, sender *Sender, guard Guard) (*unstructured.Unstructured, error) {
	live, err := t.Patch.Send(ctx, sender, guard)
	if err != nil {
		return nil, err
	}
	sender.Begun = true
	wanted := t.Patch.Object
	applied, err := sender.send(ctx, Apply{Object: wanted, Content: t.Content}.DryRun())
	if content, hadNulls := WithoutRefusedNulls(t.Content, err); hadNulls {
		applied, err = sender.send(ctx, Apply{Object: wanted, Content: content}.DryRun())
	}
	if err != nil {
		return nil, err
	}
	sender.Receipt.Unsettled = !reflect.DeepEqual(fields.Content(applied.Object), fields.Content(live.Object))
	ours := slices.DeleteFunc(fields.Managers(applied.Object), func(manager fields.Manager) bool {
		return manager.Name != object.FieldManager || !manager.Applies
	})
	return Owners{ReleaseAll: true, Drop: t.Former, Give: ours}.move(ctx, sender, wanted, live)
}
