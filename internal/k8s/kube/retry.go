package kube

import (
	"cmp"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

const (
	defaultAttempts = 8
	// webhookAttempts is lower, since each attempt may wait for the whole timeout of a webhook, or of the server.
	webhookAttempts = 3
	// busyWait is how long a request is tried again that is answered with 429, however many attempts that takes.
	busyWait = time.Minute

	firstRetryPause = 50 * time.Millisecond
	maxRetryPause   = 2 * time.Second
	// maxRetryAfterSeconds bounds the pause that a server can ask for.
	maxRetryAfterSeconds = 60
	// maxDoublings keeps a backoff from overflowing.
	maxDoublings = 16
)

// retryBudget holds the attempts at one request to the limits of a Client.
type retryBudget struct {
	client  Client
	started time.Time
	// failures leaves out the 429s that are waited out. busySince is when the first of those came.
	failures     int
	busySince    time.Time
	serverErrors int
}

// spend counts an attempt that has failed, and reports whether the request gets another.
func (b *retryBudget) spend(response Response, err error, now time.Time) bool {
	c := b.client
	waitsOutBusyServer := c.Attempts != 1 && c.ServerErrorAttempts == 0
	if response.Code == http.StatusTooManyRequests && waitsOutBusyServer {
		b.busySince = cmp.Or(b.busySince, now)
		return now.Sub(b.busySince) < busyWait
	}
	b.failures++
	if response.Code >= http.StatusInternalServerError {
		b.serverErrors++
	}
	if c.ServerErrorAttempts > 0 && b.serverErrors >= c.ServerErrorAttempts {
		return false
	}
	if c.Attempts == 0 && now.Sub(b.started) < c.OutageWait && isOutage(response, err) {
		return true
	}
	return b.failures < cmp.Or(c.Attempts, defaultAttempts) && shouldRetry(response, err, b.failures)
}

// shouldRetry reports whether another attempt could succeed where this one failed. The first attempt is 1.
func shouldRetry(response Response, err error, attempt int) bool {
	switch {
	case response.Code == 0:
		return isBrokenConnection(err)
	case response.Code == http.StatusTooManyRequests:
		return true
	case response.Code < http.StatusInternalServerError, isSchemaMismatch(err), isTooLarge(err):
		return false
	case isWebhookDown(err), response.Code == http.StatusGatewayTimeout:
		return attempt < webhookAttempts
	}
	return true
}

// isOutage reports whether a request failed as it does while an API server restarts, or the way to it is cut.
func isOutage(response Response, err error) bool {
	switch response.Code {
	case 0:
		cannotConnect := isDialFailure(err) || IsProxyUnreachable(err)
		return isBrokenConnection(err) || cannotConnect && !errors.As(err, &Final{})
	case http.StatusBadGateway, http.StatusServiceUnavailable:
		return true
	}
	return false
}

// isBrokenConnection reports whether a request got no answer because its connection broke.
// It is false where none could be made or TLS was refused, which another attempt would only repeat.
func isBrokenConnection(err error) bool {
	if errors.As(err, &Final{}) || errors.As(err, &tls.RecordHeaderError{}) {
		return false
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	return !isDialFailure(err) && !IsProxyUnreachable(err) && !IsTLSAlert(err)
}

// mayHaveLanded reports whether a write that was sent may have been carried out in spite of its error.
func mayHaveLanded(response Response, err error) bool {
	if response.Code == 0 {
		return true // no answer
	}
	refusedBeforeStorage := isSchemaMismatch(err) || isWebhookDown(err) || isTooLarge(err)
	return response.Code >= http.StatusInternalServerError && !refusedBeforeStorage
}

// retryPause is how long to wait after a failed attempt: the backoff, or longer if the server asks for it.
func retryPause(response Response, attempt int) time.Duration {
	return max(Backoff(attempt, firstRetryPause, maxRetryPause), RetryAfter(response.Header))
}

// Backoff returns a pause that doubles with each attempt, from first up to most.
// It varies by a quarter either way, so that many members do not act in step.
func Backoff(attempt int, first, most time.Duration) time.Duration {
	doublings := min(max(attempt-1, 0), maxDoublings)
	pause := min(most, first<<doublings)
	return pause*3/4 + rand.N(pause/2+1)
}

// RetryAfter returns the pause that the server asked for, up to a minute.
func RetryAfter(header http.Header) time.Duration {
	seconds, _ := strconv.Atoi(header.Get("Retry-After")) // absent means none
	return time.Duration(min(max(seconds, 0), maxRetryAfterSeconds)) * time.Second
}
