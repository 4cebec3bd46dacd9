package podstatus

import (
	"crypto/sha256"
	"maps"
	"strings"
	"time"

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
	throughJobs
	// byLabelsAlone is for a Service, which selects the pods of others.
	byLabelsAlone
)

// templateDigest stands for a pod template.
type templateDigest [sha256.Size]byte

// Workload is what it takes to find a workload's pods, and to tell those of its newest template. It keeps no object.
type Workload struct {
	uid        types.UID
	generation int64
	namespace  string
	name       string
	selector   labels.Selector
	ownership  ownership
	// statusIsOutdated is true until its controller has acted on the newest generation.
	statusIsOutdated bool
	// revisionLabel, if set, has the value revision on the pods of the newest template.
	revisionLabel, revision string
	// restartedAt is when an Argo Rollout was told to replace its pods, which keep their revision.
	restartedAt time.Time
	// template is the digest of a Deployment's pod template.
	template templateDigest
	// awaitsOldPods is true for a StatefulSet that updates no pod while another is not ready.
	awaitsOldPods bool
	// isJob is true for a Job, which says itself how often its pods may fail.
	isJob bool
}

// WorkloadOf returns the Workload of a live object, or nil if the object owns no pods.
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
		name:             object.GetName(),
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
		if at, err := time.Parse(time.RFC3339, textAt(object, "spec", "restartAt")); err == nil && at.Before(time.Now()) {
			w.restartedAt = at
		}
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

// SelectionOf is WorkloadOf for showing pods. It also finds those of a CronJob, of a Service, and of a custom kind that has
// a selector but no template.
func SelectionOf(object *unstructured.Unstructured) *Workload {
	if workload := WorkloadOf(object); workload != nil {
		return workload
	}
	w := &Workload{uid: object.GetUID(), namespace: object.GetNamespace(), name: object.GetName(), ownership: byLabelsAlone}
	// A kind with a scale subresource has the selector as a text in its status, by convention.
	written := textAt(object, "status", "selector")
	if object.GroupVersionKind().GroupKind().String() == "CronJob.batch" {
		written = "job-name"
		w.ownership = throughJobs
	}
	w.selector = selectorOf(object)
	if w.selector == nil && written != "" {
		w.selector, _ = labels.Parse(written) // nil if it is no selector
	}
	if w.selector == nil || w.namespace == "" {
		return nil
	}
	return w
}

// Selector returns the label selector of its pods, which may match others too.
func (w *Workload) Selector() string { return w.selector.String() }

// HasSamePods reports whether both stand for one object with one selector. Either may be nil.
func (w *Workload) HasSamePods(other *Workload) bool {
	if w == nil || other == nil {
		return w == other
	}
	return w.uid == other.uid && w.Selector() == other.Selector()
}

// intermediaryKind is the kind of the objects that it makes to hold its pods. It is empty if there are none.
func (w *Workload) intermediaryKind() string {
	switch w.ownership {
	case throughReplicaSets:
		return "ReplicaSet"
	case throughJobs:
		return "Job"
	}
	return ""
}

// couldHaveNamed reports whether a ReplicaSet or a Job has the workload's name and one more part, such as a hash.
func (w *Workload) couldHaveNamed(name string) bool {
	suffix, hasPrefix := strings.CutPrefix(name, w.name+"-")
	return hasPrefix && !strings.Contains(suffix, "-")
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
func digestOfTemplate(object *unstructured.Unstructured) templateDigest {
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
