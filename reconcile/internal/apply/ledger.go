package apply

import (
	"context"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// ledger keeps the records of one bundle on one member true through a run.
// open records what may be written, and close what was written.
type ledger struct {
	options  Options
	location store.Location
	planned  *diff.Result
	// tasks are those that were pending at the first attempt. The revision lists them, in this order.
	tasks []*Task

	// lock is set from open to close.
	lock *store.Lock
	// inventory is the newest that is known.
	inventory *store.Inventory
	revision  *store.OpenRevision
	// displaced has, for each entry that open made pending, the entry that was there before. That may be zero.
	displaced map[object.Key]store.Entry
}

func newLedger(tasks []*Task, options Options) *ledger {
	planned := tasks[0].Planned
	return &ledger{options: options, location: locationOf(tasks[0]), planned: planned, tasks: tasks, inventory: planned.Inventory}
}

// open takes the lock, and writes the records that come before the writes.
func (l *ledger) open(ctx context.Context, client kube.Client, onLockLost func(error)) error {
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
	l.displaced = map[object.Key]store.Entry{}
	return async.Both(
		func() error { return l.writeRevision(ctx, client) },
		func() error { return l.updateInventory(ctx, client, l.enterPending) },
	)
}

// close records how the tasks ended, and releases the lock. It does nothing unless the ledger is open.
func (l *ledger) close(ctx context.Context, client kube.Client) error {
	if l.lock == nil {
		return nil
	}
	err := async.Both(
		func() error { return l.completeRevision(ctx, client) },
		func() error { return l.updateInventory(ctx, client, l.enterOutcomes) },
	)
	l.lock.Release(ctx)
	l.lock = nil
	return err
}

func (l *ledger) writeRevision(ctx context.Context, client kube.Client) error {
	if l.revision != nil { // a retry goes on with that of the first attempt
		return nil
	}
	revision := &store.Revision{
		RevisionHead: store.RevisionHead{Location: l.location, Run: l.options.Run},
		Members:      l.options.Members,
		Protected:    l.planned.Target.Protected(),
	}
	for _, task := range l.tasks {
		revision.Changes = append(revision.Changes, store.Change{
			Key:      task.Key,
			Version:  task.Resource.Version,
			Action:   task.Action,
			Previous: task.Previous,
			Ignore:   task.Ignore,
		})
	}
	var err error
	l.revision, err = store.WriteRevision(ctx, client, revision)
	return err
}

func (l *ledger) completeRevision(ctx context.Context, client kube.Client) error {
	if l.revision == nil {
		return nil
	}
	outcomes := make([]object.Outcome, len(l.tasks))
	for i, task := range l.tasks {
		outcomes[i] = task.Outcome()
		if outcomes[i] != object.Done && (task.begun || task.written != nil) {
			outcomes[i] = object.Unknown // it has changed something, so an undo has to look at it
		}
	}
	kept, err := l.revision.Complete(ctx, client, outcomes)
	if !kept {
		l.revision = nil
	}
	return err
}

// updateInventory stores the inventory as change leaves it. change may be called again, on a newer inventory.
func (l *ledger) updateInventory(ctx context.Context, client kube.Client, change func(*store.Inventory)) error {
	target := l.planned.Target
	var err error
	l.inventory, err = l.inventory.Update(ctx, client, l.options.Run.ID, func(next *store.Inventory) {
		diff.RecordNames(next, target)
		change(next)
	})
	return err
}

// enterPending enters each object that is about to become the bundle's, and drops the entries that are obsolete.
func (l *ledger) enterPending(inventory *store.Inventory) {
	// If another run has written the inventory since the plan, those entries may matter again.
	if inventory.ResourceVersion() == l.planned.Inventory.ResourceVersion() {
		for _, key := range l.planned.ObsoleteEntries {
			delete(inventory.Entries, key)
		}
	}
	for _, task := range l.tasks {
		entry := inventory.Entries[task.Key]
		alreadyOwned := task.Action == object.Update && entry.UID == task.Guard.UID
		if !task.isPending() || !task.ClaimsObject() || alreadyOwned {
			continue
		}
		// A pending entry that is found on a second call may be from a first one whose reply was lost.
		if _, noted := l.displaced[task.Key]; !noted || !entry.Pending {
			l.displaced[task.Key] = entry
		}
		entry.Pending = true
		inventory.Entries[task.Key] = entry
	}
}

// enterOutcomes confirms what was written, and takes back the pending entries of what surely was not.
func (l *ledger) enterOutcomes(inventory *store.Inventory) {
	for _, task := range l.tasks {
		outcome := task.Outcome()
		isGone := task.Action == object.Delete && task.written == nil
		before, wasDisplaced := l.displaced[task.Key]
		switch {
		case task.ClaimsObject() && task.written != nil:
			inventory.Entries[task.Key] = task.written.entry
		case outcome == object.Done && (isGone || task.IsReleased()):
			delete(inventory.Entries, task.Key)
		case !wasDisplaced || outcome == object.Unknown || task.begun:
			// The entry stays as it is. A pending one may stand for an object that exists.
		case before.IsZero():
			delete(inventory.Entries, task.Key)
		default:
			inventory.Entries[task.Key] = before
		}
	}
}
