package apply

import (
	"context"
	"sync"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
)

// Verdict is the health of a member's worst object, with the reason if that is not healthy.
type Verdict struct {
	Health discovery.Health
	Reason string
}

// Watched is an object whose health is checked.
type Watched struct {
	*desired.Object
	// DeletedUID is set if the object was deleted. It is then healthy once no object has that UID.
	DeletedUID types.UID
}

// WatchedAfter returns what to check once an operation is done.
func WatchedAfter(op *diff.Operation) Watched {
	if op.Action == object.Delete {
		return Watched{Object: op.Object, DeletedUID: op.Guard.UID}
	}
	return Watched{Object: op.Object}
}

// HealthCheck follows the health of some objects on one member. Its methods are for one goroutine at a time.
type HealthCheck struct {
	client   kube.Client
	registry *discovery.Registry
	// open are the objects that are not healthy yet, or may not stay so.
	open []Watched
}

// NewHealthCheck reads nothing until Poll.
func NewHealthCheck(members *fleet.Fleet, member *fleet.Member, registry *discovery.Registry, watched []Watched) *HealthCheck {
	return &HealthCheck{client: newClient(members, member), registry: registry, open: watched}
}

// Add has the check cover more objects.
func (c *HealthCheck) Add(watched ...Watched) { c.open = append(c.open, watched...) }

// IsEmpty reports whether there is nothing to check.
func (c *HealthCheck) IsEmpty() bool { return len(c.open) == 0 }

// finding is one look at one object.
type finding struct {
	Verdict
	watched Watched
	live    *unstructured.Unstructured
}

// replaces reports whether a finding is reported in place of the worst so far, which may be nil.
// The first failure stands. Short of one, the choice goes by name, so that it holds still from poll to poll.
func (f finding) replaces(worst *finding) bool {
	switch {
	case f.Health == discovery.Healthy:
		return false
	case worst == nil:
		return true
	case worst.Health == discovery.Failed:
		return false
	}
	return f.Health == discovery.Failed || object.CompareKeys(f.watched.Key, worst.watched.Key) < 0
}

// Poll reads each object that may have changed since the last call.
func (c *HealthCheck) Poll(ctx context.Context) Verdict {
	readCtx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	var mu sync.Mutex
	var stillOpen []Watched
	var worst *finding
	async.Each(c.open, object.AtOnce, func(watched Watched) {
		found, err := c.look(readCtx, watched)
		mu.Lock()
		defer mu.Unlock()
		if found.Health != discovery.Healthy || found.live != nil && mayFailLater(found.live) {
			stillOpen = append(stillOpen, watched)
		}
		if found.replaces(worst) {
			worst = &found
		}
		if err != nil {
			giveUp() // only now, so that the reads which this cuts short do not hide the cause
		}
	})
	c.open = stillOpen
	if worst == nil {
		return Verdict{Health: discovery.Healthy}
	}
	return Verdict{Health: worst.Health, Reason: worst.watched.String() + ": " + worst.Reason + c.latestWarning(ctx, worst)}
}

// look also returns the error of the read, which the finding reports as a failure.
func (c *HealthCheck) look(ctx context.Context, watched Watched) (finding, error) {
	live, err := c.client.Get(ctx, watched.Path())
	if err != nil {
		reason := "cannot be read: " + watched.Scrub(err.Error(), nil)
		return finding{watched: watched, Verdict: Verdict{Health: discovery.Failed, Reason: reason}}, err
	}
	return finding{watched: watched, live: live, Verdict: healthOf(c.registry, watched, live)}, nil
}

// latestWarning gives the object's newest warning event as a clause to add to a reason, or "".
func (c *HealthCheck) latestWarning(ctx context.Context, found *finding) string {
	if found.live == nil {
		return ""
	}
	events, _ := c.client.Events(ctx, found.live) // they only explain, and may be forbidden
	for _, event := range events {
		if event.Type == corev1.EventTypeWarning {
			return "; " + event.Reason + ": " + printable.Line(found.watched.Scrub(event.Message, found.live))
		}
	}
	return ""
}

// mayFailLater is false for an object with no status and no generation, and for
// a Job that has completed, which Kubernetes may delete while the batch soaks.
func mayFailLater(live *unstructured.Unstructured) bool {
	if live.GroupVersionKind().GroupKind() == object.JobKind {
		return kube.Condition(live, "Complete").Status != "True"
	}
	return live.Object["status"] != nil || live.GetGeneration() > 0
}

// healthOf judges an object. live is nil if the object is missing.
func healthOf(registry *discovery.Registry, watched Watched, live *unstructured.Unstructured) Verdict {
	switch {
	case watched.DeletedUID != "" && (live == nil || live.GetUID() != watched.DeletedUID):
		return Verdict{Health: discovery.Healthy}
	case live == nil:
		return Verdict{Health: discovery.Failed, Reason: "has been deleted"}
	case watched.DeletedUID != "":
		return Verdict{Health: discovery.Progressing, Reason: "is being deleted" + object.FinalizerClause(live)}
	}
	if accessor, err := registry.Get(watched.GroupVersionKind(), nil); err == nil {
		workload := accessor.Read(live)
		return Verdict{Health: workload.Health, Reason: workload.Reason}
	}
	if seen := kube.Condition(live, "Ready").ObservedGeneration; seen != 0 && seen < live.GetGeneration() {
		return Verdict{Health: discovery.Progressing, Reason: "its controller has not seen the newest generation"}
	}
	result, err := status.Compute(live)
	switch {
	case err != nil:
		return Verdict{Health: discovery.HealthUnknown, Reason: err.Error()}
	case result.Status == status.CurrentStatus:
		return Verdict{Health: discovery.Healthy}
	case result.Status == status.FailedStatus:
		return Verdict{Health: discovery.Failed, Reason: result.Message}
	}
	return Verdict{Health: discovery.Progressing, Reason: result.Message}
}
