// Package fleet knows who the members are and keeps one connection to each.
package fleet

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"fleetdeck/internal/base/async"
)

// Options say where members come from and how to reach them.
type Options struct {
	// Kubeconfigs are files or folders of files. The default is $KUBECONFIG, then
	// ~/.kube/config, and inside a pod with neither its own cluster.
	Kubeconfigs []string
	Hubs        []Hub
	// Rules label members.
	Rules []Rule
	// Select leaves other members out; they are not contacted.
	Select Selector
	// As is a user to impersonate on every member and hub, with AsGroups.
	As       string
	AsGroups []string
	// Timeout is how long a member may take to answer a request. The default is 15 s.
	Timeout time.Duration
	// ListOnly contacts hubs only. Members stay Connecting.
	ListOnly bool
	// Live follows the sources, probes members and reconnects. Without it each is asked once.
	Live bool
}

// Fleet is the set of members. Its methods are safe from many goroutines.
type Fleet struct {
	options   Options
	ctx       context.Context
	cancel    context.CancelFunc
	running   async.Group
	published *async.Latest[*Snapshot]
	dialing   chan struct{}
	signingIn chan struct{}
	epochs    atomic.Uint64
	size      atomic.Int64
	unspoken  atomic.Bool // a latency has changed since the last snapshot

	mu       sync.Mutex
	rules    []Rule
	files    report
	known    []*candidate
	monitors map[string]*monitor
	hubs     map[Hub]*hubSource
	plugins  map[string]*plugin
}

// dialingAtOnce keeps a thousand handshakes from starving each other.
const dialingAtOnce = 256

// Open reads the kubeconfigs and starts to connect. It does not wait for any member.
func Open(ctx context.Context, options Options) (*Fleet, error) {
	options.Timeout = cmp.Or(options.Timeout, 15*time.Second)
	f := &Fleet{
		options: options, monitors: map[string]*monitor{}, plugins: map[string]*plugin{},
		dialing: make(chan struct{}, dialingAtOnce), signingIn: make(chan struct{}, pluginsAtOnce),
	}
	f.published = async.NewLatest(f.snapshot)
	files, err := openKubeconfigs(options.Kubeconfigs)
	if err != nil {
		return nil, err
	}
	f.ctx, f.cancel = context.WithCancel(ctx)
	f.files = files.current
	f.SetRules(options.Rules, options.Hubs)
	if options.Live {
		f.running.Go(func() { files.follow(f.ctx, f.setFiles) })
		f.running.Go(f.publishLatencies)
	}
	return f, nil
}

// Close ends every connection and waits for the fleet's goroutines.
func (f *Fleet) Close() {
	f.mu.Lock()
	f.cancel()
	f.mu.Unlock()
	f.running.Wait()
}

// Snapshot returns the fleet as it is now.
func (f *Fleet) Snapshot() *Snapshot { return f.published.Get() }

// Next blocks until there is a snapshot newer than revision.
func (f *Fleet) Next(ctx context.Context, revision uint64) (*Snapshot, error) {
	return f.published.Next(ctx, revision)
}

// Refresh makes a live fleet ask each member again now, whatever its backoff.
func (f *Fleet) Refresh() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.plugins {
		p.forgive()
	}
	for _, m := range f.monitors {
		m.suspectCatalog()
	}
}

// publishLatencies batches them, or a large fleet would never be idle.
func (f *Fleet) publishLatencies() {
	for async.Sleep(f.ctx, 2*time.Second) {
		if f.unspoken.Swap(false) {
			f.published.Touch()
		}
	}
}

func search(members []*Member, name string) (int, bool) {
	return slices.BinarySearchFunc(members, name, func(m *Member, name string) int { return strings.Compare(m.Name, name) })
}
