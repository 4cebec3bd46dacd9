// Package sandbox runs real Kubernetes clusters on loopback for the demo, the tests and the benchmarks.
// A cluster is an API server alone, or one with the controller manager, the scheduler and a simulated node.
package sandbox

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"fleetdeck/internal/k8s/kube"
)

const (
	adminUser = "admin"
	// controllersUser is who the controller manager, the scheduler and the node sign in as.
	controllersUser = "controllers"
	// adminGroup has every right.
	adminGroup = "system:masters"
	// peopleGroup has no rights until a test gives it some.
	peopleGroup = "people"
)

// groupOfUser lists the users. Each has a token.
var groupOfUser = map[string]string{
	adminUser:       adminGroup,
	controllersUser: adminGroup,
	"operator":      peopleGroup,
	"viewer":        peopleGroup,
	"tenant":        peopleGroup,
}

// The files in a sandbox's folder that all its servers read.
const (
	caFile          = "ca.crt"
	certificateFile = "tls.crt"
	keyFile         = "tls.key"
	tokensFile      = "tokens.csv"
	auditPolicyFile = "audit.yaml"
)

// noLog takes the errors of proxies and stand-ins, whose connections the tests break on purpose.
var noLog = log.New(io.Discard, "", 0)

// Sandbox is one etcd and the API servers that share it.
type Sandbox struct {
	Dir string

	progress    io.Writer
	prebuilt    prebuiltServers
	authority   *authority
	tokens      map[string]string // by user
	etcd        *process
	etcdURL     string
	serverFlags []string // beyond the usual ones

	mu      sync.Mutex
	servers []*Server
}

// Start starts etcd in a new temporary folder. Close undoes it. Downloads and builds are reported to progress.
func Start(ctx context.Context, progress io.Writer) (*Sandbox, error) {
	prebuilt, err := fetchPrebuilt(ctx, progress)
	if err != nil {
		return nil, err
	}
	ca, err := newAuthority()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "fleetdeck-sandbox-")
	if err != nil {
		return nil, err
	}
	s := &Sandbox{Dir: dir, progress: progress, prebuilt: prebuilt, authority: ca, tokens: map[string]string{}}
	for user := range groupOfUser {
		s.tokens[user] = rand.Text()
	}
	err = s.writeServerFiles()
	if err == nil {
		err = s.startEtcd(ctx)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Sandbox) writeServerFiles() error {
	certificate, key, err := s.authority.issueServerCertificate()
	if err != nil {
		return err
	}
	var tokens strings.Builder
	for user, group := range groupOfUser {
		fmt.Fprintf(&tokens, "%s,%s,%s,%s\n", s.tokens[user], user, user, group)
	}
	return s.writeFiles(map[string][]byte{
		caFile:          s.CA(),
		certificateFile: certificate,
		keyFile:         key,
		tokensFile:      []byte(tokens.String()),
		auditPolicyFile: []byte(auditOperator + auditAllWrites),
	})
}

// writeFiles saves contents, by name, in the sandbox's folder.
func (s *Sandbox) writeFiles(contents map[string][]byte) error {
	for name, content := range contents {
		if err := os.WriteFile(s.path(name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sandbox) path(name string) string { return filepath.Join(s.Dir, name) }

func (s *Sandbox) startEtcd(ctx context.Context) error {
	binary, err := s.prebuilt.binary(ctx, s.progress, etcd, Newest)
	if err != nil {
		return err
	}
	s.etcdURL = "http://" + FreeAddress()
	peerURL := "http://" + FreeAddress()
	s.etcd, err = startProcess(command{binary: binary, logPath: s.path("etcd.log"), args: []string{
		"--data-dir=" + s.path("etcd"),
		"--unsafe-no-fsync",
		"--listen-client-urls=" + s.etcdURL,
		"--advertise-client-urls=" + s.etcdURL,
		"--listen-peer-urls=" + peerURL,
		"--initial-advertise-peer-urls=" + peerURL,
		"--initial-cluster=default=" + peerURL,
	}})
	return err
}

// ServeManyMembers sets up the servers that are added after it to stand for many clusters each.
// They do not throttle, since real members would not share one limit, and they audit only the operator.
func (s *Sandbox) ServeManyMembers() error {
	s.serverFlags = []string{
		"--enable-priority-and-fairness=false",
		"--max-requests-inflight=0",
		"--max-mutating-requests-inflight=0",
	}
	return s.writeFiles(map[string][]byte{auditPolicyFile: []byte(auditOperator)})
}

// InstallAPIServers fetches or compiles the API server of each version now, which Add would otherwise do.
func (s *Sandbox) InstallAPIServers(ctx context.Context) error {
	for _, version := range allVersions {
		if _, err := s.prebuilt.binary(ctx, s.progress, apiServer, version); err != nil {
			return err
		}
	}
	return nil
}

// Add starts an API server and waits until it is ready. Nothing acts on what is written to it. See HasVersions.
func (s *Sandbox) Add(ctx context.Context, name, version string) (*Server, error) {
	binary, err := s.prebuilt.binary(ctx, s.progress, apiServer, version)
	if err != nil {
		return nil, err
	}
	server, err := s.newServer(name, binary)
	if err != nil {
		return nil, err
	}
	return server, server.Start(ctx)
}

// AddWithControllers is like Add, but the cluster also has the controller manager, the scheduler and a node.
// Workloads roll out there, and garbage is collected. node.yaml says how pods behave.
func (s *Sandbox) AddWithControllers(ctx context.Context, name, version string) (*Server, error) {
	binaries, err := controlPlaneBinaries(ctx, s.progress, version)
	if err != nil {
		return nil, err
	}
	binaries[kwok], err = Kwok(ctx, s.progress)
	if err != nil {
		return nil, err
	}
	flags, err := flagsForKwok(ctx, binaries[apiServer])
	if err != nil {
		return nil, err
	}
	server, err := s.newServer(name, binaries[apiServer], flags...)
	if err != nil {
		return nil, err
	}
	server.controllers, err = newControllers(server, binaries)
	if err != nil {
		return nil, err
	}
	return server, server.Start(ctx)
}

// newServer returns a server that is not started yet, and that Close will stop.
func (s *Sandbox) newServer(name, binary string, extraFlags ...string) (*Server, error) {
	address := FreeAddress()
	client, err := s.adminClient(address)
	if err != nil {
		return nil, err
	}
	server := &Server{
		Name:       name,
		Address:    address,
		Client:     client,
		sandbox:    s,
		binary:     binary,
		extraFlags: slices.Concat(s.serverFlags, extraFlags),
		id:         name + "-" + portOf(address),
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.servers = append(s.servers, server)
	return server, nil
}

// adminClient sends every request to one address, as the admin.
func (s *Sandbox) adminClient(address string) (kube.Client, error) {
	transport, err := rest.TransportFor(&rest.Config{
		BearerToken:     s.Token(adminUser),
		UserAgent:       ownUserAgent,
		TLSClientConfig: rest.TLSClientConfig{CAData: s.CA()},
	})
	return kube.Client{Transport: fixedHostTransport{next: transport, address: address}, Writable: true}, err
}

// serveTLS serves a handler on loopback, with the certificate of the API servers. The caller closes it.
func (s *Sandbox) serveTLS(handler http.Handler) (*httptest.Server, error) {
	certificate, err := tls.LoadX509KeyPair(s.path(certificateFile), s.path(keyFile))
	if err != nil {
		return nil, err
	}
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.Config.ErrorLog = noLog
	server.StartTLS()
	return server, nil
}

// closeAtOnce ends a server of serveTLS without waiting for the requests that are open.
func closeAtOnce(server *httptest.Server) {
	_ = server.Listener.Close() // so that no client connects again and keeps Close waiting
	server.CloseClientConnections()
	server.Close()
}

// Close ends every process and removes the folder.
func (s *Sandbox) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, server := range s.servers {
		server.Stop()
	}
	s.etcd.kill()
	_ = os.RemoveAll(s.Dir) // a temporary folder
}

// Token signs in as "admin", "operator", "viewer" or "tenant". Only the admin has rights until the others are given some.
// The audit log holds the operator's reads too.
func (s *Sandbox) Token(user string) string { return s.tokens[user] }

// CA is the certificate that signs for every server.
func (s *Sandbox) CA() []byte { return s.authority.pem }

// AdminCertificate issues a client certificate with every right.
func (s *Sandbox) AdminCertificate(name string, validFor time.Duration) (certificate, key []byte, err error) {
	return s.authority.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: name, Organization: []string{adminGroup}},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, validFor)
}

// Context is one entry of a kubeconfig.
type Context struct {
	Name    string
	Address string
	User    string // "admin" if empty
}

// Config returns a kubeconfig whose clusters and users are named as their contexts.
func (s *Sandbox) Config(contexts ...Context) *api.Config {
	config := api.NewConfig()
	for _, c := range contexts {
		if c.User == "" {
			c.User = adminUser
		}
		config.Clusters[c.Name] = &api.Cluster{Server: "https://" + c.Address, CertificateAuthorityData: s.CA()}
		config.AuthInfos[c.Name] = &api.AuthInfo{Token: s.Token(c.User)}
		config.Contexts[c.Name] = &api.Context{Cluster: c.Name, AuthInfo: c.Name}
		config.CurrentContext = c.Name
	}
	return config
}

// Kubeconfig is Config as a file's content.
func (s *Sandbox) Kubeconfig(contexts ...Context) []byte {
	content, err := clientcmd.Write(*s.Config(contexts...))
	if err != nil {
		panic(err) // made of strings only
	}
	return content
}
