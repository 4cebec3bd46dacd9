package fleet_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"

	"fleetdeck/fleet"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
)

// openSettled opens a fleet as a command does, and waits for its members. It follows nothing.
func openSettled(t *testing.T, options fleet.Options, kubeconfigs ...string) *fleet.Snapshot {
	t.Helper()
	options.Kubeconfigs = kubeconfigs
	f, err := fleet.Open(t.Context(), options)
	Check(t, err)
	t.Cleanup(f.Close)
	snapshot, err := f.Settled(t.Context())
	Check(t, err)
	return snapshot
}

// revokingProxy takes any token for the admin's, until it is revoked.
type revokingProxy struct {
	sandbox.Context
	revoked sync.Map
}

func newRevokingProxy(t *testing.T, c Cluster) *revokingProxy {
	p := &revokingProxy{}
	admin := "Bearer " + Sandbox(t).Token("admin")
	p.Context = c.Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if _, revoked := p.revoked.Load(r.Header.Get("Authorization")); !revoked {
			r.Header.Set("Authorization", admin)
		}
		server.ServeHTTP(w, r)
	})
	return p
}

func (p *revokingProxy) revoke(token string) { p.revoked.Store("Bearer "+token, true) }

// kubeconfig leads to the proxy with a user.
func (p *revokingProxy) kubeconfig(t *testing.T, user *api.AuthInfo) string {
	config := Sandbox(t).Config(p.Context)
	config.AuthInfos[p.Name] = user
	return encode(t, config)
}

func TestACommandOutlivesARotatedToken(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	proxy := newRevokingProxy(t, h.Cluster)
	folder := t.TempDir()
	tokenFile := filepath.Join(folder, "token")
	inline := filepath.Join(folder, "inline")
	byFile := Write(t, filepath.Join(folder, "by-file"), proxy.kubeconfig(t, &api.AuthInfo{TokenFile: "token"}))
	for name, place := range map[string]struct {
		options    fleet.Options
		kubeconfig string
		save       func(token string)
	}{
		"file": {kubeconfig: byFile, save: func(token string) { Write(t, tokenFile, token+"\n") }},
		"kubeconfig": {kubeconfig: inline, save: func(token string) {
			Write(t, inline, proxy.kubeconfig(t, &api.AuthInfo{Token: token}))
		}},
		"secret": {options: h.options(outside), kubeconfig: Kubeconfig(t, h.Context()), save: func(token string) {
			h.putKubeconfig("a", proxy.kubeconfig(t, &api.AuthInfo{Token: token}))
		}},
	} {
		place.save(name + "0")
		member := openSettled(t, place.options, place.kubeconfig).Members[0]
		for round := range 2 {
			place.save(fmt.Sprint(name, round+1))
			proxy.revoke(fmt.Sprint(name, round))
			Check(t, createConfigMap(t, member, h.Space, fmt.Sprint(name, round)))
		}
	}
	Check(t, Equal(h.Names(h.ConfigMap("")), "[file0 file1 kubeconfig0 kubeconfig1 secret0 secret1]"))
}

func TestACommandOutlivesARotatedCertificate(t *testing.T) {
	t.Parallel()
	eu := Get(t, "eu")
	box := Sandbox(t)
	space := NewSpace(eu)
	folder := t.TempDir()
	save := func(validFor time.Duration) {
		certificate, key, err := box.AdminCertificate("someone", validFor)
		Check(t, err)
		Write(t, filepath.Join(folder, "tls.crt"), string(certificate))
		Write(t, filepath.Join(folder, "tls.key"), string(key))
	}
	config := box.Config(eu.Context())
	config.AuthInfos["eu"] = &api.AuthInfo{ClientCertificate: "tls.crt", ClientKey: "tls.key"}
	path := Write(t, filepath.Join(folder, "config"), encode(t, config))
	var member *fleet.Member
	Eventually(t, func() error { // on a slow machine the certificate may expire first
		save(3 * time.Second)
		member = openSettled(t, fleet.Options{}, path).Member("eu")
		return Equal(member.State, "ready")
	})
	Eventually(t, func() error {
		_, err := kube.Client{Transport: member}.Get(t.Context(), space.Path())
		return Contains(err, "Unauthorized")
	})
	save(time.Hour)
	Check(t, createConfigMap(t, member, space, "a"))
}

func TestARotatedTokenThatLeadsToAnotherClusterWritesNothing(t *testing.T) {
	t.Parallel()
	eu := Get(t, "eu")
	old := Get(t, "old")
	box := Sandbox(t)
	space := NewSpace(eu, old)
	GrantAll("operator", space, eu, old)
	gateway := NewGateway(eu)
	path := Kubeconfig(t, gateway.Route("viewer", eu, "operator"))
	member := openSettled(t, fleet.Options{}, path).Member("eu")
	Check(t, createConfigMap(t, member, space, "first"))
	next := gateway.Route("tenant", old, "operator")
	next.Name = "eu"
	Write(t, path, string(box.Kubeconfig(next)))
	rejecting := eu
	rejecting.Server = &sandbox.Server{Client: kube.Client{Transport: rejectAll{}}}
	gateway.Route("viewer", rejecting, "operator")
	Check(t, Contains(createConfigMap(t, member, space, "second"), "leads to another cluster"))
	Check(t, Equal(old.Names(space.ConfigMap("")), "[]"))
}

// rejectAll answers as a server does to a token that it does not know.
type rejectAll struct{}

func (rejectAll) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusUnauthorized, Header: http.Header{}, Body: http.NoBody}, nil
}

func TestASilentOIDCIssuerCostsOnlyItsMember(t *testing.T) {
	t.Parallel()
	issuer := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	t.Cleanup(issuer.Close) // it waits, so the request must really have been cancelled
	config := Sandbox(t).Config(contextsFor(Get(t, "eu"), "healthy", "oidc")...)
	config.AuthInfos["oidc"] = &api.AuthInfo{AuthProvider: &api.AuthProviderConfig{Name: "oidc", Config: map[string]string{
		"idp-issuer-url": issuer.URL, "client-id": "c", "refresh-token": "r",
	}}}
	path := saveConfig(t, config)
	awaitStates(t, openLive(t, fleet.Options{Timeout: time.Hour}, path), "healthy=ready oidc=connecting")

	config.AuthInfos["oidc"].AuthProvider.Config["client-id"] = "another"
	snapshot := openSettled(t, fleet.Options{Timeout: time.Second}, saveConfig(t, config))
	Check(t, Contains(snapshot.Member("oidc").Problem(), "unauthorized", issuer.URL, "no answer within 1s"))
}

func TestATokenFileThatIsBeingWrittenIsWaitedFor(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	admin := "Bearer " + Sandbox(t).Token("admin")
	var valid atomic.Value
	valid.Store("Bearer first")
	rejected := make(chan struct{})
	noteRejection := sync.OnceFunc(func() { close(rejected) })
	through := h.Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Header.Get("Authorization") == valid.Load() {
			r.Header.Set("Authorization", admin)
		} else {
			noteRejection()
		}
		server.ServeHTTP(w, r)
	})
	tokenFile := Write(t, filepath.Join(t.TempDir(), "token"), "first")
	config := Sandbox(t).Config(through)
	config.AuthInfos[through.Name] = &api.AuthInfo{TokenFile: tokenFile}
	member := openSettled(t, fleet.Options{}, saveConfig(t, config)).Members[0]

	Write(t, tokenFile, "") // as `issue-token >token` does at its start
	valid.Store("Bearer second")
	created := make(chan error)
	go func() { created <- createConfigMap(t, member, h.Space, "a") }()
	<-rejected
	time.Sleep(500 * time.Millisecond) // a slow issuer
	Write(t, tokenFile, "second")
	Check(t, <-created)
}

func TestARotationClosesTheSocketOfTheOldCredentials(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	proxy := newRevokingProxy(t, h.Cluster)
	var opened, closed atomic.Int32
	tunnel := startTunnel(t, proxy.Address, &opened)
	forward := tunnel.Config.Handler
	counting := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		forward.ServeHTTP(w, r)
		closed.Add(1)
	}))
	t.Cleanup(counting.Close)
	tokenFile := Write(t, filepath.Join(t.TempDir(), "token"), "token0")
	config := Sandbox(t).Config(proxy.Context)
	config.Clusters[proxy.Name].ProxyURL = counting.URL
	config.AuthInfos[proxy.Name] = &api.AuthInfo{TokenFile: tokenFile}
	member := openSettled(t, fleet.Options{}, saveConfig(t, config)).Members[0]
	for round := range 3 {
		_, err := kube.Client{Transport: member}.Stream(t.Context(), logOfAPod, nil) // logs have a socket of their own
		Check(t, Contains(err, "not found"))
		Write(t, tokenFile, fmt.Sprint("token", round+1))
		proxy.revoke(fmt.Sprint("token", round))
		Check(t, createConfigMap(t, member, h.Space, fmt.Sprint("round", round)))
	}
	Eventually(t, func() error { return Equal(opened.Load()-closed.Load(), "1") })
}
