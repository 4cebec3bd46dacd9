package apply

import (
	"context"
	"errors"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// ledger keeps the records of one bundle on one member true through a run.
// open records what may be written, and close what was written. A run may open it several times.
type ledger struct {
	options  Options
	location store.Location
	planned  *diff.Result
	// tasks are those that were pending at the first attempt. The revision lists them, in this order.
	tasks []*Task

	// lock is set from open to close. client writes only while that is held.
	lock   *store.Lock
	client kube.Client
	// inventory is the newest that is known.
	inventory *store.Inventory
	// found is the inventory as open has found it under the lock.
	found    *store.Inventory
	revision *store.OpenRevision
	// revisionIsWhole is false for a revision that could not be stored.
	revisionIsWhole bool
	// displaced has, for each entry that open made pending, the entry that was there before. That may be zero.
	displaced map[object.Key]store.Entry
	// evicting keeps two writes at a full quota from counting on the same room.
	evicting sync.Mutex
}

func newLedger(tasks []*Task, options Options) *ledger {
	planned := tasks[0].Planned
	return &ledger{options: options, location: locationOf(tasks[0]), planned: planned, tasks: tasks, inventory: planned.Inventory}
}

// acquire takes the lock. The other methods that send requests need it.
func (l *ledger) acquire(ctx context.Context, client kube.Client, onLockLost func(error)) error {
	var err error
	l.lock, err = store.AcquireLock(ctx, client, store.LockOptions{
		Location: l.location,
		Run:      l.options.Run,
		OnWait:   l.options.OnWait,
		OnLost:   onLockLost,
	})
	l.options.OnWait("")
	if err != nil {
		return err
	}
	l.client = client
	l.client.Transport = guardedTransport{next: client.Transport, check: l.lock.Check}
	l.displaced = nil
	return nil
}

// isLocked is false for a nil ledger, as a bundle without a name has.
func (l *ledger) isLocked() bool { return l != nil && l.lock != nil }

// otherRun names a run that has written the inventory since this one read or wrote it last. overtaken is false if none has.
func (l *ledger) otherRun(ctx context.Context) (run string, overtaken bool, err error) {
	run, version, err := l.location.LastWrite(ctx, l.client)
	overtaken = err == nil && version != l.inventory.ResourceVersion() && run != l.options.Run.ID
	return run, overtaken, err
}

// open writes the records that come before the writes. sending are the tasks that may be sent before close.
func (l *ledger) open(ctx context.Context, sending []*Task) error {
	if l.displaced == nil { // otherwise a refused open is being tried again
		l.displaced = map[object.Key]store.Entry{}
	}
	obsolete := l.obsoleteEntries(ctx)
	return async.Both(
		func() error { return l.openRevision(ctx, sending) },
		func() error {
			return l.updateInventory(ctx, func(inventory *store.Inventory) { l.enterPending(inventory, obsolete) })
		},
	)
}

// close records how the tasks ended, and releases the lock. It does nothing without the lock.
func (l *ledger) close(ctx context.Context) error {
	if !l.isLocked() {
		return nil
	}
	var err error
	if wasOpened := l.displaced != nil; wasOpened {
		err = async.Both(
			func() error { return l.completeRevision(ctx) },
			func() error { return l.completeInventory(ctx) },
		)
	}
	if errors.Is(err, store.ErrLockLost) {
		err = l.lock.Check() // it says so once
	}
	l.release(ctx)
	return err
}

func (l *ledger) release(ctx context.Context) {
	l.lock.Release(ctx)
	l.lock = nil
}

// openRevision stores the revision. A later attempt goes on with that of the first.
func (l *ledger) openRevision(ctx context.Context, sending []*Task) error {
	if l.revisionIsWhole {
		exists, err := l.revision.Reopen(ctx, l.client, outcomesOf(l.tasks, sending))
		if exists {
			return err
		}
	}
	var err error
	l.revision, err = store.WriteRevision(ctx, l.client, &store.Revision{
		RevisionHead: store.RevisionHead{Location: l.location, Run: l.options.Run},
		Members:      l.options.Members,
		Protected:    l.planned.Target.Protected(),
		Order:        l.planned.Target.Order,
		Changes:      revisionChanges(l.tasks),
		Taken:        diff.TakenObjects(l.planned, operationsOf(l.tasks)),
	})
	l.revisionIsWhole = err == nil
	return err
}

func operationsOf(tasks []*Task) []*diff.Operation {
	operations := make([]*diff.Operation, len(tasks))
	for i, task := range tasks {
		operations[i] = task.Operation
	}
	return operations
}

// revisionChanges gives what a revision keeps of each task.
func revisionChanges(tasks []*Task) []store.Change {
	var changes []store.Change
	for _, task := range tasks {
		changes = append(changes, store.Change{
			Key:      task.Key,
			Version:  task.Resource.Version,
			Action:   task.Action,
			Previous: task.Previous(),
			Ignore:   task.Ignore,
			Release:  releaseChangeOf(task),
		})
	}
	return changes
}

// outcomesOf gives the outcomes of tasks as an undo has to see them. Those that are about to be sent are unknown.
func outcomesOf(tasks, sending []*Task) []object.Outcome {
	outcomes := make([]object.Outcome, len(tasks))
	for i, task := range tasks {
		outcomes[i] = task.Outcome()
		mayChange := task.mayHaveWritten() || task.isPending() && slices.Contains(sending, task)
		if outcomes[i] != object.Done && mayChange {
			outcomes[i] = object.Unknown
		}
	}
	return outcomes
}

func (l *ledger) completeRevision(ctx context.Context) error {
	changedSomething := slices.ContainsFunc(l.tasks, func(task *Task) bool { return task.changed && task.mayHaveWritten() })
	switch {
	case l.revision == nil:
		return nil
	case !l.revisionIsWhole:
		_ = l.revision.Discard(ctx, l.client) // open has reported the cause, and there may be no part to delete
		return nil
	case changedSomething:
		return l.revision.Complete(ctx, l.client, outcomesOf(l.tasks, nil))
	}
	l.revisionIsWhole = false
	return l.revision.Discard(ctx, l.client)
}

// makeRoomFor evicts old revisions if they may be what keeps a Secret from being created. It reports whether it has.
func (l *ledger) makeRoomFor(ctx context.Context, task *Task, refusal error) bool {
	shortfall := kube.QuotaShortfall(refusal)
	if shortfall == 0 || !l.isLocked() || task.GroupKind() != object.SecretKind || task.Namespace != l.location.Namespace {
		return false
	}
	l.evicting.Lock()
	defer l.evicting.Unlock()
	return l.revision.MakeRoom(ctx, l.client, shortfall)
}

func (l *ledger) completeInventory(ctx context.Context) error {
	if err := l.updateInventory(ctx, l.enterOutcomes); err != nil {
		return err
	}
	for _, task := range l.tasks {
		task.recorded = task.Outcome() == object.Done
	}
	return nil
}

// recordJobs takes the lock again, if a Job has been seen to end since its entry was written.
func (l *ledger) recordJobs(ctx context.Context, client kube.Client) error {
	states := map[types.UID]store.JobState{}
	for _, task := range l.tasks {
		if state, isNew := task.unrecordedJobState(); isNew {
			states[task.written.entry.UID] = state
		}
	}
	if len(states) == 0 {
		return nil
	}
	if err := l.storeJobStates(ctx, client, states); err != nil {
		return err
	}
	for _, task := range l.tasks {
		if task.written != nil && states[task.written.entry.UID] != "" {
			task.written.entry.JobState = states[task.written.entry.UID]
		}
	}
	return nil
}

// storeJobStates takes the lock, and changes the entries that still stand for the Jobs of these UIDs.
func (l *ledger) storeJobStates(ctx context.Context, client kube.Client, states map[types.UID]store.JobState) error {
	if err := l.acquire(ctx, client, func(error) {}); err != nil { // the client refuses to write once the lock is lost
		return err
	}
	defer l.release(ctx)
	// This applies nothing, so the inventory keeps the name of the run that did. otherRun goes by it, here and in other runs.
	lastRun, _, err := l.location.LastWrite(ctx, l.client)
	if err != nil {
		return err
	}
	_, err = l.inventory.Update(ctx, l.client, lastRun, func(inventory *store.Inventory) {
		for key, entry := range inventory.Entries.All() {
			if state, isKnown := states[entry.UID]; isKnown {
				entry.JobState = state
				inventory.Entries.Set(key, entry)
			}
		}
	})
	return err
}

// obsoleteEntries returns those that the plan found to stand for nothing. A pending one is looked
// at again: the run that entered it may have created the object since, and died before it could say so.
func (l *ledger) obsoleteEntries(ctx context.Context) []object.Key {
	return slices.DeleteFunc(slices.Clone(l.planned.ObsoleteEntries), func(key object.Key) bool {
		isKept := slices.ContainsFunc(l.planned.Kept, func(kept diff.Kept) bool { return kept.Key == key })
		if isKept || !l.planned.Inventory.Entry(key).Pending {
			return false
		}
		i := slices.IndexFunc(l.planned.Objects, func(planned *desired.Object) bool { return planned.Key == key })
		if i < 0 || l.planned.Objects[i].Unowned {
			return false
		}
		live, err := l.client.Get(ctx, l.planned.Objects[i].Path())
		return live != nil || err != nil
	})
}

// updateInventory stores the inventory as change leaves it. change may be called again, on a newer inventory.
func (l *ledger) updateInventory(ctx context.Context, change func(*store.Inventory)) error {
	target := l.planned.Target
	var err error
	l.inventory, err = l.inventory.Update(ctx, l.client, l.options.Run.ID, func(next *store.Inventory) {
		diff.RecordNames(next, target, consentOf(l.tasks))
		change(next)
	})
	return err
}

// enterPending enters each object that is about to become the bundle's. It also drops the entries
// that are obsolete, and renews the versions of the objects that the plan has found unchanged.
func (l *ledger) enterPending(inventory *store.Inventory, obsolete []object.Key) {
	l.found = new(*inventory)
	l.found.Entries = inventory.Entries.Clone()
	// If another run has written the inventory since the plan, those entries may matter again.
	if inventory.ResourceVersion() == l.planned.Inventory.ResourceVersion() {
		for _, key := range obsolete {
			inventory.Entries.Delete(key)
		}
		for _, renewed := range l.planned.RenewedEntries {
			inventory.Entries.Set(renewed.Key, *renewed.Entry)
		}
	}
	for _, task := range l.tasks {
		entry := inventory.Entries.Get(task.Key)
		alreadyOwned := task.Action == object.Update && entry.UID == task.Guard.UID
		if !task.isPending() || !task.ClaimsObject() || alreadyOwned {
			continue
		}
		// A pending entry that is found on a second call may be from a first one whose reply was lost.
		if _, noted := l.displaced[task.Key]; !noted || !entry.Pending {
			l.displaced[task.Key] = entry
		}
		entry.Pending = true
		inventory.Entries.Set(task.Key, entry)
	}
	enterPendingChart(inventory, l.planned, l.tasks)
}

// enterOutcomes confirms what was written, and takes back the pending entries of what surely was not.
func (l *ledger) enterOutcomes(inventory *store.Inventory) {
	for _, task := range l.tasks {
		outcome := task.Outcome()
		isGone := task.Action == object.Delete && task.written == nil
		before, wasDisplaced := l.displaced[task.Key]
		switch {
		case task.recorded || isForOtherObject(inventory.Entries.Get(task.Key), task):
			// The lock has been released since the write, and the entry may be another run's by now.
		case task.ClaimsObject() && task.written != nil:
			inventory.Entries.Set(task.Key, task.written.entry)
		case outcome == object.Done && (isGone || task.IsReleased()):
			inventory.Entries.Delete(task.Key)
		case !wasDisplaced || outcome == object.Unknown || task.begun:
			// The entry stays as it is. A pending one may stand for an object that exists.
		case before.IsZero():
			inventory.Entries.Delete(task.Key)
		default:
			inventory.Entries.Set(task.Key, before)
		}
	}
	enterChartOutcome(inventory, l.found, l.planned, l.tasks)
	forgetUninstalled(inventory, l.planned, l.tasks)
}

// isForOtherObject reports whether an entry stands for neither the object that a task found nor the one that it left.
func isForOtherObject(entry store.Entry, task *Task) bool {
	if entry.Pending || entry.IsZero() || entry.UID == task.Guard.UID {
		return false
	}
	return task.written == nil || entry.UID != task.written.entry.UID
}
