package write

import (
	"context"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// Sender sends the requests of one object's write.
type Sender struct {
	Client kube.Client
	// OnWait is told what the write waits for, and "" when the wait is over.
	OnWait func(text string)
	// Begun becomes true once the first of several requests has been carried out. An error after that leaves the write half done.
	Begun bool
	// Stored is the server's answer to the one request that changes the object's content.
	Stored *unstructured.Unstructured
}

// send returns the object that the server answers with.
func (s *Sender) send(ctx context.Context, request kube.Request) (*unstructured.Unstructured, error) {
	response, err := s.Client.Do(ctx, request)
	if err != nil {
		return nil, err
	}
	return kube.Decode(response.Body)
}

// update sends one request to an object that exists, under a guard.
func (s *Sender) update(
	ctx context.Context, wanted *desired.Object, guard Guard, request requestFunc,
) (*unstructured.Unstructured, error) {
	if guard.expected == nil {
		return s.send(ctx, request(guard, false))
	}
	after, err := s.send(ctx, request(Guard{}, true))
	if err != nil {
		return nil, err
	}
	live, err := s.storeContent(ctx, wanted, guard.expected, after)
	if err != nil {
		return nil, err
	}
	s.Begun = true
	attempt := func(live *unstructured.Unstructured, _ int) (*unstructured.Unstructured, error) {
		return s.sendJSONPatch(ctx, wanted, ownershipPatch(live, after))
	}
	return s.retryWhileUnedited(ctx, wanted, live, attempt)
}

// storeContent gives an object the content of after, if it still has that of before.
func (s *Sender) storeContent(
	ctx context.Context, wanted *desired.Object, before, after *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	live, err := s.sendJSONPatch(ctx, wanted, contentPatch(before, after))
	if !kube.Uncertain(err) || !apierrors.IsConflict(err) {
		return live, err
	}
	// The tests also fail if the patch has landed, and was sent again because its reply was lost.
	now, _ := s.Client.Get(ctx, wanted.Path()) // without an answer, the conflict stands
	sameObject := now != nil && now.GetUID() == before.GetUID()
	if sameObject && reflect.DeepEqual(fields.Content(now.Object), fields.Content(after.Object)) {
		return now, nil
	}
	return nil, err
}

// sendJSONPatch reports a failed test, and an object that is gone, as a conflict.
func (s *Sender) sendJSONPatch(ctx context.Context, wanted *desired.Object, patch []patchOp) (*unstructured.Unstructured, error) {
	live, err := s.send(ctx, patchRequest(wanted.Address, types.JSONPatchType, kube.JSON(patch), false))
	if apierrors.IsNotFound(err) || kube.IsFailedPatchTest(err) {
		return nil, asConflict(wanted.Address, err)
	}
	return live, err
}

// followUp sends a further request of a write that has begun. requestFor builds it from the newest state of the object.
func (s *Sender) followUp(
	ctx context.Context, wanted *desired.Object, live *unstructured.Unstructured,
	requestFor func(live *unstructured.Unstructured) requestFunc,
) (*unstructured.Unstructured, error) {
	s.Begun = true
	attempt := func(live *unstructured.Unstructured, conflicts int) (*unstructured.Unstructured, error) {
		return s.update(ctx, wanted, GuardAfterConflicts(wanted, live, conflicts), requestFor(live))
	}
	return s.retryWhileUnedited(ctx, wanted, live, attempt)
}

// retryWhileUnedited makes another attempt after each conflict, as long as nobody has edited the object.
func (s *Sender) retryWhileUnedited(
	ctx context.Context, wanted *desired.Object, live *unstructured.Unstructured,
	attempt func(live *unstructured.Unstructured, conflicts int) (*unstructured.Unstructured, error),
) (*unstructured.Unstructured, error) {
	contentOf := func(state *unstructured.Unstructured) object.Digest {
		return GuardOf(wanted, &unstructured.Unstructured{Object: object.LastAppliedPath.Without(state.Object)}).ContentDigest
	}
	expected := contentOf(live)
	for conflicts := 0; ; conflicts++ {
		after, err := attempt(live, conflicts)
		if !apierrors.IsConflict(err) {
			return after, err
		}
		live, err = s.Client.Get(ctx, wanted.Path())
		if err != nil {
			return nil, err
		}
		if live == nil || contentOf(live) != expected || conflicts == MaxConflicts {
			return nil, fmt.Errorf("it was changed by someone else meanwhile: %w", ErrStale)
		}
	}
}
