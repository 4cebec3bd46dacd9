package reconcile

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"fleetdeck/internal/base/async"
)

// ledger keeps one bundle's records on one member true through a visit: what
// may be written is recorded first, and what was written afterwards.
type ledger struct {
	visit, first *visit
	unit         *unit
	tasks        []*task
	lock         *lock
	inventory    *inventory
	revision     *corev1.Secret
	// displaced are the entries that pending ones took the place of; a zero entry for none.
	displaced map[key]entry
}

// open takes the lock and writes the records that come before the writes.
func (l *ledger) open() error {
	var err error
	if l.lock, err = l.visit.lock(l.unit.bundle); err != nil {
		return err
	}
	l.inventory, l.displaced = cmp.Or(l.inventory, l.unit.inventory), map[key]entry{}
	return async.Both(func() error { return l.storeRevision(l.visit.ctx) }, l.announce)
}

// announce enters each object that is about to become the bundle's.
func (l *ledger) announce() error {
	return l.update(l.visit.ctx, func(entries map[key]entry, asPlanned bool) {
		if asPlanned { // otherwise another run has been here, and they may matter again
			for _, k := range l.unit.forget {
				delete(entries, k)
			}
		}
		for _, t := range l.tasks {
			if old := entries[t.key]; t.claims() && l.visit.run.outcome(t) == "" && (t.action != Update || old.UID != t.guard.uid) {
				if _, noted := l.displaced[t.key]; !noted || !old.Pending {
					l.displaced[t.key] = old
				}
				old.Pending = true
				entries[t.key] = old
			}
		}
	})
}

// claims reports whether the object belongs to the bundle once the task is done.
func (t *task) claims() bool { return t.action != Delete && !t.byHand && !t.releases() }

// close records how the tasks ended, even after an abort, and releases the lock.
func (l *ledger) close(ctx context.Context) error {
	if l.lock == nil {
		return nil
	}
	defer l.lock.release(ctx)
	return async.Both(func() error { return l.closeRevision(ctx) }, func() error { return l.confirm(ctx) })
}

func (l *ledger) confirm(ctx context.Context) error {
	return l.update(ctx, func(entries map[key]entry, _ bool) {
		for _, t := range l.tasks {
			old, wasDisplaced := l.displaced[t.key]
			switch outcome := l.visit.run.outcome(t); {
			case t.claims() && t.written != nil:
				entries[t.key] = t.written.entry
			case outcome == Done && (t.action == Delete && t.written == nil || t.releases()):
				delete(entries, t.key)
			case outcome == Unknown || !wasDisplaced || t.touched:
			case old == entry{}:
				delete(entries, t.key)
			default:
				entries[t.key] = old
			}
		}
	})
}

// update changes the stored inventory, and starts again from the newest one if it has lost a race.
func (l *ledger) update(ctx context.Context, change func(entries map[key]entry, asPlanned bool)) error {
	client, bundle := l.visit.client, l.unit.bundle
	for attempt := 1; ; attempt++ {
		next := *l.inventory
		next.entries, next.member = maps.Clone(next.entries), l.unit.member.Name
		if !l.unit.targeted && l.inventory.member != "" {
			next.member = l.inventory.member
		}
		change(next.entries, l.inventory == l.unit.inventory)
		err := next.write(ctx, client, bundle, l.visit.run.id)
		if err == nil {
			l.inventory = &next
			return nil
		}
		if !raced(err, next.metadata) || attempt == 10 {
			return stateError(bundle, "write its inventory", err)
		}
		newest, err := readInventory(ctx, client, bundle)
		if err != nil {
			return err
		}
		l.inventory = newest
	}
}

// ledgers returns one for each named bundle that has something to write, in the
// same order for every process, so that two cannot wait for each other's locks.
func (v *visit) ledgers(tasks []*task) []*ledger {
	byName := map[string]*ledger{}
	for _, t := range tasks {
		if name := t.unit.name(); name != "" && v.run.outcome(t) == "" {
			// A retry goes on with the ledger of the first attempt, whose revision lists the same tasks.
			stored, _ := v.run.ledgers.LoadOrStore(t.unit, &ledger{unit: t.unit})
			l := stored.(*ledger)
			if l.first = cmp.Or(l.first, v); l.first == v {
				l.tasks = append(l.tasks, t)
			}
			l.visit, byName[name] = v, l
		}
	}
	var ledgers []*ledger
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		ledgers = append(ledgers, byName[name])
	}
	return ledgers
}
