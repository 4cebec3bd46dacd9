package reconcile

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/filewatch"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/store"
	"fleetdeck/reconcile/manifest"
)

const (
	// replanWait is how long an approval waits for members that are still planning files which were saved since.
	replanWait = 3 * time.Second
	// pausePerMember spaces out work that visits every member, so that its share of a core does not grow with the fleet.
	pausePerMember = 50 * time.Microsecond
	// The pauses before a render is tried again that has failed for a cause which may pass.
	firstRenderPause = time.Second
	maxRenderPause   = time.Minute
)

// liveMode says whether a Live follows changes after its first plan.
type liveMode int

const (
	planOnce liveMode = iota
	keepWatching
)

// Live is a plan that follows files, members and live objects. Its methods are safe from many goroutines.
type Live struct {
	env     *environment
	mode    liveMode
	ctx     context.Context
	cancel  context.CancelFunc
	running async.Group
	// cache outlasts the renderers, so that a save decrypts and fetches only what it has changed.
	cache manifest.Cache

	published *async.Latest[*Plan]
	// changed is raised with each new revision, for the one caller that waits without building the plan.
	changed async.Signal
	// rendered is raised after each render, which may have read further files.
	rendered async.Signal
	// mayHaveFailed is raised along with it, for the goroutine that tries renders again.
	mayHaveFailed async.Signal

	mu        sync.Mutex
	bundles   *desired.BundleSet
	spec      Spec
	members   *fleet.Snapshot
	planners  map[string]*memberPlanner
	suspended string
	// listed are where the bundles of a complete spec keep their records, and stateNamespaces the namespaces of those.
	listed          []store.Location
	stateNamespaces []string
}

func startLive(ctx context.Context, env *environment, spec Spec, mode liveMode) *Live {
	l := &Live{
		env:           env,
		mode:          mode,
		changed:       async.NewSignal(),
		rendered:      async.NewSignal(),
		mayHaveFailed: async.NewSignal(),
		bundles:       &desired.BundleSet{}, // SetSpec does nothing if ctx has ended
		members:       env.fleet.Snapshot(),
		planners:      map[string]*memberPlanner{},
	}
	l.ctx, l.cancel = context.WithCancel(ctx)
	l.published = async.NewLatest(l.buildPlan)
	l.SetSpec(spec)
	l.running.Go(l.followFleet)
	if mode == keepWatching {
		l.running.Go(func() { filewatch.Run(l.ctx, l.files, l.rendered, l.reloadChanged) })
		l.running.Go(l.retryRenders)
	}
	return l
}

// Close stops all planning and waits for it.
func (l *Live) Close() {
	l.update(l.cancel) // under the lock, so that nothing starts afterwards
	l.running.Wait()
	l.cache.Close()
}

// Plan returns the plan as it is now.
func (l *Live) Plan() *Plan { return l.published.Get() }

// Next blocks until there is a plan newer than revision.
func (l *Live) Next(ctx context.Context, revision uint64) (*Plan, error) {
	return l.published.Next(ctx, revision)
}

// Spec returns what it plans against now. That must not be changed.
func (l *Live) Spec() Spec {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.spec
}

// SetSpec plans against other settings from now on.
func (l *Live) SetSpec(spec Spec) {
	l.update(func() {
		bundles := &desired.BundleSet{PruneLeftMembers: spec.Leavers}
		for _, bundle := range spec.Bundles {
			bundles.Planned = append(bundles.Planned, l.startRenderer(bundle.internal()))
		}
		for _, bundle := range spec.Others {
			bundles.Others = append(bundles.Others, l.newRenderer(bundle.internal()))
		}
		l.bundles = bundles
		l.spec = spec
		l.listed = listedLocations(spec)
		l.stateNamespaces = namespacesOf(l.listed)
		l.suspended = ""
	})
}

// Suspend refuses approvals until the next SetSpec, because the settings that should hold cannot be read.
func (l *Live) Suspend(cause error) {
	l.update(func() { l.suspended = cause.Error() })
}

// Refresh reads every file and every live object again.
func (l *Live) Refresh() {
	l.cache.ForgetDownloads()
	l.reload(func(*desired.Renderer) bool { return true })
	l.update(func() {
		for _, planner := range l.planners {
			planner.refresh()
		}
	})
}

// Previewer returns one that shares the renders of the live plan, for its files as they are now.
// It is nil if the plan has no bundles.
func (l *Live) Previewer() Previewer {
	l.reloadChanged() // a save may not have been noticed yet
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.suspended != "" {
		return failingPreviewer(errors.New(l.suspended))
	}
	return previewerOf(l.bundles.Planned)
}

// Apply is Engine.Apply, except that a change which has left the plan since it was shown is stale.
func (l *Live) Apply(ctx context.Context, approval Approval) (*Run, error) {
	approval, err := approval.checked()
	if err != nil {
		return nil, err
	}
	if why := l.Plan().Suspended; why != "" {
		return nil, errors.New("approvals are suspended: " + why)
	}
	return startRun(ctx, l.env, approval.OnResult, func(run *Run) {
		rollOut(run, approval, l.findWithdrawn(run.ctx, approval.Changes))
		l.refreshAfter(approval.Changes)
	})
}

// findWithdrawn returns the operations of changes that the files, as they are now, are not known to ask for.
func (l *Live) findWithdrawn(ctx context.Context, changes []*Change) map[*diff.Operation]bool {
	l.reloadChanged() // a save may not have been noticed yet
	ctx, cancel := context.WithTimeout(ctx, replanWait)
	defer cancel()
	for {
		plan := l.Plan()
		withdrawn, replanning := withdrawnIn(plan, changes)
		if !replanning {
			return withdrawn
		}
		async.Sleep(ctx, 20*time.Millisecond) // each look groups the whole plan
		if _, err := l.Next(ctx, plan.Revision); err != nil || ctx.Err() != nil {
			return withdrawn
		}
	}
}

// withdrawnIn finds the operations of changes that a newer plan lacks. One whose member has yet to plan
// the newest files counts as withdrawn too, and makes replanning true.
func withdrawnIn(plan *Plan, changes []*Change) (withdrawn map[*diff.Operation]bool, replanning bool) {
	membersByID := map[string][]string{}
	for _, change := range slices.Concat(plan.Changes, plan.HandEdits) {
		membersByID[change.ID] = change.Members
	}
	withdrawn = map[*diff.Operation]bool{}
	for _, change := range changes {
		for i, op := range change.operations {
			member := change.Members[i]
			_, listed := slices.BinarySearch(membersByID[change.ID], member)
			undecided := plan.Members[member].Planning && op.result.Target.Source != plan.source
			withdrawn[op.Operation] = !listed || undecided
			replanning = replanning || undecided
		}
	}
	return withdrawn, replanning
}

// refreshAfter shows the effect of a run where no watch tells of it: on the members whose objects
// cannot be watched, and on what a delete takes along.
func (l *Live) refreshAfter(changes []*Change) {
	l.update(func() {
		for _, change := range changes {
			for _, op := range change.operations {
				isUnseen := op.result.Unwatched || op.Cascade != nil
				if planner := l.planners[op.member()]; planner != nil && isUnseen {
					planner.refresh()
				}
			}
		}
	})
}

// newRenderer reads no file until the bundle comes to matter.
func (l *Live) newRenderer(bundle *desired.Bundle) *desired.Renderer {
	return desired.NewRenderer(l.ctx, bundle, &l.cache, func() {
		l.rendered.Raise()
		l.mayHaveFailed.Raise()
	})
}

// startRenderer reads the files at once, so that their faults show even while no member is ready.
func (l *Live) startRenderer(bundle *desired.Bundle) *desired.Renderer {
	renderer := l.newRenderer(bundle)
	l.running.Go(func() {
		renderer.Base()
		l.publish()
	})
	return renderer
}

// renderers returns those of all known bundles.
func (l *Live) renderers() []*desired.Renderer {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.bundles.All()
}

// retryRenders runs helm or git again where it has failed, until the Live is closed. No file would tell when it can succeed.
func (l *Live) retryRenders() {
	for failures := 1; l.mayHaveFailed.Wait(l.ctx); failures++ {
		if !slices.ContainsFunc(l.renderers(), (*desired.Renderer).NeedsRetry) {
			failures = 0
			continue
		}
		if !async.Sleep(l.ctx, kube.Backoff(failures, firstRenderPause, maxRenderPause)) {
			return
		}
		for _, renderer := range l.renderers() {
			if changed := renderer.Retry(); changed {
				l.update(func() { l.bundles = new(*l.bundles) }) // a new set has every member planned again
			}
		}
	}
}

// files returns all that the renders have read.
func (l *Live) files() filewatch.Stamps {
	all := filewatch.Stamps{}
	for _, renderer := range l.renderers() {
		all.Merge(renderer.Files())
	}
	return all
}

func (l *Live) reloadChanged() {
	l.reload(func(renderer *desired.Renderer) bool { return renderer.Files().Changed() })
}

// reload replaces the renderers for which outdated is true.
func (l *Live) reload(outdated func(*desired.Renderer) bool) {
	renew := func(renderers []*desired.Renderer, replace func(*desired.Bundle) *desired.Renderer) []*desired.Renderer {
		renewed := slices.Clone(renderers)
		for i, renderer := range renderers {
			if outdated(renderer) {
				renewed[i] = replace(renderer.Bundle)
			}
		}
		return renewed
	}
	l.update(func() {
		next := *l.bundles
		next.Planned = renew(next.Planned, l.startRenderer)
		next.Others = renew(next.Others, l.newRenderer)
		if !slices.Equal(next.All(), l.bundles.All()) {
			l.bundles = &next
		}
	})
}

func (l *Live) followFleet() {
	var revision uint64
	for {
		snapshot, err := l.env.fleet.Next(l.ctx, revision)
		if err != nil {
			return
		}
		revision = snapshot.Revision
		l.update(func() { l.members = snapshot })
		async.Sleep(l.ctx, time.Duration(len(snapshot.Members))*pausePerMember)
	}
}

// update makes a change under the lock, and then gives each ready member a planner with the right inputs.
// It does nothing once the Live is closed.
func (l *Live) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return
	}
	change()
	if l.ctx.Err() != nil {
		return
	}
	needsPlanner := func(member *fleet.Member) bool {
		return member != nil && member.State == fleet.Ready && l.bundles.Concerns(member)
	}
	for name, planner := range l.planners {
		if member := l.members.Member(name); !needsPlanner(member) || member.Epoch != planner.epoch {
			planner.stop()
			delete(l.planners, name)
		}
	}
	for _, member := range l.members.Members {
		if !needsPlanner(member) {
			continue
		}
		if l.planners[member.Name] == nil {
			l.planners[member.Name] = startMemberPlanner(l.ctx, l.env, member, plannerOptions{
				watching:  l.mode == keepWatching,
				running:   &l.running,
				onPlanned: l.publish,
			})
		}
		l.planners[member.Name].setInputs(l.bundles, l.members, l.stateNamespaces)
	}
	l.publish()
}

// publish says that there is a new revision. The plan itself is built only when someone asks for it.
func (l *Live) publish() {
	l.published.Touch()
	l.changed.Raise()
}

// resultsOf returns what is known of a member now; call it under the lock. A member
// that is not ready has no results, whatever was planned for it before.
func (l *Live) resultsOf(member *fleet.Member) (results []*diff.Result, planning bool) {
	if planner := l.planners[member.Name]; planner != nil {
		return planner.latest()
	}
	return nil, member.State == fleet.Connecting && l.bundles.Concerns(member)
}

func (l *Live) buildPlan(revision uint64) *Plan {
	plan := l.collect(func(string) bool { return true })
	plan.Revision = revision
	return plan.finish(l.env.options.Allow)
}

// collect returns a plan of the chosen members that has yet to be finished.
func (l *Live) collect(chosen func(member string) bool) *Plan {
	l.mu.Lock()
	defer l.mu.Unlock()
	collected := newCollector(l.bundles, l.members, l.env.options.Allow)
	for _, member := range l.members.Members {
		if chosen(member.Name) && l.bundles.Concerns(member) {
			results, planning := l.resultsOf(member)
			collected.addMember(member, results, planning)
		}
	}
	plan := collected.complete(l.spec.Waves)
	noteContextNamespaces(plan, l.members)
	noteUnlistedBundles(plan, l.listed, l.planners)
	plan.healthRules = l.env.options.Registry
	noteMisspeltRules(plan)
	noteAbsentBundles(plan)
	plan.Suspended = l.suspended
	return plan
}

// awaitSettled builds only the last plan, since that is costly.
func (l *Live) awaitSettled(ctx context.Context) (*Plan, error) {
	for ctx.Err() == nil {
		if l.allMembersPlanned() {
			if plan := l.Plan(); plan.Settled {
				return plan, nil
			}
		}
		l.changed.Wait(ctx)
	}
	return nil, ctx.Err()
}

func (l *Live) allMembersPlanned() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.members.Complete && !slices.ContainsFunc(l.members.Members, func(member *fleet.Member) bool {
		_, planning := l.resultsOf(member)
		return planning
	})
}
