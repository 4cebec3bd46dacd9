package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/discovery"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/kube"
)

const healthInterval = 500 * time.Millisecond

// patient is a member whose changed objects are being looked at.
type patient struct {
	*stop
	steps  []step
	health discovery.Health
	reason string
}

// gate waits until all of a batch is healthy, and has stayed so for the soak. It looks at
// every member until then, since one that was healthy first may fail while it waits for the rest.
func (r *Run) gate(w Wave, stops []*stop) (trouble string) {
	var patients []*patient
	for _, s := range stops {
		p := &patient{stop: s, steps: slices.Clone(s.witnesses)}
		for _, t := range s.tasks {
			if r.outcome(t) == Done {
				p.steps = append(p.steps, t.step)
			}
		}
		patients = append(patients, p)
	}
	timeout := cmp.Or(w.Timeout, defaultHealthTimeout)
	var healthySince time.Time
	for started := time.Now(); ; {
		if async.Each(patients, r.engine.options.Concurrency, r.examine); r.ctx.Err() != nil {
			r.report(Problem{Message: "stopped before the changes were seen to be healthy"})
			return ""
		}
		if slices.ContainsFunc(patients, func(p *patient) bool { return p.health != discovery.Healthy }) {
			healthySince = time.Time{}
		} else if healthySince.IsZero() {
			healthySince = time.Now()
		}
		passed := !healthySince.IsZero() && time.Since(healthySince) >= w.Soak
		for _, p := range patients {
			phase, wait := Checking, p.reason
			switch {
			case passed:
				phase = Healthy
			case p.health == discovery.Healthy && w.Soak == 0:
				phase, wait = Soaking, "healthy; the rest of its batch is not yet"
			case p.health == discovery.Healthy:
				phase, wait = Soaking, fmt.Sprintf("healthy; the batch must stay so for %s", w.Soak)
			case p.health == discovery.Failed:
				phase, trouble = Troubled, cmp.Or(trouble, p.Member+": "+p.reason)
			case time.Since(started) > timeout:
				phase, trouble = Troubled, cmp.Or(trouble, fmt.Sprintf("%s: not healthy within %s: %s", p.Member, timeout, p.reason))
			}
			r.enter(p.stop, phase)
			r.waiting(p.Member, wait)
		}
		if passed || trouble != "" {
			return trouble
		}
		async.Sleep(r.ctx, healthInterval)
	}
}

// examine finds a member's worst object.
func (r *Run) examine(p *patient) {
	ctx, giveUp := context.WithCancel(r.ctx)
	defer giveUp()
	var mu sync.Mutex
	var again []step
	var worst *step
	var worstLive *unstructured.Unstructured
	p.health, p.reason = discovery.Healthy, ""
	async.Each(p.steps, objectsAtOnce, func(s step) {
		live, err := r.reader(s).Get(ctx, s.path())
		health, reason := r.engine.healthOf(s, live)
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			health, reason = discovery.Failed, "cannot be read: "+scrub(err.Error(), s.want, nil)
		}
		if health != discovery.Healthy || live != nil && mayFailLater(live) {
			again = append(again, s)
		}
		if health != discovery.Healthy && p.health != discovery.Failed && (health == discovery.Failed || worst == nil || compareKeys(s.key, worst.key) < 0) {
			p.health, p.reason, worst, worstLive = health, s.String()+": "+reason, &s, live
		}
		if err != nil {
			giveUp()
		}
	})
	if p.steps = again; worstLive != nil {
		events, _ := r.reader(*worst).Events(r.ctx, worstLive) // they only explain, and may be forbidden
		if i := slices.IndexFunc(events, func(e corev1.Event) bool { return e.Type == corev1.EventTypeWarning }); i >= 0 {
			p.reason += "; " + events[i].Reason + ": " + printable.Line(scrub(events[i].Message, worst.want, worstLive))
		}
	}
}

// mayFailLater is false for an object with no status and no generation, and for
// a Job that has completed, which Kubernetes may delete while the batch soaks.
func mayFailLater(live *unstructured.Unstructured) bool {
	if live.GroupVersionKind().GroupKind() == jobKind {
		return kube.Condition(live, "Complete").Status != "True"
	}
	return live.Object["status"] != nil || live.GetGeneration() > 0
}

func (r *Run) reader(s step) kube.Client {
	return kube.Client{Transport: sameCluster{r.engine.fleet, s.unit.member}}
}

func (e *Engine) healthOf(s step, live *unstructured.Unstructured) (discovery.Health, string) {
	switch {
	case s.action == Delete && (live == nil || live.GetUID() != s.guard.uid):
		return discovery.Healthy, ""
	case live == nil:
		return discovery.Failed, "has been deleted"
	case s.action == Delete:
		return discovery.Progressing, "is being deleted" + heldBy(live)
	}
	if accessor, err := e.options.Registry.Get(s.gvk(), nil); err == nil {
		workload := accessor.Read(live)
		return workload.Health, workload.Reason
	}
	if seen := kube.Condition(live, "Ready").ObservedGeneration; seen != 0 && seen < live.GetGeneration() {
		return discovery.Progressing, "its controller has not seen the newest generation"
	}
	switch result, err := status.Compute(live); {
	case err != nil:
		return discovery.HealthUnknown, err.Error()
	case result.Status == status.CurrentStatus:
		return discovery.Healthy, ""
	case result.Status == status.FailedStatus:
		return discovery.Failed, result.Message
	default:
		return discovery.Progressing, result.Message
	}
}
