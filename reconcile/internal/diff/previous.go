package diff

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/write"
)

// restoringManifest returns what an undo of an operation would apply: the fields that were fleetdeck's
// and those that the operation touches, with their live values. after is nil unless the operation is an update.
func restoringManifest(op *Operation, live, after *unstructured.Unstructured) map[string]any {
	content := object.OurFields(live).Extract(live.Object)
	if after == nil && len(content) == 0 {
		content = recreatable(op, live)
	}
	_, isTakeover := op.Write.(write.Takeover)
	for _, manager := range fields.Managers(live.Object) {
		takenOver := isTakeover && object.IsClientSideApply(manager)
		removed := op.RemovesHandEdits && manager.Subresource == "" && isHandTool(manager)
		if takenOver || removed {
			content = fields.Overlay(content, manager.Set.Extract(live.Object))
		}
	}
	if after != nil {
		for _, manager := range fields.Managers(after.Object) {
			if manager.Name == object.FieldManager {
				content = fields.Overlay(content, manager.Set.Extract(live.Object))
			}
		}
	}
	if isTakeover {
		content = withLeftovers(content, op.Object, op.Applied, live)
	}
	content = object.LastAppliedPath.Without(content)
	content = fields.Overlay(content, map[string]any{"metadata": map[string]any{}})
	manifest := unstructured.Unstructured{Object: fields.Content(content)} // a copy, as far as the setters reach
	manifest.SetGroupVersionKind(op.GroupVersionKind())
	manifest.SetName(op.Name)
	manifest.SetNamespace(op.Namespace)
	return manifest.Object
}

// recreatable returns the whole of an object that fleetdeck never applied, less what a server would refuse in a new one.
func recreatable(op *Operation, live *unstructured.Unstructured) map[string]any {
	content := fields.WithoutJobUID(fields.Content(live.Object))
	if op.GroupKind() == object.ServiceKind {
		return withoutAllocated(content, nil)
	}
	return content
}
