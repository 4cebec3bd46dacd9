package inspect

import (
	"context"
	"encoding/json"
	"time"

	"fleetdeck/discovery"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

// relistInterval is how often a kind that cannot be watched is listed again.
const relistInterval = 15 * time.Second

// reflector keeps a cache in step with one kind on one member, by list and watch.
type reflector struct {
	client    kube.Client
	kind      discovery.Kind
	accessor  discovery.Accessor
	namespace string
	// once ends it after the first list.
	once bool
	// update makes a change to the cache under its lock, and publishes it.
	update func(change func(*cache))
}

func (r reflector) run(ctx context.Context) {
	watch := kube.Watch{
		Path:    kube.Path(r.kind.Resource, r.namespace, ""),
		Listed:  r.listed,
		Changed: r.changed,
		Failed:  r.failed,
	}
	if !r.once && r.accessor.Watchable() && r.kind.Can("watch") {
		r.client.Follow(ctx, watch)
		return
	}
	for {
		if _, err := r.client.ListOnce(ctx, watch); err != nil {
			r.failed(err)
		}
		if r.once {
			return
		}
		if slept := async.Sleep(ctx, relistInterval); !slept {
			return
		}
	}
}

func (r reflector) listed(items []json.RawMessage) {
	workloads := make(map[Ref]discovery.Workload, len(items))
	for _, item := range items {
		ref, workload := r.summarise(item)
		workloads[ref] = workload
	}
	r.update(func(c *cache) {
		c.workloads = workloads
		c.err = nil
	})
}

func (r reflector) changed(item json.RawMessage, deleted bool) {
	ref, workload := r.summarise(item)
	r.update(func(c *cache) {
		if deleted {
			delete(c.workloads, ref)
		} else {
			c.workloads[ref] = workload
		}
	})
}

func (r reflector) failed(err error) {
	r.update(func(c *cache) { c.err = err })
}

// summarise returns the name and the state of an object, or zero values if it cannot be decoded.
func (r reflector) summarise(item json.RawMessage) (Ref, discovery.Workload) {
	object, err := kube.Decode(item)
	if err != nil {
		return Ref{}, discovery.Workload{}
	}
	ref := Ref{GroupVersionKind: r.kind.GroupVersionKind, Namespace: object.GetNamespace(), Name: object.GetName()}
	return ref, r.accessor.Read(object)
}
