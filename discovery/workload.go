package discovery

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/kube"
)

// workloadObject reads the fields that many kinds of workload have in common.
type workloadObject struct{ *unstructured.Unstructured }

// field returns the value at a path of names joined by dots, or nil if it is missing.
func (w workloadObject) field(path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(w.Object, strings.Split(path, ".")...)
	return value
}

// text returns the text at a path, or "".
func (w workloadObject) text(path string) string {
	text, _ := w.field(path).(string)
	return text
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
func (w workloadObject) replicas(byDefault int64) Workload {
	return Workload{
		Desired: w.countOr("spec.replicas", byDefault),
		Ready:   w.count("status.readyReplicas"),
		Updated: w.count("status.updatedReplicas"),
		Images:  w.images("spec.template.spec"),
	}
}

// statusIsOutdated reports whether the status describes an older generation, or none yet.
func (w workloadObject) statusIsOutdated() bool {
	observed, _ := kube.ObservedGeneration(w.Unstructured)
	return observed < w.GetGeneration()
}

// withHealth adds Health and Reason to the figures. A workload is healthy when its status
// is up to date, toUpdate replicas are updated, and all are ready.
func (w workloadObject) withHealth(workload Workload, toUpdate int64) Workload {
	if w.statusIsOutdated() {
		workload.Health = Progressing
		workload.Reason = kube.OutdatedStatus
		return workload
	}
	return withHealthOfCounts(workload, toUpdate)
}

// withPartitionHealth is withHealth for a kind whose rollout leaves out a partition, or leaves all updates to someone else.
func (w workloadObject) withPartitionHealth(workload Workload, partition int64) Workload {
	toUpdate := max(0, workload.Desired-partition)
	if w.field("spec.updateStrategy.type") == "OnDelete" || w.field("spec.updateStrategy.rollingUpdate.byLabel") != nil {
		toUpdate = 0
	}
	workload = w.withHealth(workload, toUpdate)
	if workload.Health == Healthy && workload.Updated < workload.Desired {
		workload.Note = fmt.Sprintf("%d of %d updated; its update strategy leaves the rest as they are",
			workload.Updated, workload.Desired)
	}
	return workload
}

// withAvailability also asks of a healthy workload that only available pods of its newest template run.
func (w workloadObject) withAvailability(workload Workload) Workload {
	oldReplicas := w.count("status.replicas") - workload.Updated
	available := w.count("status.availableReplicas")
	switch {
	case workload.Health != Healthy:
	case oldReplicas > 0:
		workload.Health = Progressing
		workload.Reason = fmt.Sprintf("%d of the old replicas still run", oldReplicas)
	case available < workload.Updated:
		workload.Health = Progressing
		workload.Reason = fmt.Sprintf("%d of %d available", available, workload.Updated)
	}
	return workload
}

func withHealthOfCounts(workload Workload, toUpdate int64) Workload {
	workload.Health = Progressing
	switch {
	case workload.Updated < toUpdate:
		workload.Reason = fmt.Sprintf("%d of %d updated", workload.Updated, toUpdate)
	case workload.Ready < workload.Desired:
		workload.Reason = fmt.Sprintf("%d of %d ready", workload.Ready, workload.Desired)
	default:
		workload.Health = Healthy
	}
	return workload
}
