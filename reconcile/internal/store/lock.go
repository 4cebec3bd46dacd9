package store

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

const (
	leaseDuration = 20 * time.Second
	leaseRenewal  = 4 * time.Second
	// LeaseMargin is how long before its lease ends a holder that cannot renew it stops writing.
	LeaseMargin = 5 * time.Second
	// leaseWait outlasts the lease of a holder that has died.
	leaseWait = leaseDuration + 5*time.Second

	claimAttempts = 10
)

// ErrLockLost is in the error of each write that is refused because another run has taken the lock.
var ErrLockLost = errors.New("was lost to another run")

// LockOptions say who takes which lock.
type LockOptions struct {
	Location Location
	Run      Run
	// OnWait is told, again and again, who holds the lock meanwhile.
	OnWait func(text string)
	// OnLost is called if the lease turns out to have been taken or deleted.
	OnLost func(error)
}

// Lock is the Lease that keeps two runs of one bundle in one cluster apart.
type Lock struct {
	client   kube.Client
	location Location
	holder   string
	// metadata is that of the lease to replace, or empty if there is none.
	metadata metav1.ObjectMeta
	// renewed is when the last write of the lease that succeeded was started.
	renewed      atomic.Pointer[time.Time]
	lost         atomic.Bool
	renewNow     async.Signal
	stopRenewing func()
}

// AcquireLock waits for another holder for as long as its lease could last. The lock is renewed until Release.
func AcquireLock(ctx context.Context, client kube.Client, options LockOptions) (*Lock, error) {
	bundle := options.Location.Bundle
	lock := &Lock{
		client:       client,
		location:     options.Location,
		holder:       fmt.Sprintf("%s (run %s)", options.Run.User, options.Run.ID),
		renewNow:     async.NewSignal(),
		stopRenewing: func() {},
	}
	deadline := time.Now().Add(leaseWait)
	for {
		other, err := lock.claim(ctx)
		switch {
		case err != nil:
			if kube.Uncertain(err) {
				lock.Release(context.WithoutCancel(ctx))
			}
			return nil, options.Location.explain("take its lock", err)
		case other == "":
			lock.startRenewing(ctx, options.OnLost)
			return lock, nil
		case time.Now().After(deadline):
			return nil, fmt.Errorf("bundle %s is locked by %s; try again when that run has ended", bundle, other)
		}
		options.OnWait(fmt.Sprintf("waiting for the lock on bundle %s, held by %s", bundle, other))
		if !async.Sleep(ctx, kube.Backoff(1, 500*time.Millisecond, time.Second)) {
			return nil, context.Cause(ctx)
		}
	}
}

// Check returns nil if a write may be sent now. It sends no request itself.
//
// While the lease may have expired, it asks for a renewal, and returns an error that a kube.Client tries again after.
// Once another run has had the lock, the error is final and holds ErrLockLost.
func (l *Lock) Check() error {
	if l.lost.Load() {
		return kube.Final{Err: l.lossError()}
	}
	renewed := *l.renewed.Load()
	// The monotonic clock stands still while a laptop sleeps, and the wall clock can be set back.
	age := max(time.Since(renewed), time.Since(renewed.Round(0)))
	if age < leaseDuration-LeaseMargin {
		return nil
	}
	l.renewNow.Raise()
	return fmt.Errorf("the lock on bundle %s could not be renewed", l.location.Bundle)
}

func (l *Lock) lossError() error {
	return fmt.Errorf("the lock on bundle %s %w", l.location.Bundle, ErrLockLost)
}

func (l *Lock) collection() string {
	return kube.Path(coordinationv1.SchemeGroupVersion.WithResource("leases"), l.location.Namespace, "")
}

func (l *Lock) path() string { return l.collection() + "/" + l.location.name() }

// claim takes the lease, or else names who has it.
func (l *Lock) claim(ctx context.Context) (other string, err error) {
	for range claimAttempts {
		err := l.writeLease(ctx)
		if !lostRace(err, l.metadata.ResourceVersion) {
			return "", err
		}
		found, err := l.readLease(ctx)
		if err != nil {
			return "", err
		}
		if found.holder != "" && found.holder != l.holder && !found.expired {
			l.metadata = metav1.ObjectMeta{}
			return found.holder, nil
		}
		l.metadata = found.metadata
	}
	return "", errors.New("others keep taking it")
}

// writeLease replaces the lease that metadata describes, or creates one.
func (l *Lock) writeLease(ctx context.Context) error {
	started := time.Now()
	lease := coordinationv1.Lease{
		ObjectMeta: l.location.metadata("lock", l.location.name()),
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity:       &l.holder,
			LeaseDurationSeconds: new(int32(leaseDuration / time.Second)),
			RenewTime:            new(metav1.NewMicroTime(started)),
		},
	}
	lease.ResourceVersion = l.metadata.ResourceVersion
	lease.UID = l.metadata.UID // with it, replacing a lease that was deleted conflicts instead of creating it
	stored, err := put(ctx, l.client, l.collection(), &lease)
	if err != nil {
		return err
	}
	l.metadata = stored
	l.renewed.Store(&started)
	return nil
}

// storedLease is zero if there is no lease.
type storedLease struct {
	metadata metav1.ObjectMeta
	holder   string
	expired  bool
}

func (l *Lock) readLease(ctx context.Context) (storedLease, error) {
	response, err := l.client.Do(ctx, kube.Request{Path: l.path()})
	if apierrors.IsNotFound(err) {
		return storedLease{}, nil
	}
	if err != nil {
		return storedLease{}, err
	}
	var lease coordinationv1.Lease
	if err := utiljson.Unmarshal(response.Body, &lease); err != nil {
		return storedLease{}, err
	}
	found := storedLease{metadata: lease.ObjectMeta, expired: hasExpired(lease, response.Header)}
	if holder := lease.Spec.HolderIdentity; holder != nil {
		found.holder = *holder
	}
	return found, nil
}

// hasExpired goes by the server's clock alone, so that a laptop with a wrong one neither steals nor hogs the lock.
func hasExpired(lease coordinationv1.Lease, header http.Header) bool {
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	written := lease.CreationTimestamp.Time
	for _, manager := range lease.ManagedFields {
		if manager.Time != nil && manager.Time.After(written) {
			written = manager.Time.Time
		}
	}
	duration := leaseDuration
	if seconds := lease.Spec.LeaseDurationSeconds; seconds != nil {
		duration = time.Duration(*seconds) * time.Second
	}
	return now.Sub(written) > duration
}

// startRenewing outlives ctx, since an aborted run still completes its records under the lock.
func (l *Lock) startRenewing(ctx context.Context, onLost func(error)) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var renewing async.Group
	l.stopRenewing = func() {
		cancel()
		renewing.Wait()
	}
	renewing.Go(func() {
		for l.renewNow.WaitAtMost(ctx, leaseRenewal) {
			if lost := l.renew(ctx); lost {
				l.lost.Store(true)
				onLost(l.lossError())
				return
			}
		}
	})
}

// renew extends the lease, however late, as long as it still names this run: then no other run has had the lock in between.
// It never takes the lease anew. A lease that is gone may have been taken, used and released.
func (l *Lock) renew(ctx context.Context) (lost bool) {
	for range claimAttempts {
		if err := l.writeLease(ctx); !lostRace(err, l.metadata.ResourceVersion) {
			return false
		}
		found, err := l.readLease(ctx)
		if err != nil {
			return false
		}
		if found.holder != l.holder {
			return true
		}
		l.metadata = found.metadata // a renewal has landed, and its reply was lost
	}
	return false
}

// Release deletes the lease if it still names this run. One that stays behind expires.
func (l *Lock) Release(ctx context.Context) {
	l.stopRenewing()
	if l.lost.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, LeaseMargin)
	defer cancel()
	for range 2 { // a write that was cut short may have landed
		if l.metadata.UID != "" {
			deletion := kube.Deletion{Path: l.path(), UID: l.metadata.UID, ResourceVersion: l.metadata.ResourceVersion}
			if _, err := l.client.Do(ctx, deletion.Request()); !apierrors.IsConflict(err) {
				return
			}
		}
		found, err := l.readLease(ctx)
		if err != nil || found.holder != l.holder {
			return
		}
		l.metadata = found.metadata
	}
}
