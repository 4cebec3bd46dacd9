package write

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// Patch changes some fields of an object with a merge patch or a strategic merge patch.
type Patch struct {
	Object *desired.Object
	Type   types.PatchType
	Body   map[string]any
}

// request leaves out the guard's UID, since another would make the patch invalid and not
// a conflict. The resource version is enough, as a patch never creates an object.
func (p Patch) request(guard Guard, dryRun bool) kube.Request {
	body := withResourceVersion(p.Body, guard.ResourceVersion)
	return patchRequest(p.Object.Address, p.Type, kube.JSON(body), dryRun)
}

// DryRun implements Strategy.
func (p Patch) DryRun() kube.Request { return p.request(Guard{}, true) }

// Send implements Strategy.
func (p Patch) Send(ctx context.Context, sender *Sender, guard Guard) (*unstructured.Unstructured, error) {
	live, err := sender.update(ctx, p.Object, guard, p.request)
	return live, p.goneAsConflict(err)
}

// goneAsConflict answers for a deleted object as an apply with its UID would.
func (p Patch) goneAsConflict(err error) error {
	if apierrors.IsNotFound(err) {
		return asConflict(p.Object.Address, err)
	}
	return err
}

// dropManagers returns the patch that removes some entries of managedFields. It changes no content.
func dropManagers(wanted *desired.Object, live *unstructured.Unstructured, drop func(fields.Manager) bool) Patch {
	var kept []any
	for _, manager := range slices.DeleteFunc(fields.Managers(live.Object), drop) {
		kept = append(kept, manager.Entry)
	}
	if len(kept) == 0 { // an empty list would mean no change
		kept = []any{map[string]any{}}
	}
	body := map[string]any{"metadata": map[string]any{"managedFields": kept}}
	return Patch{Object: wanted, Type: types.MergePatchType, Body: body}
}

// Takeover updates an object with a patch that can also remove the fields of other
// managers, which an apply cannot. It then makes fleetdeck the owner of the manifest's fields.
type Takeover struct {
	Patch   Patch
	Content map[string]any
}

// DryRun implements Strategy. It tries the patch; the requests that follow it are there to move ownership.
func (t Takeover) DryRun() kube.Request { return t.Patch.DryRun() }

// Send implements Strategy.
func (t Takeover) Send(ctx context.Context, sender *Sender, guard Guard) (*unstructured.Unstructured, error) {
	live, err := t.Patch.Send(ctx, sender, guard)
	if err != nil {
		return nil, err
	}
	live, err = t.moveOwnership(ctx, sender, live)
	return live, t.Patch.goneAsConflict(err)
}

// moveOwnership claims the manifest's fields, and then ends the claims that would keep them from ever being removed.
// The last-applied annotation goes last, so that the next plan takes up a takeover that was cut short.
func (t Takeover) moveOwnership(
	ctx context.Context, sender *Sender, live *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	wanted := t.Patch.Object
	claim := Apply{Object: wanted, Content: t.Content}
	live, err := sender.followUp(ctx, wanted, live, func(*unstructured.Unstructured) requestFunc { return claim.request })
	if err != nil {
		return nil, err
	}
	isObsolete := func(manager fields.Manager) bool {
		return object.IsClientSideApply(manager) || object.IsOurPatch(manager)
	}
	return sender.followUp(ctx, wanted, live, func(live *unstructured.Unstructured) requestFunc {
		cleanUp := dropManagers(wanted, live, isObsolete)
		cleanUp.Body = object.LastAppliedPath.With(cleanUp.Body, nil)
		return cleanUp.request
	})
}
