package podstatus

import (
	"crypto/sha256"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/k8s/kube"
)

// ownership is how a kind of workload holds its pods.
type ownership int

const (
	// bySelector is for kinds of which nothing more is known.
	bySelector ownership = iota
	direct
	throughReplicaSets
)

// Workload is what it takes to find a workload's pods, and to tell those of its newest template. It keeps no object.
type Workload struct {
	uid        types.UID
	generation int64
	namespace  string
	selector   labels.Selector
	ownership  ownership
	// statusIsOutdated is true until its controller has acted on the newest generation.
	statusIsOutdated bool
	// revisionLabel, if set, has the value revision on the pods of the newest template.
	revisionLabel, revision string
	// template is the digest of a Deployment's pod template.
	template [sha256.Size]byte
	// awaitsOldPods is true for a StatefulSet that updates no pod while another is not ready.
	awaitsOldPods bool
	// isJob is true for a Job, which says itself how often its pods may fail.
	isJob bool
}

// WorkloadOf returns nil for an object that selects no pods of its own.
func WorkloadOf(object *unstructured.Unstructured) *Workload {
	selector := selectorOf(object)
	if selector == nil || object.GetNamespace() == "" {
		return nil
	}
	observed, _ := kube.ObservedGeneration(object)
	w := &Workload{
		uid:              object.GetUID(),
		generation:       object.GetGeneration(),
		namespace:        object.GetNamespace(),
		selector:         selector,
		ownership:        direct,
		statusIsOutdated: observed < object.GetGeneration(),
	}
	switch object.GroupVersionKind().GroupKind().String() {
	case "Deployment.apps":
		w.ownership = throughReplicaSets
		w.template = digestOfTemplate(object)
	case "Rollout.argoproj.io":
		w.ownership = throughReplicaSets
		w.revisionLabel = "rollouts-pod-template-hash"
		w.revision = textAt(object, "status", "currentPodHash")
	case "StatefulSet.apps":
		w.revisionLabel = "controller-revision-hash"
		w.revision = textAt(object, "status", "updateRevision")
		w.awaitsOldPods = textAt(object, "spec", "podManagementPolicy") != "Parallel"
	case "CollaSet.apps.kusionstack.io":
		w.revisionLabel = "controller-revision-hash"
		w.revision = textAt(object, "status", "updatedRevision")
	case "DaemonSet.apps":
		w.revisionLabel = "pod-template-generation"
		w.revision = object.GetAnnotations()["deprecated.daemonset.template.generation"]
	case "Job.batch":
		w.isJob = true
		w.statusIsOutdated = false // it reports no generation, and its template cannot change
	case "ReplicaSet.apps", "ReplicationController":
	default:
		if _, hasTemplate, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "template"); !hasTemplate {
			return nil // it selects the pods of others, as a Service does
		}
		w.ownership = bySelector
	}
	return w
}

// IsSameGeneration reports whether what was found of the pods of one holds for the other. It is false if either is nil.
func (w *Workload) IsSameGeneration(other *Workload) bool {
	return w != nil && other != nil && w.uid == other.uid && w.generation == other.generation
}

// selectorOf reads spec.selector, as a label selector or as plain labels. It returns nil for one that selects all or none.
func selectorOf(object *unstructured.Unstructured) labels.Selector {
	if plain, _, _ := unstructured.NestedStringMap(object.Object, "spec", "selector"); len(plain) > 0 {
		selector, _ := labels.ValidatedSelectorFromSet(plain) // nil if they are no labels
		return selector
	}
	content, _, _ := unstructured.NestedMap(object.Object, "spec", "selector")
	var written metav1.LabelSelector
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, &written); err != nil {
		return nil
	}
	selector, err := metav1.LabelSelectorAsSelector(&written)
	if err != nil || selector.Empty() {
		return nil
	}
	return selector
}

// digestOfTemplate is the same for a Deployment and for the ReplicaSet of its newest template.
func digestOfTemplate(object *unstructured.Unstructured) [sha256.Size]byte {
	spec, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "template", "spec")
	annotations, _, _ := unstructured.NestedStringMap(object.Object, "spec", "template", "metadata", "annotations")
	podLabels, _, _ := unstructured.NestedStringMap(object.Object, "spec", "template", "metadata", "labels")
	maps.DeleteFunc(podLabels, func(key, _ string) bool { return key == "pod-template-hash" })
	return sha256.Sum256(kube.JSON([]any{spec, annotations, podLabels}))
}

func textAt(object *unstructured.Unstructured, path ...string) string {
	text, _, _ := unstructured.NestedString(object.Object, path...) // a value of another type is no text
	return text
}
