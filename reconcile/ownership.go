package reconcile

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
)

// ourFields returns nil for an object that we have never applied.
func ourFields(live *unstructured.Unstructured) fields.Set {
	for _, manager := range fields.Managers(live.Object) {
		if manager.Name == fieldManager && manager.Applies && manager.Subresource == "" {
			return manager.Set
		}
	}
	return nil
}

// otherTool names the tool whose marks an object carries.
func otherTool(live *unstructured.Unstructured) string {
	labels, annotations := live.GetLabels(), live.GetAnnotations()
	application, _, _ := strings.Cut(annotations["argocd.argoproj.io/tracking-id"], ":")
	for _, mark := range [][2]string{
		{"Flux Kustomization ", labels["kustomize.toolkit.fluxcd.io/name"]},
		{"Flux HelmRelease ", labels["helm.toolkit.fluxcd.io/name"]},
		{"Argo CD application ", application},
		{"Argo CD application ", labels["argocd.argoproj.io/instance"]},
		{"Helm release ", annotations["meta.helm.sh/release-name"]},
	} {
		if mark[1] != "" {
			return mark[0] + mark[1]
		}
	}
	for _, manager := range fields.Managers(live.Object) {
		if manager.Name == "argocd-controller" || manager.Name == "argocd-application-controller" {
			return strings.TrimSpace("Argo CD application " + labels["app.kubernetes.io/instance"])
		}
	}
	return ""
}

// checkOwner holds back an operation on an object that belongs to someone else.
func (c *comparer) checkOwner(op *operation, live *unstructured.Unstructured) {
	u := c.unit
	if label := live.GetLabels()[bundleLabel]; label != "" && label != u.name() {
		if op.shaky = true; u.name() != "" && u.neighbours != nil && u.neighbours().gaveUp(label, op.key) {
			op.from, op.reason = label, sentence("; ", op.reason, "is handed over from bundle "+label)
		} else {
			op.require(AllowAdopt, "belongs to bundle "+label)
		}
		return
	}
	// Adopting leaves the other tool's marks in place, so they count only if they are new since our last write.
	tool, recorded := otherTool(live), u.entry(op.key)
	adopted := ourFields(live) != nil && (recorded.UID != live.GetUID() || recorded.Shared == tool)
	if tool != "" && !adopted {
		op.require(AllowAdopt, "belongs to "+tool)
	}
}
