package podstatus

import (
	"context"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/k8s/kube"
)

// relation is what a pod is to a workload.
type relation int

const (
	unrelated relation = iota
	// perhapsOld is a pod of the workload, of a template that cannot be told.
	perhapsOld
	old
	newest
)

// intermediaryResources has the kinds that stand between a workload and its pods.
var intermediaryResources = map[string]schema.GroupVersionResource{
	"ReplicaSet": appsv1.SchemeGroupVersion.WithResource("replicasets"),
	"Job":        batchv1.SchemeGroupVersion.WithResource("jobs"),
}

// Owners tells the pods of a workload from others that its selector matches. One goroutine at a time may use it.
type Owners struct {
	client kube.Client
	// intermediaries are by the UID that was asked for. One that could not be read is nil.
	intermediaries map[types.UID]*intermediary
}

// intermediary is what is kept of a ReplicaSet or a Job.
type intermediary struct {
	// controller is empty if it has none.
	controller types.UID
	template   templateDigest
}

// NewOwners returns an Owners that reads each ReplicaSet and Job once.
func NewOwners(client kube.Client) *Owners {
	return &Owners{client: client, intermediaries: map[types.UID]*intermediary{}}
}

// HasPod reports whether a pod that the workload's selector matches is its own. Where that cannot be read, it is taken to be.
func (o *Owners) HasPod(ctx context.Context, workload *Workload, pod *corev1.Pod) bool {
	return o.relationOf(ctx, workload, pod) != unrelated
}

// HasIntermediary reports whether an object is a ReplicaSet or a Job that the workload has made.
// Where that cannot be read, it goes by the name.
func (o *Owners) HasIntermediary(ctx context.Context, workload *Workload, object corev1.ObjectReference) bool {
	if object.Kind != workload.intermediaryKind() || !strings.HasPrefix(object.Name, workload.name+"-") {
		return false
	}
	found := o.read(ctx, object)
	if found == nil {
		return workload.couldHaveNamed(object.Name)
	}
	return found.controller == workload.uid
}

func (o *Owners) relationOf(ctx context.Context, workload *Workload, pod *corev1.Pod) relation {
	controller := metav1.GetControllerOf(pod)
	switch {
	case workload.ownership == byLabelsAlone:
		return perhapsOld
	case controller == nil:
		return unrelated
	case workload.ownership == bySelector:
		return perhapsOld
	}
	owner := controller.UID
	hasOtherTemplate := false
	if controller.Kind == workload.intermediaryKind() {
		reference := corev1.ObjectReference{Kind: controller.Kind, Namespace: pod.Namespace, Name: controller.Name, UID: owner}
		found := o.read(ctx, reference)
		if found == nil {
			return relationByName(workload, controller.Name)
		}
		owner = found.controller
		hasOtherTemplate = found.template != workload.template
	}
	switch {
	case owner != workload.uid:
		return unrelated
	case workload.revisionLabel != "" && pod.Labels[workload.revisionLabel] != workload.revision:
		return old
	case workload.revisionLabel == "" && hasOtherTemplate, pod.CreationTimestamp.Time.Before(workload.restartedAt):
		return old
	}
	return newest
}

// relationByName stands in where an intermediary cannot be read. The selector of a CronJob matches the pods of all Jobs.
func relationByName(workload *Workload, intermediaryName string) relation {
	if workload.ownership == throughJobs && !workload.couldHaveNamed(intermediaryName) {
		return unrelated
	}
	return perhapsOld
}

func (o *Owners) read(ctx context.Context, reference corev1.ObjectReference) *intermediary {
	if reference.Kind == "Job" && len(o.intermediaries) == 0 {
		o.listJobs(ctx, reference.Namespace)
	}
	if found, wasRead := o.intermediaries[reference.UID]; wasRead {
		return found
	}
	path := kube.Path(intermediaryResources[reference.Kind], reference.Namespace, reference.Name)
	object, _ := o.client.Get(ctx, path) // it may be forbidden
	found := newIntermediary(object)
	o.intermediaries[reference.UID] = found
	return found
}

// listJobs spares a request for each Job of the namespace. It keeps no template, which no Job shares with its CronJob anyway.
func (o *Owners) listJobs(ctx context.Context, namespace string) {
	page, _ := o.client.ListMetadata(ctx, kube.Path(intermediaryResources["Job"], namespace, ""), nil) // each is then read
	for _, job := range page.Items {
		o.intermediaries[job.UID] = &intermediary{controller: controllerOf(&job)}
	}
}

func newIntermediary(object *unstructured.Unstructured) *intermediary {
	if object == nil {
		return nil
	}
	return &intermediary{controller: controllerOf(object), template: digestOfTemplate(object)}
}

func controllerOf(object metav1.Object) types.UID {
	if controller := metav1.GetControllerOf(object); controller != nil {
		return controller.UID
	}
	return ""
}
