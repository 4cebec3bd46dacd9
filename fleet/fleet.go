// Package fleet knows who the members are and keeps one connection to each.
package fleet

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"fleetdeck/internal/latest"
)

// Options say where members come from and how to reach them.
type Options struct {
	// Kubeconfigs are files or folders of files. The default is $KUBECONFIG, then ~/.kube/config.
	Kubeconfigs []string
	// Rules label members.
	Rules []Rule
	// Select leaves other members out; they are not contacted.
	Select Selector
	// Timeout is how long a member may take to answer a request. The default is 15 s.
	Timeout time.Duration
	// Live follows the sources, probes members and reconnects. Without it each is asked once.
	Live bool
}

// Fleet is the set of members. Its methods are safe from many goroutines.
type Fleet struct {
	options   Options
	ctx       context.Context
	cancel    context.CancelFunc
	running   sync.WaitGroup
	published *latest.Value[*Snapshot]
	dialing   chan struct{}
	epochs    atomic.Uint64
	size      atomic.Int64
	unspoken  atomic.Bool // a latency has changed since the last snapshot

	mu       sync.Mutex
	rules    []Rule
	files    report
	known    []*candidate
	monitors map[string]*monitor
}

// report is the whole of what one source knows.
type report struct {
	candidates []candidate
	problems   []string
}

// candidate is a member as its source describes it.
type candidate struct {
	name     string
	context  string // its name in its source
	source   string
	labels   map[string]string
	settings *settings
}

// dialingAtOnce keeps a thousand handshakes from starving each other.
const dialingAtOnce = 128

// Open reads the kubeconfigs and starts to connect. It does not wait for any member.
func Open(ctx context.Context, options Options) (*Fleet, error) {
	options.Timeout = cmp.Or(options.Timeout, 15*time.Second)
	f := &Fleet{options: options, rules: options.Rules, monitors: map[string]*monitor{}, dialing: make(chan struct{}, dialingAtOnce)}
	f.published = latest.New(f.snapshot)
	files, err := openKubeconfigs(options.Kubeconfigs)
	if err != nil {
		return nil, err
	}
	f.ctx, f.cancel = context.WithCancel(ctx)
	f.setFiles(files.report())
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
	for _, m := range f.monitors {
		m.suspectCatalog()
	}
}

// SetRules replaces Options.Rules. Nothing reconnects.
func (f *Fleet) SetRules(rules []Rule) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.rules = rules
	f.reconcile()
}

func (f *Fleet) setFiles(r report) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.files = r
	f.reconcile()
}

// reconcile compares what the sources know with the monitors that run.
func (f *Fleet) reconcile() {
	if f.ctx.Err() != nil {
		return
	}
	f.known = f.candidates()
	leaving := maps.Clone(f.monitors)
	for _, c := range f.known {
		if !f.options.Select.matches(c.name, c.labels) {
			continue
		}
		if m := f.monitors[c.name]; m != nil && m.settings.digest == c.settings.digest {
			delete(leaving, c.name)
			m.describe(c)
			continue
		}
		f.monitors[c.name] = f.startMonitor(c)
	}
	for name, m := range leaving {
		m.stop()
		if f.monitors[name] == m {
			delete(f.monitors, name)
		}
	}
	f.size.Store(int64(len(f.monitors)))
	f.published.Touch()
}

func (f *Fleet) candidates() []*candidate {
	var all []*candidate
	for _, c := range f.files.candidates {
		c.applyRules(f.rules)
		all = append(all, &c)
	}
	slices.SortFunc(all, func(a, b *candidate) int { return strings.Compare(a.name, b.name) })
	return all
}

func (f *Fleet) snapshot(revision uint64) *Snapshot {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := &Snapshot{Revision: revision, known: f.known, Complete: true, Problems: slices.Clone(f.files.problems)}
	for _, c := range f.known {
		if m := f.monitors[c.name]; m != nil {
			s.Members = append(s.Members, m.member.Load())
		}
	}
	s.byIdentity = make(map[string][]*Member, len(s.Members))
	for _, member := range s.Members {
		if member.State == Ready {
			s.byIdentity[member.Identity] = append(s.byIdentity[member.Identity], member)
		}
	}
	for _, line := range s.Unmatched(f.options.Select) {
		s.Problems = append(s.Problems, line+"; `fleetdeck clusters` lists them")
	}
	return s
}

// publishLatencies batches them, or a large fleet would never be idle.
func (f *Fleet) publishLatencies() {
	for latest.Sleep(f.ctx, 2*time.Second) {
		if f.unspoken.Swap(false) {
			f.published.Touch()
		}
	}
}

func search(members []*Member, name string) (int, bool) {
	return slices.BinarySearchFunc(members, name, func(m *Member, name string) int { return strings.Compare(m.Name, name) })
}
