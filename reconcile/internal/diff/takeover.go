package diff

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/write"
)

// A server-side apply never removes a field that plain `kubectl apply` once set. So the first change to
// such an object is a takeover: kubectl's own three-way patch, after which the ownership moves. The same
// patch removes a dropped field that another manager still holds, and the fields of leftovers.go.

// formerManagers are the tools that made an object before fleetdeck took it.
// They keep their claim on each field that fleetdeck sets to the same value.
var formerManagers = []string{
	"kubectl-create", "helm", "helm-controller", "kustomize-controller", "argocd-controller", "argocd-application-controller",
}

// keepsDroppedField reports whether an apply, which turns live into after, leaves a field
// that the manifest has dropped, because a former manager or a person also holds it.
func keepsDroppedField(live, after *unstructured.Unstructured) bool {
	stillOurs := object.OurFields(after)
	dropped := object.OurFields(live).Additions(fields.Content(live.Object), func(path fields.Path) bool {
		return stillOurs.Holds(after.Object, path)
	})
	for _, manager := range fields.Managers(after.Object) {
		mayBeOverruled := slices.Contains(formerManagers, manager.Name) || isHandTool(manager) || object.IsOurPatch(manager)
		holds := func(path fields.Path) bool { return manager.Set.Holds(after.Object, path) }
		if manager.Subresource == "" && mayBeOverruled && slices.ContainsFunc(dropped, holds) {
			return true
		}
	}
	return false
}

// threeWayPatch returns the patch that gives live the content, and removes what was applied before and is not in it.
func threeWayPatch(wanted *desired.Object, content map[string]any, live *unstructured.Unstructured) (write.Patch, error) {
	appliedBefore := fields.Overlay(lastApplied(live), object.OurFields(live).Extract(live.Object))
	appliedBefore = withLeftovers(appliedBefore, wanted, content, live)
	// With the two maps present, the patch removes single keys, and not those of others too.
	emptyMaps := map[string]any{"metadata": map[string]any{"labels": map[string]any{}, "annotations": map[string]any{}}}
	original := kube.JSON(appliedBefore)
	modified := kube.JSON(fields.Overlay(content, emptyMaps))
	current := kube.JSON(live.Object)

	if !scheme.Scheme.Recognizes(wanted.GroupVersionKind()) { // the merge keys of a custom kind are not known
		body, err := jsonmergepatch.CreateThreeWayJSONMergePatch(original, modified, current)
		if err != nil {
			return write.Patch{}, err
		}
		return decodePatch(wanted, types.MergePatchType, body)
	}
	typed, err := scheme.Scheme.New(wanted.GroupVersionKind())
	if err != nil {
		return write.Patch{}, err
	}
	mergeKeys, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return write.Patch{}, err
	}
	body, err := strategicpatch.CreateThreeWayMergePatch(original, modified, current, mergeKeys, true)
	if err != nil {
		return write.Patch{}, err
	}
	return decodePatch(wanted, types.StrategicMergePatchType, body)
}

// lastApplied returns the manifest in kubectl's annotation, with a Secret's stringData as the keys of its data.
func lastApplied(live *unstructured.Unstructured) map[string]any {
	decoded, err := kube.Decode([]byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]))
	if err != nil {
		return nil // a missing or unreadable one tells of nothing to remove
	}
	applied := fields.Content(decoded.Object)
	if plain, hasPlain := applied["stringData"].(map[string]any); hasPlain && secret.Is(applied) {
		for name := range plain {
			applied = fields.Named("data", name).With(applied, "")
		}
		delete(applied, "stringData")
	}
	return applied
}

func decodePatch(wanted *desired.Object, patchType types.PatchType, body []byte) (write.Patch, error) {
	decoded, err := kube.Decode(body)
	if err != nil {
		return write.Patch{}, err
	}
	return write.Patch{Object: wanted, Type: patchType, Body: decoded.Object}, nil
}
