package apply

import (
	"context"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/fleet"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

var replicaSetKind = schema.GroupKind{Group: appsv1.GroupName, Kind: "ReplicaSet"}

// UsersOfDeletes returns the bundles' workloads whose pods still use what pending tasks are to delete, as after a rollout
// that has halted. Where it cannot read the pods, it returns the bundles' built-in workloads in that namespace.
// It leaves out the workloads that have a task. tasks are all those of one member.
func UsersOfDeletes(ctx context.Context, members *fleet.Fleet, tasks []*Task) []Watched {
	byNamespace := map[string][]*Task{}
	for _, task := range tasks {
		if task.isDelete() && task.isPending() && task.Namespace != "" && IsUsableByPods(task.GroupKind()) {
			byNamespace[task.Namespace] = append(byNamespace[task.Namespace], task)
		}
	}
	users := sets.New[object.Key]()
	for namespace, deletes := range byNamespace {
		users = users.Union(ownUsersIn(ctx, newClient(members, deletes[0].Member()), namespace, deletes))
	}
	for _, task := range tasks {
		users.Delete(task.Key)
	}
	var watched []Watched
	for key := range users {
		if versions := tasks[0].Member().Catalog.Versions(key.GroupKind()); len(versions) > 0 {
			address := object.Address{Key: key, Resource: versions[0].Resource}
			watched = append(watched, Watched{Object: &desired.Object{Address: address}})
		}
	}
	return watched
}

// ownUsersIn returns those users of some deletes that are in an inventory of theirs.
func ownUsersIn(ctx context.Context, client kube.Client, namespace string, deletes []*Task) sets.Set[object.Key] {
	deleted := sets.New[object.Key]()
	owned := sets.New[object.Key]()
	bundles := sets.New[string]()
	for _, task := range deletes {
		deleted.Insert(task.Key)
		if bundle := task.Planned.Target.Bundle.Name; task.Planned.Inventory != nil && !bundles.Has(bundle) {
			bundles.Insert(bundle)
			owned.Insert(task.Planned.Inventory.Entries.Keys()...)
		}
	}
	users, err := workloadsUsing(ctx, client, namespace, deleted)
	maps.DeleteFunc(owned, func(key object.Key, _ sets.Empty) bool {
		if err != nil {
			return key.Namespace != namespace || key.Group != appsv1.GroupName
		}
		return !users.Has(key) || key.GroupKind() == object.JobKind // a Job is not rolled out, and would only be waited for
	})
	return owned
}

// workloadsUsing returns the controllers of the unfinished pods that use any of some objects. It looks past a ReplicaSet.
func workloadsUsing(
	ctx context.Context, client kube.Client, namespace string, used sets.Set[object.Key],
) (sets.Set[object.Key], error) {
	podKind := corev1.SchemeGroupVersion.WithKind("Pod")
	pods, err := client.List(ctx, podKind, kube.Path(kube.Core("pods"), namespace, ""), nil)
	if err != nil {
		return nil, err
	}
	controllers := sets.New[object.Key]()
	for _, pod := range pods {
		phase := corev1.PodPhase(object.StringAt(pod.Object, "status", "phase"))
		isOver := phase == corev1.PodSucceeded || phase == corev1.PodFailed || pod.GetDeletionTimestamp() != nil
		if !isOver && UsedByPods(pod.Object, namespace).Intersection(used).Len() > 0 {
			controllers.Insert(controllerOf(pod)...)
		}
	}
	for _, key := range controllers.UnsortedList() {
		if key.GroupKind() != replicaSetKind {
			continue
		}
		replicaSet, err := client.Get(ctx, kube.Path(appsv1.SchemeGroupVersion.WithResource("replicasets"), namespace, key.Name))
		if err != nil {
			return nil, err
		}
		if replicaSet != nil {
			controllers.Insert(controllerOf(replicaSet)...)
		}
	}
	return controllers, nil
}

// controllerOf returns the key of an object's controller, if it has one.
func controllerOf(dependent metav1.Object) []object.Key {
	reference := metav1.GetControllerOf(dependent)
	if reference == nil {
		return nil
	}
	kind := schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind()
	return []object.Key{keyIn(dependent.GetNamespace(), kind, reference.Name)}
}
