package fleet

import (
	"errors"
	"syscall"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fleetdeck/internal/k8s/kube"
)

// invalidError marks a fault in a member's settings.
type invalidError struct{ error }

// signInError marks the failure to get a credential, or to have it sent.
type signInError struct{ error }

// describeFailure returns the state in which an error leaves a member, and the cause to show.
func describeFailure(err error) (state State, cause string) {
	errno, isSystemError := errors.AsType[syscall.Errno](err)
	switch {
	case errors.As(err, &invalidError{}):
		return Invalid, err.Error()
	case apierrors.IsUnauthorized(err):
		return Unauthorized, "the server rejects the credentials; sign in again or renew them"
	case apierrors.IsForbidden(err), errors.As(err, &signInError{}):
		return Unauthorized, err.Error()
	case apierrors.IsTooManyRequests(err):
		return Unreachable, "it is too busy, and has answered 429 for a minute; try again later"
	case errors.Is(err, syscall.EMFILE):
		return Unreachable, "too many open files: each cluster needs one; raise `ulimit -n`, or choose fewer with --context or -l"
	case kube.IsTLSAlert(err):
		return Unauthorized, err.Error()
	case isSystemError && !kube.IsProxyUnreachable(err): // for a proxy, only the whole message says whose failure it is
		return Unreachable, errno.Error()
	}
	return Unreachable, err.Error()
}
