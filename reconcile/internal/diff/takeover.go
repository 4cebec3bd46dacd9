package diff

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/write"
)

// A server-side apply never removes a field that another manager holds. Where that manager applied the object
// before fleetdeck did, the update is a takeover: the state to reach is worked out here, and sent as one patch.
// A takeover also removes a dropped field that a person holds too, and the fields of leftovers.go.

// deploymentTools are the field managers of the tools that apply whole manifests.
var deploymentTools = []string{
	"helm", "helm-controller", "kustomize-controller", "argocd-controller", "argocd-application-controller",
}

// formerTools returns the managers whose fields give way to the manifest. An undo takes nothing from another tool.
func formerTools(wanted *desired.Object, live *unstructured.Unstructured) []fields.Manager {
	appliedByKubectl := object.AppliedByKubectl(live)
	return slices.DeleteFunc(fields.Managers(live.Object), func(manager fields.Manager) bool {
		switch {
		case manager.Name == object.FieldManager || manager.Subresource != "":
			return true
		case object.IsClientSideApply(manager):
			return !appliedByKubectl || !object.IsOnlyClientSideApply(manager)
		}
		return wanted.Undo != nil || !isDeploymentTool(manager, live)
	})
}

// isDeploymentTool knows a tool by its name or, since that can be set, by the mark that it has put on the object.
func isDeploymentTool(manager fields.Manager, live *unstructured.Unstructured) bool {
	if slices.Contains(deploymentTools, manager.Name) {
		return true
	}
	return !isHandTool(manager) && slices.ContainsFunc(toolMarksOn(live), func(mark toolMark) bool {
		return manager.Set.Holds(live.Object, mark.path)
	})
}

// mayBeOverruled reports whether a field that the manifest drops goes even though a manager holds it too.
func mayBeOverruled(manager fields.Manager, live *unstructured.Unstructured) bool {
	givesWay := madeTheObject(manager, live) || isHandTool(manager) || manager.Name == object.FieldManager
	return manager.Subresource == "" && givesWay
}

// madeTheObject reports whether a manager stands for a tool that writes whole manifests.
func madeTheObject(manager fields.Manager, live *unstructured.Unstructured) bool {
	return manager.Name == "kubectl-create" || object.IsClientSideApply(manager) || isDeploymentTool(manager, live)
}

// hasFormerOwner reports whether an object has yet to be taken over.
func hasFormerOwner(wanted *desired.Object, live *unstructured.Unstructured) bool {
	return object.AppliedByKubectl(live) || len(formerTools(wanted, live)) > 0
}

// needsTakeover reports whether applying content to live would leave fields behind.
// applied is the dry-run of that apply, or nil if it was refused.
func needsTakeover(wanted *desired.Object, content map[string]any, live, applied *unstructured.Unstructured) bool {
	wasCutShort := slices.ContainsFunc(fields.Managers(live.Object), object.IsOurPatch)
	if hasFormerOwner(wanted, live) || wasCutShort || len(leftovers(wanted, content, live)) > 0 {
		return true
	}
	if applied == nil {
		return false
	}
	return keepsDroppedField(live, applied) || losesEmptiedMapping(content, live, applied) ||
		keepsOtherOrder(wanted.GroupKind().String(), content, applied.Object)
}

// losesEmptiedMapping reports whether an apply that takes the last key from a mapping leaves null, where the manifest has {}.
func losesEmptiedMapping(content map[string]any, live, after *unstructured.Unstructured) bool {
	isEmptyMapping := func(value any) bool {
		mapping, isMapping := value.(map[string]any)
		return isMapping && len(mapping) == 0
	}
	return slices.ContainsFunc(fields.Find(content, isEmptyMapping), func(path fields.Path) bool {
		was, _ := path.Get(live.Object)
		is, _ := path.Get(after.Object)
		return was != nil && is == nil
	})
}

// keepsDroppedField reports whether an apply, which turns live into after, leaves a field
// that the manifest has dropped, because a manager that may be overruled also holds it.
func keepsDroppedField(live, after *unstructured.Unstructured) bool {
	stillOurs := object.OurFields(after)
	dropped := object.OurFields(live).Additions(fields.Content(live.Object), func(path fields.Path) bool {
		return stillOurs.Holds(after.Object, path)
	})
	for _, manager := range fields.Managers(after.Object) {
		holds := func(path fields.Path) bool { return manager.Set.Holds(after.Object, path) }
		if manager.Name != object.FieldManager && slices.ContainsFunc(dropped, holds) && mayBeOverruled(manager, live) {
			return true
		}
	}
	return false
}

// stateAfterTakeover returns live with the content, and without what was applied before and is not in it.
func stateAfterTakeover(wanted *desired.Object, content map[string]any, live, applied *unstructured.Unstructured) map[string]any {
	after := fields.Merge(live.Object, content, holdersOf(live, applied, formerTools(wanted, live)))
	after = object.LastAppliedPath.Without(after)
	for _, left := range leftovers(wanted, content, live) {
		after = left.mend(after)
	}
	kept := slices.Concat(wanted.IgnoredIn(live.Object), injectedAuthorities(wanted, live), marksOfOtherTools(live))
	for _, path := range append(kept, statusPath) {
		_, stays := path.Get(after)
		if value, present := path.Get(live.Object); present && !stays {
			after = path.With(after, value)
		}
	}
	return after
}

// newTakeover returns the write that turns live into after, and makes the fields of content fleetdeck's.
func newTakeover(wanted *desired.Object, content, after map[string]any, live *unstructured.Unstructured) write.Takeover {
	takeover := write.Takeover{Patch: patchTo(wanted, live, after), Content: content}
	for _, manager := range fields.Managers(live.Object) {
		if object.IsClientSideApply(manager) && object.AppliedByKubectl(live) {
			takeover.Former = distinct.Append(takeover.Former, manager.Name)
		}
	}
	for _, manager := range formerTools(wanted, live) {
		takeover.Former = distinct.Append(takeover.Former, manager.Name)
	}
	return takeover
}

// holdersOf sorts the fields of live into those that were applied before, and those that controllers have set.
func holdersOf(live, applied *unstructured.Unstructured, former []fields.Manager) fields.Holders {
	managers := fields.Managers(live.Object)
	holders := fields.Holders{All: fields.UnionOf(managers)}
	if applied != nil { // it also knows the lists of an object that has no managedFields
		holders.All = fields.Union(holders.All, fields.UnionOf(fields.Managers(applied.Object)))
	}
	holders.Obsolete = fields.Union(fields.UnionOf(former), fields.Mentioned(lastApplied(live), holders.All))
	for _, manager := range former {
		for _, key := range keysAppliedAsText(manager, live) {
			holders.Obsolete = fields.Union(holders.Obsolete, fields.Mentioned(key.With(nil, ""), holders.All))
		}
	}
	for _, manager := range managers {
		switch {
		case manager.Name == object.FieldManager:
			holders.Obsolete = fields.Union(holders.Obsolete, manager.Set)
		case !mayBeOverruled(manager, live):
			holders.Protected = fields.Union(holders.Protected, manager.Set)
		}
	}
	return holders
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
	for _, path := range identityPaths {
		applied = path.Without(applied)
	}
	return applied
}

// patchTo returns the patch that turns live into after.
func patchTo(wanted *desired.Object, live *unstructured.Unstructured, after map[string]any) write.Patch {
	return write.Patch{Object: wanted, Body: fields.MergePatch(live.Object, after)}
}
