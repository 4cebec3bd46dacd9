package diff

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// This file has the rules for the Namespace of createNamespace, and for the crds folder of a release's chart.
// Those are created where they are missing, and otherwise left alone.

// planUnowned also returns the live object, if it exists and may be read.
// Someone who may neither read nor create it only uses it, so it is then taken to exist.
func planUnowned(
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
	op, err := planMissingUnowned(ctx, comparer, wanted)
	mayExistUnseen := err == nil && isUnreadable && op.Action == object.Blocked
	if errors.Is(err, ErrExists) || mayExistUnseen {
		return nil, nil, nil
	}
	return op, nil, err
}

func planMissingUnowned(ctx context.Context, comparer *Comparer, wanted *desired.Object) (*Operation, error) {
	target := comparer.target
	if reason := whyOutOfScope(target, wanted); reason != "" {
		return Blocked(wanted, reason), nil
	}
	if wanted.Obstacle != "" {
		return Blocked(wanted, wanted.Obstacle), nil
	}
	isNamespace := wanted.GroupKind() == object.NamespaceKind
	if isNamespace && target.Whole && target.Neighbours().SurelyWants(wanted.Key) {
		return Blocked(wanted, "is missing, and is in the manifests of a bundle that is not in this plan; apply that first"), nil
	}
	op, err := comparer.planCreate(ctx, wanted)
	if err == nil && op.Action == object.Create {
		op.Reason = "is in the chart's crds folder; as under Helm, it is never updated or pruned"
		if isNamespace {
			op.Reason = "createNamespace asks for it; it belongs to no bundle, and is never pruned"
		}
		op.uncacheable = true
	}
	return op, err
}

// outdatedCRDNotices points out a CRD that lacks something which the chart's crds folder has.
func outdatedCRDNotices(wanted *desired.Object, live *unstructured.Unstructured) []string {
	if wanted.GroupKind() != object.CRDKind {
		return nil
	}
	versionsOf := func(crd map[string]any) map[string]any {
		versions, _ := fields.Named("spec", "versions").Get(crd)
		return map[string]any{"versions": versions}
	}
	isLost := func(difference fields.Difference) bool { return !isBlank(difference.From) }
	if !slices.ContainsFunc(fields.Compare(versionsOf(wanted.Content), versionsOf(live.Object)), isLost) {
		return nil
	}
	return []string{wanted.String() + " differs from the one in the chart's crds folder, which a release never updates; " +
		"to update it, put that folder in a bundle of its own"}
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
