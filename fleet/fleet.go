// Package fleet knows who the members are and keeps one connection to each.
package fleet

import (
	"cmp"
	"context"
	"io"
	"iter"
	"slices"
	"sync"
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

const defaultTimeout = 15 * time.Second

// Fleet is the set of members. Its methods are safe from many goroutines.
type Fleet struct {
	_          [0]func() // rules out ==, so that a later release can add any field
	shared     *sharedState
	membership *membership
}

// Open reads the kubeconfigs and starts to connect. It does not wait for any member.
func Open(ctx context.Context, options Options) (*Fleet, error) {
	options.Timeout = cmp.Or(options.Timeout, defaultTimeout)
	files, err := openFileSource(options.Kubeconfigs)
	if err != nil {
		return nil, err
	}
	shared := newSharedState(options, files)
	members := newMembership(ctx, shared, files.current)
	shared.snapshots = async.NewLatest(members.snapshot)
	f := &Fleet{shared: shared, membership: members}
	f.SetRules(options.Rules, options.Hubs)
	if options.Live {
		shared.goroutines.Go(func() { files.follow(members.ctx, members.setFiles) })
		shared.goroutines.Go(func() { shared.publishLatencies(members.ctx) })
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

// Focus has a live fleet notice sooner if one of some members freezes, until release is called. They are probed every
// three seconds, however large the fleet is, and one that sends nothing for a third of its timeout, or five seconds if that
// is longer, is Unreachable until it answers. Beyond 1,000 members in focus, their probes are further apart.
func (f *Fleet) Focus(names []string) (release func()) {
	names = slices.Clone(names)
	added := f.shared.focus.add(names)
	if mayPauseLong := f.shared.probeInterval() > minProbeInterval; mayPauseLong {
		f.membership.probeNow(added)
	}
	return sync.OnceFunc(func() { f.shared.focus.remove(names) })
}
