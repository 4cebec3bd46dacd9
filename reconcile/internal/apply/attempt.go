package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
	"fleetdeck/reconcile/internal/write"
)

// establishTimeout is how long a CRD may take to be served.
const establishTimeout = time.Minute

// NotSentAfterStop is the message of a task that was skipped because its run was stopped.
const NotSentAfterStop = "not sent: the run was stopped"

// attempt sends the writes of one try at a member's tasks.
type attempt struct {
	options Options
	tasks   []*Task
	// client is under no lock. A write goes through the client of its bundle's ledger.
	client  kube.Client
	ledgers map[store.Location]*ledger
	// runCtx ends when the run is aborted; ctx also when the member stops answering, or a lock is lost.
	runCtx context.Context
	ctx    context.Context
	giveUp context.CancelCauseFunc
	// survey finds what deletes take along. A step starts with a new one, unless it has SharesSurvey.
	survey *diff.Survey
	// slowKinds bounds how many timeouts one slow webhook can cost.
	slowKinds diff.SlowKinds
	// readiness has the state of each bundle that another has waited for.
	readiness map[string]*readiness
	// providedBy has, for each bundle that waits for what its dependencies provide, the time when it gives up.
	providedBy map[string]time.Time
	// releases are those that have begun.
	releases []*releaseRun
	// retryShown is true while OnWait has been told of a request that is tried again.
	retryShown atomic.Bool
}

// sent is how the write of a task went.
type sent struct {
	Ending
	// live is the object after a write that is done, unless it is gone.
	live *unstructured.Unstructured
}

func newAttempt(runCtx context.Context, tasks []*Task, ledgers map[store.Location]*ledger, options Options) *attempt {
	a := &attempt{options: options, tasks: tasks, ledgers: ledgers, runCtx: runCtx}
	a.readiness = map[string]*readiness{}
	a.providedBy = map[string]time.Time{}
	a.ctx, a.giveUp = context.WithCancelCause(runCtx)
	a.client = newClient(options.Fleet, tasks[0].Member())
	a.client.Writable = true
	a.client.OnRetry = a.showRetry
	return a
}

func (a *attempt) showRetry(cause error, pause time.Duration) {
	if kube.Answered(cause) { // its message might quote a Secret
		cause = errors.New("the server is busy or failing")
	}
	a.retryShown.Store(true)
	a.options.OnWait(fmt.Sprintf("trying again in %s: %v", pause.Round(10*time.Millisecond), cause))
}

func (a *attempt) whyStopped() string {
	if cause := context.Cause(a.ctx); cause != nil && !errors.Is(cause, context.Canceled) {
		return "not sent: " + cause.Error()
	}
	return NotSentAfterStop
}

// perform writes a pending task and ends it. The task of a CRD includes the wait until its kind is served.
// That is no step of its own, so that its outcome does not depend on the slowest write beside it.
// Likewise, the task of a hook that others come after includes the wait for its end.
func (a *attempt) perform(task *Task) {
	if a.ctx.Err() != nil || !task.isPending() {
		return
	}
	if err := a.slowKinds.Check(task.GroupKind()); err != nil && !task.begun {
		task.End(object.Skipped, err.Error())
		return
	}
	if send := awaitAdmission(a, task); !send {
		return
	}
	result := a.send(task)
	if result.Outcome == object.Done && task.Key != task.Shown().Key {
		result.Message = printable.Join("; ", "its kind is cluster-scoped, so it has no namespace", result.Message)
	}
	if result.live != nil && writesCRD(task) {
		if err := a.awaitEstablished(task.Address, result.live); err != nil {
			result.Ending = Ending{Outcome: object.Failed, Message: err.Error()}
		}
	}
	if result.live != nil && isAwaitedHook(task, a.tasks) {
		if err := a.awaitHookOf(task, result.live); err != nil {
			result.Ending = Ending{Outcome: object.Failed, Message: "written, but the hook " + err.Error()}
		}
	}
	task.End(result.Outcome, result.Message)
	if a.retryShown.Swap(false) {
		a.options.OnWait("")
	}
}

// send writes one task. After a conflict it plans the object again, and goes
// on only if nobody has edited the object and the diff is the one that was shown.
func (a *attempt) send(task *Task) sent {
	op, err := a.confirmTakes(task)
	if err != nil {
		return sent{Ending: a.fail(task, failure{err: err})}
	}
	records := a.ledgers[locationOf(task)]
	writing := startWrite(a.ctx, task, records, a.client, a.options.OnWait)
	defer writing.end()
	for conflicts := 0; ; conflicts++ {
		live, err := writing.send(op)
		if apierrors.IsConflict(err) && conflicts < write.MaxConflicts {
			op, live, err = a.afterConflict(writing.ctx, task, op, conflicts)
			if err == nil && op != nil {
				continue
			}
		}
		a.slowKinds.Note(task.GroupKind(), err)
		task.changed = task.changed || writing.mayHaveLanded() && !isUntouched(task, op, live)
		if err != nil {
			stored := writing.sender.Receipt.Stored != nil
			return sent{Ending: a.fail(task, failure{err: err, uncertain: writing.uncertain, stored: stored})}
		}
		return a.succeed(task, op, live, writing.sender.Receipt, writing.uncertain)
	}
}

// isUntouched reports whether the server has stored nothing for a write, as for the delete of an object that is being deleted.
// A write that makes an object the bundle's counts as a change all the same.
func isUntouched(task *Task, op *diff.Operation, live *unstructured.Unstructured) bool {
	if op == nil || live == nil || task.Adopts && !task.isDelete() {
		return false
	}
	return live.GetResourceVersion() == op.Guard.ResourceVersion && !task.begun && task.earlier == Ending{}
}

// confirmTakes returns the operation to send, or write.ErrStale if it would now take more with it than was shown.
func (a *attempt) confirmTakes(task *Task) (*diff.Operation, error) {
	if task.begun {
		return task.Operation, nil
	}
	return diff.ConfirmTakes(a.ctx, a.survey, task.Planned, task.Operation)
}

// succeed compares what was stored with the plan, and keeps what the inventory and later tasks need to know.
// op is nil if the object needed no write, and live if it is gone.
func (a *attempt) succeed(
	task *Task, op *diff.Operation, live *unstructured.Unstructured, receipt write.Receipt, uncertain bool,
) sent {
	wroteNothing := op == nil || !task.changed
	ending := endingOfSuccess(task.Action, live, wroteNothing && !uncertain)
	if live == nil {
		return sent{Ending: ending}
	}
	answer := diff.CheckAnswer(task.Planned.Target.Member, task.Object, op, live, receipt)
	task.noteWritten(answer.Entry, live)
	ending.Message = printable.Join("; ", ending.Message, task.Redact(answer.Deviation))
	return sent{Ending: ending, live: live}
}

// fail completes the account of a failure. It also gives the member up
// if that has stopped answering, since each further write would wait as long.
func (a *attempt) fail(task *Task, f failure) Ending {
	lockLost := errors.Is(f.err, store.ErrLockLost)
	f.action = task.Action
	f.begun = task.begun
	f.isNew = task.Guard.UID == ""
	f.message = task.Redact(f.err.Error())
	f.stopped = lockLost || errors.Is(f.err, context.Canceled) || a.runCtx.Err() != nil && !kube.Answered(f.err)
	costsOnlyTheObject := kube.Answered(f.err) || kube.IsSlow(f.err) || errors.Is(f.err, write.ErrStale) || task.begun
	if lockLost || !costsOnlyTheObject {
		a.giveUp(errors.New(f.message))
	}
	f.whyStopped = a.whyStopped()
	return endingOfFailure(f)
}

// afterConflict returns the operation to send next. If the object needs nothing any more, it returns only the object.
func (a *attempt) afterConflict(
	ctx context.Context, task *Task, op *diff.Operation, conflicts int,
) (*diff.Operation, *unstructured.Unstructured, error) {
	live, err := a.client.Get(ctx, op.Path())
	if err != nil {
		return nil, nil, err
	}
	if live == nil && task.begun && task.Action == object.Replace {
		return op, nil, nil // a new plan would lack what the replace carries over from the old object
	}
	// Where only status changes, a dry-run between each read and write would lose the race for ever.
	guard := write.GuardAfterConflicts(op.Object, live, conflicts)
	if conflicts > 0 && live != nil && guard.ExactDigest == op.Guard.ExactDigest {
		again := *op
		again.Guard = guard
		return &again, live, nil
	}
	if task.Action == object.Delete && isDeleted(task, live) {
		return nil, live, nil
	}
	again, err := diff.NewComparer(a.client, task.Planned, a.options.Diff).Replan(ctx, op, live)
	if errors.Is(err, diff.ErrExists) {
		return nil, nil, write.ErrStale
	}
	if err != nil {
		return nil, nil, err
	}
	found := replanned{shown: task.Operation, exists: live != nil, again: again}
	found.unedited = again != nil && a.isUnedited(task, again.Guard.ContentDigest)
	switch found.decide() {
	case sendAgain:
		return again, live, nil
	case alreadyDone:
		return nil, live, nil
	default:
		return nil, nil, write.ErrStale
	}
}

// isDeleted reports whether the object that a task deletes is gone, or on its way.
func isDeleted(task *Task, live *unstructured.Unstructured) bool {
	return live == nil || live.GetUID() == task.Guard.UID && live.GetDeletionTimestamp() != nil
}

// isUnedited reports whether an object's content is as it was shown or,
// for the removal of hand edits, as an earlier task left it.
func (a *attempt) isUnedited(task *Task, content object.Digest) bool {
	if content == task.Guard.ContentDigest {
		return true
	}
	return task.RemovesHandEdits && slices.ContainsFunc(a.tasks, func(earlier *Task) bool {
		wroteTheObject := earlier.Key == task.Key && !earlier.RemovesHandEdits && earlier.written != nil
		return wroteTheObject && earlier.written.content == content
	})
}

func writesCRD(task *Task) bool {
	return task.GroupKind() == object.CRDKind && task.Action != object.Delete
}

// awaitHookOf waits for a hook of a chart without a release.
func (a *attempt) awaitHookOf(task *Task, live *unstructured.Unstructured) error {
	title := "hook " + task.String()
	end, err := awaitHook(a, task, task.Object, title, live)
	task.noteJobEnd(end)
	switch {
	case a.ctx.Err() != nil && err != nil:
		return errors.New("was not seen to end before the run was stopped")
	case err != nil:
		a.options.FailedHooks.add(task, "its "+title)
	}
	return err
}

func (a *attempt) awaitEstablished(address object.Address, crd *unstructured.Unstructured) error {
	ctx, cancel := context.WithTimeout(a.ctx, establishTimeout)
	defer cancel()
	for polls := 1; crd != nil; polls++ {
		if kube.Condition(crd, "Established").Status == "True" {
			return nil
		}
		if names := kube.Condition(crd, "NamesAccepted"); names.Status == "False" {
			return fmt.Errorf("written, but not established: %s", names.Message)
		}
		async.Sleep(ctx, kube.Backoff(polls, 20*time.Millisecond, time.Second))
		var err error
		crd, err = a.client.Get(ctx, address.Path())
		if a.runCtx.Err() != nil {
			return nil // the write itself is done, and nothing follows it
		}
		if err != nil {
			return fmt.Errorf("written, but not seen to be established: %w", err)
		}
	}
	return errors.New("written, and then deleted by someone else")
}
