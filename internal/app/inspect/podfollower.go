package inspect

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/podstatus"
	"fleetdeck/internal/k8s/secret"
)

var podKind = corev1.SchemeGroupVersion.WithKind("Pod")

// podFollower follows one workload, its pods and their warnings on one connection to a member.
type podFollower struct {
	member *fleet.Member
	client kube.Client
	query  PodQuery
	stop   context.CancelFunc
	// publish says that something has changed.
	publish func()

	mu sync.Mutex
	// isListed is true once it is known whether the member has the workload.
	isListed bool
	// err is why the workload may be out of date.
	err error
	// found is nil while the member has no such workload.
	found *foundWorkload
}

// foundWorkload is what is known of one object with one selector. podFollower.mu guards all but uid and selection.
type foundWorkload struct {
	uid types.UID
	// selection is nil for a Pod, and for an object that selects none.
	selection *podstatus.Workload
	// stop ends the watches of pods and events.
	stop context.CancelFunc

	state     discovery.Workload
	sensitive *secret.Values
	pods      watched[*Pod]
	events    watched[warningEvent]
}

func startPodFollower(ctx context.Context, member *fleet.Member, query PodQuery, publish func()) *podFollower {
	ctx, stop := context.WithCancel(ctx)
	f := &podFollower{member: member, client: kube.Client{Transport: member}, query: query, stop: stop, publish: publish}
	go async.Guard(func() { f.followWorkload(ctx) })
	return f
}

// isValidFor reports whether the follower's connection and resource are still those of its member. member
// is nil if it has left the fleet.
func (f *podFollower) isValidFor(member *fleet.Member) bool {
	if member == nil || member.State != fleet.Ready || member.Epoch != f.member.Epoch {
		return false
	}
	if member.Catalog == f.member.Catalog {
		return true
	}
	before, _ := servedKind(f.member, f.query.Workload)
	now, _ := servedKind(member, f.query.Workload)
	return before.Resource == now.Resource
}

// update makes a change under the lock, and publishes it.
func (f *podFollower) update(change func()) {
	f.mu.Lock()
	change()
	f.mu.Unlock()
	f.publish()
}

// follow lists a collection, and watches it unless the query is for one time.
func (f *podFollower) follow(ctx context.Context, watch kube.Watch) {
	if !f.query.Once {
		f.client.Follow(ctx, watch)
		return
	}
	if _, err := f.client.ListOnce(ctx, watch); err != nil {
		watch.Failed(err)
	}
}

func (f *podFollower) followWorkload(ctx context.Context) {
	ref := f.query.Workload
	fail := func(err error) { f.update(func() { f.err = err }) }
	kind, err := servedKind(f.member, ref)
	if err != nil && f.member.Catalog.Support(ref.GroupVersionKind) == discovery.Unknown {
		fail(err)
		return
	}
	if err != nil {
		f.setWorkload(ctx, kind, nil)
		return
	}
	f.follow(ctx, kube.Watch{
		Path:  kube.Path(kind.Resource, ref.Namespace, ""),
		Query: kube.Named(ref.Name),
		Listed: func(items []json.RawMessage) {
			var item json.RawMessage
			if len(items) > 0 {
				item = items[0]
			}
			f.setWorkload(ctx, kind, item)
		},
		Changed: func(item json.RawMessage, deleted bool) {
			if deleted {
				item = nil
			}
			f.setWorkload(ctx, kind, item)
		},
		Failed: fail,
	})
}

// setWorkload takes in a state of the workload, which is nil if the member has none.
func (f *podFollower) setWorkload(ctx context.Context, kind discovery.Kind, item json.RawMessage) {
	object, _ := kube.Decode(item) // nil without an item
	if object == nil {
		f.update(func() { f.replaceFound(nil) })
		return
	}
	object.SetGroupVersionKind(kind.GroupVersionKind) // the items of a list leave it out
	selection := podstatus.SelectionOf(object)
	f.update(func() {
		found := f.found
		if found == nil || found.uid != object.GetUID() || !found.selection.HasSamePods(selection) {
			found = f.startWatches(ctx, object.GetUID(), selection)
		}
		found.state = f.stateOf(object)
		found.sensitive = nil
		if secret.HasValues(object.Object) {
			found.sensitive = secret.ValuesOf(object.Object)
		}
		if selection == nil {
			found.pods.replace(f.asOwnPod(object, item))
		}
		f.replaceFound(found)
	})
}

// replaceFound needs the lock.
func (f *podFollower) replaceFound(found *foundWorkload) {
	if f.found != nil && f.found != found {
		f.found.stop()
	}
	f.found = found
	f.isListed = true
	f.err = nil
}

// asOwnPod returns the object if it is a Pod, and otherwise nothing.
func (f *podFollower) asOwnPod(object *unstructured.Unstructured, item json.RawMessage) map[types.UID]*Pod {
	if object.GroupVersionKind() != podKind {
		return nil
	}
	var pod corev1.Pod
	if err := utiljson.Unmarshal(item, &pod); err != nil {
		return nil
	}
	return map[types.UID]*Pod{pod.UID: f.newPod(&pod)}
}

func (f *podFollower) newPod(pod *corev1.Pod) *Pod {
	return &Pod{Member: f.member.Name, Description: podstatus.Describe(pod, time.Now())}
}

func (f *podFollower) stateOf(object *unstructured.Unstructured) discovery.Workload {
	if f.query.Registry == nil {
		return discovery.Workload{}
	}
	accessor, err := f.query.Registry.Get(object.GroupVersionKind(), nil)
	if err != nil {
		return discovery.Workload{}
	}
	return readWorkload(accessor, f.query.Registry.HealthRule(object.GroupVersionKind()), object)
}

func (f *podFollower) startWatches(ctx context.Context, uid types.UID, selection *podstatus.Workload) *foundWorkload {
	ctx, stop := context.WithCancel(ctx)
	found := &foundWorkload{uid: uid, selection: selection, stop: stop}
	if selection != nil {
		go async.Guard(func() { f.followPods(ctx, found) })
	}
	if f.query.WithWarnings {
		go async.Guard(func() { f.followEvents(ctx, found) })
	}
	return found
}

func (f *podFollower) followPods(ctx context.Context, found *foundWorkload) {
	owners := podstatus.NewOwners(f.client)
	watch := found.pods.watch(f.update, func(item json.RawMessage) (types.UID, *Pod, bool) {
		var pod corev1.Pod
		if err := utiljson.Unmarshal(item, &pod); err != nil || !owners.HasPod(ctx, found.selection, &pod) {
			return pod.UID, nil, false
		}
		return pod.UID, f.newPod(&pod), true
	})
	watch.Path = kube.Path(kube.Core("pods"), f.query.Workload.Namespace, "")
	watch.Query = kube.Labelled(found.selection.Selector())
	f.follow(ctx, watch)
}

// followEvents keeps the warnings of all pods in the namespace, since an event may arrive before its pod does.
func (f *podFollower) followEvents(ctx context.Context, found *foundWorkload) {
	owners := podstatus.NewOwners(f.client)
	watch := found.events.watch(f.update, func(item json.RawMessage) (types.UID, warningEvent, bool) {
		var event corev1.Event
		if err := utiljson.Unmarshal(item, &event); err != nil {
			return event.UID, warningEvent{}, false
		}
		about := event.InvolvedObject
		isKept := about.Kind == podKind.Kind || about.UID == found.uid ||
			found.selection != nil && owners.HasIntermediary(ctx, found.selection, about)
		return event.UID, newWarningEvent(event), isKept
	})
	watch.Path = kube.Path(kube.Core("events"), f.query.Workload.Namespace, "")
	watch.Query = url.Values{"fieldSelector": {"type=" + corev1.EventTypeWarning}}
	f.follow(ctx, watch)
}

// addTo adds what it knows to a snapshot, and returns the warnings that concern the workload.
func (f *podFollower) addTo(all *Pods) []memberEvent {
	f.mu.Lock()
	defer f.mu.Unlock()
	name := f.member.Name
	addProblem := func(what string, err error) {
		if err != nil {
			all.Problems = append(all.Problems, Problem{Member: name, Message: fmt.Sprintf("cannot read %s: %v", what, err)})
		}
	}
	addProblem(f.query.Workload.String(), f.err)
	found := f.found
	switch {
	case found == nil && f.err != nil:
		return nil
	case !f.isListed:
		all.Awaited = append(all.Awaited, name)
		return nil
	case found == nil:
		all.Missing = append(all.Missing, name)
		return nil
	}
	addProblem("pods", found.pods.err)
	addProblem("events", found.events.err)
	awaitsEvents := f.query.WithWarnings && found.events.isAwaited()
	if found.pods.isAwaited() || awaitsEvents {
		all.Awaited = append(all.Awaited, name)
	}
	byName := func(a, b *Pod) int { return strings.Compare(a.Name, b.Name) }
	all.Members = append(all.Members, MemberPods{
		Member:      name,
		Workload:    found.state,
		SelectsPods: found.selection != nil || len(found.pods.items) > 0,
		Pods:        slices.SortedFunc(maps.Values(found.pods.items), byName),
		IsCurrent:   found.pods.isListed && found.pods.err == nil && f.err == nil,
	})
	var events []memberEvent
	for _, event := range found.events.items {
		pod := found.pods.items[event.about.UID]
		if pod != nil || event.about.Kind != podKind.Kind {
			events = append(events, memberEvent{warningEvent: event, member: name, pod: pod, sensitive: found.sensitive})
		}
	}
	return events
}
