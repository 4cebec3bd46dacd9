package diff

import (
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/watch"
)

// listing is what the lists of a bundle's objects have found.
type listing struct {
	// objects has an entry for each object that a list covered, which is nil where the list lacks it.
	objects map[object.Key]*unstructured.Unstructured
	// noAnswer is the error of a list that the member did not answer.
	noAnswer error
}

// listByLabel lists the objects that carry a bundle's label, all kinds at once.
// A list that the server refuses, or is too slow with, covers nothing.
func listByLabel(ctx context.Context, client kube.Client, bundle string, objects []*desired.Object) listing {
	addresses := make([]object.Address, 0, len(objects))
	for _, wanted := range objects {
		if wanted.Removal == "" && wanted.IsServed() && !wanted.Unowned {
			addresses = append(addresses, wanted.Address)
		}
	}
	areas := watch.Areas(addresses, func(watch.Area) bool { return false })
	found := listing{objects: make(map[object.Key]*unstructured.Unstructured, len(objects))}
	var mu sync.Mutex
	async.Each(slices.Collect(maps.Keys(areas)), object.AtOnce, func(area watch.Area) {
		listed, err := client.List(ctx, area.GroupVersionKind(), area.Path(), area.Query(object.BundleLabel+"="+bundle))
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			if !kube.Answered(err) && !kube.IsSlow(err) {
				found.noAnswer = err
			}
			return
		}
		for _, key := range areas[area] {
			found.objects[key] = nil
		}
		for _, live := range listed {
			found.objects[area.Key(live.GetNamespace(), live.GetName())] = live
		}
	})
	return found
}
