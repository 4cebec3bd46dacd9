package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"

	"fleetdeck/discovery"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

// monitor connects to one member and keeps its state true, until its settings change.
type monitor struct {
	fleet    *Fleet
	settings *settings
	plugin   *plugin
	stop     context.CancelFunc
	wake     async.Signal
	// doubts counts how many more times to read the catalog soon. Discovery lags
	// behind the CRD that caused the doubt, so once is not enough.
	doubts atomic.Int32

	editing sync.Mutex
	member  atomic.Pointer[Member]
}

func (f *Fleet) startMonitor(c *candidate) *monitor {
	ctx, stop := context.WithCancel(f.ctx)
	m := &monitor{fleet: f, settings: c.settings, plugin: f.pluginFor(c.settings.config), stop: stop, wake: async.NewSignal()}
	m.member.Store(&Member{
		Name: c.name, Server: c.settings.server, Expires: c.settings.expires, State: Connecting, Since: time.Now(),
		settings: c.settings, plugin: m.plugin, impersonate: rest.ImpersonationConfig{UserName: f.options.As, Groups: f.options.AsGroups},
	})
	m.describe(c)
	if c.settings.err != nil {
		m.fail(invalidError{c.settings.err})
	} else if c.isHub || !f.options.ListOnly {
		f.running.Go(func() { m.run(ctx) })
	}
	return m
}

func (m *monitor) edit(change func(*Member)) {
	m.editing.Lock()
	defer m.editing.Unlock()
	old := m.member.Load()
	member := *old
	if change(&member); member.State != old.State {
		member.Since = time.Now()
	}
	m.member.Store(&member)
}

// describe takes over what may change without a reconnection.
func (m *monitor) describe(c *candidate) {
	m.edit(func(member *Member) {
		member.Protected = c.protected
		member.Source, member.Labels, member.Hub, member.Stale, member.described = c.source, c.labels, c.isHub, c.stale, c
	})
}

func (m *monitor) suspectCatalog() {
	m.doubts.Store(3)
	m.wake.Raise()
}

func (m *monitor) run(ctx context.Context) {
	for failures := 1; ; failures++ {
		started := time.Now()
		err := m.connectAndStay(ctx)
		if ctx.Err() != nil {
			return
		}
		m.fail(err)
		if time.Since(started) > time.Minute {
			failures = 1
		}
		if !m.fleet.options.Live || !m.wake.WaitAtMost(ctx, kube.Backoff(failures, 250*time.Millisecond, 20*time.Second)) {
			return
		}
	}
}

func (m *monitor) connectAndStay(ctx context.Context) error {
	connection, err := newConnection(m.member.Load(), m.fleet.options.Timeout)
	if err != nil {
		return invalidError{err}
	}
	defer connection.close()
	if err := m.greet(ctx, connection); err != nil {
		return err
	}
	if !m.fleet.options.Live {
		<-ctx.Done()
		return ctx.Err()
	}
	return m.stay(ctx, connection)
}

// greet learns all that makes a member ready, in one round trip after the handshake.
func (m *monitor) greet(ctx context.Context, connection *connection) error {
	defer m.fleet.takeTurn(ctx)()
	client := kube.Client{Transport: connection, Attempts: 5}
	var (
		catalog                 *discovery.Catalog
		system                  metav1.PartialObjectMetadata
		catalogErr, identityErr error
		all                     async.Group
	)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	all.Go(func() { catalog, catalogErr = discovery.Fetch(ctx, connection, nil) })
	all.Go(func() {
		system, identityErr = kube.Into[metav1.PartialObjectMetadata](ctx, client, kube.Request{Path: "/api/v1/namespaces/kube-system"})
	})
	serverVersion, err := probe(ctx, client)
	if err != nil {
		cancel()
	}
	all.Wait()
	identity := string(system.UID)
	if apierrors.IsForbidden(identityErr) || apierrors.IsNotFound(identityErr) {
		identity, identityErr = m.settings.address(), nil
	}
	for _, err := range []error{err, catalogErr, identityErr} {
		if err != nil {
			return err
		}
	}
	m.edit(func(member *Member) {
		member.State, member.Cause, member.connection, member.Epoch = Ready, "", connection, m.fleet.epochs.Add(1)
		member.Version, member.Latency, member.Catalog, member.Identity = serverVersion, connection.latency(), catalog, identity
	})
	m.fleet.published.Touch()
	return nil
}

// takeTurn waits for a turn to connect. A member that is slow loses its turn
// and goes on without one, so that silent members cannot hold up the rest.
func (f *Fleet) takeTurn(ctx context.Context) (release func()) {
	select {
	case f.dialing <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	giveBack := sync.OnceFunc(func() { <-f.dialing })
	timer := time.AfterFunc(500*time.Millisecond, giveBack)
	return func() {
		timer.Stop()
		giveBack()
	}
}

const versionPath = "/version"

func probe(ctx context.Context, client kube.Client) (string, error) {
	info, err := kube.Into[version.Info](ctx, client, kube.Request{Path: versionPath})
	if apierrors.IsForbidden(err) { // hardened clusters hide it; discovery tells whether we are let in
		return "", nil
	}
	return info.GitVersion, err
}

// stay probes a ready member and keeps its catalog fresh, until it fails.
func (m *monitor) stay(ctx context.Context, connection *connection) error {
	var watches async.Group
	defer watches.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	client := kube.Client{Transport: connection, Attempts: 3}
	var blind atomic.Bool
	for _, path := range []string{"/apis/apiextensions.k8s.io/v1/customresourcedefinitions", "/apis/apiregistration.k8s.io/v1/apiservices"} {
		watches.Go(func() {
			client.Follow(ctx, kube.Watch{
				Path: path, ChangesOnly: true,
				Listed:  func([]json.RawMessage) { m.doubts.CompareAndSwap(0, 1) },
				Changed: func(json.RawMessage, bool) { m.suspectCatalog() },
				Failed: func(err error) {
					if apierrors.IsForbidden(err) {
						blind.Store(true)
					} else {
						m.wake.Raise()
					}
				},
			})
		})
	}
	for m.wake.WaitAtMost(ctx, m.pause()) {
		serverVersion, err := probe(ctx, client)
		if err != nil {
			return err
		}
		member := m.member.Load()
		catalog, previous := member.Catalog, member.Catalog
		if serverVersion != member.Version {
			previous = nil
		}
		doubted := m.doubts.Load() > 0 && m.doubts.Add(-1) >= 0
		if doubted || blind.Load() || previous == nil || len(catalog.Failures()) > 0 {
			if catalog, err = discovery.Fetch(ctx, connection, previous); err != nil {
				return err
			}
		}
		m.edit(func(member *Member) {
			member.Version, member.Latency, member.Catalog = serverVersion, connection.latency(), catalog
		})
		if m.fleet.unspoken.Store(true); catalog != previous {
			m.fleet.published.Touch()
		}
		async.Sleep(ctx, 100*time.Millisecond) // many CRDs arrive at once
	}
	return ctx.Err()
}

// pause spaces probes so that the whole fleet sends about 33 a second at most.
func (m *monitor) pause() time.Duration {
	usual := max(3*time.Second, time.Duration(m.fleet.size.Load())*30*time.Millisecond)
	switch m.doubts.Load() {
	case 2:
		usual = 500 * time.Millisecond
	case 1:
		usual = 2 * time.Second
	}
	return kube.Backoff(1, usual, usual)
}

type invalidError struct{ error }

func (m *monitor) fail(err error) {
	state, cause := Unreachable, err.Error()
	var op *net.OpError
	var errno syscall.Errno
	switch {
	case errors.As(err, &invalidError{}):
		state = Invalid
	case apierrors.IsUnauthorized(err):
		state, cause = Unauthorized, "the server rejects the credentials; sign in again or renew them"
	case apierrors.IsForbidden(err), errors.As(err, &signInError{}), strings.Contains(cause, "refresh token"), strings.Contains(cause, "id-token"):
		state = Unauthorized
	case errors.Is(err, syscall.EMFILE):
		cause = "too many open files: each cluster needs one; raise `ulimit -n`, or choose fewer with --context or -l"
	case errors.As(err, &op) && op.Op == "remote error":
		state = Unauthorized
	case errors.As(err, &errno) && (op == nil || op.Op != "proxyconnect"):
		cause = errno.Error()
	}
	m.edit(func(member *Member) {
		member.State, member.Cause, member.Catalog, member.connection, member.Latency = state, cause, nil, nil, 0
	})
	m.fleet.published.Touch()
}
