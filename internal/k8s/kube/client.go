// Package kube makes requests to one API server: it retries what may pass,
// and tells a write that failed from one whose fate is not known.
package kube

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"fleetdeck/internal/base/async"
)

// Client is a value; copy it to change a setting.
type Client struct {
	// Transport completes a URL that is only a path, and signs the request.
	Transport http.RoundTripper
	// Writable is false unless an approved run is at work. Dry-runs need no leave.
	Writable bool
	// Attempts overrides how often a request is tried.
	Attempts int
	// OnRetry is told of each pause before it starts.
	OnRetry func(cause error, pause time.Duration)
}

// Request is a GET unless it has a Method.
type Request struct {
	Method      string
	Path        string // escaped
	Query       url.Values
	Accept      string
	ContentType string
	ETag        string
	Body        []byte
}

// Response is also filled in when the server rejects a request.
type Response struct {
	Code   int
	Header http.Header
	Body   []byte
}

// Warnings returns what the server said in Warning headers, such as deprecations.
func (r Response) Warnings() []string {
	headers, _ := utilnet.ParseWarningHeaders(r.Header.Values("Warning")) // a malformed one is dropped
	var texts []string
	for _, header := range headers {
		texts = append(texts, header.Text)
	}
	return texts
}

func (r Request) writes() bool {
	return r.Method != "" && r.Query.Get("dryRun") != "All"
}

const defaultAttempts = 8

// Do sends a request until it succeeds, is rejected, or has had its attempts.
func (c Client) Do(ctx context.Context, request Request) (Response, error) {
	if request.writes() && !c.Writable {
		return Response{}, errors.New("refused to write outside an approved run")
	}
	attempts := c.Attempts
	if attempts == 0 {
		attempts = defaultAttempts
	}
	uncertain := false
	for attempt := 1; ; attempt++ {
		response, sent, err := c.once(ctx, request)
		if err == nil {
			return response, nil
		}
		uncertain = uncertain || request.writes() && sent && mayHaveLanded(response, err)
		if ctx.Err() == nil && attempt < attempts && mayPass(response, err, attempt) {
			pause := max(Backoff(attempt, 50*time.Millisecond, 2*time.Second), RetryAfter(response.Header))
			if c.OnRetry != nil {
				c.OnRetry(err, pause)
			}
			if async.Sleep(ctx, pause) {
				continue
			}
			response, err = Response{}, context.Cause(ctx)
		}
		if uncertain {
			err = uncertainError{err}
		}
		return response, err
	}
}

func (c Client) once(ctx context.Context, request Request) (response Response, sent bool, err error) {
	var wrote atomic.Bool
	if request.writes() {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { wrote.Store(true) }})
	}
	answer, err := c.open(ctx, request)
	if err != nil {
		return Response{}, wrote.Load(), err
	}
	response, err = finish(answer)
	return response, true, err
}

func (c Client) open(ctx context.Context, request Request) (*http.Response, error) {
	var body io.Reader
	if request.Body != nil {
		body = bytes.NewReader(request.Body)
	}
	out, err := http.NewRequestWithContext(ctx, request.Method, request.Path, body)
	if err != nil {
		return nil, err
	}
	out.URL.RawQuery = request.Query.Encode()
	out.Header.Set("Accept", "application/json")
	for name, value := range map[string]string{"Accept": request.Accept, "Content-Type": request.ContentType, "If-None-Match": request.ETag} {
		if value != "" {
			out.Header.Set(name, value)
		}
	}
	return c.Transport.RoundTrip(out)
}

func finish(answer *http.Response) (Response, error) {
	defer func() { _ = answer.Body.Close() }()
	body, err := io.ReadAll(answer.Body)
	if err != nil {
		return Response{}, err
	}
	response := Response{Code: answer.StatusCode, Header: answer.Header, Body: body}
	if response.Code >= http.StatusMultipleChoices && response.Code != http.StatusNotModified {
		return response, statusError(response)
	}
	return response, nil
}

// Backoff doubles from first up to most, with jitter so that many members do not act in step.
func Backoff(attempt int, first, most time.Duration) time.Duration {
	pause := min(most, first<<min(max(attempt-1, 0), 16))
	return pause*3/4 + rand.N(pause/2+1)
}

// RetryAfter returns the pause that the server asked for, up to a minute.
func RetryAfter(header http.Header) time.Duration {
	seconds, _ := strconv.Atoi(header.Get("Retry-After")) // absent means none
	return time.Duration(min(max(seconds, 0), 60)) * time.Second
}
