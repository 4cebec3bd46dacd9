package fleet

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

const (
	// rotationWait is how long new credentials may take to appear after the old ones have first been rejected.
	// A certificate and its key are not saved in the same instant.
	rotationWait      = 3 * time.Second
	rotationPollPause = 250 * time.Millisecond
)

// renewer replaces the login of a connection when its credentials are rejected and their source has newer ones.
type renewer struct {
	current atomic.Pointer[login]
	// enabled is false while connecting, when the settings have only just been read.
	enabled atomic.Bool
	reread  func(context.Context) *settings
	open    func(*settings) (*login, error)

	renewing chan struct{} // a lock whose wait can be cancelled
	// lastUnchanged is when the source last had nothing new for the current login, or zero. The lock guards it.
	lastUnchanged time.Time
}

func newRenewer(first *login, reread func(context.Context) *settings, open func(*settings) (*login, error)) *renewer {
	r := &renewer{reread: reread, open: open, renewing: make(chan struct{}, 1)}
	r.current.Store(first)
	return r
}

// isRejection reports whether a request has failed as it does with an outdated token, certificate or certificate authority.
func isRejection(response *http.Response, err error) bool {
	if err == nil {
		return response.StatusCode == http.StatusUnauthorized
	}
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return isUntrusted || kube.IsTLSAlert(err) || errors.As(err, &signInError{})
}

// renew returns a login with newer credentials than those that were rejected, or nil if the source has none.
// Requests that are rejected together share one renewal.
func (r *renewer) renew(ctx context.Context, rejected *login) *login {
	if !r.enabled.Load() {
		return nil
	}
	rejectedAt := time.Now()
	select {
	case r.renewing <- struct{}{}:
		defer func() { <-r.renewing }()
	case <-ctx.Done():
		return nil
	}
	if current := r.current.Load(); current != rejected {
		return current
	}
	if r.lastUnchanged.After(rejectedAt) {
		return nil
	}
	for {
		if renewed := r.openRotated(ctx, rejected); renewed != nil {
			r.current.Store(renewed)
			r.lastUnchanged = time.Time{}
			rejected.closeIdleSockets()
			return renewed
		}
		if hasWaited := !r.lastUnchanged.IsZero() || time.Since(rejectedAt) >= rotationWait; hasWaited {
			r.lastUnchanged = time.Now()
			return nil
		}
		if !async.Sleep(ctx, rotationPollPause) {
			return nil // the next request that was rejected goes on waiting
		}
	}
}

// openRotated returns nil unless the source now has other, usable credentials for the same server.
func (r *renewer) openRotated(ctx context.Context, old *login) *login {
	now := r.reread(ctx)
	if now == nil || !now.isRotationOf(old.settings) {
		return nil
	}
	renewed, err := r.open(now)
	if err != nil {
		return nil // as for a new certificate beside the old key
	}
	return renewed
}
