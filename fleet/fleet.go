// Package fleet knows who the members are and keeps one connection to each.
package fleet

import (
	"cmp"
	"context"
	"io"
	"iter"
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
	// PluginStdin and PluginStderr are a terminal on which credential plugins may ask for input, one at a time.
	// Without them, a plugin that needs input fails until Member.SignIn.
	PluginStdin  io.Reader
	PluginStderr io.Writer
}

const (
	defaultTimeout = 15 * time.Second
	// latencyInterval is how often new latencies are published. If each made a snapshot, a large fleet would never be idle.
	latencyInterval = 2 * time.Second
)

// Fleet is the set of members. Its methods are safe from many goroutines.
type Fleet struct {
	shared     *sharedState
	membership *membership
}

// sharedState is what the monitors and hubs of one fleet have in common. None of it needs the membership's lock.
type sharedState struct {
	options    Options
	goroutines async.Group
	snapshots  *async.Latest[*Snapshot]
	dials      dialLimiter
	files      *fileRereader

	lastEpoch      atomic.Uint64
	monitorCount   atomic.Int64
	latencyChanged atomic.Bool // since latencies were last published
}

// reread returns the settings that a candidate's source has now, or nil.
func (s *sharedState) reread(ctx context.Context, c *candidate) *settings {
	if c.rereadSecret != nil {
		return c.rereadSecret(ctx)
	}
	return s.files.settingsOf(c)
}

// Open reads the kubeconfigs and starts to connect. It does not wait for any member.
func Open(ctx context.Context, options Options) (*Fleet, error) {
	options.Timeout = cmp.Or(options.Timeout, defaultTimeout)
	files, err := openFileSource(options.Kubeconfigs)
	if err != nil {
		return nil, err
	}
	shared := &sharedState{options: options, dials: newDialLimiter(), files: &fileRereader{source: *files}}
	members := newMembership(ctx, shared, files.current)
	shared.snapshots = async.NewLatest(members.snapshot)
	f := &Fleet{shared: shared, membership: members}
	f.SetRules(options.Rules, options.Hubs)
	if options.Live {
		shared.goroutines.Go(func() { files.follow(members.ctx, members.setFiles) })
		shared.goroutines.Go(func() { f.publishLatencies(members.ctx) })
	}
	return f, nil
}

// Close ends every connection and waits for the fleet's goroutines.
func (f *Fleet) Close() {
	f.membership.stop()
	f.shared.goroutines.Wait()
}

// Snapshot returns the fleet as it is now.
func (f *Fleet) Snapshot() *Snapshot { return f.shared.snapshots.Get() }

// Next blocks until there is a snapshot newer than revision.
func (f *Fleet) Next(ctx context.Context, revision uint64) (*Snapshot, error) {
	return f.shared.snapshots.Next(ctx, revision)
}

// Settled blocks until every member has answered or failed.
func (f *Fleet) Settled(ctx context.Context) (*Snapshot, error) {
	snapshot := f.Snapshot()
	for !snapshot.Settled() {
		next, err := f.Next(ctx, snapshot.Revision)
		if err != nil {
			return nil, err
		}
		snapshot = next
	}
	return snapshot, nil
}

// Subscribe yields the current members as Added, and then each change, until ctx ends.
// A slow reader holds nothing up: it gets the net change since it last looked.
func (f *Fleet) Subscribe(ctx context.Context) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		last := &Snapshot{}
		for {
			next, err := f.Next(ctx, last.Revision)
			if err != nil {
				return
			}
			for _, event := range eventsBetween(last, next) {
				if !yield(event) {
					return
				}
			}
			last = next
		}
	}
}

// SetRules replaces Options.Rules and Options.Hubs. What is the same as before does not reconnect.
func (f *Fleet) SetRules(rules []Rule, hubs []Hub) { f.membership.setRules(rules, hubs) }

// Refresh makes a live fleet ask each member again now, whatever its backoff.
func (f *Fleet) Refresh() { f.membership.refresh() }

func (f *Fleet) publishLatencies(ctx context.Context) {
	for async.Sleep(ctx, latencyInterval) {
		if changed := f.shared.latencyChanged.Swap(false); changed {
			f.shared.snapshots.Touch()
		}
	}
}
