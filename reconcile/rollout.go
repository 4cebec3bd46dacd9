package reconcile

import (
	"cmp"
	"slices"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/reconcile/internal/apply"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
)

// rollout takes one approval through its batches, as part of a run.
type rollout struct {
	run      *Run
	approval Approval
	// withdrawn are the approved operations that a live plan no longer holds.
	withdrawn map[*diff.Operation]bool
	// tasks are those of all members.
	tasks []*apply.Task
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
	r.tasks = r.admitTasks()
	batches := scheduleBatches(approval, r.tasks)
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
	protected := protectedMembers(r.run.env.fleet.Snapshot())
	var tasks []*apply.Task
	listed := map[*diff.Operation]bool{}
	for _, change := range r.approval.Changes {
		for _, op := range change.operations {
			if listed[op.Operation] {
				continue
			}
			listed[op.Operation] = true
			task := &apply.Task{Operation: op.Operation, Planned: op.result, OnEnd: r.run.taskEnded}
			task.Refused = task.Action == object.Blocked || r.missingConsent(task, protected) != 0
			tasks = append(tasks, task)
		}
	}
	r.run.addTasks(tasks)
	for _, task := range tasks {
		switch {
		case task.Action == object.Blocked:
			task.End(object.Skipped, task.Reason)
		case task.Refused:
			task.End(object.Skipped, task.Explain(task.Cascade, r.missingConsent(task, protected)))
		case task.StaleBecause != "":
			task.End(object.Stale, task.StaleBecause)
		case r.withdrawn[task.Operation]:
			task.End(object.Stale, "the plan has changed since it was shown")
		}
	}
	skipOutOfOrder(r.approval.Plan, tasks)
	return tasks
}

// protectedMembers names those whose cluster is protected under any of its names.
func protectedMembers(snapshot *fleet.Snapshot) map[string]bool {
	protected := map[string]bool{}
	for _, member := range snapshot.Members {
		protected[member.Name] = member.Protected
		if member.State == fleet.Ready {
			protected[member.Name] = desired.NewCluster(snapshot, member, nil).IsProtected()
		}
	}
	return protected
}

// missingConsent returns the consent that a task needs and the run lacks. A member counts as protected if it was
// when it was planned, or is now.
func (r *rollout) missingConsent(task *apply.Task, protectedNow map[string]bool) object.Consent {
	needs := task.Needs
	if task.Planned.Target.Protected() || protectedNow[task.Member().Name] {
		needs |= object.AllowProtected
	}
	given := r.approval.Allow | r.approval.Plan.allowed | r.run.env.options.Allow
	return needs &^ object.Consent(given)
}

// runBatch tries a batch until it passes, the operator goes on past its trouble, or the run is aborted.
func (r *rollout) runBatch(current batch, later []batch) {
	for {
		trouble := r.attemptBatch(current, later)
		r.recordJobs(current)
		if trouble == "" || r.run.isAborted() {
			return
		}
		retry := r.run.halt(trouble, r.approval.Attended)
		r.run.failedHooks.Forget()
		if !retry {
			r.recordJobs(current) // some may have ended while the operator was deciding
			return
		}
		for _, member := range current.members {
			r.run.reopen(member.tasks)
			if member.planFailure == "" { // a retry does not plan again, so the errors of planning stand
				r.run.dropErrors(member.Member)
			}
		}
		skipOutOfOrder(r.approval.Plan, r.tasks)
	}
}

// recordJobs writes the outcome of each member's Jobs into its inventories.
func (r *rollout) recordJobs(current batch) {
	async.Each(current.members, r.run.env.options.Concurrency, func(member *batchMember) {
		if member.runner != nil {
			member.runner.RecordJobs(r.run.ctx)
		}
	})
}

// attemptBatch writes a batch and waits for its health. It returns what should halt the run, or "".
func (r *rollout) attemptBatch(current batch, later []batch) (trouble string) {
	async.Each(current.members, r.run.env.options.Concurrency, func(member *batchMember) { r.writeMember(member, current) })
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
	if !current.isInWave() {
		trouble = "" // there, one member's failure halts nothing
	}
	if trouble == "" && current.gated && len(toCheck) > 0 && !r.run.isAborted() {
		trouble = r.passGate(current, toCheck)
	}
	for _, member := range current.members {
		apply.SkipPending(member.tasks, "not deleted, since the health gate was not passed")
	}
	return trouble
}

// passGate waits for the health of what was written, then sends the deletes, and waits again until their objects
// have gone. The soak comes before the deletes, unless there is nothing to check until then.
func (r *rollout) passGate(current batch, members []*batchMember) (trouble string) {
	run := r.run
	var gated []*gatedMember
	for _, member := range members {
		waiting := newGatedMember(run.env, r.approval.Plan, member)
		waiting.outlastsOthers = waiting.hasDeletes() && !current.isInWave()
		gated = append(gated, waiting)
	}
	async.Each(gated, run.env.options.Concurrency, func(member *gatedMember) {
		member.watchUsersOfDeletes(run)
		member.check.AddRollouts(run.ctx, member.cluster.Catalog)
	})
	wave := current.Wave
	if !slices.ContainsFunc(gated, (*gatedMember).hasDeletes) {
		return awaitHealth(run, wave, gated)
	}
	if slices.ContainsFunc(gated, (*gatedMember).hasObjectsToCheck) {
		trouble = awaitHealth(run, wave, gated)
		wave.Soak = 0
	}
	haltsWave := trouble != "" && current.isInWave()
	if run.isAborted() || haltsWave {
		return trouble
	}
	async.Each(gated, run.env.options.Concurrency, r.deleteAfterGate)
	var sound []*gatedMember
	for _, member := range gated {
		if why := member.trouble(nil); why == "" {
			sound = append(sound, member)
		} else if current.isInWave() {
			trouble = cmp.Or(trouble, member.Member+": "+why)
		}
	}
	if run.isAborted() || trouble != "" || len(sound) == 0 {
		return trouble
	}
	return awaitHealth(run, wave, sound)
}

// deleteAfterGate sends the deletes of a member that is healthy.
func (r *rollout) deleteAfterGate(member *gatedMember) {
	if !member.hasDeletes() || member.isUnhealthy() {
		return
	}
	run := r.run
	run.awaitUnpaused()
	run.setPhase(member.Stop, Writing)
	member.runner.Run(run.ctx, apply.AfterGate)
	member.watchDone(member.deletes)
	if member.trouble(nil) == "" {
		run.setPhase(member.Stop, Written)
	} else {
		run.setPhase(member.Stop, Troubled)
	}
}

// writeMember runs the tasks of one member. If the batch has a health gate, it leaves the deletes pending.
func (r *rollout) writeMember(member *batchMember, current batch) {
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
	part := apply.Whole
	goneTimeout := ungatedGoneTimeout
	if current.gated {
		part = apply.BeforeGate
		goneTimeout = cmp.Or(current.Timeout, defaultHealthTimeout)
	}
	if member.runner == nil {
		options := applyOptions(run, member.Member)
		options.GoneTimeout = goneTimeout
		options.HealthTimeout = cmp.Or(current.Timeout, defaultHealthTimeout)
		options.AwaitsHealthBeforeHooks = r.approval.Wait
		options.FailedHooks = &run.failedHooks
		options.Registry = run.env.options.Registry
		options.PlannedRules = r.approval.Plan.healthRules
		member.runner = apply.NewRunner(member.tasks, options)
	}
	run.setPhase(member.Stop, Writing)
	member.runner.Run(run.ctx, part)
	run.setPhase(member.Stop, Written)
}

// applyOptions ties the writes on one member to their run.
func applyOptions(run *Run, member string) apply.Options {
	return apply.Options{
		Fleet:       run.env.fleet,
		Run:         run.journal.forRecords(),
		Members:     run.journal.summary.Members,
		Diff:        run.env.diffOptions(),
		OnUnhealthy: func(address object.Address) { run.setUnhealthy(member, address) },
		OnWait:      func(text string) { run.setWait(member, text) },
		OnError:     func(message string) { run.addErrors(Problem{Member: member, Message: message}) },
	}
}
