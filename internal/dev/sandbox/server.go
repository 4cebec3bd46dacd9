package sandbox

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/kube"
)

// A kind is served a moment after its CRD is stored, so Apply tries again after a 404.
const (
	notFoundRetries = 100
	notFoundPause   = 50 * time.Millisecond
)

// Server is one kube-apiserver with data of its own.
type Server struct {
	Name    string
	Address string
	// Client acts as the admin.
	Client kube.Client

	sandbox     *Sandbox
	id          string // tells its files and data from those of another server with the same name
	binary      string
	extraFlags  []string
	process     *process
	controllers *controllers // nil for an API server alone
}

// Context reaches the server as the admin, under the server's name.
func (s *Server) Context() Context { return Context{Name: s.Name, Address: s.Address} }

// Start brings a stopped server back with its data and its controllers, and waits until they are ready.
func (s *Server) Start(ctx context.Context) error {
	var err error
	s.process, err = startProcess(command{binary: s.binary, args: s.flags(), logPath: s.path("log")})
	if err != nil {
		return err
	}
	err = s.process.waitUntil(ctx, s.serves("/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system"))
	if err == nil && s.controllers != nil {
		err = s.controllers.start(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.Name, err)
	}
	return nil
}

func (s *Server) flags() []string {
	shared := s.sandbox.path
	return append([]string{
		"--etcd-servers=" + s.sandbox.etcdURL,
		"--etcd-prefix=/" + s.id,

		"--bind-address=" + loopback,
		"--advertise-address=" + loopback,
		"--secure-port=" + portOf(s.Address),
		"--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.0.0.0/16",
		// A webhook or an APIService is looked for at its endpoints, of which there are none, and never at its cluster IP.
		"--enable-aggregator-routing",
		// Logs are fetched from the node's address, and its name is never looked up.
		"--kubelet-preferred-address-types=InternalIP",

		"--cert-dir=" + s.path("certificates"),
		"--tls-cert-file=" + shared(certificateFile),
		"--tls-private-key-file=" + shared(keyFile),
		"--client-ca-file=" + shared(caFile),
		"--token-auth-file=" + shared(tokensFile),
		"--authorization-mode=RBAC",
		"--service-account-key-file=" + shared(keyFile),
		"--service-account-signing-key-file=" + shared(keyFile),
		"--service-account-issuer=https://" + ServerName,

		// A pod need not wait for a service account, and a new node gets no taint that nothing would take off.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
		"--allow-privileged",

		"--audit-policy-file=" + shared(auditPolicyFile),
		"--audit-log-path=" + s.path("audit"),
		"--audit-log-maxsize=2000",
	}, s.extraFlags...)
}

// path names a file of this server in the sandbox's folder.
func (s *Server) path(suffix string) string { return s.sandbox.path(s.id + "." + suffix) }

// serves returns a readiness check that passes once a GET of each path succeeds.
func (s *Server) serves(paths ...string) func(context.Context) bool {
	client := s.Client
	client.Attempts = 1
	return func(ctx context.Context) bool {
		for _, path := range paths {
			if _, err := client.Do(ctx, kube.Request{Path: path}); err != nil {
				return false
			}
		}
		return true
	}
}

// Stop kills the server and its controllers.
func (s *Server) Stop() {
	if s.controllers != nil {
		s.controllers.stop()
	}
	s.process.kill()
}

// Audit returns the logged requests from an offset on, and the offset of the log's end. With -1 it returns only the end.
// The requests of Client and of the controllers are left out.
func (s *Server) Audit(from int64) (events []Event, end int64, err error) {
	return readAuditLog(s.path("audit"), from)
}

// Apply writes each document of text by server-side apply, as another tool would under its field manager.
// Namespaced objects must name their namespace.
func (s *Server) Apply(ctx context.Context, manager, text string) error {
	for document, fault := range yamldoc.Parse("manifest", []byte(text)) {
		if fault != nil {
			return fault
		}
		content, _ := document.Value.(map[string]any)
		if err := s.applyObject(ctx, manager, &unstructured.Unstructured{Object: content}); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) applyObject(ctx context.Context, manager string, object *unstructured.Unstructured) error {
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	request := kube.Request{
		Method:      http.MethodPatch,
		Path:        kube.Path(resource, object.GetNamespace(), object.GetName()),
		Body:        kube.JSON(object.Object),
		ContentType: string(types.ApplyPatchType),
		Query:       url.Values{"fieldManager": {manager}, "force": {"true"}},
	}
	for retries := 0; ; retries++ {
		_, err := s.Client.Do(ctx, request)
		if err == nil {
			return nil
		}
		mayRetry := apierrors.IsNotFound(err) && retries < notFoundRetries
		if !mayRetry || !async.Sleep(ctx, notFoundPause) {
			return fmt.Errorf("%s: %s: %w", s.Name, request.Path, err)
		}
	}
}

// Patch sends a patch, written as JSON, under a field manager.
func (s *Server) Patch(ctx context.Context, manager, path string, kind types.PatchType, patch string) error {
	_, err := s.Client.Do(ctx, kube.Request{
		Method:      http.MethodPatch,
		Path:        path,
		Body:        []byte(patch),
		ContentType: string(kind),
		Query:       url.Values{"fieldManager": {manager}},
	})
	return err
}

// Interceptor sees each request on its way to a real server, and may answer in its place.
type Interceptor func(w http.ResponseWriter, r *http.Request, server http.Handler)

// Proxy serves on loopback in front of the server. The caller closes it.
func (s *Server) Proxy(intercept Interceptor) (*httptest.Server, error) {
	transport, err := rest.TransportFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: s.sandbox.CA()}})
	if err != nil {
		return nil, err
	}
	server := &httputil.ReverseProxy{
		Rewrite:       func(*httputil.ProxyRequest) {},
		Transport:     fixedHostTransport{next: transport, address: s.Address},
		FlushInterval: -1, // after each write, as a watch needs
		ErrorLog:      noLog,
	}
	return s.sandbox.serveTLS(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { intercept(w, r, server) }))
}
