package inspect

import (
	"context"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/discovery"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/podstatus"
	"fleetdeck/internal/k8s/secret"
)

// relistInterval is how often a kind that cannot be watched is listed again.
const relistInterval = 15 * time.Second

// reflector keeps a cache in step with one kind on one member, by list and watch.
type reflector struct {
	client   kube.Client
	kind     discovery.Kind
	accessor discovery.Accessor
	// rule, if set, overrules the accessor's health.
	rule      *discovery.HealthRule
	namespace string
	// once ends it after the first list.
	once bool
	// update makes a change to the cache under its lock, and publishes it.
	update func(change func(*cache))
	// unhealthy is raised after a list, and after a change to an unhealthy workload.
	unhealthy async.Signal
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
	workloads := make(map[Ref]summary, len(items))
	for _, item := range items {
		ref, workload := r.summarise(item)
		workloads[ref] = workload
	}
	r.update(func(c *cache) {
		for ref, workload := range workloads {
			workloads[ref] = workload.following(c.workloads[ref])
		}
		c.workloads = workloads
		c.err = nil
	})
	r.unhealthy.Raise()
}

func (r reflector) changed(item json.RawMessage, deleted bool) {
	ref, workload := r.summarise(item)
	r.update(func(c *cache) {
		if deleted {
			delete(c.workloads, ref)
		} else {
			c.workloads[ref] = workload.following(c.workloads[ref])
		}
	})
	if workload.pods != nil {
		r.unhealthy.Raise()
	}
}

func (r reflector) failed(err error) {
	r.update(func(c *cache) { c.err = err })
}

// summarise returns the name and the state of an object, or zero values if it cannot be decoded.
func (r reflector) summarise(item json.RawMessage) (Ref, summary) {
	object, err := kube.Decode(item)
	if err != nil {
		return Ref{}, summary{}
	}
	object.SetGroupVersionKind(r.kind.GroupVersionKind) // the items of a list leave it out
	ref := Ref{GroupVersionKind: r.kind.GroupVersionKind, Namespace: object.GetNamespace(), Name: object.GetName()}
	workload := summary{Workload: readWorkload(r.accessor, r.rule, object)}
	if workload.Health != discovery.Healthy {
		workload.pods = podstatus.WorkloadOf(object)
	}
	return ref, workload
}

// readWorkload returns the state of an object, without its decrypted values. rule, if set, overrules the accessor's health.
func readWorkload(accessor discovery.Accessor, rule *discovery.HealthRule, object *unstructured.Unstructured) discovery.Workload {
	workload := accessor.Read(object)
	if rule != nil {
		workload.Health, workload.Reason = rule.Judge(object)
		workload.Paused = false
	}
	if secret.HasValues(object.Object) {
		masked := &unstructured.Unstructured{Object: secret.Mask(object.Object)}
		workload.Images = accessor.Read(masked).Images
		workload.Reason = secret.Scrub(workload.Reason, object.Object)
		workload.Note = secret.Scrub(workload.Note, object.Object)
	}
	return workload
}
