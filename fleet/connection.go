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

// inFlight bounds the requests that one member has to answer at once. An open watch is not one.
const inFlight = 32

// connection is the one HTTP/2 connection to a member, with its limits.
type connection struct {
	server  *url.URL
	next    http.RoundTripper
	dialer  *connrotation.Dialer
	timeout time.Duration
	slots   chan struct{}
	life    context.Context
	end     context.CancelFunc

	plugin      *plugin
	certificate atomic.Pointer[tls.Certificate] // the plugin's

	// The first request dials alone, or each of a burst would open a connection of its own.
	first     atomic.Bool
	connected chan struct{}
	announce  func()

	quietUntil atomic.Int64 // after a 429, in Unix nanoseconds
	roundTrip  atomic.Int64
}

func newConnection(member *Member, timeout time.Duration) (*connection, error) {
	config := member.RESTConfig()
	config.ExecProvider = nil // see plugin
	if err := useAuthProvider(config, member.settings); err != nil {
		return nil, err
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	c := &connection{server: server, plugin: member.plugin, timeout: timeout, slots: make(chan struct{}, inFlight), connected: make(chan struct{})}
	c.announce = sync.OnceFunc(func() { close(c.connected) })
	c.life, c.end = context.WithCancel(context.Background())
	c.dialer = connrotation.NewDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		// net/http lets a dial outlive its request; it must not outlive the member.
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(c.life, cancel)()
		return (&net.Dialer{KeepAlive: 30 * time.Second}).DialContext(ctx, network, address)
	})
	wrappers, err := config.TransportConfig()
	if err != nil {
		return nil, err
	}
	tlsConfig, err := transport.TLSConfigFor(wrappers)
	if err != nil {
		return nil, err
	}
	if c.plugin != nil {
		tlsConfig = cmp.Or(tlsConfig, &tls.Config{MinVersion: tls.VersionTLS12})
		tlsConfig.GetClientCertificate = c.clientCertificate
	}
	base := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: c.dialer.DialContext, TLSClientConfig: tlsConfig, ForceAttemptHTTP2: true,
		TLSHandshakeTimeout: 2 * c.timeout, MaxIdleConnsPerHost: inFlight, DisableCompression: config.DisableCompression,
	}
	if config.Proxy != nil {
		base.Proxy = config.Proxy
	}
	c.next, err = transport.HTTPWrappersForConfig(wrappers, base)
	return c, err
}

func (c *connection) close() {
	c.end()
	c.dialer.CloseAll()
}

func (c *connection) latency() time.Duration { return time.Duration(c.roundTrip.Load()) }

var errClosed = errors.New("the connection was closed")

func (c *connection) exchange(request *http.Request) (*http.Response, error) {
	if c.life.Err() != nil {
		return nil, errClosed
	}
	if !async.Sleep(request.Context(), time.Until(time.Unix(0, c.quietUntil.Load()))) {
		return nil, request.Context().Err()
	}
	select {
	case c.slots <- struct{}{}:
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
	ctx, cancel := context.WithCancelCause(request.Context())
	deadline := time.AfterFunc(c.timeout, func() { cancel(kube.Final{Err: fmt.Errorf("no answer within %s", c.timeout)}) })
	answered := sync.OnceFunc(func() {
		deadline.Stop()
		<-c.slots
	})
	done := func() {
		answered()
		cancel(nil)
	}
	response, err := c.send(ctx, request)
	if err != nil {
		defer done()
		return nil, explain(ctx, err)
	}
	if response.StatusCode == http.StatusTooManyRequests {
		c.quietUntil.Store(time.Now().Add(max(kube.RetryAfter(response.Header), 100*time.Millisecond)).UnixNano())
	}
	if response.StatusCode == http.StatusOK && request.URL.Query().Get("watch") == "true" {
		answered()
	}
	response.Body = &body{ReadCloser: response.Body, ctx: ctx, done: done}
	return response, nil
}

func (c *connection) send(ctx context.Context, request *http.Request) (*http.Response, error) {
	if c.first.CompareAndSwap(false, true) {
		defer c.announce()
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { c.announce() }})
	} else {
		select {
		case <-c.connected:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	var sent atomic.Pointer[time.Time]
	if request.URL.Path == versionPath {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sent.Store(new(time.Now())) }})
	}
	out := request.Clone(ctx)
	out.URL.Scheme, out.URL.Host, out.Host = c.server.Scheme, c.server.Host, ""
	out.URL.Path = strings.TrimSuffix(c.server.Path, "/") + request.URL.Path
	out.URL.RawPath = strings.TrimSuffix(c.server.EscapedPath(), "/") + request.URL.EscapedPath()
	response, err := c.next.RoundTrip(out)
	if start := sent.Load(); start != nil {
		c.roundTrip.Store(int64(time.Since(*start)))
	}
	return response, err
}

// explain prefers our own reason for ending a request to "context canceled".
func explain(ctx context.Context, err error) error {
	if ctx.Err() != nil && !errors.Is(err, io.EOF) {
		return context.Cause(ctx)
	}
	return err
}

type body struct {
	io.ReadCloser
	ctx  context.Context
	done func()
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		err = explain(b.ctx, err)
	}
	return n, err
}

func (b *body) Close() error {
	defer b.done()
	return b.ReadCloser.Close()
}
