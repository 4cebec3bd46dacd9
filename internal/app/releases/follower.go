package releases

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile"
)

const (
	// readInterval is the least time between two readings of a member. Helm writes a record several times in a row.
	readInterval = 200 * time.Millisecond
	// The pauses before records that could not be read are tried again.
	firstRetryPause = 2 * time.Second
	maxRetryPause   = 5 * time.Minute
)

// follower keeps up with the releases of one member, for one connection.
type follower struct {
	member      *fleet.Member
	options     Options
	memberSlots *semaphore.Weighted
	// publish is called when the holding has changed.
	publish func()
	stop    context.CancelFunc
	// headsChanged is raised after each answer, event and failure of the watch.
	headsChanged async.Signal

	mu      sync.Mutex
	heads   headSet
	listErr error
	// found is nil until the first reading has ended. Its instances name no bundles.
	found *Holding
	// keepers is nil while the inventories are unread, and keepersErr then says why, if they have been asked for.
	keepers    keepers
	keepersErr error
}

func startFollower(
	ctx context.Context, member *fleet.Member, options Options, memberSlots *semaphore.Weighted, publish func(),
) *follower {
	ctx, stop := context.WithCancel(ctx)
	f := &follower{
		member:       member,
		options:      options,
		memberSlots:  memberSlots,
		publish:      publish,
		stop:         stop,
		headsChanged: async.NewSignal(),
	}
	go async.Guard(func() { f.run(ctx) })
	return f
}

// run reads the member after each change, until ctx ends. It follows the inventories once the member has a release.
func (f *follower) run(ctx context.Context) {
	var watches async.Group
	defer watches.Wait()
	watchRecords := sync.OnceFunc(func() {
		watches.Go(func() { f.watchRecords(ctx) })
		f.headsChanged.Wait(ctx)
	})
	watchInventories := sync.OnceFunc(func() {
		watches.Go(func() { f.options.Engine.FollowInstalled(ctx, f.member, f.storeKeepers) })
	})
	failures := 0
	for ctx.Err() == nil {
		if err := f.memberSlots.Acquire(ctx, 1); err != nil {
			return
		}
		watchRecords() // the first list needs a slot too
		hasReleases, hasFailed := f.read(ctx)
		f.memberSlots.Release(1)
		if hasReleases {
			watchInventories()
		}
		async.Sleep(ctx, readInterval)
		if hasFailed {
			failures++
			f.headsChanged.WaitAtMost(ctx, kube.Backoff(failures, firstRetryPause, maxRetryPause))
		} else {
			failures = 0
			f.headsChanged.Wait(ctx)
		}
	}
}

func (f *follower) watchRecords(ctx context.Context) {
	change := func(apply func()) {
		f.mu.Lock()
		defer f.mu.Unlock()
		apply()
		f.headsChanged.Raise()
	}
	watch := recordWatch(f.options.Namespace)
	watch.Listed = func(items []json.RawMessage) {
		heads := headSet{}
		heads.addAll(items)
		change(func() {
			f.heads = heads
			f.listErr = nil
		})
	}
	watch.Changed = func(item json.RawMessage, deleted bool) { change(func() { f.heads.update(item, deleted) }) }
	watch.Failed = func(err error) { change(func() { f.listErr = err }) }
	kube.Client{Transport: f.member}.Follow(ctx, watch)
}

// read publishes the member's releases together, so that none shows a new revision with an old chart.
func (f *follower) read(ctx context.Context) (hasReleases, hasFailed bool) {
	heads, wasListed, listErr := f.newestHeads()
	holding, hasFailed := f.options.Cache.holdingOf(ctx, f.member, heads)
	if ctx.Err() != nil {
		return false, false
	}
	if wasListed && apierrors.IsForbidden(listErr) {
		holding.Notices = append(holding.Notices, "Secrets may not be watched, so Helm releases may be out of date")
	} else {
		holding = withListError(holding, f.options.Namespace, listErr)
	}
	f.mu.Lock()
	f.found = &holding
	f.mu.Unlock()
	f.publish()
	return len(holding.Instances) > 0, hasFailed
}

func (f *follower) newestHeads() (heads []helm.Head, wasListed bool, listErr error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.heads.newest(), f.heads != nil, f.listErr
}

func (f *follower) storeKeepers(bundles []reconcile.InstalledBundle, err error) {
	f.mu.Lock()
	f.keepers = nil
	if err == nil {
		f.keepers = keepersOf(bundles)
	}
	f.keepersErr = err
	f.mu.Unlock()
	f.publish()
}

// holding returns what is known so far.
func (f *follower) holding() (holding Holding, isLoading bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.found == nil {
		return Holding{Member: f.member.Name}, true
	}
	holding = withKeepers(*f.found, f.keepers)
	switch {
	case apierrors.IsForbidden(f.keepersErr):
		const notice = "inventories may not be read, so it is not known which releases bundles keep"
		holding.Notices = append(slices.Clip(holding.Notices), notice)
	case f.keepersErr != nil:
		holding.Errors = append(slices.Clip(holding.Errors), "cannot look for inventories: "+f.keepersErr.Error())
	}
	awaitsKeepers := len(holding.Instances) > 0 && f.keepers == nil && f.keepersErr == nil
	return holding, awaitsKeepers
}
