package fleet

import (
	"context"
	"encoding/json"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fleetdeck/discovery"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

const (
	probeAttempts = 3

	minProbeInterval = 3 * time.Second
	// probeIntervalPerMember holds a large fleet to about 33 probes a second.
	probeIntervalPerMember = 30 * time.Millisecond
	// probeIntervalPerFocused holds the members in focus to ten times as many.
	probeIntervalPerFocused = 3 * time.Millisecond
	// probeBeat is the beat on which probes go out together, since waking the process costs more than a probe does.
	probeBeat = 500 * time.Millisecond
	// probeDebounce makes one probe of the many CRDs that arrive at once.
	probeDebounce = 100 * time.Millisecond

	// A member in focus may be silent for a third of its timeout or for three times its latency, and for minSilence at least.
	minSilence    = 5 * time.Second
	silenceFactor = 3

	// Discovery lags behind a change to a CRD, so the catalog is read three times: at once, and after each of these pauses.
	rereadsPerChange  = 3
	secondRereadPause = 500 * time.Millisecond
	lastRereadPause   = 2 * time.Second
)

// apiDefinitionPaths are the collections whose objects add kinds to a cluster.
var apiDefinitionPaths = []string{
	"/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
	"/apis/apiregistration.k8s.io/v1/apiservices",
}

// prober probes a ready member over one connection, and keeps its catalog up to date.
type prober struct {
	monitor    *monitor
	connection *connection
	// watchForbidden is true if changes to the catalog can only be found by reading it.
	watchForbidden atomic.Bool
	catalogReadAt  time.Time
}

func newProber(of *monitor, conn *connection) *prober {
	return &prober{monitor: of, connection: conn, catalogReadAt: time.Now()}
}

func (p *prober) client() kube.Client {
	return kube.Client{Transport: p.connection, Attempts: probeAttempts}
}

// run returns when a probe has failed, or ctx has ended.
func (p *prober) run(ctx context.Context) error {
	var watches async.Group
	defer watches.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, path := range apiDefinitionPaths {
		watches.Go(func() { p.client().Follow(ctx, p.apiDefinitionWatch(path)) })
	}
	for p.monitor.wake.WaitAtMost(ctx, p.pause()) {
		if err := p.probe(ctx); err != nil {
			return err
		}
		if p.monitor.rereadsLeft.Load() > 0 {
			async.Sleep(ctx, probeDebounce)
		}
	}
	return ctx.Err()
}

// apiDefinitionWatch has the catalog read again after each change to a collection.
func (p *prober) apiDefinitionWatch(path string) kube.Watch {
	return kube.Watch{
		Path:        path,
		ChangesOnly: true,
		// Something may have changed while there was no watch.
		Listed:  func([]json.RawMessage) { p.monitor.rereadsLeft.CompareAndSwap(0, 1) },
		Changed: func(json.RawMessage, bool) { p.monitor.rereadCatalog() },
		Failed: func(err error) {
			if apierrors.IsForbidden(err) {
				p.watchForbidden.Store(true)
			} else {
				p.monitor.wake.Raise()
			}
		},
	}
}

// probe fails if the member has to be connected to again. One that is busy or slow need not be.
func (p *prober) probe(ctx context.Context) error {
	var serverVersion string
	err := p.await(func() (err error) {
		serverVersion, err = readVersion(ctx, p.client())
		return err
	})
	if err == nil {
		err = p.record(ctx, serverVersion)
	}
	if isBusy(err) {
		p.monitor.rereadsLeft.CompareAndSwap(0, 1) // the catalog may have been due
		return nil
	}
	return err
}

func isBusy(err error) bool { return apierrors.IsTooManyRequests(err) || kube.IsSlow(err) }

// await waits for a request of a probe. Meanwhile a member in focus is unreachable for as long as it stays silent.
func (p *prober) await(request func() error) error {
	ready := p.monitor.member.Load()
	limit := max(minSilence, p.connection.timeout/silenceFactor, p.connection.latency()*silenceFactor)
	var err error
	ended := make(chan struct{})
	go async.Guard(func() {
		defer close(ended)
		err = request()
	})
	for p.connection.silence.lastsFor(limit, ended) && p.monitor.isInFocus() {
		p.monitor.setSilent(limit)
		hasSpoken := p.connection.silence.awaitEnd(ended)
		if hasSpoken || err == nil || isBusy(err) {
			p.monitor.setReady(p.connection, ready.Version, ready.Catalog)
		}
	}
	<-ended
	return err
}

// record updates the member after a probe that it answered, and reads the catalog again if that may have changed.
func (p *prober) record(ctx context.Context, serverVersion string) error {
	m := p.monitor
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
	if rereadIsDue || previous == nil || p.pollIsDue(catalog) {
		p.catalogReadAt = time.Now()
		err := p.await(func() (err error) {
			catalog, err = discovery.Fetch(ctx, p.connection, previous)
			return err
		})
		if err != nil {
			return err
		}
	}
	m.edit(func(member *Member) {
		member.Version = serverVersion
		member.Latency = p.connection.latency()
		member.Catalog = catalog
	})
	m.shared.latencyChanged.Store(true)
	if catalog != previous {
		m.shared.publishSoon()
	}
	return nil
}

// pollIsDue reports whether it is time to read a catalog that cannot be watched. The faster probes of focus do not speed that up.
func (p *prober) pollIsDue(catalog *discovery.Catalog) bool {
	isPolled := p.watchForbidden.Load() || len(catalog.UnknownGroups()) > 0
	return isPolled && time.Since(p.catalogReadAt) > p.monitor.shared.probeInterval()/2
}

// pause is the time until the next probe.
func (p *prober) pause() time.Duration {
	shared := p.monitor.shared
	switch p.monitor.rereadsLeft.Load() {
	case rereadsPerChange - 1:
		return jitter(secondRereadPause)
	case 1:
		return jitter(lastRereadPause)
	}
	interval := shared.probeInterval()
	if p.monitor.isInFocus() {
		interval = min(interval, max(minProbeInterval, time.Duration(shared.focus.size())*probeIntervalPerFocused))
	}
	return time.Until(time.Now().Add(jitter(interval)).Truncate(probeBeat))
}

// jitter varies a time by a quarter either way.
func jitter(length time.Duration) time.Duration { return kube.Backoff(1, length, length) }
