package diff

import (
	"context"

	"fleetdeck/discovery"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/write"
)

// Survey lists the objects of one member, to find what a delete takes along.
type Survey struct {
	client  kube.Client
	catalog *discovery.Catalog
}

// NewSurvey sends no request until it is asked for objects.
func NewSurvey(client kube.Client, catalog *discovery.Catalog) *Survey {
	return &Survey{client: client, catalog: catalog}
}

// ConfirmTakes returns the operation to send, or write.ErrStale if it would now take more with it than was shown.
func ConfirmTakes(ctx context.Context, survey *Survey, _ *Result, op *Operation) (*Operation, error) {
	if op.Cascade == nil || op.GroupKind() != object.NamespaceKind {
		return op, nil
	}
	if countObjects(ctx, survey.client, collectionsInNamespace(survey.catalog, op.Name)).most > op.Cascade.most {
		return nil, write.ErrStale
	}
	return op, nil
}
