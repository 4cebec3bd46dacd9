package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/user"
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
	// leaseMargin is how long before its lease ends a holder that cannot renew it stops writing.
	leaseMargin = 5 * time.Second
	// leasePatience outlasts the lease of a holder that has died.
	leasePatience = leaseDuration + 5*time.Second
)

// lock is the Lease that keeps two runs of one bundle on one member apart.
type lock struct {
	client   kube.Client
	bundle   *Bundle
	holder   string
	metadata metav1.ObjectMeta
	renewed  time.Time
	stop     func()
}

func operatorName() string {
	name := os.Getenv("USER")
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname() // it only describes
	return cmp.Or(name, "unknown") + "@" + cmp.Or(host, "unknown")
}

func (l *lock) collection() string {
	return kube.Path(coordinationv1.SchemeGroupVersion.WithResource("leases"), l.bundle.stateNamespace(), "")
}

func (l *lock) path() string { return l.collection() + "/" + inventoryName(l.bundle) }

func (v *visit) lock(bundle *Bundle) (*lock, error) {
	l := &lock{client: v.client, bundle: bundle, holder: fmt.Sprintf("%s (run %s)", operatorName(), v.run.id)}
	defer v.run.waiting(v.member.Name, "")
	for deadline := time.Now().Add(leasePatience); ; {
		other, err := l.claim(v.ctx)
		switch {
		case err != nil:
			if kube.Uncertain(err) {
				l.release(context.WithoutCancel(v.ctx))
			}
			return nil, stateError(bundle, "take its lock", err)
		case other == "":
			l.keep(v.ctx, v.giveUp)
			return l, nil
		case time.Now().After(deadline):
			return nil, fmt.Errorf("bundle %s is locked by %s; try again when that run has ended", bundle.Name, other)
		}
		v.run.waiting(v.member.Name, fmt.Sprintf("waiting for the lock on bundle %s, held by %s", bundle.Name, other))
		if !async.Sleep(v.ctx, kube.Backoff(1, 500*time.Millisecond, time.Second)) {
			return nil, context.Cause(v.ctx)
		}
	}
}

// claim takes or renews the lease, or else names who has it.
func (l *lock) claim(ctx context.Context) (other string, err error) {
	for range 10 {
		started := time.Now()
		lease := coordinationv1.Lease{ObjectMeta: stateMetadata(l.bundle, "lock", inventoryName(l.bundle)), Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &l.holder, LeaseDurationSeconds: new(int32(leaseDuration / time.Second)), RenewTime: new(metav1.NewMicroTime(started)),
		}}
		// With a UID, replacing a lease that was deleted conflicts instead of creating it.
		lease.ResourceVersion, lease.UID = l.metadata.ResourceVersion, l.metadata.UID
		stored, err := put(ctx, l.client, l.collection(), lease.ObjectMeta, lease)
		if err == nil {
			l.metadata, l.renewed = stored, started
			return "", nil
		}
		if !raced(err, lease.ObjectMeta) {
			return "", err
		}
		if other, err = l.look(ctx); other != "" || err != nil {
			return other, err
		}
	}
	return "", errors.New("others keep taking it")
}

// look names a holder other than us whose lease has not expired. If there is none, it notes the version to replace.
func (l *lock) look(ctx context.Context) (other string, err error) {
	l.metadata = metav1.ObjectMeta{}
	response, err := l.client.Do(ctx, kube.Request{Path: l.path()})
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	var lease coordinationv1.Lease
	if err == nil {
		err = utiljson.Unmarshal(response.Body, &lease)
	}
	if err != nil {
		return "", err
	}
	if holder := lease.Spec.HolderIdentity; holder != nil && *holder != "" && *holder != l.holder && !expired(lease, response.Header) {
		return *holder, nil
	}
	l.metadata = lease.ObjectMeta
	return "", nil
}

// expired goes by the server's clock alone, so that a laptop with a wrong one neither steals nor hogs the lock.
func expired(lease coordinationv1.Lease, header http.Header) bool {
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

// keep renews the lease until release, and calls lost if that can no longer be counted on.
func (l *lock) keep(ctx context.Context, lost func(error)) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan struct{})
	l.stop = func() {
		cancel()
		<-stopped
	}
	go async.Guard(func() {
		defer close(stopped)
		for async.Sleep(ctx, leaseRenewal) {
			inTime, cancel := context.WithDeadline(ctx, l.renewed.Add(leaseDuration-leaseMargin))
			other, err := l.claim(inTime)
			late := inTime.Err() != nil
			cancel()
			if ctx.Err() == nil && (other != "" || err != nil && late) {
				lost(fmt.Errorf("the lock on bundle %s was lost", l.bundle.Name))
				return
			}
		}
	})
}

// release is best effort: a lease that stays behind expires.
func (l *lock) release(ctx context.Context) {
	if l.stop != nil {
		l.stop()
	}
	ctx, cancel := context.WithTimeout(ctx, leaseMargin)
	defer cancel()
	for range 2 { // a write that was cut short may have landed
		if l.metadata.UID != "" {
			if _, err := l.client.Do(ctx, deleteRequest(l.path(), guard{uid: l.metadata.UID, version: l.metadata.ResourceVersion})); !apierrors.IsConflict(err) {
				return
			}
		}
		if _, err := l.look(ctx); err != nil {
			return
		}
	}
}
