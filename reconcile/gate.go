package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"fleetdeck/discovery"
	"fleetdeck/internal/base/async"
	"fleetdeck/reconcile/internal/apply"
	"fleetdeck/reconcile/internal/desired"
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
	// wasHealthy is true once any poll has found the member healthy.
	wasHealthy bool
}

// newGatedMember checks what was written to a member, and what the run changes elsewhere and the member has already.
func newGatedMember(env *environment, plan *Plan, member *batchMember) *gatedMember {
	gated := &gatedMember{batchMember: member, deletes: member.pendingTasks(), verdict: apply.Verdict{Health: discovery.Healthy}}
	gated.check = apply.NewHealthCheck(env.fleet, member.cluster, env.options.Registry, nil)
	gated.check.PlannedRules = plan.healthRules
	gated.check.Add(member.inSync...)
	gated.watchDone(member.tasks)
	return gated
}

// watchDone adds those of tasks that are done to the check. What an uninstall leaves in place need not be healthy.
func (m *gatedMember) watchDone(tasks []*apply.Task) {
	for _, task := range tasks {
		if task.Outcome() == object.Done && task.Removal != desired.Released && task.Release == nil {
			m.check.Add(task.Watched())
		}
	}
}

// watchUsersOfDeletes adds the workloads whose pods still use what is to be deleted.
func (m *gatedMember) watchUsersOfDeletes(run *Run) {
	for _, user := range apply.UsersOfDeletes(run.ctx, run.env.fleet, m.tasks) {
		for _, task := range m.deletes { // a manifest knows which values to keep out of the reason
			i := slices.IndexFunc(task.Planned.Objects, func(wanted *desired.Object) bool { return wanted.Key == user.Key })
			if i >= 0 {
				user.Sensitive = task.Planned.Objects[i].Sensitive
				break
			}
		}
		m.check.Add(user)
	}
}

// poll renews the verdict. The member's Jobs are recorded as soon as it is healthy, so that no plan offers them during the soak.
func (m *gatedMember) poll(run *Run) {
	before := m.verdict
	m.verdict = m.check.Poll(run.ctx)
	if m.verdict.Object != before.Object {
		run.setUnhealthy(m.Member, m.verdict.Object)
	}
	apply.RecordEarlierJobs(run.ctx, m.check, applyOptions(run, m.Member))
	if m.isUnhealthy() || m.wasHealthy {
		return
	}
	m.wasHealthy = true
	if m.runner != nil {
		m.runner.RecordJobs(run.ctx)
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
		async.Each(gated, run.env.options.Concurrency, func(member *gatedMember) { member.poll(run) })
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
			run.setNotes(member.Member, member.check.Notes())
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
