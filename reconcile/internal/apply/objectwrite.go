package apply

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
	"fleetdeck/reconcile/internal/write"
)

const (
	// replacePersistence is how long a replace that has deleted its object tries to get an answer to its create.
	replacePersistence = time.Minute
	// refusalPersistence is how long it tries after a refusal. A server that has just started
	// refuses what it has not loaded the roles for, and a quota may still count the old object.
	refusalPersistence = 5 * time.Second
)

// finishTime is how long a write that may have landed goes on after a stop.
func finishTime(task *Task) time.Duration {
	switch {
	case task.Action == object.Replace: // it must not leave its object deleted
		return 3 * time.Minute
	case task.Action == object.Update, task.RestoresWhole(): // it may have the ownership of fields to move
		return 5 * time.Second
	}
	return 0
}

// objectWrite sends the requests of one task. When its attempt is stopped, it ends at once unless it has something to finish.
type objectWrite struct {
	task    *Task
	records *ledger
	sender  *write.Sender
	// uncertain is true if a request got no answer, and may have been carried out.
	uncertain bool

	// stop is the attempt's context, and ctx that of the requests.
	stop   context.Context
	ctx    context.Context
	cancel context.CancelFunc
	unlink func() bool

	mu sync.Mutex
	// inFlight is true while a write awaits its answer, and landed once one may have been carried out.
	inFlight, landed bool
}

// startWrite sends nothing yet. records is nil for a bundle without a name. The caller calls end.
func startWrite(stop context.Context, task *Task, records *ledger, client kube.Client, onWait func(string)) *objectWrite {
	w := &objectWrite{task: task, records: records, stop: stop, landed: task.begun}
	w.ctx, w.cancel = context.WithCancel(context.WithoutCancel(stop))
	showRetry := client.OnRetry
	client.Transport = guardedTransport{next: client.Transport, check: w.check, depart: w.depart, arrive: w.arrive}
	client.OnRetry = func(cause error, pause time.Duration) {
		if w.checkStop() != nil {
			w.cancel()
		}
		showRetry(cause, pause)
	}
	w.sender = &write.Sender{Client: client, OnWait: onWait, Begun: task.begun, Displaced: task.displaced}
	w.unlink = context.AfterFunc(stop, w.onStop)
	return w
}

func (w *objectWrite) end() {
	w.unlink()
	w.cancel()
}

func (w *objectWrite) onStop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.inFlight || w.landed {
		time.AfterFunc(finishTime(w.task), w.cancel)
	} else {
		w.cancel()
	}
}

// check refuses a request without the bundle's lock, and the first request after a stop.
func (w *objectWrite) check() error {
	if w.records.isLocked() {
		if err := w.records.lock.Check(); err != nil {
			return err
		}
	}
	return w.checkStop()
}

func (w *objectWrite) checkStop() error {
	if w.stop.Err() != nil && !w.mayHaveLanded() {
		return kube.Final{Err: context.Canceled}
	}
	return nil
}

// depart looks for a stop after it has marked the request, so that onStop either sees the request or the request is not sent.
func (w *objectWrite) depart() error {
	w.mu.Lock()
	w.inFlight = true
	w.mu.Unlock()
	return w.checkStop()
}

func (w *objectWrite) arrive(mayHaveLanded bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inFlight = false
	w.landed = w.landed || mayHaveLanded
}

func (w *objectWrite) mayHaveLanded() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.landed
}

// send carries out an operation, and returns the object as it is afterwards.
func (w *objectWrite) send(op *diff.Operation) (*unstructured.Unstructured, error) {
	live, err := w.sendPersistently(op)
	if !w.records.makeRoomFor(w.ctx, w.task, err) {
		return live, err
	}
	err = store.UntilQuotaAllows(w.ctx, func() error {
		live, err = w.sendOnce(op)
		return err
	})
	return live, err
}

// sendPersistently takes up a replace again that would otherwise leave its object deleted.
func (w *objectWrite) sendPersistently(op *diff.Operation) (*unstructured.Unstructured, error) {
	started := time.Now()
	refused := time.Duration(0)
	for attempt := 1; ; attempt++ {
		live, err := w.sendOnce(op)
		isHalfDone := err != nil && w.task.begun && w.task.Action == object.Replace
		if !isHalfDone || !mayPass(err) || time.Since(started) >= replacePersistence || refused >= refusalPersistence {
			return live, err
		}
		pause := kube.Backoff(attempt, 200*time.Millisecond, 2*time.Second)
		if kube.Answered(err) && !kube.IsTransient(err) {
			refused += pause
		}
		w.sender.Client.OnRetry(err, pause)
		if !async.Sleep(w.ctx, pause) {
			return live, err
		}
	}
}

func (w *objectWrite) sendOnce(op *diff.Operation) (*unstructured.Unstructured, error) {
	live, err := op.Write.Send(w.ctx, w.sender, op.Guard)
	w.task.begun = w.sender.Begun
	w.task.displaced = w.sender.Displaced
	w.uncertain = w.uncertain || kube.Uncertain(err)
	return live, err
}

// mayPass reports whether the error of a request may end without anyone's help.
func mayPass(err error) bool {
	if kube.Answered(err) {
		return kube.IsTransient(err) || apierrors.IsForbidden(err) || apierrors.IsNotFound(err)
	}
	for _, lasting := range []error{store.ErrLockLost, errLeftFleet, errOtherCluster, write.ErrStale} {
		if errors.Is(err, lasting) {
			return false
		}
	}
	return true
}
