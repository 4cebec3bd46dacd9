// Package apply carries out approved operations on one member.
//
// Steps puts a member's tasks in order, as data. A Runner carries the steps out, and keeps the bundles'
// records true around them. A HealthCheck then tells whether what was written has become healthy.
package apply

import (
	"sync/atomic"

	"fleetdeck/fleet"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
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

	// begun is true once the first of several requests has been carried out.
	begun bool
	// written is set if the object is still there after the write.
	written *written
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
}

// Member returns the member as it was when the task was planned.
func (t *Task) Member() *fleet.Member { return t.Planned.Target.Member }

// Ending returns the task's outcome and message.
func (t *Task) Ending() Ending {
	if ending := t.ending.Load(); ending != nil {
		return *ending
	}
	return Ending{}
}

// Outcome is object.Pending until the task has ended.
func (t *Task) Outcome() object.Outcome { return t.Ending().Outcome }

// End gives the task its outcome.
func (t *Task) End(outcome object.Outcome, message string) {
	t.ending.Store(&Ending{Outcome: outcome, Message: message})
	t.OnEnd(t)
}

// Reopen makes a task pending again, if another attempt could still bring it about.
func (t *Task) Reopen() {
	if outcome := t.Outcome(); outcome != object.Done && outcome != object.Stale && !t.Refused {
		t.ending.Store(nil)
	}
}

func (t *Task) isPending() bool { return t.Outcome() == object.Pending }

// SkipPending ends each of tasks that has no outcome yet.
func SkipPending(tasks []*Task, why string) {
	for _, task := range tasks {
		if task.isPending() {
			task.End(object.Skipped, why)
		}
	}
}
