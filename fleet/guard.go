package fleet

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"fleetdeck/internal/k8s/kube"
)

// maxWritePause is how long writes may pause before the identity is read again.
// A proxy can begin to lead elsewhere without closing a socket.
const maxWritePause = time.Second

var errMoved = errors.New("its address now leads to another cluster than the one that was connected to")

// identityGuard keeps the requests on one route from reaching another cluster than the one that the connection was opened to.
// It reads the identity again before a write, unless writes are under way on the same socket, and before any request
// on a socket that replaces another. Its methods are safe from many goroutines.
type identityGuard struct {
	route
	login      *login
	connection *connection
	// pooled shares the route's sockets. fresh gives a transport that dials one for each request.
	pooled http.RoundTripper
	fresh  func() (http.RoundTripper, error)
	// forLogs gives a transport whose sockets carry only logs.
	forLogs func() (http.RoundTripper, error)

	checking chan struct{} // a lock whose wait can be cancelled

	// Sockets are numbered as they are dialled. A check on one vouches for all before it.
	lastSocket, lastChecked atomic.Uint64
	lostASocket             atomic.Bool
	// lastWrite is when a write was last checked or answered. It is nil before the first.
	lastWrite atomic.Pointer[time.Time]
}

// newIdentityGuard has no transports yet. It takes its first socket for one that replaces another.
func newIdentityGuard(of *login, to route) *identityGuard {
	g := &identityGuard{route: to, login: of, connection: of.connection, checking: make(chan struct{}, 1)}
	g.lostASocket.Store(true)
	return g
}

// socket is a network connection that a guard keeps track of.
type socket struct {
	net.Conn
	guard  *identityGuard
	number uint64
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 {
		s.guard.connection.silence.hasRead.Store(true)
	}
	return n, err
}

func (s *socket) Close() error {
	s.guard.lostASocket.Store(true)
	return s.Conn.Close()
}

// socketOf finds the socket under a connection's layers of TLS, and tells whether it carries many requests at once.
func socketOf(conn net.Conn) (found *socket, multiplexed bool) {
	for {
		switch layer := conn.(type) {
		case *socket:
			return layer, multiplexed
		case *tls.Conn:
			multiplexed = multiplexed || layer.ConnectionState().NegotiatedProtocol == "h2"
			conn = layer.NetConn()
		default:
			return &socket{}, multiplexed
		}
	}
}

// track must be given every socket of the route.
func (g *identityGuard) track(conn net.Conn) net.Conn {
	return &socket{Conn: conn, guard: g, number: g.lastSocket.Add(1)}
}

// trustSocketsSoFar is for the sockets over which the identity was first read.
func (g *identityGuard) trustSocketsSoFar() {
	g.lastChecked.Store(g.lastSocket.Load())
	g.lostASocket.Store(false)
}

// send sends a request whose URL is complete. If a check stops it, no part of it goes out, and
// its caller's trace is not told of a connection. cancel must end the request's context.
func (g *identityGuard) send(request *http.Request, cancel context.CancelCauseFunc) (*http.Response, error) {
	pool, err := g.poolFor(request)
	if err != nil {
		return nil, err
	}
	if g.connection.expected.Load() == nil {
		return pool.RoundTrip(request)
	}
	isWrite := request.Method != http.MethodGet && !request.URL.Query().Has("dryRun")
	if isWrite {
		if err := g.checkAfterPause(request); err != nil {
			return answerInstead(err)
		}
	}
	trace := &httptrace.ClientTrace{}
	traced := request.WithContext(httptrace.WithClientTrace(request.Context(), trace))
	tellCaller := trace.GotConn // WithClientTrace has copied the caller's hooks
	var stopped error
	trace.GotConn = func(info httptrace.GotConnInfo) {
		stopped = g.checkSocket(request, info.Conn, isWrite)
		if stopped != nil {
			cancel(stopped)
			_ = info.Conn.Close() // HTTP/1 may send a request even though it is cancelled
		} else if tellCaller != nil {
			tellCaller(info)
		}
	}
	response, err := pool.RoundTrip(traced)
	if err != nil && stopped != nil {
		return answerInstead(stopped)
	}
	if err == nil && isWrite && !g.writesHavePaused() {
		g.lastWrite.Store(new(time.Now()))
	}
	return response, err
}

func (g *identityGuard) poolFor(request *http.Request) (http.RoundTripper, error) {
	if isLogRequest(request) {
		return g.forLogs()
	}
	return g.pooled, nil
}

func (g *identityGuard) writesHavePaused() bool {
	last := g.lastWrite.Load()
	return last == nil || time.Since(*last) > maxWritePause
}

func (g *identityGuard) checkAfterPause(write *http.Request) error {
	return g.checkIf(write.Context(), g.writesHavePaused, func() error {
		if err := g.check(write, g.pooled); err != nil {
			return err
		}
		g.lastWrite.Store(new(time.Now()))
		return nil
	})
}

// checkSocket vouches for the socket that a request is about to use.
func (g *identityGuard) checkSocket(request *http.Request, conn net.Conn, isWrite bool) error {
	used, multiplexed := socketOf(conn)
	// HTTP/1 dials a socket for each concurrent request, so there a new one is no sign of a change.
	if !isWrite && !multiplexed && !g.lostASocket.Load() {
		return nil
	}
	isUnchecked := func() bool { return used.number > g.lastChecked.Load() }
	return g.checkIf(request.Context(), isUnchecked, func() error {
		if multiplexed {
			if err := g.check(request, g.pooled); err != nil || !isUnchecked() {
				return err
			}
		}
		// The pool has, or could have, chosen an older socket, which may lead to the old cluster.
		fresh, err := g.fresh()
		if err != nil {
			return err
		}
		return g.check(request, fresh)
	})
}

// checkIf runs a check while one is needed. Requests that come at once share it.
func (g *identityGuard) checkIf(ctx context.Context, isNeeded func() bool, check func() error) error {
	if !isNeeded() {
		return nil
	}
	select {
	case g.checking <- struct{}{}:
		defer func() { <-g.checking }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if !isNeeded() {
		return nil
	}
	return check()
}

// check reads the identity with the credential of a request, and within its time.
func (g *identityGuard) check(request *http.Request, through http.RoundTripper) error {
	ctx, cancel := context.WithCancel(g.connection.lifetime) // not the request's, whose trace must not see the check
	defer cancel()
	unlink := context.AfterFunc(request.Context(), cancel)
	defer unlink()
	var number uint64
	onSocket := func(info httptrace.GotConnInfo) {
		if used, _ := socketOf(info.Conn); used.guard == g { // after a redirect it may be another route's
			number = used.number
		}
	}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: onSocket})

	client := kube.Client{Transport: checkTransport{guard: g, next: through, beside: request}, Attempts: 1}
	found, response, err := readIdentity(ctx, client)
	if err != nil && g.connection.lifetime.Err() != nil {
		return context.Cause(g.connection.lifetime)
	}
	if err != nil {
		return checkError{error: err, answer: response}
	}
	if !g.connection.expected.Load().confirms(found) {
		g.connection.cancel(kube.Final{Err: errMoved})
		return kube.Final{Err: errMoved}
	}
	g.lastChecked.Store(max(number, g.lastChecked.Load())) // only the holder of the lock stores it
	return nil
}

// unguarded returns a transport to the route that makes no checks, and signs as a request is signed.
func (g *identityGuard) unguarded(beside *http.Request) http.RoundTripper {
	return checkTransport{guard: g, next: g.pooled, beside: beside}
}

// checkTransport addresses a check, and signs it as the request beside which it is made.
type checkTransport struct {
	guard  *identityGuard
	next   http.RoundTripper
	beside *http.Request
}

func (t checkTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	signed := request.Clone(request.Context())
	if token := t.beside.Header.Get("Authorization"); token != "" {
		signed.Header.Set("Authorization", token)
	}
	return followRedirects(t.guard, signed, func(guard *identityGuard, hop *http.Request) (*http.Response, error) {
		if guard == t.guard {
			return t.next.RoundTrip(hop)
		}
		return guard.pooled.RoundTrip(hop)
	})
}

// checkError is the failure of a check, with the server's answer if there was one.
type checkError struct {
	error
	answer kube.Response
}

func (e checkError) Unwrap() error { return e.error }

// answerInstead gives the result of a request that a check has stopped. A rejected credential and a
// demand to slow down would have met the request too, so they become its answer, and are handled as usual.
func answerInstead(err error) (*http.Response, error) {
	failed, _ := errors.AsType[checkError](err)
	answer := failed.answer
	if answer.Code != http.StatusUnauthorized && answer.Code != http.StatusTooManyRequests {
		return nil, err
	}
	return &http.Response{StatusCode: answer.Code, Header: answer.Header, Body: io.NopCloser(bytes.NewReader(answer.Body))}, nil
}
