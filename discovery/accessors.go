package discovery

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
)

// reader is an Accessor for a kind that can be watched.
type reader func(workload) Workload

func (reader) Watchable() bool { return true }

func (r reader) Read(object *unstructured.Unstructured) Workload { return r(workload{object}) }

type workload struct{ *unstructured.Unstructured }

func (w workload) at(path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(w.Object, strings.Split(path, ".")...) // missing reads as nil
	return value
}

func (w workload) count(path string, otherwise int64) int64 {
	if count, ok := w.at(path).(int64); ok {
		return count
	}
	return otherwise
}

func (w workload) images(podSpec string) []string {
	var images []string
	for _, list := range []string{"initContainers", "containers", "primaryContainers"} {
		containers, _ := w.at(podSpec + "." + list).([]any)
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

// judge does not believe a status that describes an older generation.
func (w workload) judge(read Workload, mustUpdate int64) Workload {
	read.Health = Progressing
	switch {
	case w.count("status.observedGeneration", 0) < w.GetGeneration():
		read.Reason = "its controller has not seen the newest generation"
	case read.Updated < mustUpdate:
		read.Reason = fmt.Sprintf("%d of %d updated", read.Updated, mustUpdate)
	case read.Ready < read.Desired:
		read.Reason = fmt.Sprintf("%d of %d ready", read.Ready, read.Desired)
	default:
		read.Health = Healthy
	}
	return read
}

func (w workload) replicas() Workload {
	return Workload{
		Desired: w.count("spec.replicas", 1), Ready: w.count("status.readyReplicas", 0), Updated: w.count("status.updatedReplicas", 0),
		Images: w.images("spec.template.spec"),
	}
}

// mustUpdate is how many replicas a rollout replaces by itself.
func (w workload) mustUpdate(desired int64, partitionPath string) int64 {
	if w.at("spec.updateStrategy.type") == "OnDelete" || w.at("spec.updateStrategy.rollingUpdate.byLabel") != nil {
		return 0
	}
	return max(0, desired-w.count(partitionPath, 0))
}

func builtIn() map[schema.GroupVersionKind]Accessor {
	apps, batch := schema.GroupVersion{Group: "apps", Version: "v1"}, schema.GroupVersion{Group: "batch", Version: "v1"}
	kusion := schema.GroupVersion{Group: "apps.kusionstack.io", Version: "v1alpha1"}
	partitioned := func(path string) reader {
		return func(w workload) Workload { return w.judge(w.replicas(), w.mustUpdate(w.replicas().Desired, path)) }
	}
	return map[schema.GroupVersionKind]Accessor{
		apps.WithKind("Deployment"):      reader(deployment),
		apps.WithKind("StatefulSet"):     partitioned("spec.updateStrategy.rollingUpdate.partition"),
		apps.WithKind("DaemonSet"):       reader(daemonSet),
		batch.WithKind("Job"):            reader(job),
		batch.WithKind("CronJob"):        reader(cronJob),
		kusion.WithKind("CollaSet"):      partitioned("spec.updateStrategy.rollingUpdate.byPartition.partition"),
		kusion.WithKind("PodDecoration"): reader(podDecoration),
	}
}

func deployment(w workload) Workload {
	read := w.judge(w.replicas(), w.replicas().Desired)
	progress := kube.Condition(w.Unstructured, "Progressing")
	switch old := w.count("status.replicas", 0) - read.Updated; {
	case w.count("status.observedGeneration", 0) < w.GetGeneration():
	case progress.Reason == "ProgressDeadlineExceeded":
		read.Health, read.Reason = Failed, cmp.Or(progress.Message, progress.Reason)
	case read.Health == Healthy && old > 0:
		read.Health, read.Reason = Progressing, fmt.Sprintf("%d of the old replicas still run", old)
	case read.Health == Healthy && w.count("status.availableReplicas", 0) < read.Desired:
		read.Health, read.Reason = Progressing, fmt.Sprintf("%d of %d available", w.count("status.availableReplicas", 0), read.Desired)
	}
	return read
}

func daemonSet(w workload) Workload {
	read := Workload{
		Desired: w.count("status.desiredNumberScheduled", 0), Ready: w.count("status.numberReady", 0), Updated: w.count("status.updatedNumberScheduled", 0),
		Images: w.images("spec.template.spec"),
	}
	return w.judge(read, w.mustUpdate(read.Desired, "none"))
}

// job is healthy once it has completed. While it runs, it may still fail.
func job(w workload) Workload {
	done := w.count("status.succeeded", 0)
	read := Workload{Desired: w.count("spec.completions", 1), Ready: done, Updated: done, Images: w.images("spec.template.spec"), Health: Healthy}
	if failed := kube.Condition(w.Unstructured, "Failed"); failed.Status == "True" {
		read.Health, read.Reason = Failed, cmp.Or(failed.Message, failed.Reason)
	} else if kube.Condition(w.Unstructured, "Complete").Status != "True" && w.at("spec.suspend") != true {
		read.Health, read.Reason = Progressing, fmt.Sprintf("%d of %d completed", done, read.Desired)
	}
	return read
}

// cronJob counts its active Jobs. It has no rollout to wait for.
func cronJob(w workload) Workload {
	active, _ := w.at("status.active").([]any)
	count := int64(len(active))
	return Workload{Desired: count, Ready: count, Updated: count, Images: w.images("spec.jobTemplate.spec.template.spec"), Health: Healthy}
}

func podDecoration(w workload) Workload {
	read := Workload{
		Desired: w.count("status.matchedPods", 0), Ready: w.count("status.updatedReadyPods", 0), Updated: w.count("status.updatedPods", 0),
		Images: w.images("spec.template"),
	}
	if w.at("spec.updateStrategy.rollingUpdate") == nil {
		return w.judge(read, read.Desired)
	}
	// Only some pods are to be updated, and only those are counted as ready.
	partial := read
	partial.Desired = read.Updated
	partial = w.judge(partial, 0)
	read.Health, read.Reason = partial.Health, partial.Reason
	return read
}

// Paths say where a custom kind keeps its figures, as in "spec.size". Desired and Ready
// are required. Images may hold [*], and defaults to the containers of spec.template.
type Paths struct{ Desired, Ready, Updated, Images string }

// Accessor returns one that reads the paths. It heeds status.observedGeneration where the kind has it.
func (p Paths) Accessor() (Accessor, error) {
	desired, desiredErr := fields.Parse(p.Desired)
	ready, readyErr := fields.Parse(p.Ready)
	updated, updatedErr := fields.Parse(cmp.Or(p.Updated, p.Desired))
	images, imagesErr := fields.Parse(cmp.Or(p.Images, "spec.template.spec.containers[*].image"))
	if err := errors.Join(desiredErr, readyErr, updatedErr, imagesErr); err != nil {
		return nil, err
	}
	return reader(func(w workload) Workload {
		count := func(path fields.Path) int64 {
			value, _ := path.Get(w.Object)
			number, _ := value.(int64)
			return number
		}
		read := Workload{Desired: count(desired), Ready: count(ready), Updated: count(updated)}
		for _, path := range images.Expand(w.Object) {
			if image, found := path.Get(w.Object); found {
				read.Images = append(read.Images, fmt.Sprint(image))
			}
		}
		slices.Sort(read.Images)
		if _, found := desired.Get(w.Object); !found {
			read.Health, read.Reason = HealthUnknown, "it has no "+p.Desired
			return read
		}
		if w.at("status.observedGeneration") == nil {
			observed := cmp.Or(kube.Condition(w.Unstructured, "Ready").ObservedGeneration, w.GetGeneration())
			w = workload{&unstructured.Unstructured{Object: fields.Named("status", "observedGeneration").With(w.Object, observed)}}
		}
		return w.judge(read, read.Desired)
	}), nil
}
