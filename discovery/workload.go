package discovery

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// workloadObject reads the fields that many kinds of workload have in common.
type workloadObject struct{ *unstructured.Unstructured }

// field returns the value at a path of names joined by dots, or nil if it is missing.
func (w workloadObject) field(path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(w.Object, strings.Split(path, ".")...)
	return value
}

// count returns the number at a path, or 0.
func (w workloadObject) count(path string) int64 { return w.countOr(path, 0) }

func (w workloadObject) countOr(path string, otherwise int64) int64 {
	if count, ok := w.field(path).(int64); ok {
		return count
	}
	return otherwise
}

// images returns the distinct images of the pod spec at a path, sorted.
func (w workloadObject) images(podSpec string) []string {
	var images []string
	for _, list := range []string{"initContainers", "containers", "primaryContainers"} {
		containers, _ := w.field(podSpec + "." + list).([]any)
		for _, entry := range containers {
			container, _ := entry.(map[string]any)
			if image, ok := container["image"].(string); ok {
				images = append(images, image)
			}
		}
	}
	slices.Sort(images)
	return slices.Compact(images)
}

// replicas reads the figures of a kind that has spec.replicas and spec.template.
func (w workloadObject) replicas() Workload {
	return Workload{
		Desired: w.countOr("spec.replicas", 1),
		Ready:   w.count("status.readyReplicas"),
		Updated: w.count("status.updatedReplicas"),
		Images:  w.images("spec.template.spec"),
	}
}

// replicasToUpdate returns how many replicas a rollout replaces without anyone's help. The partition stays as it is.
func (w workloadObject) replicasToUpdate(desired, partition int64) int64 {
	if w.field("spec.updateStrategy.type") == "OnDelete" || w.field("spec.updateStrategy.rollingUpdate.byLabel") != nil {
		return 0
	}
	return max(0, desired-partition)
}

// statusIsOutdated reports whether the status describes an older generation.
func (w workloadObject) statusIsOutdated() bool {
	return w.count("status.observedGeneration") < w.GetGeneration()
}

// withHealth adds Health and Reason to the figures. A workload is healthy when its status
// is up to date, toUpdate replicas are updated, and all are ready.
func (w workloadObject) withHealth(workload Workload, toUpdate int64) Workload {
	workload.Health = Progressing
	switch {
	case w.statusIsOutdated():
		workload.Reason = "its controller has not seen the newest generation"
	case workload.Updated < toUpdate:
		workload.Reason = fmt.Sprintf("%d of %d updated", workload.Updated, toUpdate)
	case workload.Ready < workload.Desired:
		workload.Reason = fmt.Sprintf("%d of %d ready", workload.Ready, workload.Desired)
	default:
		workload.Health = Healthy
	}
	return workload
}
