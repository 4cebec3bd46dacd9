package reconcile

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
)

// handTools are the field managers of tools that people edit with. What controllers add is their business.
var handTools = []string{
	"kubectl", "kubectl-edit", "kubectl-set", "kubectl-patch", "kubectl-label", "kubectl-annotate", "kubectl-replace",
	"k9s", "dashboard", "headlamp", "node-fetch", "Mozilla",
}

// planHandEdits returns the removal of fields that a person added and the manifest
// does not mention. It is offered beside the plan, and is not pending.
func (c *comparer) planHandEdits(ctx context.Context, w *want, live *unstructured.Unstructured) (*operation, error) {
	if live == nil || w.removal != "" || live.GetDeletionTimestamp() != nil {
		return nil, nil
	}
	op := &operation{want: w, action: Update, byHand: true}
	without := live.Object
	for _, manager := range fields.Managers(live.Object) {
		if manager.Subresource != "" || !slices.Contains(handTools, manager.Name) {
			continue
		}
		paths := manager.Set.Additions(fields.Content(live.Object), func(path fields.Path) bool { return w.accountsFor(path, live) })
		for _, path := range slices.Backward(paths) { // from the end, so that indexes hold
			without = path.Without(without)
		}
		if len(paths) > 0 {
			op.notes = append(op.notes, fmt.Sprintf("added by hand with %s at %s", manager.Name, manager.Time))
		}
	}
	if len(op.notes) == 0 {
		return nil, nil
	}
	current := kube.JSON(live.Object)
	body, err := jsonmergepatch.CreateThreeWayJSONMergePatch(current, kube.JSON(without), current)
	if op.patch, err = newPatch(types.MergePatchType, body, err); err != nil {
		return nil, err
	}
	response, err := c.client.Do(ctx, op.patch.to(w)(guard{}, true))
	if err != nil {
		if _, err := rejected(w, live, err); err != nil {
			return nil, err
		}
		// It is still worth listing; approving it would meet the same refusal.
		c.remember(op, live, live)
		op.describe(live, without, differences(w, live.Object, without))
		return op, nil
	}
	after, err := kube.Decode(response.Body)
	if err != nil {
		return nil, err
	}
	c.remember(op, live, after)
	if op.describe(live, after.Object, differences(w, live.Object, after.Object)); len(op.fields) == 0 {
		return nil, nil
	}
	return op, nil
}

// accountsFor reports whether a field is ours, in the manifest, or ignored.
func (w *want) accountsFor(path fields.Path, live *unstructured.Unstructured) bool {
	if _, mentioned := path.Get(w.object.Object); mentioned || ourFields(live).Holds(live.Object, path) {
		return true
	}
	return slices.ContainsFunc(append(w.ignoredIn(live.Object), lastAppliedPath), func(ignored fields.Path) bool {
		shared := min(len(ignored), len(path))
		return ignored[:shared].String() == path[:shared].String()
	})
}
