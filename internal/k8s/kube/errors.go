package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Final wraps an error of a transport to say that the request must not be tried again.
type Final struct{ Err error }

func (f Final) Error() string { return f.Err.Error() }
func (f Final) Unwrap() error { return f.Err }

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
	return &apierrors.StatusError{ErrStatus: status}
}
