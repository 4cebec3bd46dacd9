// Package apply carries out approved operations on one member.
//
// The function orderSteps lists a member's steps, as data. A Runner carries the steps out, and keeps the bundles'
// records true around them. A HealthCheck then tells whether what was written has become healthy.
package apply

import (
	"context"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
	"fleetdeck/reconcile/internal/write"
)

// Task is one operation within a run. Its methods are safe from many goroutines.
type Task struct {
	*diff.Operation
	// Planned is the result that the operation is part of.
	Planned *diff.Result
	// Refused is true if the operation is blocked or lacks consent.
	Refused bool
	// OnEnd is called each time that the task gets an outcome.
	OnEnd func(*Task)

	ending atomic.Pointer[Ending]

	// The rest belongs to the Runner.

	// shown is the address in the plan, if readdress has given the task another.
	shown *object.Address
	// begun is true once the first of several requests has been carried out.
	begun bool
	// displaced are the other objects that a replace has deleted to make room.
	displaced []object.Key
	// changed is true once a write may have changed the object, or made it the bundle's.
	changed bool
	// earlier is the ending of the last attempt that may have written something, once the task has been reopened.
	earlier Ending
	// recorded is true once the inventory has the task's final outcome.
	recorded bool
	// written is set if the object is still there after the write.
	written *written
	// isGated is true if a health gate, or a bundle that depends on the task's, waits for the object.
	isGated bool
	// ranFirstHooks is true once the hooks before a release's writes have all succeeded.
	ranFirstHooks bool
	// job is set once a Job has been written that a gate will wait for.
	job *jobWatch
}

// Ending is how a task ended. It is zero until then.
type Ending struct {
	Outcome object.Outcome
	Message string
}

// written describes an object as a task left it.
type written struct {
	entry   store.Entry
	content object.Digest
	// resourceVersion is where a watch of the object starts.
	resourceVersion string
	// jobEnd is known for a Job that had ended before the write.
	jobEnd kube.JobEnd
}

// Member returns the member as it was when the task was planned.
func (t *Task) Member() *fleet.Member { return t.Planned.Target.Member }

// Shown returns the object's address as the plan had it. That of a kind which was missing then was a guess.
func (t *Task) Shown() object.Address {
	if t.shown != nil {
		return *t.shown
	}
	return t.Address
}

// ComesAfter reports whether dependsOn puts the task after another: a write after
// those of its bundle's dependencies, and a delete after those of the bundles that depend on its own.
func (t *Task) ComesAfter(other *Task) bool {
	if t.IsWrite() {
		return other.IsWrite() && orderOf(t).Follows(bundleOf(other))
	}
	return !other.IsWrite() && orderOf(other).Follows(bundleOf(t))
}

// readdress fits a create to its kind, which was missing when it was planned. The task is stale if that cannot be done.
func (t *Task) readdress(kind discovery.Kind) {
	op, err := diff.Readdress(t.Operation, t.Planned.Target, kind)
	if err != nil {
		t.End(object.Stale, err.Error())
		return
	}
	t.shown = new(t.Shown())
	t.Operation = op
}

// Ending returns the task's outcome and message.
func (t *Task) Ending() Ending {
	if ending := t.ending.Load(); ending != nil {
		return *ending
	}
	return Ending{}
}

// Outcome is object.Pending until the task has ended.
func (t *Task) Outcome() object.Outcome { return t.Ending().Outcome }

// End gives the task its outcome. What an earlier attempt may have written stays in it.
func (t *Task) End(outcome object.Outcome, message string) {
	t.ending.Store(new(endingAfterRetry(t.earlier, Ending{Outcome: outcome, Message: message})))
	t.OnEnd(t)
}

// Reopen makes a task pending again, if another attempt could still bring it about.
func (t *Task) Reopen() {
	outcome := t.Outcome()
	if outcome == object.Done || outcome == object.Stale || t.Refused {
		return
	}
	if t.earlier.Outcome != object.Unknown && t.mayHaveWritten() {
		t.earlier = t.Ending()
	}
	t.ending.Store(nil)
}

// noteWritten keeps what later steps need to know of the object that a write has left.
func (t *Task) noteWritten(entry store.Entry, live *unstructured.Unstructured) {
	left := &written{
		entry:           entry,
		content:         write.GuardOf(t.Object, live).ContentDigest,
		resourceVersion: live.GetResourceVersion(),
	}
	if t.GroupKind() == object.JobKind {
		left.jobEnd = kube.EndOfJob(live)
	}
	if t.ClaimsObject() && object.IsSelfCleaningJob(live.Object) {
		left.entry.Job = diff.JobDigest(t.Object)
		left.entry.JobCreated = live.GetCreationTimestamp().Unix()
		left.entry.JobState = t.jobState(left.jobEnd)
	}
	t.written = left
}

// noteJobEnd takes how the Job that the task has written was seen to end.
func (t *Task) noteJobEnd(end kube.JobEnd) {
	t.written.jobEnd = end
	if t.written.entry.Job != "" {
		t.written.entry.JobState = t.jobState(end)
	}
}

func (t *Task) jobState(end kube.JobEnd) store.JobState {
	switch {
	case end.Completed:
		return store.JobCompleted
	case end.Failure != "":
		return store.JobFailed
	case t.isGated:
		return store.JobAwaited
	}
	return store.JobNotAwaited
}

// watchIfJob starts to follow a Job that the task has written, if a gate is going to ask how it ended.
func (t *Task) watchIfJob(ctx context.Context, client kube.Client) {
	if !t.isGated || t.GroupKind() != object.JobKind || t.isDelete() || t.isNotDone() || t.written == nil {
		return
	}
	if t.written.jobEnd.IsKnown() {
		t.job = endedJob(t.written.jobEnd)
	} else {
		t.job = watchJob(ctx, client, t.Address, t.written.entry.UID, t.written.resourceVersion)
	}
}

// unrecordedJobState returns the state that the task's Job has been seen in, if the inventory lacks that.
func (t *Task) unrecordedJobState() (state store.JobState, isNew bool) {
	if t.job == nil || t.written.entry.Job == "" {
		return "", false
	}
	state = t.jobState(t.job.seenEnd())
	return state, state != t.written.entry.JobState
}

// Watched returns what to check once the task is done.
func (t *Task) Watched() Watched {
	if t.isDelete() {
		return Watched{Object: t.Object, DeletedUID: t.Guard.UID}
	}
	return Watched{Object: t.Object, job: t.job}
}

func (t *Task) isPending() bool { return t.Outcome() == object.Pending }

func (t *Task) isNotDone() bool { return t.Outcome() != object.Done }

// awaitsRecord is true for a pending task, and for a Namespace that was created ahead of its bundle's record.
func (t *Task) awaitsRecord() bool {
	isWrittenAhead := t.written != nil && !t.recorded
	return t.isPending() || isWrittenAhead
}

func (t *Task) isDelete() bool { return t.Action == object.Delete }

// mayHaveWritten is also true for a task that has failed after a part of its write.
func (t *Task) mayHaveWritten() bool {
	return t.Outcome().MayHaveWritten() || t.begun || t.written != nil
}

// SkipPending ends each of tasks that has no outcome yet.
func SkipPending(tasks []*Task, why string) {
	for _, task := range tasks {
		if task.isPending() {
			task.End(object.Skipped, why)
		}
	}
}
