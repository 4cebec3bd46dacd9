package fleet_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"fleetdeck/fleet"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
)

// openOnce opens a fleet as a command does, and waits until it has settled.
func openOnce(t *testing.T, options fleet.Options, contexts ...sandbox.Context) *fleet.Snapshot {
	t.Helper()
	options.Kubeconfigs = []string{Kubeconfig(t, contexts...)}
	f, err := fleet.Open(t.Context(), options)
	Check(t, err)
	t.Cleanup(f.Close)
	snapshot, err := f.Settled(t.Context())
	Check(t, err)
	return snapshot
}

func aliasesOf(snapshot *fleet.Snapshot, name string) []string {
	var names []string
	for _, alias := range snapshot.Aliases(snapshot.Member(name)) {
		names = append(names, alias.Name)
	}
	return names
}

func named(name string, c sandbox.Context) sandbox.Context {
	c.Name = name
	return c
}

func createConfigMap(t *testing.T, member *fleet.Member, space Space, name string) error {
	return postConfigMap(t, member, space, name, nil)
}

func TestAnEqualAddressAloneMakesNoAliases(t *testing.T) {
	t.Parallel()
	eu := Get(t, "eu")
	gateway := NewGateway(eu)
	user := Unique()
	contexts := []sandbox.Context{
		gateway.Route("admin", eu, user),
		named("eu-again", gateway.Route("admin", eu, user)),
		named("eu-other-token", gateway.Route("viewer", eu, user)),
		gateway.Route("tenant", Get(t, "us"), user),
	}
	snapshot := openOnce(t, fleet.Options{}, contexts...)
	Check(t, Equal(snapshot.Member("us").Identity, snapshot.Member("eu").Identity))
	Check(t, Equal(aliasesOf(snapshot, "eu"), "[eu eu-again eu-other-token]"))
	Check(t, Equal(aliasesOf(snapshot, "us"), "[us]"))

	gateway.HidesFlowSchemas.Store(true)
	snapshot = openOnce(t, fleet.Options{}, contexts...)
	Check(t, Equal(aliasesOf(snapshot, "eu"), "[eu eu-again]"))
	Check(t, Equal(aliasesOf(snapshot, "us"), "[us]"))
}

func TestEachAbsentAliasHasItsReason(t *testing.T) {
	t.Parallel()
	eu := Get(t, "eu")
	chosen, err := fleet.NewSelector([]string{"a", "alias", "down", "tenant", "us"}, "")
	Check(t, err)
	production, err := fleet.NewSelector(nil, "env=prod")
	Check(t, err)
	snapshot := openOnce(t, fleet.Options{Select: chosen, Rules: []fleet.Rule{{Select: production, Protected: true}}},
		append(contextsFor(eu, "a", "alias", "same-settings"),
			sandbox.Context{Name: "down", Address: sandbox.FreeAddress()},
			sandbox.Context{Name: "never-seen", Address: sandbox.FreeAddress()},
			named("tenant", NewGateway(eu).Route("tenant", eu, Unique())),
			Get(t, "us").Context())...)
	earlier := map[string]map[string]string{"alias": nil, "down": nil, "gone": {"env": "prod"}, "tenant": nil, "us": nil}
	var got []string
	for _, absent := range snapshot.AbsentAliases(snapshot.Member("a"), earlier) {
		got = append(got, fmt.Sprint(absent.Member.Name, " ", absent.Absence, " ", absent.Member.Protected))
	}
	Check(t, Equal(got, fmt.Sprint([]string{
		"down does not answer false",
		"gone is not in the fleet true",
		"same-settings is not selected false",
		"tenant " + fleet.AliasUnproven.String() + " false",
	})))
}

// movingAddress relays each new socket to wherever it leads at the time.
type movingAddress struct {
	address string
	leg     atomic.Pointer[leg]
}

// leg is one place that a movingAddress has led to. Its sockets last until open ends.
type leg struct {
	target string
	open   context.Context
	drop   context.CancelFunc
}

func newMovingAddress(t *testing.T, target string) *movingAddress {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	m := &movingAddress{address: listener.Addr().String()}
	m.moveTo(t, target)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go m.leg.Load().relay(client)
		}
	}()
	return m
}

// moveTo also drops the sockets so far.
func (m *movingAddress) moveTo(t *testing.T, target string) {
	open, drop := context.WithCancel(t.Context())
	if old := m.leg.Swap(&leg{target: target, open: open, drop: drop}); old != nil {
		old.drop()
	}
}

func (l *leg) relay(client net.Conn) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", l.target)
	if err != nil {
		return
	}
	context.AfterFunc(l.open, func() { _ = server.Close() })
	go func() { _, _ = io.Copy(server, client) }()
	_, _ = io.Copy(client, server)
}

// http1Address leads to a cluster through a proxy that does not offer HTTP/2.
func http1Address(t *testing.T, c Cluster) string {
	both, err := c.Proxy(func(w http.ResponseWriter, request *http.Request, server http.Handler) { server.ServeHTTP(w, request) })
	Check(t, err)
	both.Close() // only its handler and its certificate are of use
	proxy := httptest.NewUnstartedServer(both.Config.Handler)
	proxy.TLS = &tls.Config{Certificates: both.TLS.Certificates}
	proxy.Config.ErrorLog = both.Config.ErrorLog
	proxy.StartTLS()
	t.Cleanup(proxy.Close)
	return proxy.Listener.Addr().String()
}

// onEachProtocol runs a test with the addresses of eu and us, as they speak HTTP/2 and as they speak only HTTP/1.
func onEachProtocol(t *testing.T, test func(t *testing.T, address func(Cluster) string)) {
	t.Run("HTTP2", func(t *testing.T) { test(t, func(c Cluster) string { return c.Address }) })
	t.Run("HTTP1", func(t *testing.T) { test(t, func(c Cluster) string { return http1Address(t, c) }) })
}

func TestARedialToAnotherClusterCarriesNoRequest(t *testing.T) {
	t.Parallel()
	onEachProtocol(t, func(t *testing.T, address func(Cluster) string) {
		eu := Get(t, "eu")
		us := Get(t, "us")
		space := NewSpace(eu, us)
		moving := newMovingAddress(t, address(eu))
		members := openOnce(t, fleet.Options{},
			sandbox.Context{Name: "reader", Address: moving.address}, sandbox.Context{Name: "writer", Address: moving.address})
		writer := members.Member("writer")
		Check(t, createConfigMap(t, writer, space, "first"))

		moving.moveTo(t, address(eu))
		Eventually(t, func() error { return createConfigMap(t, writer, space, Unique()) })

		moving.moveTo(t, address(us))
		Eventually(t, func() error { // until the old sockets have been dropped, a request still reaches eu
			_, err := kube.Client{Transport: members.Member("reader")}.Get(t.Context(), space.ConfigMap("first"))
			return Contains(err, "its address now leads to another cluster")
		})
		Eventually(t, func() error {
			return Contains(createConfigMap(t, writer, space, Unique()), "its address now leads to another cluster")
		})
		Check(t, Equal(us.Names(space.Path()+"/configmaps"), "[]"))
	})
}

func TestALiveMemberWhoseAddressHasMovedConnectsAnew(t *testing.T) {
	t.Parallel()
	us := Get(t, "us")
	moving := newMovingAddress(t, Get(t, "eu").Address)
	f := openLive(t, fleet.Options{}, Kubeconfig(t, sandbox.Context{Name: "a", Address: moving.address}))
	before := awaitStates(t, f, "a=ready").Member("a")
	moving.moveTo(t, us.Address)
	Eventually(t, func() error { return Equal(f.Snapshot().Member("a").Identity, identityOf(us)) })
	if f.Snapshot().Member("a").Epoch == before.Epoch {
		t.Error("the epoch is the same for another cluster")
	}
}

func TestARuleThatMatchesNoClusterGivesAWarning(t *testing.T) {
	t.Parallel()
	selector := func(labelSelector string, globs ...string) fleet.Selector {
		made, err := fleet.NewSelector(globs, labelSelector)
		Check(t, err)
		return made
	}
	options := fleet.Options{ListOnly: true, Select: selector("", "staging"), Rules: []fleet.Rule{
		{Select: selector("", "prod-*"), Labels: map[string]string{"env": "prod"}},
		{Select: selector("env=prod"), Protected: true},
		{Select: selector("", "prod-eu", "prod-su"), Protected: true},
		{Select: selector("env=production"), Protected: true},
		{Select: selector("", "dev"), Labels: map[string]string{"env": "dev"}},
	}}
	f := openLive(t, options, Kubeconfig(t, contextsFor(Get(t, "eu"), "prod-eu", "staging")...))
	Check(t, Equal(f.Snapshot().Warnings, fmt.Sprint([]string{
		`clusters, entry 3: "prod-su" matches no cluster, so it protects none`,
		`clusters, entry 4: selector "env=production" matches no cluster, so it protects none`,
		`clusters, entry 5: "dev" matches no cluster, so it labels none`,
	})))
}
