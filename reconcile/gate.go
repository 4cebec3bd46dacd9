package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"fleetdeck/discovery"
	"fleetdeck/internal/base/async"
	"fleetdeck/reconcile/internal/apply"
	"fleetdeck/reconcile/internal/object"
)

const (
	healthPoll           = 500 * time.Millisecond
	defaultHealthTimeout = 5 * time.Minute
	// ungatedGoneTimeout is how long a run that waits for no health still waits for custom resources to go.
	ungatedGoneTimeout = time.Minute
)

// gatedMember is a member whose health is waited for.
type gatedMember struct {
	*batchMember
	// deletes are the tasks that wait for the gate.
	deletes []*apply.Task
	check   *apply.HealthCheck
	verdict apply.Verdict
	// outlastsOthers is true if the gate waits for this member's own verdict, also after another has failed.
	outlastsOthers bool
}

// newGatedMember checks what was written to a member, and what the run changes elsewhere and the member has already.
func newGatedMember(env *environment, member *batchMember) *gatedMember {
	gated := &gatedMember{batchMember: member, deletes: member.pendingTasks(), verdict: apply.Verdict{Health: discovery.Healthy}}
	gated.check = apply.NewHealthCheck(env.fleet, member.cluster, env.options.Registry, nil)
	for _, wanted := range member.inSync {
		gated.check.Add(apply.Watched{Object: wanted})
	}
	gated.watchDone(member.tasks)
	return gated
}

// watchDone adds those of tasks that are done to the check.
func (m *gatedMember) watchDone(tasks []*apply.Task) {
	for _, task := range tasks {
		if task.Outcome() == object.Done {
			m.check.Add(apply.WatchedAfter(task.Operation))
		}
	}
}

func (m *gatedMember) isUnhealthy() bool { return m.verdict.Health != discovery.Healthy }

func (m *gatedMember) hasDeletes() bool { return len(m.deletes) > 0 }

func (m *gatedMember) hasObjectsToCheck() bool { return !m.check.IsEmpty() }

// awaitHealth is the health gate. It waits until all of a batch is healthy and has stayed so for the soak, and otherwise
// returns what should halt the run. It polls every member until then, since one that was healthy first may fail later.
func awaitHealth(run *Run, wave Wave, gated []*gatedMember) (trouble string) {
	clock := gateClock{timeout: cmp.Or(wave.Timeout, defaultHealthTimeout), soak: wave.Soak, started: time.Now()}
	for {
		async.Each(gated, run.env.options.Concurrency, func(member *gatedMember) { member.verdict = member.check.Poll(run.ctx) })
		if run.isAborted() {
			run.addErrors(Problem{Message: "stopped before the changes were seen to be healthy"})
			return ""
		}
		allHealthy := !slices.ContainsFunc(gated, (*gatedMember).isUnhealthy)
		clock.advance(time.Now(), allHealthy)
		trouble = ""
		isUndecided := false
		for _, member := range gated {
			status := clock.statusOf(member.verdict)
			run.setPhase(member.Stop, status.phase)
			run.setWait(member.Member, status.waitingFor)
			if trouble == "" && status.trouble != "" {
				trouble = member.Member + ": " + status.trouble
			}
			isUndecided = isUndecided || member.outlastsOthers && status.phase == Checking
		}
		if clock.hasPassed() || trouble != "" && !isUndecided {
			return trouble
		}
		async.Sleep(run.ctx, healthPoll)
	}
}

// gateClock keeps the times of one gate, and decides from them. It reads no clock itself.
type gateClock struct {
	timeout, soak time.Duration
	started, now  time.Time
	// healthySince is zero while any member is not healthy.
	healthySince time.Time
}

// gateStatus is where one member stands at a gate.
type gateStatus struct {
	phase      Phase
	waitingFor string
	// trouble is set if the member fails the gate.
	trouble string
}

// advance takes the outcome of a poll.
func (c *gateClock) advance(now time.Time, allHealthy bool) {
	c.now = now
	if !allHealthy {
		c.healthySince = time.Time{}
	} else if c.healthySince.IsZero() {
		c.healthySince = now
	}
}

func (c *gateClock) hasPassed() bool {
	return !c.healthySince.IsZero() && c.now.Sub(c.healthySince) >= c.soak
}

func (c *gateClock) statusOf(verdict apply.Verdict) gateStatus {
	switch {
	case c.hasPassed():
		return gateStatus{phase: Healthy}
	case verdict.Health == discovery.Healthy && c.soak == 0:
		return gateStatus{phase: Soaking, waitingFor: "healthy; the rest of its batch is not yet"}
	case verdict.Health == discovery.Healthy:
		return gateStatus{phase: Soaking, waitingFor: fmt.Sprintf("healthy; the batch must stay so for %s", c.soak)}
	case verdict.Health == discovery.Failed:
		return gateStatus{phase: Troubled, waitingFor: verdict.Reason, trouble: verdict.Reason}
	case c.now.Sub(c.started) > c.timeout:
		trouble := fmt.Sprintf("not healthy within %s: %s", c.timeout, verdict.Reason)
		return gateStatus{phase: Troubled, waitingFor: verdict.Reason, trouble: trouble}
	}
	return gateStatus{phase: Checking, waitingFor: verdict.Reason}
}
