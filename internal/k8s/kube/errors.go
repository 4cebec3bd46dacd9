package kube

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Final marks a transport's error that another attempt would not mend.
type Final struct{ Err error }

func (f Final) Error() string { return f.Err.Error() }
func (f Final) Unwrap() error { return f.Err }

type uncertainError struct{ error }

func (u uncertainError) Unwrap() error { return u.error }

// Uncertain reports whether a write that ended in err may have been carried out.
func Uncertain(err error) bool {
	return errors.As(err, &uncertainError{})
}

// Answered reports whether err is the server's word, and not a failure to reach it.
func Answered(err error) bool {
	_, ok := errors.AsType[*apierrors.StatusError](err)
	return ok
}

func statusError(response Response) error {
	var status metav1.Status
	if json.Unmarshal(response.Body, &status) != nil || status.Kind != "Status" {
		// A proxy's page could be anything, so only its code is kept.
		status = metav1.Status{Message: fmt.Sprintf("the server answered %d %s", response.Code, http.StatusText(response.Code))}
	}
	status.Code = int32(response.Code)
	return &apierrors.StatusError{ErrStatus: status}
}

func mayPass(response Response, err error, attempt int) bool {
	switch {
	case response.Code == http.StatusTooManyRequests:
		return true
	case response.Code >= http.StatusInternalServerError:
		return !isSchemaMismatch(err) && (!isWebhookDown(err) || attempt < 3)
	case response.Code != 0, errors.As(err, &Final{}), errors.As(err, &tls.RecordHeaderError{}):
		return false
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	op, ok := errors.AsType[*net.OpError](err)
	return !ok || op.Op != "dial" && op.Op != "proxyconnect" && op.Op != "remote error"
}

func mayHaveLanded(response Response, err error) bool {
	return response.Code == 0 || response.Code >= http.StatusInternalServerError && !isSchemaMismatch(err) && !isWebhookDown(err)
}
