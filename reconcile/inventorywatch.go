package reconcile

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/fleet"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/store"
)

// inventoryListWait is how long a member that is planned waits for its lists of inventories, which only feed a notice.
const inventoryListWait = time.Second

// inventoryWatch knows which inventories some namespaces of one member have. It takes one metadata list for each
// namespace, which a live plan follows with a watch. A namespace that cannot be listed counts as having none.
type inventoryWatch struct {
	namespaces []string
	stop       context.CancelFunc
	// listed gets a value for each namespace whose only list has ended. A live plan does not use it.
	listed    chan struct{}
	onChanged func()

	mu          sync.Mutex
	byNamespace map[string]sets.Set[store.Location]
}

func startInventoryWatch(ctx context.Context, member *fleet.Member, namespaces []string, options plannerOptions) *inventoryWatch {
	w := &inventoryWatch{
		namespaces:  namespaces,
		listed:      make(chan struct{}, len(namespaces)),
		onChanged:   options.onPlanned,
		byNamespace: map[string]sets.Set[store.Location]{},
	}
	ctx, w.stop = context.WithCancel(ctx)
	client := kube.Client{Transport: member}
	for _, namespace := range namespaces {
		request := store.InventoryWatch(namespace)
		request.Listed = func(items []json.RawMessage) {
			w.update(namespace, func(sets.Set[store.Location]) sets.Set[store.Location] { return inventoriesAmong(items...) })
		}
		request.Changed = func(item json.RawMessage, deleted bool) { w.noteEvent(namespace, item, deleted) }
		request.Failed = func(error) {}
		options.running.Go(func() {
			if options.watching {
				client.Follow(ctx, request)
				return
			}
			_, _ = client.ListOnce(ctx, request) // a fault of the member shows in its plan
			w.listed <- struct{}{}
		})
	}
	return w
}

func inventoriesAmong(items ...json.RawMessage) sets.Set[store.Location] {
	locations := sets.New[store.Location]()
	for _, item := range items {
		var stored metav1.PartialObjectMetadata
		if err := json.Unmarshal(item, &stored); err != nil {
			continue
		}
		if location, isInventory := store.InventoryLocation(stored.ObjectMeta); isInventory {
			locations.Insert(location)
		}
	}
	return locations
}

func (w *inventoryWatch) noteEvent(namespace string, item json.RawMessage, deleted bool) {
	w.update(namespace, func(known sets.Set[store.Location]) sets.Set[store.Location] {
		if deleted {
			return known.Difference(inventoriesAmong(item))
		}
		return known.Union(inventoriesAmong(item))
	})
}

// update replaces the inventories of a namespace. Each run writes its inventory, which is no change here.
func (w *inventoryWatch) update(namespace string, next func(known sets.Set[store.Location]) sets.Set[store.Location]) {
	w.mu.Lock()
	before := w.byNamespace[namespace]
	after := next(before)
	w.byNamespace[namespace] = after
	w.mu.Unlock()
	if !after.Equal(before) {
		w.onChanged()
	}
}

// awaitLists waits briefly for the lists of a plan that is made once, and then gives up the rest.
func (w *inventoryWatch) awaitLists(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, inventoryListWait)
	defer cancel()
	defer w.stop()
	for range w.namespaces {
		select {
		case <-w.listed:
		case <-ctx.Done():
			return
		}
	}
}

// locations returns those of the inventories that are known now. A nil watch knows none.
func (w *inventoryWatch) locations() []store.Location {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	var all []store.Location
	for _, locations := range w.byNamespace {
		all = append(all, locations.UnsortedList()...)
	}
	return all
}
