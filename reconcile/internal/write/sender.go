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
	// Displaced are the other objects that a replace has deleted to make room.
	Displaced []object.Key
	Receipt   Receipt
}

// Receipt is what a write has found out on its way.
type Receipt struct {
	// Stored is the server's answer to the one request that changes the object's content.
	Stored *unstructured.Unstructured
	// Unsettled is true if applying the manifest would change the object again.
	Unsettled bool
	// Orphans are the dependents that a replace was to delete, and could not.
	Orphans []object.Key
}

var errChangedMeanwhile = fmt.Errorf("it was changed by someone else meanwhile: %w", ErrStale)

// send returns the object that the server answers with.
func (s *Sender) send(ctx context.Context, request kube.Request) (*unstructured.Unstructured, error) {
	response, err := s.Client.Do(ctx, request)
	if err != nil {
		return nil, err
	}
	return kube.Decode(response.Body)
}

// store sends the request that changes the object's content.
func (s *Sender) store(ctx context.Context, request kube.Request) (*unstructured.Unstructured, error) {
	live, err := s.send(ctx, request)
	s.Receipt.Stored = live
	return live, err
}

// update sends one request to an object that exists, under a guard.
func (s *Sender) update(
	ctx context.Context, wanted *desired.Object, guard Guard, request requestFunc,
) (*unstructured.Unstructured, error) {
	if guard.expected == nil {
		return s.store(ctx, request(guard, false))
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
	s.Receipt.Stored = live
	return s.storeManagers(ctx, wanted, live, after)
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

// storeManagers gives live the managedFields of after.
// It tries again after each conflict, as long as nobody has edited the object.
func (s *Sender) storeManagers(
	ctx context.Context, wanted *desired.Object, live, after *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	expected := GuardOf(wanted, live).ContentDigest
	for conflicts := 0; ; conflicts++ {
		stored, err := s.sendJSONPatch(ctx, wanted, ownershipPatch(live, object.ContentManagers(after)))
		if !apierrors.IsConflict(err) {
			return stored, err
		}
		live, err = s.Client.Get(ctx, wanted.Path())
		if err != nil {
			return nil, err
		}
		if GuardOf(wanted, live).ContentDigest != expected || conflicts == MaxConflicts {
			return nil, errChangedMeanwhile
		}
	}
}
