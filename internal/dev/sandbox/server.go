package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"k8s.io/client-go/rest"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

// Server is one kube-apiserver with data of its own.
type Server struct {
	Name    string
	Address string
	// Client acts as the admin.
	Client kube.Client

	sandbox *Sandbox
	binary  string
	process *process
}

// Add starts a server and waits until it is ready. See HasVersions.
func (s *Sandbox) Add(ctx context.Context, name, version string) (*Server, error) {
	binary, err := serverBinary(ctx, s.progress, "kube-apiserver", "kubernetes-server="+version)
	if err != nil {
		return nil, err
	}
	server := &Server{Name: name, Address: FreeAddress(), sandbox: s, binary: binary}
	transport, err := rest.TransportFor(&rest.Config{
		BearerToken: s.Token("admin"), UserAgent: "sandbox", TLSClientConfig: rest.TLSClientConfig{CAData: s.CA()},
	})
	if err != nil {
		return nil, err
	}
	server.Client = kube.Client{Transport: addressed{transport, server.Address}, Writable: true}
	s.mu.Lock()
	s.servers = append(s.servers, server)
	s.mu.Unlock()
	return server, server.Start(ctx)
}

type addressed struct {
	next    http.RoundTripper
	address string
}

func (a addressed) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.URL.Scheme, request.URL.Host = "https", a.address
	return a.next.RoundTrip(request)
}

// Context reaches the server as the admin, under the server's name.
func (s *Server) Context() Context { return Context{Name: s.Name, Address: s.Address} }

// Start brings a stopped server back with its data.
func (s *Server) Start(ctx context.Context) error {
	path := s.sandbox.path
	_, port, _ := net.SplitHostPort(s.Address) // our own address
	var err error
	s.process, err = startProcess(path(s.Name+".log"), s.binary, append([]string{
		"--etcd-servers=" + s.sandbox.etcdURL, "--etcd-prefix=/" + s.Name,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + port, "--endpoint-reconciler-type=none",
		"--cert-dir=" + path(s.Name), "--tls-cert-file=" + path("tls.crt"), "--tls-private-key-file=" + path("tls.key"),
		"--client-ca-file=" + path("ca.crt"), "--token-auth-file=" + path("tokens.csv"), "--authorization-mode=RBAC",
		"--service-account-key-file=" + path("tls.key"), "--service-account-signing-key-file=" + path("tls.key"),
		"--service-account-issuer=https://" + ServerName, "--service-cluster-ip-range=10.0.0.0/16",
		"--disable-admission-plugins=ServiceAccount", "--allow-privileged",
		"--audit-policy-file=" + path("audit.yaml"), "--audit-log-path=" + path(s.Name+".audit"), "--audit-log-maxsize=2000",
	}, s.sandbox.flags...)...)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	for !s.ready(ctx) {
		select {
		case <-s.process.exited:
			cancel()
		default:
		}
		if !async.Sleep(ctx, 100*time.Millisecond) {
			log, _ := os.ReadFile(path(s.Name + ".log")) // only to explain
			return fmt.Errorf("the API server %s did not become ready; its log ends:\n%s", s.Name, log[max(0, len(log)-1500):])
		}
	}
	return nil
}

func (s *Server) ready(ctx context.Context) bool {
	client := s.Client
	client.Attempts = 1
	for _, path := range []string{"/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system"} {
		if _, err := client.Do(ctx, kube.Request{Path: path}); err != nil {
			return false
		}
	}
	return true
}

// Stop kills the server.
func (s *Server) Stop() { s.process.kill() }

// Event is one request in the audit log.
type Event struct {
	Verb       string
	RequestURI string
	UserAgent  string
	User       struct{ Username string }
}

// DryRun reports whether the request asked for nothing to be stored.
func (e Event) DryRun() bool {
	uri, err := url.ParseRequestURI(e.RequestURI)
	return err == nil && uri.Query().Get("dryRun") == "All"
}

// Writes reports whether the request could change something.
func (e Event) Writes() bool {
	return !e.DryRun() && e.Verb != "get" && e.Verb != "list" && e.Verb != "watch"
}

// Audit returns the requests of all but Client from a place in the log on, or with -1 none, and the place of its end.
func (s *Server) Audit(from int64) (events []Event, end int64, err error) {
	log, err := os.Open(s.sandbox.path(s.Name + ".audit"))
	if os.IsNotExist(err) {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, err
	}
	defer func() { _ = log.Close() }()
	info, err := log.Stat()
	if err != nil || from < 0 {
		return nil, info.Size(), err
	}
	content := make([]byte, info.Size()-from)
	if _, err := log.ReadAt(content, from); err != nil {
		return nil, 0, err
	}
	for line := range bytes.Lines(content) {
		var event Event
		if json.Unmarshal(line, &event) == nil && event.UserAgent != "sandbox" {
			events = append(events, event)
		}
	}
	return events, info.Size(), nil
}
