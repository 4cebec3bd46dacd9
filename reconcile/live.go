package reconcile

import (
	"context"
	"slices"
	"sync"
	"time"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/filewatch"
)

// Live is a plan that follows files, members and live objects. Its methods are safe from many goroutines.
type Live struct {
	engine    *Engine
	watching  bool
	ctx       context.Context
	cancel    context.CancelFunc
	running   async.Group
	published *async.Latest[*Plan]
	progress  async.Signal
	filesRead async.Signal

	mu        sync.Mutex
	spec      *loaded
	members   *fleet.Snapshot
	planners  map[string]*planner
	suspended string
}

// loaded is a Spec with a renderer for each bundle. It is replaced, never changed.
type loaded struct {
	Spec
	renderers []*renderer // those of Bundles, then those of Others
}

func (s *loaded) planned() []*renderer { return s.renderers[:len(s.Bundles)] }

func (s *loaded) followsLeavers(bundle *Bundle) bool { return s.Leavers && bundle.Name != "" }

// concerns reports whether any bundle has to be planned on a member.
func (s *loaded) concerns(member *fleet.Member) bool {
	return slices.ContainsFunc(s.planned(), func(r *renderer) bool { return r.bundle.Target.Matches(member) || s.followsLeavers(r.bundle) })
}

// Watch starts a live plan. It does not wait for any file or member.
func (e *Engine) Watch(ctx context.Context, spec Spec) *Live { return e.start(ctx, spec, true) }

func (e *Engine) start(ctx context.Context, spec Spec, watching bool) *Live {
	l := &Live{
		engine: e, watching: watching, progress: async.NewSignal(), filesRead: async.NewSignal(),
		members: e.fleet.Snapshot(), planners: map[string]*planner{},
	}
	l.ctx, l.cancel = context.WithCancel(ctx)
	l.published = async.NewLatest(l.assemble)
	l.SetSpec(spec)
	l.running.Go(l.followFleet)
	if watching {
		l.running.Go(func() { filewatch.Run(l.ctx, l.files, l.filesRead, func() { l.reload(false) }) })
	}
	return l
}

// Close stops all planning and waits for it.
func (l *Live) Close() {
	l.update(l.cancel)
	l.running.Wait()
}

// Plan returns the plan as it is now.
func (l *Live) Plan() *Plan { return l.published.Get() }

// Next blocks until there is a plan newer than revision.
func (l *Live) Next(ctx context.Context, revision uint64) (*Plan, error) {
	return l.published.Next(ctx, revision)
}

// SetSpec plans against other settings from now on.
func (l *Live) SetSpec(spec Spec) {
	l.update(func() {
		l.spec, l.suspended = &loaded{Spec: spec}, ""
		for i, bundle := range slices.Concat(spec.Bundles, spec.Others) {
			l.spec.renderers = append(l.spec.renderers, l.startRenderer(bundle, i < len(spec.Bundles)))
		}
	})
}

// Suspend refuses approvals until the next SetSpec, because the settings that should hold cannot be read.
func (l *Live) Suspend(cause error) {
	l.update(func() { l.suspended = cause.Error() })
}

// Refresh reads every file and every live object again.
func (l *Live) Refresh() {
	l.reload(true)
	l.update(func() {
		for _, p := range l.planners {
			p.distrustAll()
		}
	})
}

// startRenderer reads a bundle that is not planned only if it comes to matter.
func (l *Live) startRenderer(bundle Bundle, planned bool) *renderer {
	r := newRenderer(l.ctx, bundle, l.filesRead.Raise)
	if planned {
		l.running.Go(func() {
			r.base()
			l.touch()
		})
	}
	return r
}

func (l *Live) files() filewatch.Stamps {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := filewatch.Stamps{}
	for _, r := range l.spec.renderers {
		all.Merge(r.files())
	}
	return all
}

func (l *Live) reload(all bool) {
	l.update(func() {
		next := &loaded{Spec: l.spec.Spec, renderers: slices.Clone(l.spec.renderers)}
		for i, r := range next.renderers {
			if all || r.files().Changed() {
				next.renderers[i] = l.startRenderer(*r.bundle, i < len(next.Bundles))
			}
		}
		if !slices.Equal(next.renderers, l.spec.renderers) {
			l.spec = next
		}
	})
}

func (l *Live) touch() {
	l.published.Touch()
	l.progress.Raise()
}

func (l *Live) followFleet() {
	for revision := uint64(0); ; {
		snapshot, err := l.engine.fleet.Next(l.ctx, revision)
		if err != nil {
			return
		}
		revision = snapshot.Revision
		l.update(func() { l.members = snapshot })
		async.Sleep(l.ctx, time.Duration(len(snapshot.Members))*50*time.Microsecond) // each pass visits every member
	}
}

// update makes a change, and then gives each ready member a planner with the right inputs.
func (l *Live) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return
	}
	if change(); l.ctx.Err() != nil {
		return
	}
	for name, p := range l.planners {
		if member := l.members.Member(name); member == nil || member.State != fleet.Ready || member.Epoch != p.epoch || !l.spec.concerns(member) {
			p.stop()
			delete(l.planners, name)
		}
	}
	for _, member := range l.members.Members {
		if member.State != fleet.Ready || !l.spec.concerns(member) {
			continue
		}
		if l.planners[member.Name] == nil {
			l.planners[member.Name] = l.startPlanner(member)
		}
		l.planners[member.Name].give(&inputs{spec: l.spec, member: member, aliases: l.members.Aliases(member)})
	}
	l.touch()
}
