// Package sandbox runs real API servers on loopback for the demo, the tests and
// the benchmarks. No nodes and no controllers run.
package sandbox

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// Users have a token each. Only "admin" has rights until the others are given some.
var users = []string{"admin", "operator", "viewer", "tenant"}

// Sandbox is one etcd and the API servers that share it.
type Sandbox struct {
	Dir string

	progress  io.Writer
	authority *authority
	tokens    map[string]string
	etcd      *process
	etcdURL   string
	flags     []string

	mu      sync.Mutex
	servers []*Server
}

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: None, users: ["system:apiserver"]}
- {level: Metadata, users: [operator]}
` + auditWrites

const auditWrites = "- {level: Metadata, verbs: [create, update, patch, delete, deletecollection]}\n"

// Start starts etcd in a new temporary folder. Close undoes it.
func Start(ctx context.Context, progress io.Writer) (*Sandbox, error) {
	dir, err := os.MkdirTemp("", "fleetdeck-sandbox-")
	if err != nil {
		return nil, err
	}
	s := &Sandbox{Dir: dir, progress: progress, tokens: map[string]string{}}
	if err := s.start(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Sandbox) start(ctx context.Context) error {
	var err error
	if s.authority, err = newAuthority(); err != nil {
		return err
	}
	files, err := s.authority.serverFiles()
	if err != nil {
		return err
	}
	var tokens strings.Builder
	for _, user := range users {
		s.tokens[user] = rand.Text()
		group := "people"
		if user == "admin" {
			group = "system:masters"
		}
		fmt.Fprintf(&tokens, "%s,%s,%s,%s\n", s.tokens[user], user, user, group)
	}
	files["tokens.csv"], files["audit.yaml"] = []byte(tokens.String()), []byte(auditPolicy)
	for name, content := range files {
		if err := os.WriteFile(s.path(name), content, 0o600); err != nil {
			return err
		}
	}
	binary, err := serverBinary(ctx, s.progress, "etcd", "etcd")
	if err != nil {
		return err
	}
	s.etcdURL = "http://" + FreeAddress()
	peer := "http://" + FreeAddress()
	s.etcd, err = startProcess(s.path("etcd.log"), binary, "--data-dir", s.path("etcd"), "--unsafe-no-fsync",
		"--listen-client-urls", s.etcdURL, "--advertise-client-urls", s.etcdURL,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	return err
}

// ServeManyMembers sets up the servers that are added after it to stand for many clusters each.
// They do not throttle, since real members would not share one limit, and they audit only the operator.
func (s *Sandbox) ServeManyMembers() error {
	s.flags = []string{"--enable-priority-and-fairness=false", "--max-requests-inflight=0", "--max-mutating-requests-inflight=0"}
	return os.WriteFile(s.path("audit.yaml"), []byte(strings.Replace(auditPolicy, auditWrites, "", 1)), 0o600)
}

func (s *Sandbox) path(name string) string { return filepath.Join(s.Dir, name) }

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

// Token signs in as "admin", "operator", "viewer" or "tenant". The audit log holds the operator's reads too.
func (s *Sandbox) Token(user string) string { return s.tokens[user] }

// CA is the certificate that signs for every server.
func (s *Sandbox) CA() []byte { return s.authority.pem }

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
			c.User = "admin"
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

var handedOut sync.Map

// FreeAddress returns a loopback address that nothing listens on. Its port lies
// below those that outgoing connections draw from, so it stays free.
func FreeAddress() string {
	for {
		var random [2]byte
		_, _ = rand.Read(random[:]) // never fails
		address := fmt.Sprintf("127.0.0.1:%d", 20000+(int(random[0])<<8|int(random[1]))%12000)
		if _, taken := handedOut.LoadOrStore(address, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil {
			_ = listener.Close()
			return address
		}
	}
}
