package reconcile

import (
	"cmp"
	"slices"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/reconcile/internal/apply"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
)

// rollout takes one approval through its batches, as part of a run.
type rollout struct {
	run      *Run
	approval Approval
	// withdrawn are the approved operations that a live plan no longer holds.
	withdrawn map[*diff.Operation]bool
}

// rollOut returns when every approved operation has an outcome.
func rollOut(run *Run, approval Approval, withdrawn map[*diff.Operation]bool) {
	r := &rollout{run: run, approval: approval, withdrawn: withdrawn}
	if slices.Equal(approval.Changes, approval.Plan.Changes) {
		run.addErrors(approval.Plan.Errors...)
	}
	if err := run.journal.recordApproval(approval); err != nil {
		run.addErrors(Problem{Message: err.Error() + "; nothing more is applied"})
		run.Abort()
	}
	batches := scheduleBatches(approval, r.admitTasks())
	var stops []*Stop
	for _, next := range batches {
		for _, member := range next.members {
			stops = append(stops, member.Stop)
		}
	}
	run.addStops(stops)
	for i, current := range batches {
		r.runBatch(current, batches[i+1:])
	}
}

// admitTasks makes a task of each approved operation, and ends those at once that may not be written.
func (r *rollout) admitTasks() []*apply.Task {
	members := r.run.env.fleet.Snapshot()
	var tasks []*apply.Task
	listed := map[*diff.Operation]bool{}
	for _, change := range r.approval.Changes {
		for _, op := range change.operations {
			if listed[op.Operation] {
				continue
			}
			listed[op.Operation] = true
			task := &apply.Task{Operation: op.Operation, Planned: op.result, OnEnd: r.run.taskEnded}
			task.Refused = task.Action == object.Blocked || r.missingConsent(task, members) != 0
			tasks = append(tasks, task)
		}
	}
	r.run.addTasks(tasks)
	for _, task := range tasks {
		switch {
		case task.Action == object.Blocked:
			task.End(object.Skipped, task.Reason)
		case task.Refused:
			task.End(object.Skipped, task.Explain(task.Cascade, r.missingConsent(task, members)))
		case task.StaleBecause != "":
			task.End(object.Stale, task.StaleBecause)
		case r.withdrawn[task.Operation]:
			task.End(object.Stale, "the plan has changed since it was shown")
		}
	}
	return tasks
}

// missingConsent counts a member as protected if it was when it was planned, or is now.
func (r *rollout) missingConsent(task *apply.Task, members *fleet.Snapshot) object.Consent {
	needs := task.Needs
	now := members.Member(task.Member().Name)
	if task.Planned.Target.Protected() || now != nil && now.Protected {
		needs |= object.AllowProtected
	}
	given := r.approval.Allow | r.approval.Plan.allowed | r.run.env.options.Allow
	return needs &^ object.Consent(given)
}

// runBatch tries a batch until it passes, the operator goes on past its trouble, or the run is aborted.
func (r *rollout) runBatch(current batch, later []batch) {
	for {
		trouble := r.attemptBatch(current, later)
		if trouble == "" || r.run.isAborted() {
			return
		}
		if retry := r.run.halt(trouble, r.approval.Attended); !retry {
			return
		}
		for _, member := range current.members {
			r.run.reopen(member.tasks)
			if member.planFailure == "" { // a retry does not plan again, so the errors of planning stand
				r.run.dropErrors(member.Member)
			}
		}
	}
}

// attemptBatch writes a batch and waits for its health. It returns what should halt the run, or "".
func (r *rollout) attemptBatch(current batch, later []batch) (trouble string) {
	async.Each(current.members, r.run.env.options.Concurrency, r.writeMember)
	var toCheck []*batchMember
	for _, member := range current.members {
		switch why := member.trouble(later); {
		case why != "" && member.Phase != Untouched:
			r.run.setPhase(member.Stop, Troubled)
			trouble = cmp.Or(trouble, member.Member+": "+why)
		case member.hasHealth():
			toCheck = append(toCheck, member)
		default:
			r.run.setPhase(member.Stop, Untouched)
		}
	}
	// Outside the waves, one member's failure halts nothing.
	if inWave := current.Name != ""; inWave && trouble != "" {
		return trouble
	}
	if !current.gated || len(toCheck) == 0 || r.run.isAborted() {
		return ""
	}
	return awaitHealth(r.run, current.Wave, toCheck)
}

func (r *rollout) writeMember(member *batchMember) {
	run := r.run
	run.awaitUnpaused()
	if run.isAborted() {
		apply.SkipPending(member.tasks, run.whyNotSent())
		run.setPhase(member.Stop, Untouched)
		return
	}
	if len(member.tasks) == 0 {
		return
	}
	if member.runner == nil {
		member.runner = apply.NewRunner(member.tasks, apply.Options{
			Fleet:   run.env.fleet,
			Run:     run.journal.forRecords(),
			Members: run.journal.summary.Members,
			Diff:    run.env.diffOptions(),
			OnWait:  func(text string) { run.setWait(member.Member, text) },
			OnError: func(message string) { run.addErrors(Problem{Member: member.Member, Message: message}) },
		})
	}
	run.setPhase(member.Stop, Writing)
	member.runner.Run(run.ctx)
	run.setPhase(member.Stop, Written)
}
