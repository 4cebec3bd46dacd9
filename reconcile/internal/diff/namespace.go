package diff

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// This file has the rules for the Namespace of createNamespace, which is created where it is missing and otherwise left alone.

// planUnownedNamespace also returns the live Namespace, if it exists and may be read.
// Someone who may neither read nor create it works inside it, so it is then taken to exist.
func planUnownedNamespace(
	ctx context.Context, comparer *Comparer, wanted *desired.Object,
) (*Operation, *unstructured.Unstructured, error) {
	live, err := comparer.client.Get(ctx, wanted.Path())
	isUnreadable := apierrors.IsForbidden(err)
	if live != nil {
		return nil, live, nil
	}
	if err != nil && !isUnreadable {
		op, err := blockedByServer(wanted, nil, err)
		return op, nil, err
	}
	op, err := planMissingNamespace(ctx, comparer, wanted)
	if errors.Is(err, ErrExists) || err == nil && isUnreadable && op.Action == object.Blocked {
		return nil, nil, nil
	}
	return op, nil, err
}

func planMissingNamespace(ctx context.Context, comparer *Comparer, wanted *desired.Object) (*Operation, error) {
	target := comparer.target
	if reason := whyOutOfScope(target, wanted); reason != "" {
		return Blocked(wanted, reason), nil
	}
	if wanted.Obstacle != "" {
		return Blocked(wanted, wanted.Obstacle), nil
	}
	if target.Whole && target.Neighbours().SurelyWants(wanted.Key) {
		return Blocked(wanted, "is missing, and is in the manifests of a bundle that is not in this plan; apply that first"), nil
	}
	op, err := comparer.planCreate(ctx, wanted)
	if err == nil && op.Action == object.Create {
		op.Reason = "createNamespace asks for it; it belongs to no bundle, and is never pruned"
		op.uncacheable = true
	}
	return op, err
}

// keepIfCreateNamespace spares a Namespace that has left the manifests while createNamespace asks for it.
// An uninstall has releaseIfCreateNamespace in its place.
func keepIfCreateNamespace(c pruneCandidate) (string, bool) {
	if !c.target.Whole || c.Removal == desired.MarkedAbsent || c.Removal.IsUninstall() {
		return "", false
	}
	return "is the namespace of a bundle with createNamespace", isNamespaceToCreate(c)
}

func isNamespaceToCreate(c pruneCandidate) bool {
	if c.GroupKind() != object.NamespaceKind {
		return false
	}
	return c.target.CreatesNamespace(c.Name) || neighboursOf(c).CreatedNamespaces[c.Name]
}
