package fleet

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/connrotation"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

const (
	// maxInFlight bounds the requests that one member has to answer at once. An open watch is not one.
	maxInFlight = 32
	// minThrottlePause is how long all requests wait after a 429 that asks for no longer.
	minThrottlePause = 100 * time.Millisecond
	keepAlive        = 30 * time.Second
)

var errClosed = errors.New("the connection was closed")

// connection is the one HTTP/2 connection to a member, with its limits.
type connection struct {
	server  *url.URL
	guard   *identityGuard
	dialer  *connrotation.Dialer
	timeout time.Duration
	slots   chan struct{}
	// lifetime ends when the connection is closed, or has been found to lead to another cluster.
	lifetime context.Context
	cancel   context.CancelCauseFunc

	plugin      *plugin
	certificate atomic.Pointer[tls.Certificate] // the plugin's

	// The first request dials alone, or each of a burst would open a connection of its own.
	dialStarted atomic.Bool
	dialEnded   chan struct{}
	endDial     func() // closes dialEnded, once

	throttledUntil atomic.Int64 // after a 429, in Unix nanoseconds
	lastLatency    atomic.Int64 // in nanoseconds
}

func newConnection(member *Member, timeout time.Duration) (*connection, error) {
	config := member.RESTConfig()
	config.ExecProvider = nil // member.plugin runs it instead of client-go
	if err := useAuthProvider(config, member.settings); err != nil {
		return nil, err
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	c := &connection{
		server:    server,
		timeout:   timeout,
		slots:     make(chan struct{}, maxInFlight),
		plugin:    member.plugin,
		dialEnded: make(chan struct{}),
	}
	c.endDial = sync.OnceFunc(func() { close(c.dialEnded) })
	c.lifetime, c.cancel = context.WithCancelCause(context.Background())
	c.dialer = connrotation.NewDialer(c.dial)
	c.guard = &identityGuard{
		server:   server,
		lifetime: c.lifetime,
		onMoved:  func() { c.cancel(kube.Final{Err: errMoved}) },
		checking: make(chan struct{}, 1),
	}
	c.guard.pooled, err = c.newTransport(config, reuseSockets)
	c.guard.fresh = sync.OnceValues(func() (http.RoundTripper, error) { return c.newTransport(config, dialEachTime) })
	return c, err
}

// socketUse says whether a transport keeps its sockets for further requests.
type socketUse int

const (
	reuseSockets socketUse = iota
	dialEachTime
)

func (c *connection) newTransport(config *rest.Config, use socketUse) (http.RoundTripper, error) {
	transportConfig, err := config.TransportConfig()
	if err != nil {
		return nil, err
	}
	tlsConfig, err := transport.TLSConfigFor(transportConfig)
	if err != nil {
		return nil, err
	}
	if c.plugin != nil {
		tlsConfig = cmp.Or(tlsConfig, &tls.Config{MinVersion: tls.VersionTLS12})
		tlsConfig.GetClientCertificate = c.clientCertificate
	}
	base := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         c.dialTracked,
		DisableKeepAlives:   use == dialEachTime,
		TLSClientConfig:     tlsConfig,
		ForceAttemptHTTP2:   true,
		TLSHandshakeTimeout: 2 * c.timeout,
		MaxIdleConnsPerHost: maxInFlight,
		DisableCompression:  config.DisableCompression,
	}
	if config.Proxy != nil {
		base.Proxy = config.Proxy
	}
	return transport.HTTPWrappersForConfig(transportConfig, base)
}

func (c *connection) dialTracked(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := c.dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return c.guard.track(conn), nil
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

func (c *connection) clientCertificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	if certificate := c.certificate.Load(); certificate != nil {
		return certificate, nil
	}
	return &tls.Certificate{}, nil
}

func (c *connection) close() {
	c.cancel(errClosed)
	c.dialer.CloseAll()
}

// latency is how long the last request for the version took, without any handshake.
func (c *connection) latency() time.Duration { return time.Duration(c.lastLatency.Load()) }

// RoundTrip sends a request. If the server rejects a plugin's credential, it tries once more with a new one.
// The time that the plugin takes does not count towards the member's timeout.
func (c *connection) RoundTrip(request *http.Request) (*http.Response, error) {
	if c.plugin == nil {
		return c.sendWithinLimits(request)
	}
	signed, used, err := c.sign(request)
	if err != nil {
		return nil, err
	}
	response, err := c.sendWithinLimits(signed)
	if err != nil || response.StatusCode != http.StatusUnauthorized {
		return response, err
	}
	if worthRetrying := c.plugin.discard(used); !worthRetrying {
		return response, nil
	}
	_ = response.Body.Close()
	signed, _, err = c.sign(request)
	if err != nil {
		return nil, err
	}
	if request.GetBody != nil {
		signed.Body, err = request.GetBody()
		if err != nil {
			return nil, err
		}
	}
	return c.sendWithinLimits(signed)
}

// sign returns a copy of a request with the plugin's token, and makes the plugin's certificate the connection's.
func (c *connection) sign(request *http.Request) (*http.Request, *credential, error) {
	current, err := c.plugin.credential(request.Context())
	if err != nil {
		return nil, nil, err
	}
	old := c.certificate.Swap(current.certificate)
	rotated := old != nil && current.certificate != nil && !old.Leaf.Equal(current.certificate.Leaf)
	if rotated {
		c.dialer.CloseAll() // a certificate is shown only in the handshake
	}
	signed := request.Clone(request.Context())
	if current.token != "" {
		signed.Header.Set("Authorization", "Bearer "+current.token)
	}
	return signed, current, nil
}

// sendWithinLimits holds a slot and runs the timeout until the response's body is closed, or a watch has begun.
func (c *connection) sendWithinLimits(request *http.Request) (*http.Response, error) {
	if err := c.acquireSlot(request.Context()); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(request.Context())
	deadline := time.AfterFunc(c.timeout, func() { cancel(kube.Final{Err: fmt.Errorf("no answer within %s", c.timeout)}) })
	liftLimits := sync.OnceFunc(func() {
		deadline.Stop()
		<-c.slots
	})
	finish := func() {
		liftLimits()
		cancel(nil)
	}
	response, err := c.send(ctx, request, cancel)
	if err != nil {
		err = preferCause(ctx, err)
		finish()
		return nil, err
	}
	if response.StatusCode == http.StatusTooManyRequests {
		pause := max(kube.RetryAfter(response.Header), minThrottlePause)
		c.throttledUntil.Store(time.Now().Add(pause).UnixNano())
	}
	if response.StatusCode == http.StatusOK && request.URL.Query().Get("watch") == "true" {
		liftLimits()
	}
	response.Body = &responseBody{ReadCloser: response.Body, ctx: ctx, onClose: finish}
	return response, nil
}

// acquireSlot waits out any pause that the server has asked for, and then for a free slot.
func (c *connection) acquireSlot(ctx context.Context) error {
	if c.lifetime.Err() != nil {
		return context.Cause(c.lifetime)
	}
	throttledUntil := time.Unix(0, c.throttledUntil.Load())
	if !async.Sleep(ctx, time.Until(throttledUntil)) {
		return ctx.Err()
	}
	select {
	case c.slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// send completes a request's URL with the server's address, and hands it to the guard. cancel ends ctx.
func (c *connection) send(ctx context.Context, request *http.Request, cancel context.CancelCauseFunc) (*http.Response, error) {
	if isFirst := c.dialStarted.CompareAndSwap(false, true); isFirst {
		defer c.endDial()
		ctx = onConnected(ctx, c.endDial)
	} else {
		select {
		case <-c.dialEnded:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	var sentAt atomic.Pointer[time.Time]
	if request.URL.Path == versionPath {
		ctx = onConnected(ctx, func() { sentAt.Store(new(time.Now())) })
	}
	response, err := c.guard.send(addressed(ctx, request, c.server), cancel)
	if start := sentAt.Load(); start != nil {
		c.lastLatency.Store(int64(time.Since(*start)))
	}
	return response, err
}

// addressed returns a copy of a request whose URL is only a path, for a server.
func addressed(ctx context.Context, request *http.Request, server *url.URL) *http.Request {
	out := request.Clone(ctx)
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

// responseBody ends its request when it is closed, and says why if the request ended before.
type responseBody struct {
	io.ReadCloser
	ctx     context.Context
	onClose func()
}

func (b *responseBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		err = preferCause(b.ctx, err)
	}
	return n, err
}

func (b *responseBody) Close() error {
	defer b.onClose()
	return b.ReadCloser.Close()
}
