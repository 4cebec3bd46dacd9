package fleet

import (
	"cmp"
	"context"
	"encoding/json"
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
	probeAttempts   = 3

	minProbeInterval = 3 * time.Second
	// probeIntervalPerMember holds a large fleet to about 33 probes a second.
	probeIntervalPerMember = 30 * time.Millisecond
	// probeDebounce makes one probe of the many CRDs that arrive at once.
	probeDebounce = 100 * time.Millisecond

	// Discovery lags behind a change to a CRD, so the catalog is read three times: at once, and after each of these pauses.
	rereadsPerChange  = 3
	secondRereadPause = 500 * time.Millisecond
	lastRereadPause   = 2 * time.Second

	versionPath = "/version"
)

// apiDefinitionPaths are the collections whose objects add kinds to a cluster.
var apiDefinitionPaths = []string{
	"/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
	"/apis/apiregistration.k8s.io/v1/apiservices",
}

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
	m.shared.snapshots.Touch()
}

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
	reread := func(ctx context.Context) *settings { return m.shared.reread(ctx, m.member.Load().candidate) }
	conn, err := newConnection(m.shared, m.member.Load(), reread)
	if err != nil {
		return invalidError{err}
	}
	defer conn.close()
	if err := m.becomeReady(ctx, conn); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(conn.lifetime, cancel)
	if m.shared.options.Live {
		err = m.probeUntilFailure(ctx, conn)
	} else {
		<-ctx.Done()
	}
	return cmp.Or(context.Cause(conn.lifetime), err, ctx.Err())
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
	conn.expect(found)
	m.edit(func(member *Member) {
		member.State = Ready
		member.Cause = ""
		member.Epoch = m.shared.lastEpoch.Add(1)
		member.Version = serverVersion
		member.Latency = conn.latency()
		member.Catalog = catalog
		member.hasUID = found.uid != ""
		member.Identity = cmp.Or(found.uid, m.settings.address())
		member.Fingerprint = ""
		if !member.hasUID {
			member.Fingerprint = found.flowSchema
		}
		member.connection = conn
	})
	m.shared.snapshots.Touch()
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

// probeUntilFailure probes a ready member and keeps its catalog up to date.
func (m *monitor) probeUntilFailure(ctx context.Context, conn *connection) error {
	var watches async.Group
	defer watches.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	client := kube.Client{Transport: conn, Attempts: probeAttempts}
	var watchForbidden atomic.Bool
	for _, path := range apiDefinitionPaths {
		watches.Go(func() { client.Follow(ctx, m.apiDefinitionWatch(path, &watchForbidden)) })
	}
	for m.wake.WaitAtMost(ctx, m.probePause()) {
		serverVersion, err := readVersion(ctx, client)
		if err == nil {
			err = m.recordProbe(ctx, conn, serverVersion, watchForbidden.Load())
		}
		if isBusy := apierrors.IsTooManyRequests(err) || kube.IsSlow(err); isBusy {
			m.rereadsLeft.CompareAndSwap(0, 1) // the catalog may have been due
		} else if err != nil {
			return err
		}
		async.Sleep(ctx, probeDebounce)
	}
	return ctx.Err()
}

// apiDefinitionWatch has the catalog read again after each change to a collection. It sets forbidden if it may not watch.
func (m *monitor) apiDefinitionWatch(path string, forbidden *atomic.Bool) kube.Watch {
	return kube.Watch{
		Path:        path,
		ChangesOnly: true,
		// Something may have changed while there was no watch.
		Listed:  func([]json.RawMessage) { m.rereadsLeft.CompareAndSwap(0, 1) },
		Changed: func(json.RawMessage, bool) { m.rereadCatalog() },
		Failed: func(err error) {
			if apierrors.IsForbidden(err) {
				forbidden.Store(true)
			} else {
				m.wake.Raise()
			}
		},
	}
}

// recordProbe updates the member after a probe that it answered. It reads the
// catalog again if that may have changed, which without watches is every time.
func (m *monitor) recordProbe(ctx context.Context, conn *connection, serverVersion string, unwatched bool) error {
	before := m.member.Load()
	previous := before.Catalog
	if serverVersion != before.Version {
		previous = nil // another version must be read whole
	}
	rereadIsDue := m.rereadsLeft.Load() > 0
	if rereadIsDue {
		m.rereadsLeft.Add(-1) // no other goroutine lowers it
	}
	catalog := before.Catalog
	if rereadIsDue || unwatched || previous == nil || len(catalog.Failures()) > 0 {
		fetched, err := discovery.Fetch(ctx, conn, previous)
		if err != nil {
			return err
		}
		catalog = fetched
	}
	m.edit(func(member *Member) {
		member.Version = serverVersion
		member.Latency = conn.latency()
		member.Catalog = catalog
	})
	m.shared.latencyChanged.Store(true)
	if catalog != previous {
		m.shared.snapshots.Touch()
	}
	return nil
}

func (m *monitor) probePause() time.Duration {
	var pause time.Duration
	switch m.rereadsLeft.Load() {
	case rereadsPerChange - 1:
		pause = secondRereadPause
	case 1:
		pause = lastRereadPause
	default:
		pause = max(minProbeInterval, time.Duration(m.shared.monitorCount.Load())*probeIntervalPerMember)
	}
	return kube.Backoff(1, pause, pause) // only for its jitter
}
