package fleet

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"

	"fleetdeck/discovery"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

const (
	firstReconnectPause = 250 * time.Millisecond
	maxReconnectPause   = 20 * time.Second
	// stableConnectionTime is how long a connection must last for its backoff to start over.
	stableConnectionTime = time.Minute

	connectAttempts = 5

	versionPath = "/version"
)

// monitor connects to one member and keeps its state up to date. Other settings need a new monitor.
type monitor struct {
	shared   *sharedState
	settings *settings
	plugin   *plugin
	stop     context.CancelFunc
	// wake ends the pause before the next probe or reconnection.
	wake async.Signal
	// rereadsLeft is how many of the next probes also read the catalog.
	rereadsLeft atomic.Int32

	editLock sync.Mutex
	member   atomic.Pointer[Member]
}

func startMonitor(ctx context.Context, shared *sharedState, c *candidate, credentials *plugin) *monitor {
	ctx, stop := context.WithCancel(ctx)
	m := &monitor{shared: shared, settings: c.settings, plugin: credentials, stop: stop, wake: async.NewSignal()}
	m.member.Store(&Member{
		Name:        c.name,
		Server:      c.settings.server,
		Expires:     c.settings.expires,
		State:       Connecting,
		Since:       time.Now(),
		settings:    c.settings,
		plugin:      credentials,
		impersonate: rest.ImpersonationConfig{UserName: shared.options.As, Groups: shared.options.AsGroups},
	})
	m.setCandidate(c)
	if c.settings.err != nil {
		m.fail(invalidError{c.settings.err})
	} else if c.isHub || !shared.options.ListOnly {
		shared.goroutines.Go(func() { m.run(ctx) })
	}
	return m
}

// edit replaces the member with a changed copy.
func (m *monitor) edit(change func(*Member)) {
	m.editLock.Lock()
	defer m.editLock.Unlock()
	old := m.member.Load()
	member := *old
	change(&member)
	if member.State != old.State {
		member.Since = time.Now()
	}
	m.member.Store(&member)
}

// setCandidate updates the fields that may change without a reconnection.
func (m *monitor) setCandidate(c *candidate) {
	m.edit(func(member *Member) {
		member.Source = c.source
		member.Labels = c.labels
		member.Vars = c.vars
		member.ContextNamespace = c.namespace
		member.Protected = c.protected
		member.Hub = c.isHub
		member.Stale = c.stale
		member.candidate = c
	})
}

func (m *monitor) fail(err error) {
	state, cause := describeFailure(err)
	m.edit(func(member *Member) {
		member.State = state
		member.Cause = cause
		member.Catalog = nil
		member.Latency = 0
		member.connection = nil
	})
	m.shared.publishSoon()
}

// setSilent shows the member as unreachable. It keeps its connection, so that the requests of a run have their whole timeout.
func (m *monitor) setSilent(length time.Duration) {
	m.edit(func(member *Member) {
		member.State = Unreachable
		member.Cause = "silent for " + length.Round(time.Second).String()
		member.Catalog = nil
		member.Latency = 0
	})
	m.shared.publishSoon()
}

// setReady starts a new epoch.
func (m *monitor) setReady(conn *connection, serverVersion string, catalog *discovery.Catalog) {
	m.edit(func(member *Member) {
		member.State = Ready
		member.Cause = ""
		member.Epoch = m.shared.lastEpoch.Add(1)
		member.Version = serverVersion
		member.Latency = conn.latency()
		member.Catalog = catalog
		member.connection = conn
	})
	m.shared.publishSoon()
}

func (m *monitor) isInFocus() bool { return m.shared.focus.has(m.member.Load().Name) }

// rereadCatalog has the member probed at once, and its catalog read several times.
func (m *monitor) rereadCatalog() {
	m.rereadsLeft.Store(rereadsPerChange)
	m.wake.Raise()
}

// run connects, and in a live fleet reconnects after each failure, until ctx ends.
func (m *monitor) run(ctx context.Context) {
	for failures := 1; ; failures++ {
		started := time.Now()
		err := m.runConnection(ctx)
		if ctx.Err() != nil {
			return
		}
		m.fail(err)
		if !m.shared.options.Live {
			return
		}
		if time.Since(started) > stableConnectionTime {
			failures = 1
		}
		if !m.wake.WaitAtMost(ctx, kube.Backoff(failures, firstReconnectPause, maxReconnectPause)) {
			return
		}
	}
}

// runConnection opens a connection and keeps it until it fails or ctx ends.
func (m *monitor) runConnection(ctx context.Context) error {
	conn, err := m.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(conn.lifetime, cancel)
	if m.shared.options.Live {
		err = newProber(m, conn).run(ctx)
	} else {
		<-ctx.Done()
	}
	return cmp.Or(context.Cause(conn.lifetime), err, ctx.Err())
}

// connect returns the connection of a member that has become ready.
func (m *monitor) connect(ctx context.Context) (*connection, error) {
	reread := func(ctx context.Context) *settings { return m.shared.reread(ctx, m.member.Load().candidate) }
	conn, err := newConnection(m.shared, m.member.Load(), reread)
	if err != nil {
		return nil, invalidError{err}
	}
	if err := m.becomeReady(ctx, conn); err != nil {
		conn.close()
		return nil, err
	}
	return conn, nil
}

// becomeReady reads the version, the catalog and the identity, all in one round trip after the handshake.
func (m *monitor) becomeReady(ctx context.Context, conn *connection) error {
	release := m.shared.dials.acquire(ctx)
	defer release()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	client := kube.Client{Transport: conn, Attempts: connectAttempts}
	var (
		catalog                 *discovery.Catalog
		found                   identity
		catalogErr, identityErr error
		requests                async.Group
	)
	requests.Go(func() { catalog, catalogErr = discovery.Fetch(ctx, conn, nil) })
	requests.Go(func() { found, _, identityErr = readIdentity(ctx, client) })
	serverVersion, versionErr := readVersion(ctx, client)
	if versionErr != nil {
		cancel()
	}
	requests.Wait()
	if err := cmp.Or(versionErr, catalogErr, identityErr); err != nil {
		return err
	}
	m.shared.dials.noteConnected(conn.latency())
	conn.expect(found)
	m.edit(func(member *Member) {
		member.hasUID = found.uid != ""
		member.Identity = cmp.Or(found.uid, m.settings.address())
		member.Fingerprint = ""
		if !member.hasUID {
			member.Fingerprint = found.flowSchema
		}
	})
	m.setReady(conn, serverVersion, catalog)
	return nil
}

func readVersion(ctx context.Context, client kube.Client) (string, error) {
	info, err := kube.Into[version.Info](ctx, client, kube.Request{Path: versionPath})
	// Hardened clusters and some gateways hide it, and kubectl does without. Discovery tells whether we are let in.
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return "", nil
	}
	return info.GitVersion, err
}
