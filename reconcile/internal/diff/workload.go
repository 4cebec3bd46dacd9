package diff

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// PlanWorkload plans the one object of a desired.WorkloadTarget, which the caller has read.
func PlanWorkload(ctx context.Context, target *desired.Target, live *unstructured.Unstructured) *Result {
	result := &Result{Target: target, Objects: target.Objects}
	wanted := target.Objects[0]
	if reason := whyOutOfScope(target, wanted); reason != "" {
		result.Operations = []*Operation{Blocked(wanted, reason)}
		return result
	}
	op, err := NewComparer(kube.Client{Transport: target.Member}, result, Options{}).plan(ctx, wanted, live)
	result.Err = err
	if op != nil {
		result.Operations = []*Operation{op}
	}
	return result
}

// planRestartOrScale takes a nil live for a workload that has been deleted since it was shown.
func planRestartOrScale(
	ctx context.Context, c *Comparer, wanted *desired.Object, live *unstructured.Unstructured,
) (*Operation, error) {
	switch {
	case live == nil:
		return Blocked(wanted, "has been deleted"), nil
	case live.GetDeletionTimestamp() != nil:
		return Blocked(wanted, "is being deleted"+object.FinalizerClause(live)), nil
	case wanted.Restart != nil:
		return planRestart(ctx, c.client, wanted, live)
	}
	op, after, err := planScale(ctx, c.client, wanted, live)
	if after == nil {
		return op, err
	}
	return c.takes.checkUpdate(ctx, op, live, after)
}

// withoutOwner takes the manager that writes an operation out of those that its diff names as losing a field.
func withoutOwner(shown []object.Field, manager string) {
	for i, field := range shown {
		others := slices.DeleteFunc(strings.Split(field.Owner, ", "), func(name string) bool { return name == manager })
		shown[i].Owner = strings.Join(others, ", ")
	}
}
