package fleet

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"fleetdeck/internal/k8s/kube"
)

const (
	// maxRoutes bounds the addresses, each with sockets of its own, that a member may redirect to.
	maxRoutes = 32
	// headerTableSize is how many bytes of headers HTTP/2 remembers in each direction. The usual 4 kB would fill with paths,
	// dates and audit IDs that never come again, and take several times as much memory.
	headerTableSize = 384
)

// login is the transports of one connection under one reading of the member's settings.
// Rotated credentials get a new one, whose sockets are checked anew: a gateway may choose the cluster by the credential.
type login struct {
	connection *connection
	settings   *settings
	config     *rest.Config
	// addressUser is the user and password in the server's address. As in kubectl, they come before any token.
	addressUser *url.Userinfo
	// At most one of plugin and oidc is set.
	plugin      *plugin
	oidc        *oidcProvider
	certificate atomic.Pointer[tls.Certificate] // the plugin's

	// front leads to the server of the settings.
	front *identityGuard

	mu     sync.Mutex
	guards map[routeKey]*identityGuard
}

// route is an address under which the API is served: the server of the settings, or one that it redirects to.
type route struct {
	server *url.URL
	// anonymous is true if no credential may be sent there.
	anonymous bool
}

type routeKey struct {
	server    string
	anonymous bool
}

func newLogin(c *connection, with *settings, impersonate rest.ImpersonationConfig, credentials *plugin) (*login, error) {
	config := with.restConfig(impersonate)
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	l := &login{
		connection:  c,
		settings:    with,
		config:      config,
		addressUser: server.User,
		plugin:      credentials,
		guards:      map[routeKey]*identityGuard{},
	}
	server.User = nil
	l.oidc, err = oidcProviderFor(config)
	if err != nil {
		return nil, err
	}
	// client-go can cancel neither, so sign takes their place.
	config.ExecProvider = nil
	config.AuthProvider = nil
	l.front, err = l.guardOf(route{server: server})
	return l, err
}

// guardOf returns the guard of a route, which has the transports that lead there.
func (l *login) guardOf(to route) (*identityGuard, error) {
	key := routeKey{server: to.server.String(), anonymous: to.anonymous}
	l.mu.Lock()
	defer l.mu.Unlock()
	if known := l.guards[key]; known != nil {
		return known, nil
	}
	if len(l.guards) == maxRoutes {
		return nil, kube.Final{Err: errors.New("it redirects to too many addresses")}
	}
	guard := newIdentityGuard(l, to)
	var err error
	guard.pooled, err = l.newTransport(guard, reuseSockets)
	if err != nil {
		return nil, err
	}
	guard.fresh = sync.OnceValues(func() (http.RoundTripper, error) { return l.newTransport(guard, dialEachTime) })
	guard.forLogs = sync.OnceValues(func() (http.RoundTripper, error) { return l.newTransport(guard, carryLogs) })
	l.guards[key] = guard
	return guard, nil
}

// socketUse says how a transport uses its sockets.
type socketUse int

const (
	reuseSockets socketUse = iota
	dialEachTime
	carryLogs
)

func (l *login) newTransport(guard *identityGuard, use socketUse) (http.RoundTripper, error) {
	config := l.config
	if guard.anonymous {
		config = rest.AnonymousClientConfig(config)
	}
	transportConfig, err := config.TransportConfig()
	if err != nil {
		return nil, err
	}
	tlsConfig, err := transport.TLSConfigFor(transportConfig)
	if err != nil {
		return nil, err
	}
	if l.plugin != nil && !guard.anonymous {
		tlsConfig = cmp.Or(tlsConfig, &tls.Config{MinVersion: tls.VersionTLS12})
		tlsConfig.GetClientCertificate = l.clientCertificate
	}
	base := &http.Transport{
		Proxy: http.ProxyFromEnvironment,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := l.connection.dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return guard.track(conn), nil
		},
		DisableKeepAlives:   use == dialEachTime,
		TLSClientConfig:     tlsConfig,
		ForceAttemptHTTP2:   true,
		TLSHandshakeTimeout: 2 * l.connection.timeout,
		MaxIdleConnsPerHost: maxInFlight,
		DisableCompression:  config.DisableCompression,
		HTTP2: &http.HTTP2Config{
			MaxEncoderHeaderTableSize: headerTableSize,
			MaxDecoderHeaderTableSize: headerTableSize,
		},
	}
	if use == carryLogs {
		tuneForLogs(base)
	}
	if config.Proxy != nil {
		base.Proxy = config.Proxy
	}
	return transport.HTTPWrappersForConfig(transportConfig, base)
}

func (l *login) clientCertificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	if certificate := l.certificate.Load(); certificate != nil {
		return certificate, nil
	}
	return &tls.Certificate{}, nil
}

// sign adds the credentials that the transport does not know of. It also returns the one of a plugin or an OIDC issuer.
func (l *login) sign(request *http.Request) (*http.Request, *credential, error) {
	var current *credential
	var err error
	switch {
	case l.addressUser != nil:
		signed := request.Clone(request.Context())
		password, _ := l.addressUser.Password()
		signed.SetBasicAuth(l.addressUser.Username(), password)
		return signed, nil, nil
	case l.plugin != nil:
		current, err = l.plugin.credential(request.Context())
	case l.oidc != nil:
		current, err = l.oidc.credential(request.Context(), l.connection.timeout)
	default:
		return request, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	l.useCertificate(current.certificate)
	signed := request.Clone(request.Context())
	if current.token != "" {
		signed.Header.Set("Authorization", "Bearer "+current.token)
	}
	return signed, current, nil
}

// discardPluginCredential drops the plugin's credential after a rejection, whose error is nil for a 401. It reports whether
// the next request will have another. An untrusted server or a redirect is no reason to run a plugin, which may open a browser.
func (l *login) discardPluginCredential(sent *credential, rejection error) bool {
	if l.plugin == nil || sent == nil {
		return false
	}
	isAtFault := rejection == nil || sent.certificate != nil && kube.IsTLSAlert(rejection)
	return isAtFault && l.plugin.discard(sent)
}

func (l *login) useCertificate(current *tls.Certificate) {
	old := l.certificate.Swap(current)
	if rotated := old != nil && current != nil && !old.Leaf.Equal(current.Leaf); rotated {
		l.connection.dialer.CloseAll() // a certificate is shown only in the handshake
	}
}

// closeIdleSockets is for a login that has been replaced. The requests that it still carries go on.
func (l *login) closeIdleSockets() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, guard := range l.guards {
		utilnet.CloseIdleConnectionsFor(guard.pooled)
		if forLogs, err := guard.forLogs(); err == nil {
			utilnet.CloseIdleConnectionsFor(forLogs)
		}
	}
}

// isSameHost reports whether an address is on the host of the server. Another port counts
// as that if TLS proves it to be, since a certificate is for a host and not for a port.
func (l *login) isSameHost(address *url.URL) bool {
	server := l.front.server
	if address.Scheme == "https" && !l.config.Insecure {
		return strings.EqualFold(address.Hostname(), server.Hostname())
	}
	return strings.EqualFold(address.Host, server.Host)
}
