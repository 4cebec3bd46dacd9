package apply

import (
	"context"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/discovery"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// An Argo Rollout with a workloadRef takes its template from a Deployment. That has no pods, and so is always healthy.

var deploymentKind = schema.GroupKind{Group: appsv1.GroupName, Kind: "Deployment"}

// rolloutsOf returns the Rollouts that refer to one of some Deployments, and are not among watched themselves.
// It finds none where it may not list them.
func rolloutsOf(ctx context.Context, client kube.Client, catalog *discovery.Catalog, watched []Watched) []Watched {
	served := catalog.Versions(object.RolloutKind)
	if len(served) == 0 {
		return nil
	}
	keys := sets.New[object.Key]()
	namespaces := sets.New[string]()
	for _, one := range watched {
		keys.Insert(one.Key)
		if one.GroupKind() == deploymentKind && one.DeletedUID == "" {
			namespaces.Insert(one.Namespace)
		}
	}
	var found []Watched
	for namespace := range namespaces {
		path := kube.Path(served[0].Resource, namespace, "")
		rollouts, _ := client.List(ctx, served[0].GroupVersionKind, path, nil)
		for _, rollout := range rollouts {
			key := keyIn(namespace, object.RolloutKind, rollout.GetName())
			if keys.Has(templateOf(rollout)) && !keys.Has(key) {
				address := object.Address{Key: key, Resource: served[0].Resource}
				found = append(found, Watched{Object: &desired.Object{Address: address}})
			}
		}
	}
	return found
}

// templateOf returns the Deployment that an object refers to as a Rollout, or else a key without a name.
func templateOf(live *unstructured.Unstructured) object.Key {
	key := keyIn(live.GetNamespace(), deploymentKind, "")
	isRollout := live.GroupVersionKind().GroupKind() == object.RolloutKind
	if isRollout && object.StringAt(live.Object, "spec", "workloadRef", "kind") == key.Kind {
		key.Name = object.StringAt(live.Object, "spec", "workloadRef", "name")
	}
	return key
}

// hasOutdatedTemplate reports whether an object is a Rollout whose status is of an older generation of its Deployment.
func hasOutdatedTemplate(ctx context.Context, client kube.Client, live *unstructured.Unstructured) bool {
	key := templateOf(live)
	if key.Name == "" {
		return false
	}
	path := kube.Path(appsv1.SchemeGroupVersion.WithResource("deployments"), key.Namespace, key.Name)
	deployment, _ := client.Get(ctx, path) // without it, the Rollout's own status decides
	observed := object.StringAt(live.Object, "status", "workloadObservedGeneration")
	return deployment != nil && observed != strconv.FormatInt(deployment.GetGeneration(), 10)
}
