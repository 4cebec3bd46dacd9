package kube

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"syscall"
	"testing"
	"time"
)

// attempt is how one attempt at a request ended.
type attempt struct {
	response Response
	err      error
}

func answered(code int) attempt {
	response := Response{Code: code}
	return attempt{response: response, err: statusError(response)}
}

func refusedFor(t *testing.T, request string) attempt {
	t.Helper()
	refused := refusalsOf(t, request)[0]
	return attempt{response: refused.response(), err: refused.err()}
}

// failedInside is a 500 whose Status has a message and no reason, as the server passes on the errors of its parts.
func failedInside(message string) attempt {
	status := map[string]string{"kind": "Status", "status": "Failure", "message": message}
	response := Response{Code: http.StatusInternalServerError, Body: JSON(status)}
	return attempt{response: response, err: statusError(response)}
}

func unanswered(err error) attempt { return attempt{err: err} }

func TestShouldRetry(t *testing.T) {
	for _, test := range []struct {
		name   string
		ended  attempt
		number int
		want   bool
	}{
		{"throttled", answered(http.StatusTooManyRequests), 7, true},
		{"an internal error", answered(http.StatusInternalServerError), 7, true},
		{"a bad gateway", answered(http.StatusBadGateway), 1, true},
		{"a redirect", answered(http.StatusFound), 1, false},
		{"unauthorized", answered(http.StatusUnauthorized), 1, false},
		{"a conflict", refusedFor(t, "stale version"), 1, false},
		{"an invalid object", refusedFor(t, "selector"), 1, false},
		{"a 500 for a wrong type", refusedFor(t, "wrong type"), 1, false},
		{"a 500 for a bad quantity", refusedFor(t, "bad quantity"), 1, false},
		{"a webhook that is down twice", refusedFor(t, "webhook down"), 2, true},
		{"a webhook that is down three times", refusedFor(t, "webhook down"), 3, false},
		{"an answer that is cut short", unanswered(io.ErrUnexpectedEOF), 1, true},
		{"a connection that is reset", unanswered(&net.OpError{Op: "read", Err: syscall.ECONNRESET}), 1, true},
		{"an error marked final", unanswered(Final{Err: io.ErrUnexpectedEOF}), 1, false},
		{"nothing listens", unanswered(dialFailure(t)), 1, false},
		{"the proxy is down", unanswered(proxyFailure(t)), 1, false},
		{"a client certificate is required", unanswered(tlsAlert(t)), 1, false},
		{"the server is not trusted", unanswered(untrustedServer(t)), 1, false},
		{"the server does not speak TLS", unanswered(tls.RecordHeaderError{}), 1, false},
	} {
		if got := shouldRetry(test.ended.response, test.ended.err, test.number); got != test.want {
			t.Errorf("%s: got %t, want %t", test.name, got, test.want)
		}
	}
}

func TestA500ThatTheObjectCausesIsFinal(t *testing.T) {
	for _, message := range []string{
		".spec.x: field not declared in schema",
		"etcdserver: request is too large",
		"rpc error: code = ResourceExhausted desc = trying to send message larger than max (2500412 vs. 2097152)",
	} {
		ended := failedInside(message)
		if shouldRetry(ended.response, ended.err, 1) || IsTransient(ended.err) || mayHaveLanded(ended.response, ended.err) {
			t.Errorf("%s: it is taken for the server's own trouble", message)
		}
	}
	ended := failedInside("etcdserver: leader changed")
	if !shouldRetry(ended.response, ended.err, 1) || !IsTransient(ended.err) {
		t.Error("a change of etcd's leader is taken for final")
	}
}

func TestAServersOwnTimeoutIsTriedAgainLaterAndNotAtLength(t *testing.T) {
	ended := answered(http.StatusGatewayTimeout)
	if !IsTransient(ended.err) || !shouldRetry(ended.response, ended.err, 2) || shouldRetry(ended.response, ended.err, 3) {
		t.Error("want a transient error that has three attempts")
	}
}

func TestRetryBudget(t *testing.T) {
	busy := answered(http.StatusTooManyRequests)
	down := answered(http.StatusServiceUnavailable)
	for _, test := range []struct {
		name   string
		client Client
		// The attempts end as these do, and then as the last of them.
		ends  []attempt
		every time.Duration
		want  int
	}{
		{"a busy server", Client{}, []attempt{busy}, time.Second, 61},
		{"a busy server that asks for long pauses", Client{}, []attempt{busy}, time.Minute, 2},
		{"a busy server and one attempt", Client{Attempts: 1}, []attempt{busy}, time.Second, 1},
		{"a busy path that may stay down", Client{ServerErrorAttempts: 2}, []attempt{busy}, time.Second, 8},
		{"a path that stays down", Client{ServerErrorAttempts: 2}, []attempt{busy, down}, time.Second, 3},
		{"a 429 costs no attempt", Client{Attempts: 3}, []attempt{busy, busy, down}, time.Second, 5},
		{"busy after an outage", Client{OutageWait: time.Hour}, []attempt{down, down, down, busy}, 30 * time.Second, 6},
	} {
		now := time.Now()
		budget := retryBudget{client: test.client, started: now}
		got := 0
		for triesAgain := true; triesAgain; got++ {
			ended := test.ends[min(got, len(test.ends)-1)]
			triesAgain = budget.spend(ended.response, ended.err, now)
			now = now.Add(test.every)
		}
		if got != test.want {
			t.Errorf("%s: got %d attempts, want %d", test.name, got, test.want)
		}
	}
}

func TestMayHaveLanded(t *testing.T) {
	for _, test := range []struct {
		name  string
		ended attempt
		want  bool
	}{
		{"an answer that is cut short", unanswered(io.ErrUnexpectedEOF), true},
		{"no answer in time", unanswered(Final{Err: errors.New("no answer within 15s")}), true},
		{"an internal error", answered(http.StatusInternalServerError), true},
		{"a gateway's timeout", answered(http.StatusGatewayTimeout), true},
		{"throttled", answered(http.StatusTooManyRequests), false},
		{"a conflict", refusedFor(t, "stale version"), false},
		{"an invalid object", refusedFor(t, "selector"), false},
		{"a 500 for an undeclared field", refusedFor(t, "undeclared field"), false},
		{"a 500 for a webhook that is down", refusedFor(t, "webhook down"), false},
	} {
		if got := mayHaveLanded(test.ended.response, test.ended.err); got != test.want {
			t.Errorf("%s: got %t, want %t", test.name, got, test.want)
		}
	}
}

// requireAround draws many pauses. All must lie within a quarter of middle, and some on each side of it.
func requireAround(t *testing.T, name string, middle time.Duration, draw func() time.Duration) {
	t.Helper()
	shortest := draw()
	longest := shortest
	for range 1000 {
		pause := draw()
		shortest = min(shortest, pause)
		longest = max(longest, pause)
	}
	inBounds := shortest >= middle*3/4 && longest <= middle*5/4
	spread := shortest < middle && longest > middle
	if !inBounds || !spread {
		t.Errorf("%s: got %s to %s, want a quarter either side of %s", name, shortest, longest, middle)
	}
}

func TestBackoff(t *testing.T) {
	for _, test := range []struct {
		name    string
		attempt int
		want    time.Duration
	}{
		{"before the first attempt", 0, time.Second},
		{"the first attempt", 1, time.Second},
		{"the second", 2, 2 * time.Second},
		{"the last below the limit", 6, 32 * time.Second},
		{"the first at the limit", 7, time.Minute},
		{"more doublings than a duration holds", 1000, time.Minute},
	} {
		requireAround(t, test.name, test.want, func() time.Duration { return Backoff(test.attempt, time.Second, time.Minute) })
	}
}

func TestRetryAfter(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"":                              0,
		"0":                             0,
		"3":                             3 * time.Second,
		"60":                            time.Minute,
		"3600":                          time.Minute,
		"99999999999999999999":          time.Minute,
		"-5":                            0,
		"1.5":                           0,
		"Wed, 21 Oct 2026 07:28:00 GMT": 0,
	} {
		if got := RetryAfter(http.Header{"Retry-After": {value}}); got != want {
			t.Errorf("%q: got %s, want %s", value, got, want)
		}
	}
}

func TestRetryPauseIsTheLongerOfBackoffAndRetryAfter(t *testing.T) {
	throttled := Response{Header: http.Header{"Retry-After": {"1"}}}
	if got := retryPause(throttled, 1); got != time.Second {
		t.Errorf("got %s, want the second that the server asked for", got)
	}
	requireAround(t, "no header", 50*time.Millisecond, func() time.Duration { return retryPause(Response{}, 1) })
	requireAround(t, "a late attempt", 2*time.Second, func() time.Duration { return retryPause(throttled, 7) })
}

func TestWatchPause(t *testing.T) {
	for _, test := range []struct {
		name     string
		err      error
		failures int
		want     time.Duration
	}{
		{"a clean end", nil, 1, 100 * time.Millisecond},
		{"a server that stays down", io.ErrUnexpectedEOF, 20, 5 * time.Second},
		{"forbidden", answered(http.StatusForbidden).err, 1, 5 * time.Second},
		{"a kind that cannot be watched", answered(http.StatusMethodNotAllowed).err, 20, 5 * time.Minute},
	} {
		requireAround(t, test.name, test.want, func() time.Duration { return watchPause(test.err, test.failures) })
	}
}
