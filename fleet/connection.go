package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/connrotation"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

const (
	// maxInFlight bounds the requests that one member has to answer at once. An open watch or log is not one.
	maxInFlight = 32
	// minThrottlePause is how long all requests wait after a 429 that asks for no longer.
	minThrottlePause = 100 * time.Millisecond
	keepAlive        = 30 * time.Second
)

// connection is the one HTTP/2 connection to a member, with its limits. Logs get a second one.
type connection struct {
	shared  *sharedState
	dialer  *connrotation.Dialer
	timeout time.Duration
	// Logs wait in a lane of their own, so that a node that hangs holds up no other request.
	mainLane, logLane *lane
	// lifetime ends when the connection is closed, or has been found to lead to another cluster.
	lifetime context.Context
	cancel   context.CancelCauseFunc
	// expected is nil until the identity has been read, and for a cluster that tells nothing of itself.
	expected atomic.Pointer[identity]

	renewer  *renewer
	liveness liveness
	silence  silence

	throttledUntil atomic.Int64 // after a 429, in Unix nanoseconds
	lastLatency    atomic.Int64 // in nanoseconds
}

// lane is what requests pass on their way to one pool of sockets.
type lane struct {
	slots chan struct{}

	// The first request dials alone, or each of a burst would open a connection of its own.
	dialStarted atomic.Bool
	dialEnded   chan struct{}
	endDial     func() // closes dialEnded, once
}

func newLane() *lane {
	l := &lane{slots: make(chan struct{}, maxInFlight), dialEnded: make(chan struct{})}
	l.endDial = sync.OnceFunc(func() { close(l.dialEnded) })
	return l
}

// newConnection dials nothing yet. reread gives the settings that the member's source has now, or nil.
func newConnection(shared *sharedState, member *Member, reread func(context.Context) *settings) (*connection, error) {
	c := &connection{
		shared:   shared,
		timeout:  shared.options.Timeout,
		mainLane: newLane(),
		logLane:  newLane(),
	}
	c.lifetime, c.cancel = context.WithCancelCause(context.Background())
	c.dialer = connrotation.NewDialer(c.dial)
	open := func(with *settings) (*login, error) { return newLogin(c, with, member.impersonate, member.plugin) }
	first, err := open(member.settings)
	c.renewer = newRenewer(first, reread, open)
	return c, err
}

func (c *connection) laneOf(request *http.Request) *lane {
	if isLogRequest(request) {
		return c.logLane
	}
	return c.mainLane
}

// dial also ends when the connection is closed, since net/http lets a dial outlive its request.
func (c *connection) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	unlink := context.AfterFunc(c.lifetime, cancel)
	defer unlink()
	dialer := net.Dialer{KeepAlive: keepAlive}
	return dialer.DialContext(ctx, network, address)
}

// expect starts the guarding of the identity that was read when connecting, and the renewing of credentials.
func (c *connection) expect(first identity) {
	c.renewer.current.Load().front.trustSocketsSoFar()
	if first != (identity{}) {
		c.expected.Store(&first)
	}
	c.renewer.enabled.Store(true)
}

func (c *connection) close() {
	c.cancel(kube.ErrClosed)
	c.dialer.CloseAll()
}

// latency is how long the last request for the version took, without any handshake.
func (c *connection) latency() time.Duration { return time.Duration(c.lastLatency.Load()) }

// RoundTrip sends a request. If its credential is rejected and a newer one can be had, it tries once more.
// The time that it takes to get a credential does not count towards the member's timeout.
func (c *connection) RoundTrip(request *http.Request) (*http.Response, error) {
	used := c.renewer.current.Load()
	response, signedWith, err := c.signAndSend(used, request)
	if !isRejection(response, err) {
		return response, err
	}
	if response != nil {
		refusal := detachBody(response) // it must not hold a slot meanwhile
		if isLogRequest(request) && kube.IsRefusalByNode(refusal) {
			return response, nil
		}
	}
	next := used
	if hasAnother := used.discardPluginCredential(signedWith, err); !hasAnother {
		next = c.renewer.renew(request.Context(), used)
	}
	if next == nil {
		return response, err
	}
	again, rewindErr := rewound(request)
	if rewindErr != nil {
		return response, err
	}
	response, _, err = c.signAndSend(next, again)
	return response, err
}

// signAndSend also returns the credential that it has used, if that is a plugin's or an OIDC issuer's.
func (c *connection) signAndSend(as *login, request *http.Request) (*http.Response, *credential, error) {
	signed, used, err := as.sign(request)
	if err != nil {
		return nil, nil, err
	}
	response, err := c.sendWithinLimits(as, signed)
	return response, used, err
}

// sendWithinLimits holds a slot and runs the timeout until the response's body is closed, or a watch or a log has begun.
func (c *connection) sendWithinLimits(as *login, request *http.Request) (*http.Response, error) {
	releaseSlot, err := c.acquireSlot(request)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(request.Context())
	stopDeadline := c.startDeadline(as, request, cancel)
	liftLimits := sync.OnceFunc(func() {
		stopDeadline()
		releaseSlot()
	})
	var overdue *time.Timer // of a watch that has begun
	finish := func() {
		liftLimits()
		if overdue != nil {
			overdue.Stop()
		}
		cancel(nil)
		if isReplaced := as != c.renewer.current.Load(); isReplaced {
			as.closeIdleSockets()
		}
	}
	isWatch := request.URL.Query().Get("watch") == "true"
	var overdueAfter time.Duration
	if isWatch {
		request, overdueAfter = withWatchTimeout(request, c.timeout, c.shared.forAll(watchTimePerMember))
	}
	response, err := c.send(ctx, as, request, cancel)
	if err != nil {
		err = preferCause(ctx, err)
		finish()
		return nil, err
	}
	if needsEtcd := !isWatch && request.URL.Path != versionPath; needsEtcd {
		c.liveness.note(response.StatusCode)
	}
	if response.StatusCode == http.StatusTooManyRequests {
		pause := max(kube.RetryAfter(response.Header), minThrottlePause)
		c.throttledUntil.Store(time.Now().Add(pause).UnixNano())
	}
	if response.StatusCode == http.StatusOK && isWatch {
		liftLimits()
		overdue = time.AfterFunc(overdueAfter, func() { cancel(kube.ErrWatchOverdue) })
	}
	if response.StatusCode == http.StatusOK && isLogRequest(request) {
		liftLimits()
		limitLogSilence(request, response, c.timeout, cancel)
	}
	response.Body = &responseBody{ReadCloser: response.Body, ctx: ctx, onClose: finish}
	return response, nil
}

// startDeadline cancels a request after the timeout. Halfway there it asks the member
// something else, so that by then it can tell a slow request from a silent member.
func (c *connection) startDeadline(as *login, request *http.Request, cancel context.CancelCauseFunc) (stop func()) {
	halfway := time.Now().Add(c.timeout / 2)
	probe := time.AfterFunc(c.timeout/2, func() {
		ctx, cancelProbe := context.WithTimeout(c.lifetime, c.timeout)
		defer cancelProbe()
		async.Guard(func() { c.liveness.probe(ctx, as.front.unguarded(request)) })
	})
	deadline := time.AfterFunc(c.timeout, func() {
		if c.liveness.hasAnsweredSince(halfway) {
			cancel(kube.Final{Err: kube.Slow{Timeout: c.timeout}})
		} else {
			cancel(kube.Final{Err: fmt.Errorf("no answer within %s", c.timeout)})
		}
	})
	return func() {
		probe.Stop()
		deadline.Stop()
	}
}

// acquireSlot waits out any pause that the server has asked for, and then for a free slot.
// The renewal of a Lease does neither, or a few slow writes would cost a run its lock.
// A probe takes no slot, since the requests to a frozen member may hold them all.
func (c *connection) acquireSlot(request *http.Request) (release func(), err error) {
	if c.lifetime.Err() != nil {
		return nil, context.Cause(c.lifetime)
	}
	if request.Method == http.MethodPut && strings.HasPrefix(request.URL.Path, "/apis/coordination.k8s.io/") {
		return func() {}, nil
	}
	ctx := request.Context()
	throttledUntil := time.Unix(0, c.throttledUntil.Load())
	if !async.Sleep(ctx, time.Until(throttledUntil)) {
		return nil, ctx.Err()
	}
	if request.URL.Path == versionPath {
		return func() {}, nil
	}
	slots := c.laneOf(request).slots
	select {
	case slots <- struct{}{}:
		return func() { <-slots }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// send sends a request whose URL is only a path. cancel ends ctx.
func (c *connection) send(
	ctx context.Context, as *login, request *http.Request, cancel context.CancelCauseFunc,
) (*http.Response, error) {
	through := c.laneOf(request)
	if isFirst := through.dialStarted.CompareAndSwap(false, true); isFirst {
		defer through.endDial()
		ctx = onConnected(ctx, through.endDial)
	} else {
		select {
		case <-through.dialEnded:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	var sentAt atomic.Pointer[time.Time]
	if slices.Contains(probePaths, request.URL.Path) {
		c.silence.openProbes.Add(1)
		defer c.silence.openProbes.Add(-1)
	}
	if request.URL.Path == versionPath {
		ctx = onConnected(ctx, func() { sentAt.Store(new(time.Now())) })
	}
	guarded := func(guard *identityGuard, hop *http.Request) (*http.Response, error) { return guard.send(hop, cancel) }
	response, err := followRedirects(as.front, request.WithContext(ctx), guarded)
	if start := sentAt.Load(); start != nil {
		c.lastLatency.Store(int64(time.Since(*start)))
	}
	return response, err
}

// addressed returns a copy of a request whose URL is only a path, for a server.
func addressed(request *http.Request, server *url.URL) *http.Request {
	out := request.Clone(request.Context())
	out.Host = ""
	out.URL.Scheme = server.Scheme
	out.URL.Host = server.Host
	out.URL.Path = strings.TrimSuffix(server.Path, "/") + request.URL.Path
	out.URL.RawPath = strings.TrimSuffix(server.EscapedPath(), "/") + request.URL.EscapedPath()
	return out
}

// onConnected returns a context whose request calls do as soon as it has a connection.
func onConnected(ctx context.Context, do func()) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { do() }})
}

// preferCause returns our own reason for ending a request in place of "context canceled".
func preferCause(ctx context.Context, err error) error {
	if ctx.Err() != nil && !errors.Is(err, io.EOF) {
		return context.Cause(ctx)
	}
	return err
}
