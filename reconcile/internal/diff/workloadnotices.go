package diff

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/write"
)

// This file tells what the diff of a restart or a scale does not show: which pods stay, and who would take the change back.

var autoscalerKind = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}

// WorkloadNotices returns the warnings for a result of PlanWorkload. It looks for the workload's manifest in the bundles of in.
func WorkloadNotices(ctx context.Context, in *desired.Inputs, planned *Result, live *unstructured.Unstructured) []string {
	if len(planned.Operations) == 0 {
		return nil
	}
	var notices []string
	op := planned.Operations[0]
	switch strategy := op.Write.(type) {
	case write.Restart:
		notices = append(notices, whyPodsStay(live), bundleTakingRestartBack(in, op.Key, live, strategy.Path))
	case write.Scale:
		if earlier := op.Scale.Reverses; earlier != nil && earlier.Replicas != strategy.From {
			const changed = "someone has changed the replicas since the run set them to %d, and the undo overwrites that"
			notices = append(notices, fmt.Sprintf(changed, earlier.Replicas))
		}
		notices = append(notices, autoscalersOf(ctx, in, op)...)
		if op.Scale.Reverses == nil { // an undo goes back to what the others had left
			notices = append(notices, bundleTakingScaleBack(in, op, live), controllerTakingScaleBack(live))
		}
	}
	return slices.DeleteFunc(notices, func(notice string) bool { return notice == "" })
}

// autoscalersOf has a notice for each HorizontalPodAutoscaler of a workload, or one that they are not known.
func autoscalersOf(ctx context.Context, in *desired.Inputs, op *Operation) []string {
	const unknown = "whether an autoscaler would take the scale back is not known: "
	if op.Namespace == "" {
		return nil
	}
	served := in.Member.Catalog.Versions(autoscalerKind)
	if len(served) == 0 {
		return []string{unknown + "HorizontalPodAutoscalers are not served"}
	}
	path := kube.Path(served[0].Resource, op.Namespace, "")
	autoscalers, err := kube.Client{Transport: in.Member}.List(ctx, served[0].GroupVersionKind, path, nil)
	if kube.LacksRight(err) {
		return []string{unknown + "you may not list HorizontalPodAutoscalers"}
	}
	if err != nil {
		return []string{unknown + err.Error()}
	}
	var notices []string
	for _, autoscaler := range autoscalers {
		if isAutoscalerOf(autoscaler, op.Key) {
			notices = append(notices, describeAutoscaler(autoscaler, op.Scale.Replicas))
		}
	}
	return notices
}

// isAutoscalerOf takes a reference without an API version, which older servers accept, for one to any group.
func isAutoscalerOf(autoscaler *unstructured.Unstructured, key object.Key) bool {
	reference := func(field string) string { return object.StringAt(autoscaler.Object, "spec", "scaleTargetRef", field) }
	kind := schema.FromAPIVersionAndKind(reference("apiVersion"), reference("kind"))
	groupFits := kind.Group == key.Group || kind.Version == ""
	return reference("name") == key.Name && kind.Kind == key.Kind && groupFits
}

func describeAutoscaler(autoscaler *unstructured.Unstructured, replicas int64) string {
	name := "HorizontalPodAutoscaler " + autoscaler.GetName()
	least, _, _ := unstructured.NestedInt64(autoscaler.Object, "spec", "minReplicas")
	most, _, _ := unstructured.NestedInt64(autoscaler.Object, "spec", "maxReplicas")
	owner := metav1.GetControllerOf(autoscaler)
	switch {
	case replicas == 0 && owner != nil && owner.Kind == "ScaledObject":
		return fmt.Sprintf("KEDA's autoscaler, ScaledObject %s, may scale it up again", owner.Name)
	case replicas == 0 && least > 0:
		return name + " stops autoscaling at 0 replicas, until it is scaled up again"
	}
	return fmt.Sprintf("%s would take the scale back: it autoscales between %d and %d replicas", name, least, most)
}

// bundleManifest is what the bundles of the settings have of a workload.
type bundleManifest struct {
	// subject names the bundle in a sentence.
	subject string
	// wanted is nil if no bundle is known to have the workload.
	wanted *desired.Object
	// isUnknown is true if the workload is a bundle's whose manifests are not at hand.
	isUnknown bool
}

// findManifest renders only the bundle that a workload's label names or, without a label, those that have no name.
func findManifest(in *desired.Inputs, key object.Key, live *unstructured.Unstructured) bundleManifest {
	name := live.GetLabels()[object.BundleLabel]
	found := bundleManifest{subject: "bundle " + name, isUnknown: object.WasWrittenByUs(live)}
	if name == "" {
		found.subject = "its manifests"
	}
	for _, renderer := range in.Bundles.All() {
		if renderer.Bundle.Name != name {
			continue
		}
		wanted, isKnown := desired.ManifestOf(in, renderer, key)
		isTheBundles := wanted != nil || name != ""
		if isKnown && isTheBundles {
			return bundleManifest{subject: found.subject, wanted: wanted}
		}
	}
	return found
}

// valueAt returns what an apply of the manifest would set a field to, or nil if that leaves the field alone.
func (m bundleManifest) valueAt(path fields.Path, live *unstructured.Unstructured) any {
	if m.wanted == nil || isIgnored(m.wanted, live, path) || isCreateOnly(m.wanted) {
		return nil
	}
	value, _ := path.Get(m.wanted.Content)
	return value
}

// bundleTakingScaleBack quotes no number of a manifest, which may be a decrypted value.
func bundleTakingScaleBack(in *desired.Inputs, op *Operation, live *unstructured.Unstructured) string {
	path := op.replicas.path
	if path == nil {
		path = replicasPath
	}
	found := findManifest(in, op.Key, live)
	if value := found.valueAt(path, live); value != nil && fmt.Sprint(value) != fmt.Sprint(op.Scale.Replicas) {
		return "the next apply of " + found.subject + " would take the scale back: the manifest sets the replicas"
	}
	// No manager holds the server's default, which is in no manifest. But none holds a count that was scaled to 0 either.
	isDefault := op.replicas.value == 1 && !fields.UnionOf(fields.Managers(live.Object)).Holds(live.Object, path)
	if found.isUnknown && !isDefault {
		const unknown = "the next apply of %s takes the scale back if the manifest, which is not at hand, sets the replicas"
		return fmt.Sprintf(unknown, found.subject)
	}
	return ""
}

// bundleTakingRestartBack renders a bundle only if that has applied the field, as few have.
func bundleTakingRestartBack(in *desired.Inputs, key object.Key, live *unstructured.Unstructured, path fields.Path) string {
	if _, isSet := path.Get(live.Object); !isSet || !object.OurFields(live).Holds(live.Object, path) {
		return ""
	}
	found := findManifest(in, key, live)
	if !found.isUnknown && found.valueAt(path, live) == nil {
		return ""
	}
	return "the next apply of " + found.subject + " would set the time of the restart back, since the manifest has one"
}

// controllerTakingScaleBack goes by the workload's owner reference, and by the marks of Argo CD, Flux and Helm.
func controllerTakingScaleBack(live *unstructured.Unstructured) string {
	if owner := metav1.GetControllerOf(live); owner != nil {
		return fmt.Sprintf("%s %s owns it, and may take the scale back; set the replicas there", owner.Kind, owner.Name)
	}
	tool := otherTool(live)
	managers := fields.Managers(live.Object)
	hasFields := slices.ContainsFunc(managers, func(manager fields.Manager) bool {
		return slices.Contains(deploymentTools, manager.Name)
	})
	switch {
	case tool == "", object.WasWrittenByUs(live) && !hasFields: // an adoption leaves the marks in place
		return ""
	case strings.HasPrefix(tool, helmTool) && slices.ContainsFunc(managers, isHelmApply):
		return "the next upgrade of " + tool + " fails with a conflict if its chart sets other replicas; " +
			"with --force-conflicts it takes the scale back"
	case strings.HasPrefix(tool, helmTool):
		return "the next upgrade of " + tool + " takes the scale back if its chart sets the replicas"
	}
	return tool + " manages it, and takes the scale back if its manifest sets the replicas"
}

// isHelmApply reports whether a manager is Helm with server-side apply, which is the default of Helm 4 and forces no field.
func isHelmApply(manager fields.Manager) bool { return manager.Name == "helm" && manager.Applies }
