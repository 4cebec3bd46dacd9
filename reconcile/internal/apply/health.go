package apply

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/podstatus"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// Pods are read at each poll at first, and then less often, since a list of them is large.
const (
	maxPodsPause = 5 * time.Second
	// podsPauseDivisor makes the pause a share of the time that the check has taken so far.
	podsPauseDivisor = 10
)

// Verdict is the health of a member's worst object, with the reason if that is not healthy.
type Verdict struct {
	Health discovery.Health
	Reason string
	// Object is the one that the reason is about. It is zero if that is none in particular.
	Object object.Address
}

// Watched is an object whose health is checked.
type Watched struct {
	*desired.Object
	// DeletedUID is set if the object was deleted. It is then healthy once no object has that UID.
	DeletedUID types.UID
	// Planned is set for an object that the run has not written.
	Planned *diff.Result

	// job is set once a Job is being followed.
	job *jobWatch
	// mayBeUnapplied is true for an object that no run may have written yet.
	mayBeUnapplied bool
}

// entry is the inventory's, for an object that the run has not written.
func (w Watched) entry() store.Entry {
	if w.Planned == nil {
		return store.Entry{}
	}
	return w.Planned.Inventory.Entry(w.Key)
}

// HealthCheck follows the health of some objects on one member. Its methods are for one goroutine at a time.
type HealthCheck struct {
	// PlannedRules, if set, has health rules for the kinds that the registry has none for.
	PlannedRules *discovery.Registry

	client   kube.Client
	registry *discovery.Registry
	started  time.Time
	// open are the objects that are not healthy yet, or may not stay so.
	open  []Watched
	notes map[object.Key]string
	// earlierJobs have been seen to complete, while their inventories say that they are still awaited.
	earlierJobs []Watched

	// pods has what was last found of the pods of each unhealthy workload.
	pods          map[object.Key]diagnosis
	podsForbidden bool
	// lastStarting has, for each object, when it was last seen on its way to health.
	lastStarting map[object.Key]time.Time
	// troubledSince has, for each object whose pods are in trouble, when that was first seen.
	troubledSince map[object.Key]time.Time
}

// diagnosis is the trouble of a workload's pods at one generation of it.
type diagnosis struct {
	podstatus.Trouble
	generation int64
	made       time.Time
}

// NewHealthCheck reads nothing until Poll.
func NewHealthCheck(members *fleet.Fleet, member *fleet.Member, registry *discovery.Registry, watched []Watched) *HealthCheck {
	return &HealthCheck{
		client:        newClient(members, member),
		registry:      registry,
		started:       time.Now(),
		open:          watched,
		notes:         map[object.Key]string{},
		pods:          map[object.Key]diagnosis{},
		lastStarting:  map[object.Key]time.Time{},
		troubledSince: map[object.Key]time.Time{},
	}
}

// Add has the check cover more objects.
func (c *HealthCheck) Add(watched ...Watched) { c.open = append(c.open, watched...) }

// AddRollouts has it cover the Argo Rollouts that take their template from a Deployment that it covers.
func (c *HealthCheck) AddRollouts(ctx context.Context, catalog *discovery.Catalog) {
	c.Add(rolloutsOf(ctx, c.client, catalog, c.open)...)
}

// IsEmpty reports whether there is nothing to check.
func (c *HealthCheck) IsEmpty() bool { return len(c.open) == 0 }

// Notes says what an operator should know of the objects that the last poll has counted as healthy.
func (c *HealthCheck) Notes() []string {
	var notes []string
	for _, key := range slices.SortedFunc(maps.Keys(c.notes), object.CompareKeys) {
		notes = append(notes, key.String()+": "+c.notes[key])
	}
	return notes
}

// takeEarlierJobs returns the states to record for them, by bundle, and forgets them.
func (c *HealthCheck) takeEarlierJobs() map[*diff.Result]map[types.UID]store.JobState {
	states := map[*diff.Result]map[types.UID]store.JobState{}
	for _, job := range c.earlierJobs {
		if states[job.Planned] == nil {
			states[job.Planned] = map[types.UID]store.JobState{}
		}
		states[job.Planned][job.entry().UID] = store.JobCompleted
	}
	c.earlierJobs = nil
	return states
}

// finding is one look at one object.
type finding struct {
	judgement
	watched Watched
	// live is nil if the object is missing, or could not be read.
	live *unstructured.Unstructured
	pods podstatus.Trouble
}

// urgency is highest for the finding that tells the operator most.
func (f *finding) urgency() int {
	switch {
	case f.Health == discovery.Failed:
		return 2
	case f.pods.Severity > podstatus.Transient:
		return 1
	}
	return 0
}

// Poll reads each object that may have changed since the last call. Jobs are followed until ctx ends.
func (c *HealthCheck) Poll(ctx context.Context) Verdict {
	findings, unreadable := c.lookAtAll(ctx)
	c.open = nil
	var unhealthy []*finding
	for _, found := range findings {
		if found.Health != discovery.Healthy {
			unhealthy = append(unhealthy, found)
		}
		mayYetFail := found.live != nil && mayFailLater(found.live)
		if found.Health != discovery.Healthy || mayYetFail {
			c.open = append(c.open, found.watched)
		}
		hasCompleted := found.Health == discovery.Healthy && (found.live == nil || kube.EndOfJob(found.live).Completed)
		if hasCompleted && found.watched.entry().JobState == store.JobAwaited {
			c.earlierJobs = append(c.earlierJobs, found.watched)
		}
		delete(c.notes, found.watched.Key)
		if found.note != "" {
			c.notes[found.watched.Key] = found.note
		}
	}
	if unreadable != nil {
		return c.verdictOf(ctx, unreadable)
	}
	if len(unhealthy) == 0 {
		return Verdict{Health: discovery.Healthy}
	}
	c.askPods(ctx, unhealthy)
	c.failHopeless(unhealthy, time.Now())
	// Among equals the choice goes by name, so that it holds still from poll to poll.
	return c.verdictOf(ctx, slices.MinFunc(unhealthy, func(a, b *finding) int {
		return cmp.Or(cmp.Compare(b.urgency(), a.urgency()), object.CompareKeys(a.watched.Key, b.watched.Key))
	}))
}

// lookAtAll also returns the first finding whose object could not be read. That cuts the other reads short.
func (c *HealthCheck) lookAtAll(ctx context.Context) (findings []*finding, unreadable *finding) {
	readCtx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	var mu sync.Mutex
	async.Each(c.open, object.AtOnce, func(watched Watched) {
		found, err := c.look(readCtx, watched)
		isUnfinishedJob := found.live != nil && watched.GroupKind() == object.JobKind && !kube.EndOfJob(found.live).IsKnown()
		if isUnfinishedJob && watched.job == nil && watched.DeletedUID == "" {
			found.watched.job = watchJob(ctx, c.client, watched.Address, found.live.GetUID(), "")
		}
		mu.Lock()
		defer mu.Unlock()
		findings = append(findings, found)
		if err != nil && unreadable == nil {
			unreadable = found
			giveUp()
		}
	})
	return findings, unreadable
}

// look also returns the error of the read. A slow or busy server is waited for, and any other error is a failure.
func (c *HealthCheck) look(ctx context.Context, watched Watched) (*finding, error) {
	found := &finding{watched: watched}
	live, err := c.client.Get(ctx, watched.Path())
	if err != nil {
		found.judgement = failed("cannot be read: " + err.Error())
		if kube.IsTransient(err) || kube.IsSlow(err) {
			found.Health = discovery.Progressing
		}
		return found, err
	}
	found.live = live
	if watched.job != nil && live != nil {
		watched.job.note(live) // the watch may lag, or be forbidden
	}
	found.judgement = judge{client: c.client, registry: c.registry, plannedRules: c.PlannedRules}.object(ctx, watched, live)
	return found, nil
}

// askPods adds the trouble of its pods to each finding that has some.
func (c *HealthCheck) askPods(ctx context.Context, unhealthy []*finding) {
	pause := min(maxPodsPause, time.Since(c.started)/podsPauseDivisor)
	asked := map[*podstatus.Workload]*finding{}
	for _, found := range unhealthy {
		if found.live == nil || found.watched.DeletedUID != "" {
			continue
		}
		known, isKnown := c.pods[found.watched.Key]
		workload := podstatus.WorkloadOf(found.live)
		switch {
		case found.watched.GroupKind() == object.PodKind:
			found.pods = podstatus.OfPod(found.live, time.Now())
		case isKnown && known.generation == found.live.GetGeneration() && time.Since(known.made) < pause:
			found.pods = known.Trouble
		case workload != nil && !c.podsForbidden:
			asked[workload] = found
		}
	}
	troubles, err := podstatus.Diagnose(ctx, c.client, slices.Collect(maps.Keys(asked)))
	if len(asked) > 0 && len(troubles) == 0 && apierrors.IsForbidden(err) {
		c.podsForbidden = true
	}
	for workload, found := range asked {
		found.pods = troubles[workload]
		c.pods[found.watched.Key] = diagnosis{Trouble: found.pods, generation: found.live.GetGeneration(), made: time.Now()}
	}
}

// failHopeless turns the findings into failures whose pods are not going to recover.
func (c *HealthCheck) failHopeless(unhealthy []*finding, now time.Time) {
	for _, found := range unhealthy {
		key := found.watched.Key
		if found.Health == discovery.Progressing && found.pods.Summary == "" {
			c.lastStarting[key] = now
			delete(c.troubledSince, key)
		} else if c.troubledSince[key].IsZero() {
			c.troubledSince[key] = now
		}
	}
	for _, found := range unhealthy {
		key := found.watched.Key
		mayRecover := now.Sub(c.troubledSince[key]) < found.pods.Grace || c.mayAwaitOthers(key, now)
		hasPersisted := found.pods.Severity == podstatus.Persistent && !mayRecover
		if found.pods.Severity == podstatus.Permanent || hasPersisted {
			found.Health = discovery.Failed
		}
	}
}

// mayAwaitOthers reports whether an object's pods may only lack another object of the check, such as a database or the
// Secret that a Job makes. If that object took a minute to start, the pods get another, since a kubelet's pauses double.
func (c *HealthCheck) mayAwaitOthers(key object.Key, now time.Time) bool {
	for other, lastStarting := range c.lastStarting {
		if other != key && now.Sub(lastStarting) <= lastStarting.Sub(c.started) {
			return true
		}
	}
	return false
}

func (c *HealthCheck) verdictOf(ctx context.Context, found *finding) Verdict {
	reason := printable.Join("; ", found.Reason, found.pods.String(), c.latestWarning(ctx, found))
	reason = printable.Line(found.watched.Scrub(reason, found.live))
	return Verdict{Health: found.Health, Reason: found.watched.String() + ": " + reason, Object: found.watched.Address}
}

// latestWarning gives the object's newest warning event, or "".
func (c *HealthCheck) latestWarning(ctx context.Context, found *finding) string {
	if found.live == nil {
		return ""
	}
	events, _ := c.client.Events(ctx, found.live) // they only explain, and may be forbidden
	for _, event := range events {
		if event.Type == corev1.EventTypeWarning {
			return event.Reason + ": " + event.Message
		}
	}
	return ""
}

// mayFailLater is false for an object with no status and no generation, and for a Job
// or a Pod that has completed, which Kubernetes may delete while the batch soaks.
func mayFailLater(live *unstructured.Unstructured) bool {
	switch live.GroupVersionKind().GroupKind() {
	case object.JobKind:
		return !kube.EndOfJob(live).Completed
	case object.PodKind:
		return phaseOf(live) != string(corev1.PodSucceeded)
	}
	return live.Object["status"] != nil || live.GetGeneration() > 0
}
