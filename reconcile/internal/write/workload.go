package write

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
)

// The strategies of this file each set one field of a workload, in one request, under a field manager of their own.
// So they take no other field from anyone, and an apply of the workload's bundle does not drop theirs.

// Restart sets the field that has a workload's controller replace its pods.
type Restart struct {
	Address object.Address
	Path    fields.Path
	Time    string
}

func (r Restart) request(patchType types.PatchType, body []byte, dryRun bool) kube.Request {
	request := patchRequest(r.Address, patchType, body, dryRun)
	request.Query.Set("fieldManager", object.RestartManager)
	return request
}

func (r Restart) mergeRequest(guard Guard, dryRun bool) kube.Request {
	body := withResourceVersion(r.Path.With(nil, r.Time), guard.ResourceVersion)
	return r.request(types.MergePatchType, kube.JSON(body), dryRun)
}

// DryRun implements Strategy.
func (r Restart) DryRun() kube.Request { return r.mergeRequest(Guard{}, true) }

// Send implements Strategy.
func (r Restart) Send(ctx context.Context, sender *Sender, guard Guard) (*unstructured.Unstructured, error) {
	if guard.expected == nil {
		return storePatch(ctx, sender, r.Address, r.mergeRequest(guard, false))
	}
	after := &unstructured.Unstructured{Object: r.Path.With(guard.expected.Object, r.Time)}
	patch := contentPatch(guard.expected, after)
	return storePatch(ctx, sender, r.Address, r.request(types.JSONPatchType, kube.JSON(patch), false))
}

// Scale sets the replicas through the scale subresource. The server answers it with a Scale, and not with the workload.
type Scale struct {
	Address  object.Address
	From, To int64
}

func (s Scale) request(patchType types.PatchType, body []byte, dryRun bool) kube.Request {
	request := patchRequest(s.Address, patchType, body, dryRun)
	request.Path += "/scale"
	request.Query.Set("fieldManager", object.ScaleManager)
	return request
}

func (s Scale) mergeRequest(guard Guard, dryRun bool) kube.Request {
	body := withResourceVersion(fields.Named("spec", "replicas").With(nil, s.To), guard.ResourceVersion)
	return s.request(types.MergePatchType, kube.JSON(body), dryRun)
}

// DryRun implements Strategy.
func (s Scale) DryRun() kube.Request { return s.mergeRequest(Guard{}, true) }

// Send implements Strategy.
func (s Scale) Send(ctx context.Context, sender *Sender, guard Guard) (*unstructured.Unstructured, error) {
	if guard.expected == nil {
		return storePatch(ctx, sender, s.Address, s.mergeRequest(guard, false))
	}
	var from any // a Scale leaves a count of 0 out
	if s.From != 0 {
		from = s.From
	}
	patch := []patchOp{
		{Op: "test", Path: "/metadata/uid", Value: guard.UID},
		{Op: "test", Path: "/spec/replicas", Value: from},
		{Op: "add", Path: "/spec/replicas", Value: s.To},
	}
	return storePatch(ctx, sender, s.Address, s.request(types.JSONPatchType, kube.JSON(patch), false))
}

// storePatch reports a failed test, and an object that is gone, as a conflict.
func storePatch(
	ctx context.Context, sender *Sender, address object.Address, request kube.Request,
) (*unstructured.Unstructured, error) {
	stored, err := sender.store(ctx, request)
	if apierrors.IsNotFound(err) || kube.IsFailedPatchTest(err) {
		return nil, asConflict(address, err)
	}
	return stored, err
}
