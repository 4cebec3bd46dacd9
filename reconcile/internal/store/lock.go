package store

import (
	"context"
	"errors"
	"fmt"
	"net/http"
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

// LockOptions say who takes which lock.
type LockOptions struct {
	Location Location
	Run      Run
	// OnWait is told, again and again, who holds the lock meanwhile.
	OnWait func(text string)
	// OnLost is called if the lease can no longer be counted on.
	OnLost func(error)
}

// Lock is the Lease that keeps two runs of one bundle in one cluster apart.
type Lock struct {
	client   kube.Client
	location Location
	holder   string
	// metadata is that of the lease to replace, or empty if there is none.
	metadata     metav1.ObjectMeta
	renewed      time.Time
	stopRenewing func()
}

// AcquireLock waits for another holder for as long as its lease could last. The lock is renewed until Release.
func AcquireLock(ctx context.Context, client kube.Client, options LockOptions) (*Lock, error) {
	bundle := options.Location.Bundle
	lock := &Lock{
		client:       client,
		location:     options.Location,
		holder:       fmt.Sprintf("%s (run %s)", options.Run.User, options.Run.ID),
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

func (l *Lock) collection() string {
	return kube.Path(coordinationv1.SchemeGroupVersion.WithResource("leases"), l.location.Namespace, "")
}

func (l *Lock) path() string { return l.collection() + "/" + l.location.name() }

// claim takes or renews the lease, or else names who has it.
func (l *Lock) claim(ctx context.Context) (other string, err error) {
	for range claimAttempts {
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
		if err == nil {
			l.metadata = stored
			l.renewed = started
			return "", nil
		}
		if !lostRace(err, lease.ResourceVersion) {
			return "", err
		}
		other, err = l.readHolder(ctx)
		if other != "" || err != nil {
			return other, err
		}
	}
	return "", errors.New("others keep taking it")
}

// readHolder names another holder whose lease has not expired. If there is none, it notes the lease to replace.
func (l *Lock) readHolder(ctx context.Context) (other string, err error) {
	l.metadata = metav1.ObjectMeta{}
	response, err := l.client.Do(ctx, kube.Request{Path: l.path()})
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	var lease coordinationv1.Lease
	if err := utiljson.Unmarshal(response.Body, &lease); err != nil {
		return "", err
	}
	holder := lease.Spec.HolderIdentity
	heldByOther := holder != nil && *holder != "" && *holder != l.holder
	if heldByOther && !hasExpired(lease, response.Header) {
		return *holder, nil
	}
	l.metadata = lease.ObjectMeta
	return "", nil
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
		for async.Sleep(ctx, leaseRenewal) {
			if lost := l.renew(ctx); lost && ctx.Err() == nil {
				onLost(fmt.Errorf("the lock on bundle %s was lost", l.location.Bundle))
				return
			}
		}
	})
}

// renew takes the lock for lost if someone else has it, or if it could not be renewed before LeaseMargin.
func (l *Lock) renew(ctx context.Context) (lost bool) {
	ctx, cancel := context.WithDeadline(ctx, l.renewed.Add(leaseDuration-LeaseMargin))
	defer cancel()
	other, err := l.claim(ctx)
	tooLate := err != nil && ctx.Err() != nil
	return other != "" || tooLate
}

// Release deletes the lease if it can. One that stays behind expires.
func (l *Lock) Release(ctx context.Context) {
	l.stopRenewing()
	ctx, cancel := context.WithTimeout(ctx, LeaseMargin)
	defer cancel()
	for range 2 { // a write that was cut short may have landed
		if l.metadata.UID != "" {
			deletion := kube.Deletion{Path: l.path(), UID: l.metadata.UID, ResourceVersion: l.metadata.ResourceVersion}
			if _, err := l.client.Do(ctx, deletion.Request()); !apierrors.IsConflict(err) {
				return
			}
		}
		if _, err := l.readHolder(ctx); err != nil {
			return
		}
	}
}
