// Package write has a strategy for each kind of write to one object. A strategy builds its dry-run and
// its real request from the same code, so that what a plan shows is what a run sends. One request of
// each changes content. Replace has no dry-run of its delete and its create together, so the create is tried apart.
package write

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
)

// Strategy is one way to write one object. It is a value: planning chooses it, and a run may send it more than once.
type Strategy interface {
	// DryRun returns the request with which the server tries the write, and stores nothing.
	DryRun() kube.Request
	// Send carries the write out if the live object still meets the guard, and otherwise returns
	// a conflict. It returns the object as it is afterwards, or nil if it is gone.
	Send(ctx context.Context, sender *Sender, guard Guard) (*unstructured.Unstructured, error)
}

// ErrStale says that an object is no longer as it was when its change was shown.
var ErrStale = errors.New("it has changed since it was shown; plan again")

// A requestFunc makes the request that changes an object that exists, or the dry-run of it.
type requestFunc func(guard Guard, dryRun bool) kube.Request

func writeQuery(dryRun bool) url.Values {
	query := url.Values{"fieldManager": {object.FieldManager}, "fieldValidation": {"Strict"}}
	if dryRun {
		query.Set("dryRun", "All")
	}
	return query
}

func patchRequest(address object.Address, patchType types.PatchType, body []byte, dryRun bool) kube.Request {
	return kube.Request{
		Method:      http.MethodPatch,
		Path:        address.Path(),
		Query:       writeQuery(dryRun),
		ContentType: string(patchType),
		Body:        body,
	}
}

// applyRequest forces ownership, since the diff has named each manager that loses a field.
func applyRequest(address object.Address, content map[string]any, guard Guard, dryRun bool) kube.Request {
	content = withResourceVersion(content, guard.ResourceVersion)
	if guard.UID != "" { // with the version alone, a deleted object would be created again
		content = fields.Named("metadata", "uid").With(content, string(guard.UID))
	}
	request := patchRequest(address, types.ApplyPatchType, kube.JSON(content), dryRun)
	request.Query.Set("force", "true")
	return request
}

func withResourceVersion(content map[string]any, version string) map[string]any {
	if version == "" {
		return content
	}
	return fields.Named("metadata", "resourceVersion").With(content, version)
}

// asConflict makes a conflict of an error that means the same: the object is not as the guard has it.
func asConflict(address object.Address, err error) error {
	return fmt.Errorf("%w: %w", apierrors.NewConflict(address.Resource.GroupResource(), address.Name, ErrStale), err)
}
