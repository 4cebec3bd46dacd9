package diff

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
	"fleetdeck/reconcile/internal/watch"
)

const (
	// minObjectsToList is from how many objects on a list is cheaper than a read of each.
	minObjectsToList = 8
	// maxBytesToListWhole is up to which size of all manifests their bodies cost less than a round trip.
	maxBytesToListWhole = 128 << 10
)

// listing is what lists have found of the objects of one member, by the labels of their bundles.
// A list that the server refuses, or is too slow with, covers nothing.
type listing struct {
	client kube.Client
	// needsBodies is true if no object may be judged by its metadata.
	needsBodies bool

	mu sync.Mutex
	// objects has each object that a list has given whole, and nil for each that a list covered and lacks.
	objects map[object.Key]*unstructured.Unstructured
	// metadata has each object that a list has given without its body.
	metadata map[object.Key]*metav1.PartialObjectMetadata
	// noAnswer has, for each target, the error of one of its lists that the member did not answer.
	noAnswer map[*desired.Target]error
}

// sought is an object to list.
type sought struct {
	*desired.Object
	target *desired.Target
	// inventory is nil while it is being read.
	inventory *store.Inventory
}

func newListing(client kube.Client, options Options) *listing {
	return &listing{
		client:      client,
		needsBodies: options.Transition != nil, // it sees every object that exists
		objects:     map[object.Key]*unstructured.Unstructured{},
		metadata:    map[object.Key]*metav1.PartialObjectMetadata{},
		noAnswer:    map[*desired.Target]error{},
	}
}

// listWithoutInventories can be sent while those are being read. Which objects have changed is not known then,
// and to read one of them takes a further round trip, so the bodies of a small plan are listed at once.
func (l *listing) listWithoutInventories(ctx context.Context, objects []sought) {
	isSmall := totalSize(objects) <= maxBytesToListWhole
	isJudgeable := judgeableByMetadata(objects)
	l.list(ctx, byArea(objects), func(inArea []sought) bool { return !isSmall && slices.ContainsFunc(inArea, isJudgeable) })
}

// listByInventories lists only the metadata of an area where that may show most of its objects to be unchanged.
func (l *listing) listByInventories(ctx context.Context, objects []sought) {
	isJudgeable := judgeableByMetadata(objects)
	l.list(ctx, byArea(objects), func(inArea []sought) bool {
		recorded := 0
		for _, one := range inArea {
			if isJudgeable(one) && hasRecordedVersion(one) {
				recorded++
			}
		}
		return 2*recorded > len(inArea)
	})
}

// listBodies takes the objects that their metadata has not shown to be unchanged, and lists the areas that have many of them.
func (l *listing) listBodies(ctx context.Context, changed []sought) {
	needsNoList := func(one sought) bool { return l.metadata[one.Key] == nil || l.noAnswer[one.target] != nil }
	areas := byArea(slices.DeleteFunc(slices.Clone(changed), needsNoList))
	maps.DeleteFunc(areas, func(_ watch.Area, inArea []sought) bool {
		return len(inArea) < minObjectsToList || meanSize(inArea) >= largeBodySize
	})
	l.list(ctx, areas, func([]sought) bool { return false })
}

// list sends one request for each area, all at once. Where the bodies are large on average, it lists
// only metadata, so that those which are needed are read one by one, and only a few are in memory at once.
func (l *listing) list(ctx context.Context, areas map[watch.Area][]sought, prefersMetadata func(inArea []sought) bool) {
	async.Each(slices.Collect(maps.Keys(areas)), object.AtOnce, func(area watch.Area) {
		inArea := areas[area]
		listArea := l.listWhole
		if !l.needsBodies && (meanSize(inArea) >= largeBodySize || prefersMetadata(inArea)) {
			listArea = l.listMetadata
		}
		err := listArea(ctx, area, inArea)
		if err != nil && !kube.Answered(err) && !kube.IsSlow(err) {
			l.mu.Lock()
			defer l.mu.Unlock()
			for _, one := range inArea {
				l.noAnswer[one.target] = err
			}
		}
	})
}

func (l *listing) listWhole(ctx context.Context, area watch.Area, inArea []sought) error {
	listed, err := l.client.List(ctx, area.GroupVersionKind(), area.Path(), area.Query(selectorOf(inArea)))
	if err != nil {
		return err
	}
	found := make(map[object.Key]*unstructured.Unstructured, len(listed))
	for _, live := range listed {
		found[area.Key(live.GetNamespace(), live.GetName())] = live
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, one := range inArea {
		l.objects[one.Key] = found[one.Key]
	}
	return nil
}

func (l *listing) listMetadata(ctx context.Context, area watch.Area, inArea []sought) error {
	page, err := l.client.ListMetadata(ctx, area.Path(), area.Query(selectorOf(inArea)))
	if err != nil {
		return err
	}
	found := make(map[object.Key]*metav1.PartialObjectMetadata, len(page.Items))
	for i, live := range page.Items {
		found[area.Key(live.Namespace, live.Name)] = &page.Items[i]
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, one := range inArea {
		if live := found[one.Key]; live != nil {
			l.metadata[one.Key] = live
		} else {
			l.objects[one.Key] = nil
		}
	}
	return nil
}

// metadataOf returns that of a listed object, with or without its body, or nil.
func (l *listing) metadataOf(key object.Key) metav1.Object {
	if live := l.metadata[key]; live != nil {
		return live
	}
	if live := l.objects[key]; live != nil {
		return live
	}
	return nil
}

// byArea sorts the objects that a list can find by the request that covers them. Bundles share
// a request only where each would send it alone, since one for more namespaces may be forbidden.
func byArea(objects []sought) map[watch.Area][]sought {
	byKey := make(map[object.Key]sought, len(objects))
	byBundle := map[*desired.Target][]object.Address{}
	for _, one := range objects {
		if one.Removal == "" && one.IsServed() && !one.Unowned {
			byKey[one.Key] = one
			byBundle[one.target] = append(byBundle[one.target], one.Address)
		}
	}
	areas := map[watch.Area][]sought{}
	for _, addresses := range byBundle {
		for area, keys := range watch.Areas(addresses, func(watch.Area) bool { return false }) {
			for _, key := range keys {
				areas[area] = append(areas[area], byKey[key])
			}
		}
	}
	return areas
}

// selectorOf matches the labels of the bundles of some objects.
func selectorOf(objects []sought) string {
	var bundles []string
	for _, one := range objects {
		bundles = distinct.Append(bundles, one.target.Bundle.Name)
	}
	if len(bundles) == 1 {
		return object.BundleLabel + "=" + bundles[0]
	}
	return object.BundleLabel + " in (" + strings.Join(bundles, ",") + ")"
}

// meanSize takes at least one object.
func meanSize(objects []sought) int { return totalSize(objects) / len(objects) }

func totalSize(objects []sought) int {
	total := 0
	for _, one := range objects {
		total += one.Size
	}
	return total
}
