package reconcile

import (
	"context"
	"errors"
	"slices"
	"time"

	"fleetdeck/internal/base/async"
)

// ErrReadOnly is what an Engine with Options.ReadOnly answers to an approval.
var ErrReadOnly = errors.New("nothing is written with --read-only")

var errNoPlan = errors.New("an approval needs the plan that was shown")

// Approval is leave to write some changes exactly as a plan showed them, on the members that it listed.
type Approval struct {
	Plan *Plan
	// Changes come from Plan, whole or through Change.Only. A blocked one is reported as skipped,
	// and holds back its member's deletes. If they are all of Plan.Changes, the plan's errors count against the run.
	Changes []*Change
	// Allow is consent beyond Options.Allow, for changes that are blocked only for want of it.
	Allow Consent
	// Wait also waits for the health of members that are in no wave, for WaitTimeout or else five minutes.
	Wait        bool
	WaitTimeout time.Duration
	// Attended makes a run that halts wait for Resume, Retry or Abort. Otherwise it ends there.
	Attended bool
	// OnResult is called once for each operation as it ends, never twice at once.
	OnResult func(Result)

	// withdrawn are the steps that a live plan no longer holds.
	withdrawn map[*operation]bool
}

// Apply starts a run. Ending ctx stops new writes, as Run.Abort does.
func (e *Engine) Apply(ctx context.Context, approval Approval) (*Run, error) {
	if approval.Plan == nil {
		return nil, errNoPlan
	}
	return e.launch(ctx, approval, func(run *Run) { run.carryOut(approval) })
}

// Apply is Engine.Apply, except that a change which has left the plan since it was shown is stale.
func (l *Live) Apply(ctx context.Context, approval Approval) (*Run, error) {
	if approval.Plan == nil {
		return nil, errNoPlan
	}
	if why := l.Plan().Suspended; why != "" {
		return nil, errors.New("approvals are suspended: " + why)
	}
	return l.engine.launch(ctx, approval, func(run *Run) {
		approval.withdrawn = l.withdrawn(run.ctx, approval.Changes)
		run.carryOut(approval)
		l.afterRun(approval)
	})
}

// replanning is how long an approval waits for members that are still planning files which were saved since.
const replanning = 3 * time.Second

// withdrawn finds the steps that the files, as they are now, are not known to ask for.
func (l *Live) withdrawn(ctx context.Context, changes []*Change) map[*operation]bool {
	l.reload(false) // a save may not have been noticed yet
	ctx, cancel := context.WithTimeout(ctx, replanning)
	defer cancel()
	for {
		plan, current := l.Plan(), map[string][]string{}
		for _, c := range slices.Concat(plan.Changes, plan.HandEdits) {
			current[c.ID] = c.Members
		}
		withdrawn, undecided := map[*operation]bool{}, false
		for _, c := range changes {
			for i, s := range c.steps {
				_, listed := slices.BinarySearch(current[c.ID], c.Members[i])
				outdated := plan.Members[c.Members[i]].Planning && s.unit.spec != plan.spec
				withdrawn[s.operation], undecided = !listed || outdated, undecided || outdated
			}
		}
		if !undecided {
			return withdrawn
		}
		async.Sleep(ctx, 20*time.Millisecond) // each look groups the whole plan
		if _, err := l.Next(ctx, plan.Revision); err != nil || ctx.Err() != nil {
			return withdrawn
		}
	}
}

// afterRun shows a run's effect on members that cannot be watched.
func (l *Live) afterRun(approval Approval) {
	l.update(func() {
		for _, c := range approval.Changes {
			for _, s := range c.steps {
				if p := l.planners[s.unit.member.Name]; p != nil && s.unit.unwatched {
					p.distrustAll()
				}
			}
		}
	})
}
