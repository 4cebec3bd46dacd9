package diff

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// checkAdoption requires consent for an operation on an object that belongs to another bundle or tool.
func checkAdoption(op *Operation, target *desired.Target, entry store.Entry, live *unstructured.Unstructured) {
	if other := otherBundle(live, target.Bundle.Name); other != "" {
		op.uncacheable = true // the answer depends on the other bundle
		if isHandedOver(target, other, op.Key) {
			op.HandedOverFrom = other
			op.addReason("is handed over from bundle " + other)
		} else {
			op.require(object.AllowAdopt, "belongs to bundle "+other)
		}
		return
	}
	// Adopting leaves the other tool's marks in place, so they count only if they are new since the last write.
	tool := otherTool(live)
	marksAreNew := entry.UID == live.GetUID() && entry.Shared != tool
	if tool != "" && (object.OurFields(live) == nil || marksAreNew) {
		op.require(object.AllowAdopt, "belongs to "+tool)
	}
}

// isHandedOver reports whether the bundle that has an object is known to have given it up to a named one.
func isHandedOver(target *desired.Target, from string, key object.Key) bool {
	return target.Bundle.Name != "" && target.Neighbours != nil && target.Neighbours().GaveUp(from, key)
}

// otherBundle names the bundle whose label an object carries, unless that is the given one.
func otherBundle(live *unstructured.Unstructured, bundle string) string {
	if label := live.GetLabels()[object.BundleLabel]; label != bundle {
		return label
	}
	return ""
}

// otherTool names the tool whose marks an object carries. Inventories store these texts.
func otherTool(live *unstructured.Unstructured) string {
	labels := live.GetLabels()
	annotations := live.GetAnnotations()
	trackedBy, _, _ := strings.Cut(annotations["argocd.argoproj.io/tracking-id"], ":")
	for _, mark := range []struct{ tool, name string }{
		{"Flux Kustomization", labels["kustomize.toolkit.fluxcd.io/name"]},
		{"Flux HelmRelease", labels["helm.toolkit.fluxcd.io/name"]},
		{"Argo CD application", trackedBy},
		{"Argo CD application", labels["argocd.argoproj.io/instance"]},
		{"Helm release", annotations["meta.helm.sh/release-name"]},
	} {
		if mark.name != "" {
			return mark.tool + " " + mark.name
		}
	}
	for _, manager := range fields.Managers(live.Object) {
		if manager.Name == "argocd-controller" || manager.Name == "argocd-application-controller" {
			return strings.TrimSpace("Argo CD application " + labels["app.kubernetes.io/instance"])
		}
	}
	return ""
}
