package discovery

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
)

// accessorFunc makes a function the Accessor of a kind that can be watched.
type accessorFunc func(workloadObject) Workload

func (accessorFunc) Watchable() bool { return true }

func (f accessorFunc) Read(object *unstructured.Unstructured) Workload {
	return f(workloadObject{object})
}

func builtInAccessors() map[schema.GroupVersionKind]Accessor {
	apps := schema.GroupVersion{Group: "apps", Version: "v1"}
	batch := schema.GroupVersion{Group: "batch", Version: "v1"}
	kusion := schema.GroupVersion{Group: "apps.kusionstack.io", Version: "v1alpha1"}
	argo := schema.GroupVersion{Group: "argoproj.io", Version: "v1alpha1"}
	return map[schema.GroupVersionKind]Accessor{
		apps.WithKind("Deployment"):      accessorFunc(readDeployment),
		apps.WithKind("StatefulSet"):     accessorFunc(readStatefulSet),
		apps.WithKind("DaemonSet"):       accessorFunc(readDaemonSet),
		batch.WithKind("Job"):            accessorFunc(readJob),
		batch.WithKind("CronJob"):        accessorFunc(readCronJob),
		kusion.WithKind("CollaSet"):      accessorFunc(readCollaSet),
		kusion.WithKind("PodDecoration"): accessorFunc(readPodDecoration),
		argo.WithKind("Rollout"):         accessorFunc(readArgoRollout),
	}
}

func readDeployment(w workloadObject) Workload {
	workload := w.replicas(1)
	workload = w.withAvailability(w.withHealth(workload, workload.Desired))
	if w.statusIsOutdated() {
		return workload
	}
	// A paused Deployment still scales the ReplicaSets that it has, but creates none and moves no pod to the newest.
	hasOldReplicas := w.count("status.replicas") > workload.Updated
	hasNoReplicaSet := w.GetAnnotations()["deployment.kubernetes.io/revision"] == ""
	cannotFinish := workload.Updated < workload.Desired && (hasOldReplicas || hasNoReplicaSet)
	progress := kube.Condition(w.Unstructured, "Progressing")
	refusal := kube.Condition(w.Unstructured, "ReplicaFailure") // as by a quota, or by Pod Security
	switch {
	case progress.Reason == "ProgressDeadlineExceeded":
		workload.Health = Failed
		workload.Reason = cmp.Or(progress.Message, progress.Reason)
	case w.field("spec.paused") == true && cannotFinish:
		workload.Paused = true
		workload.Reason = "is paused, with " + workload.Reason
	case workload.Health != Healthy && refusal.Status == "True":
		workload.Reason += "; " + refusal.Message
	}
	return workload
}

// readStatefulSet goes by ready replicas, as kubectl does, so minReadySeconds only spaces out the updates.
func readStatefulSet(w workloadObject) Workload {
	workload := w.withPartitionHealth(w.replicas(1), w.count("spec.updateStrategy.rollingUpdate.partition"))
	updatesAll := w.field("spec.updateStrategy.type") == "RollingUpdate" && w.field("spec.updateStrategy.rollingUpdate") == nil
	if workload.Health == Healthy && updatesAll && w.text("status.currentRevision") != w.text("status.updateRevision") {
		workload.Health = Progressing
		workload.Reason = "its controller has not finished the update"
	}
	return workload
}

func readCollaSet(w workloadObject) Workload {
	return w.withPartitionHealth(w.replicas(0), w.count("spec.updateStrategy.rollingUpdate.byPartition.partition"))
}

func readDaemonSet(w workloadObject) Workload {
	workload := Workload{
		Desired: w.count("status.desiredNumberScheduled"),
		Ready:   w.count("status.numberReady"),
		Updated: w.count("status.updatedNumberScheduled"),
		Images:  w.images("spec.template.spec"),
	}
	const noPartition = 0
	workload = w.withPartitionHealth(workload, noPartition)
	if available := w.count("status.numberAvailable"); workload.Health == Healthy && available < workload.Desired {
		workload.Health = Progressing
		workload.Reason = fmt.Sprintf("%d of %d available", available, workload.Desired)
	}
	return workload
}

// readJob calls a Job healthy once it has completed. One that runs may still fail.
func readJob(w workloadObject) Workload {
	succeeded := w.count("status.succeeded")
	workload := Workload{
		Desired: w.countOr("spec.completions", 1),
		Ready:   succeeded,
		Updated: succeeded,
		Images:  w.images("spec.template.spec"),
		Health:  Progressing,
	}
	completed := fmt.Sprintf("%d of %d completed", succeeded, workload.Desired)
	switch end := kube.EndOfJob(w.Unstructured); {
	case end.Failure != "":
		workload.Health = Failed
		workload.Reason = end.Failure
	case end.Completed:
		workload.Health = Healthy
	case w.field("spec.suspend") == true:
		workload.Paused = w.GetLabels()["kueue.x-k8s.io/queue-name"] == "" // a queue resumes its Jobs by itself
		workload.Reason = "is suspended, with " + completed
	default:
		workload.Reason = completed
	}
	return workload
}

// readCronJob counts a CronJob's active Jobs. It has no rollout to wait for, so it is always healthy.
func readCronJob(w workloadObject) Workload {
	active, _ := w.field("status.active").([]any)
	count := int64(len(active))
	return Workload{
		Desired: count,
		Ready:   count,
		Updated: count,
		Images:  w.images("spec.jobTemplate.spec.template.spec"),
		Health:  Healthy,
	}
}

func readPodDecoration(w workloadObject) Workload {
	workload := Workload{
		Desired: w.count("status.matchedPods"),
		Ready:   w.count("status.updatedReadyPods"),
		Updated: w.count("status.updatedPods"),
		Images:  w.images("spec.template"),
	}
	if w.field("spec.updateStrategy.rollingUpdate") == nil {
		return w.withHealth(workload, workload.Desired)
	}
	// Only some pods are to be updated, and only those are counted as ready.
	updatedPods := w.withHealth(Workload{Desired: workload.Updated, Ready: workload.Ready, Updated: workload.Updated}, 0)
	workload.Health = updatedPods.Health
	workload.Reason = updatedPods.Reason
	return workload
}

// Paths say where a custom kind keeps its figures, as in "spec.size". Desired and Ready
// are required. Images may hold [*], and defaults to the containers of spec.template.
type Paths struct{ Desired, Ready, Updated, Images string }

// Accessor returns an Accessor that reads the paths. It uses status.observedGeneration where the kind has it.
func (p Paths) Accessor() (Accessor, error) {
	desired, desiredErr := fields.Parse(p.Desired)
	ready, readyErr := fields.Parse(p.Ready)
	updated, updatedErr := fields.Parse(cmp.Or(p.Updated, p.Desired))
	images, imagesErr := fields.Parse(cmp.Or(p.Images, "spec.template.spec.containers[*].image"))
	if err := errors.Join(desiredErr, readyErr, updatedErr, imagesErr); err != nil {
		return nil, err
	}
	return accessorFunc(func(w workloadObject) Workload {
		workload := Workload{
			Desired: numberAt(desired, w.Object),
			Ready:   numberAt(ready, w.Object),
			Updated: numberAt(updated, w.Object),
			Images:  sortedValuesAt(images, w.Object),
		}
		if _, found := desired.Get(w.Object); !found {
			workload.Health = HealthUnknown
			workload.Reason = "it has no " + p.Desired
			return workload
		}
		if kube.HasOutdatedStatus(w.Unstructured) {
			workload.Health = Progressing
			workload.Reason = kube.OutdatedStatus
			return workload
		}
		return withHealthOfCounts(workload, workload.Desired)
	}), nil
}

func numberAt(path fields.Path, object map[string]any) int64 {
	value, _ := path.Get(object)
	number, _ := value.(int64)
	return number
}

func sortedValuesAt(pattern fields.Path, object map[string]any) []string {
	var values []string
	for _, path := range pattern.Expand(object) {
		if value, found := path.Get(object); found {
			values = append(values, fmt.Sprint(value))
		}
	}
	slices.Sort(values)
	return values
}
