package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Final wraps an error of a transport to say that the request must not be tried again.
type Final struct{ Err error }

func (f Final) Error() string { return f.Err.Error() }
func (f Final) Unwrap() error { return f.Err }

// ErrClosed is the cause of each request that fails because its connection has been closed from this side.
var ErrClosed = errors.New("the connection was closed")

// Slow is the error of a request that got no answer in time from a server that answers others.
// It costs only what the request was for. It is neither an answer nor a sign that the server is down.
type Slow struct{ Timeout time.Duration }

func (s Slow) Error() string {
	const message = "no answer within %s, though the cluster answers other requests; look for a slow webhook, or raise --timeout"
	return fmt.Sprintf(message, s.Timeout)
}

// IsSlow reports whether err is or wraps a Slow.
func IsSlow(err error) bool { return errors.As(err, &Slow{}) }

// ErrWatchOverdue is what a transport ends a watch with that the server should have ended. Events may have been lost.
var ErrWatchOverdue = errors.New("the watch has outlasted its timeout")

// uncertainError wraps the error of a write whose outcome is unknown.
type uncertainError struct{ error }

func (u uncertainError) Unwrap() error { return u.error }

// Uncertain reports whether a write that ended in err may have been carried out.
func Uncertain(err error) bool {
	return errors.As(err, &uncertainError{})
}

// Answered reports whether err is the server's answer, and not a failure to reach it.
func Answered(err error) bool {
	_, ok := errors.AsType[*apierrors.StatusError](err)
	return ok
}

// statusError turns a rejection into the error that the functions of apierrors understand.
func statusError(response Response) error {
	var status metav1.Status
	if err := json.Unmarshal(response.Body, &status); err != nil || status.Kind != "Status" {
		// A proxy's page could be anything, so only its code is kept.
		status = metav1.Status{Message: fmt.Sprintf("the server answered %d %s", response.Code, http.StatusText(response.Code))}
	}
	status.Code = int32(response.Code)
	status.Message = withoutArchives(status.Message)
	err := &apierrors.StatusError{ErrStatus: status}
	if isTooLarge(err) {
		err.ErrStatus.Message = "too large for this cluster (" + status.Message + ")"
	}
	return err
}

// IsMissingObject reports whether the server has said that an object does not exist.
// It is false for a 404 that names no object, as from a proxy or for a version that is no longer served.
func IsMissingObject(err error) bool {
	answer, isAnswer := errors.AsType[*apierrors.StatusError](err)
	return isAnswer && apierrors.IsNotFound(err) && answer.ErrStatus.Details != nil && answer.ErrStatus.Details.Name != ""
}

// NotConnected says why a transport has no connection over which it could send a request.
type NotConnected string

func (n NotConnected) Error() string { return string(n) }
