package reconcile

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
)

// A server-side apply never removes a field that plain `kubectl apply` once set. So
// the first change to such an object is kubectl's own three-way patch, shown by a
// dry-run and then sent as it is; the ownership moves after it. The same patch removes
// a field of ours that a former owner still has a claim on, and leftovers.

var lastAppliedPath = fields.Named("metadata", "annotations", corev1.LastAppliedConfigAnnotation)

func appliedByKubectl(live *unstructured.Unstructured) bool {
	_, annotated := lastAppliedPath.Get(live.Object)
	return annotated && slices.ContainsFunc(fields.Managers(live.Object), clientSide)
}

func clientSide(manager fields.Manager) bool {
	return !manager.Applies && manager.Subresource == "" &&
		slices.Contains([]string{"kubectl-client-side-apply", "before-first-apply", "kubectl"}, manager.Name)
}

// ourPatch is the claim that a patch of ours has made, until the ownership is put in order.
func ourPatch(manager fields.Manager) bool { return manager.Name == fieldManager && !manager.Applies }

// formerOwners are the tools that made an object before we took it. They keep their claim on fields that we set to the same value.
var formerOwners = []string{"kubectl-create", "helm", "helm-controller", "kustomize-controller", "argocd-controller", "argocd-application-controller"}

// lingers reports whether a field that has left the manifest would outlive an apply, for the sake of a former owner or a person.
func lingers(live, after *unstructured.Unstructured) bool {
	ours, others := ourFields(after), fields.Managers(after.Object)
	dropped := ourFields(live).Additions(fields.Content(live.Object), func(path fields.Path) bool { return ours.Holds(after.Object, path) })
	return slices.ContainsFunc(dropped, func(path fields.Path) bool {
		return slices.ContainsFunc(others, func(m fields.Manager) bool {
			return m.Subresource == "" && (slices.Contains(formerOwners, m.Name) || slices.Contains(handTools, m.Name) || ourPatch(m)) && m.Set.Holds(after.Object, path)
		})
	})
}

// patch is a write that is not an apply.
type patch struct {
	kind types.PatchType
	body map[string]any
}

// to leaves out the guard's UID, since another would make the patch invalid, not a conflict. The version is enough, as a patch never creates.
func (p *patch) to(w *want) writer {
	return func(g guard, dryRun bool) kube.Request {
		return patchRequest(w, p.kind, kube.JSON(guarded(p.body, guard{version: g.version})), dryRun)
	}
}

func newPatch(kind types.PatchType, body []byte, err error) (*patch, error) {
	if err != nil {
		return nil, err
	}
	decoded, err := kube.Decode(body)
	if err != nil {
		return nil, err
	}
	return &patch{kind, decoded.Object}, nil
}

func threeWayPatch(w *want, send map[string]any, live *unstructured.Unstructured) (*patch, error) {
	annotation := live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	original := map[string]any{}
	if decoded, err := kube.Decode([]byte(annotation)); err == nil { // an unreadable one tells of nothing to remove
		original = fields.Content(decoded.Object)
	}
	if plain, ok := original["stringData"].(map[string]any); ok && secret.Is(original) {
		for name := range plain {
			original = fields.Named("data", name).With(original, "")
		}
		delete(original, "stringData")
	}
	// What we applied ourselves goes too, if the manifest has dropped it.
	original = overlay(original, ourFields(live).Extract(live.Object))
	original = withLeftovers(original, w, send, live)
	// With the two maps present, the patch removes single keys and not those of others too.
	modified := overlay(send, map[string]any{"metadata": map[string]any{"labels": map[string]any{}, "annotations": map[string]any{}}})
	from, to, current := kube.JSON(original), kube.JSON(modified), kube.JSON(live.Object)
	typed, err := scheme.Scheme.New(w.gvk())
	if err != nil {
		body, err := jsonmergepatch.CreateThreeWayJSONMergePatch(from, to, current)
		return newPatch(types.MergePatchType, body, err)
	}
	meta, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return nil, err
	}
	body, err := strategicpatch.CreateThreeWayMergePatch(from, to, current, meta, true)
	return newPatch(types.StrategicMergePatchType, body, err)
}

// overlay adds the fields of extra to base.
func overlay(base, extra map[string]any) map[string]any {
	sum := make(map[string]any, len(base))
	maps.Copy(sum, base)
	for name, value := range extra {
		sum[name] = overlayValue(sum[name], value)
	}
	return sum
}

func overlayValue(base, extra any) any {
	switch base := base.(type) {
	case nil:
		return extra
	case map[string]any:
		more, _ := extra.(map[string]any)
		return overlay(base, more)
	case []any:
		more, _ := extra.([]any)
		return fields.MergeLists(base, more, overlayValue)
	}
	return base
}

func (c *comparer) planTakeover(ctx context.Context, op *operation, live *unstructured.Unstructured) (kube.Response, error) {
	var err error
	if op.patch, err = threeWayPatch(op.want, op.send, live); err != nil {
		// The manifest does not fit its type. The server's words for that are clearer, and quote less.
		if _, refusal := c.client.Do(ctx, applyRequest(op.want, op.send, guard{}, true)); refusal != nil {
			return kube.Response{}, refusal
		}
		return kube.Response{}, apierrors.NewBadRequest("its last-applied-configuration annotation cannot be merged; remove the annotation")
	}
	if _, annotated := lastAppliedPath.Get(live.Object); annotated {
		op.notes = append(op.notes, "takes over from kubectl apply, and drops its last-applied annotation")
	}
	return c.client.Do(ctx, op.patch.to(op.want)(guard{}, true))
}

// finishTakeover claims the manifest's fields, and ends the claims that would keep them from ever being removed.
// The annotation goes last, so that a takeover which is cut short is taken up again.
func (v *visit) finishTakeover(t *task, op *operation, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live, err := v.followUp(t, live, func(*unstructured.Unstructured) writer { return op.applying })
	if err != nil {
		return nil, err
	}
	return v.followUp(t, live, func(live *unstructured.Unstructured) writer {
		body := withoutManagers(live, func(m fields.Manager) bool { return clientSide(m) || ourPatch(m) })
		return (&patch{types.MergePatchType, lastAppliedPath.With(body, nil)}).to(op.want)
	})
}

// withoutManagers is the body of a merge patch that drops entries of managedFields.
func withoutManagers(live *unstructured.Unstructured, drop func(fields.Manager) bool) map[string]any {
	var kept []any
	for _, manager := range slices.DeleteFunc(fields.Managers(live.Object), drop) {
		kept = append(kept, manager.Entry)
	}
	if len(kept) == 0 { // an empty list would mean no change
		kept = []any{map[string]any{}}
	}
	return map[string]any{"metadata": map[string]any{"managedFields": kept}}
}
