package sandbox

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"

	"k8s.io/client-go/rest"
)

// Interceptor sees each request on its way to a real server, and may answer in its place.
type Interceptor func(w http.ResponseWriter, r *http.Request, server http.Handler)

// Proxy serves on loopback in front of a server. The caller closes it.
func (s *Server) Proxy(intercept Interceptor) (*httptest.Server, error) {
	certificate, err := tls.LoadX509KeyPair(s.sandbox.path("tls.crt"), s.sandbox.path("tls.key"))
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: s.sandbox.CA()}})
	if err != nil {
		return nil, err
	}
	quiet := log.New(io.Discard, "", 0)
	server := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: addressed{transport, s.Address}, FlushInterval: -1, ErrorLog: quiet}
	proxy := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { intercept(w, r, server) }))
	proxy.EnableHTTP2, proxy.TLS, proxy.Config.ErrorLog = true, &tls.Config{Certificates: []tls.Certificate{certificate}}, quiet
	proxy.StartTLS()
	return proxy, nil
}
