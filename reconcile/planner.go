package reconcile

import (
	"context"
	"slices"
	"sync"
	"time"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/observe"
	"fleetdeck/reconcile/internal/store"
	"fleetdeck/reconcile/internal/watch"
)

// pauseBetweenPlans lets a burst of events end before the next plan.
const pauseBetweenPlans = 100 * time.Millisecond

type plannerOptions struct {
	// watching follows the live objects, and tries again after a fault that may end by itself.
	watching bool
	// running is the group that all of the planner's goroutines join.
	running *async.Group
	// onPlanned is called when there are new results.
	onPlanned func()
}

// memberPlanner has a goroutine that keeps the results of one member up to date, for one connection to it.
type memberPlanner struct {
	plannerOptions
	env   *environment
	name  string
	epoch uint64
	stop  context.CancelFunc
	wake  async.Signal
	// differ belongs to the goroutine.
	differ *diff.Planner
	charts *desired.Charts

	mu sync.Mutex
	// inputs are made of snapshot, and of the names that the inventories of the last results have recorded.
	inputs   *desired.Inputs
	snapshot *fleet.Snapshot
	recorded []object.ClusterName
	// results are for plannedInputs, which lag behind inputs while the member is planning.
	results       []*diff.Result
	plannedInputs *desired.Inputs
	refreshAsked  bool
	// inventories follows stateNamespaces, once the goroutine has seen them.
	stateNamespaces []string
	inventories     *inventoryWatch
}

// startMemberPlanner plans nothing until setInputs.
func startMemberPlanner(ctx context.Context, env *environment, member *fleet.Member, options plannerOptions) *memberPlanner {
	p := &memberPlanner{plannerOptions: options, env: env, name: member.Name, epoch: member.Epoch, wake: async.NewSignal()}
	ctx, p.stop = context.WithCancel(ctx)
	var watcher *watch.Watcher
	var watching *observe.Watching
	if options.watching {
		watcher = watch.New(ctx, kube.Client{Transport: member}, p.wake, options.running)
		watching = &observe.Watching{Changed: p.wake, Running: options.running}
	}
	p.charts = desired.NewCharts(ctx, member, watching)
	p.differ = diff.NewPlanner(env.diffOptions(), watcher)
	options.running.Go(func() { p.run(ctx) })
	return p
}

// setInputs takes a snapshot in which the member is ready. stateNamespaces, which change only with
// the bundles, are where to look for the inventories of others.
func (p *memberPlanner) setInputs(bundles *desired.BundleSet, snapshot *fleet.Snapshot, stateNamespaces []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.snapshot = snapshot
	p.stateNamespaces = stateNamespaces
	p.renewInputs(bundles)
}

// renewInputs has the member planned again if its inputs have changed. Call it under the lock.
func (p *memberPlanner) renewInputs(bundles *desired.BundleSet) {
	cluster := desired.NewCluster(p.snapshot, p.snapshot.Member(p.name), p.recorded)
	inputs := &desired.Inputs{Bundles: bundles, Cluster: cluster, Charts: p.charts}
	if !inputs.Equal(p.inputs) {
		p.inputs = inputs
		p.wake.Raise()
	}
}

// refresh has every live object looked at again.
func (p *memberPlanner) refresh() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refreshAsked = true
	p.wake.Raise()
}

func (p *memberPlanner) latest() (results []*diff.Result, planning bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.results, p.plannedInputs != p.inputs || p.inputs.AwaitsAlias()
}

// heldBundles returns the locations of the inventories that the member is known to have in the state namespaces.
func (p *memberPlanner) heldBundles() []store.Location {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.inventories.locations()
}

// renewInventoryWatch returns a new watch if there are other state namespaces than before, or on a refresh, and otherwise nil.
func (p *memberPlanner) renewInventoryWatch(ctx context.Context, refreshing bool) *inventoryWatch {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inventories != nil {
		if !refreshing && slices.Equal(p.inventories.namespaces, p.stateNamespaces) {
			return nil
		}
		p.inventories.stop()
	}
	p.inventories = startInventoryWatch(ctx, p.inputs.Member, p.stateNamespaces, p.plannerOptions)
	return p.inventories
}

func (p *memberPlanner) run(ctx context.Context) {
	p.wake.Wait(ctx)
	failures := 0
	for ctx.Err() == nil {
		transient, dropped := p.planIfNeeded(ctx, failures > 0)
		if dropped {
			continue
		}
		async.Sleep(ctx, pauseBetweenPlans)
		if transient && p.watching {
			failures++
			p.wake.WaitAtMost(ctx, kube.Backoff(failures, time.Second, time.Minute))
		} else {
			failures = 0
			p.wake.Wait(ctx)
		}
	}
}

// planIfNeeded plans what has changed since the last time. It reports whether that met
// a fault that may end by itself, and whether its results were dropped, so that it has to be done again at once.
func (p *memberPlanner) planIfNeeded(ctx context.Context, retrying bool) (transient, dropped bool) {
	p.mu.Lock()
	inputs := p.inputs
	sameInputs := p.inputs == p.plannedInputs
	refreshing := p.refreshAsked
	p.refreshAsked = false
	p.mu.Unlock()

	if refreshing {
		p.differ.ForgetAll()
	}
	objectsChanged := p.differ.ForgetChanged()
	if readingsChanged := p.charts.Refresh(refreshing); readingsChanged {
		sameInputs = false
	}
	if sameInputs && !objectsChanged && !refreshing && !retrying {
		return false, false
	}
	targets := inputs.Targets()
	if !sameInputs {
		p.running.Go(func() { noteCommits(targets) })
	}
	select {
	case p.env.planningSlots <- struct{}{}:
		defer func() { <-p.env.planningSlots }()
	case <-ctx.Done():
		return false, false
	}
	started := p.renewInventoryWatch(ctx, refreshing)
	results := p.differ.Plan(ctx, targets, sameInputs)
	p.charts.ForgetUnused()
	if started != nil && !p.watching {
		started.awaitLists(ctx)
	}
	if ctx.Err() != nil {
		return false, false
	}

	if kept := p.setResults(inputs, results); !kept {
		return false, true
	}
	p.onPlanned()
	isTransient := func(result *diff.Result) bool { return result.Transient }
	return p.charts.HasTransientFault() || slices.ContainsFunc(results, isTransient), false
}

// setResults drops results whose inventories tell of names that their inputs did not take into account.
func (p *memberPlanner) setResults(inputs *desired.Inputs, results []*diff.Result) (kept bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.inputs
	p.recorded = diff.RecordedNames(results)
	p.renewInputs(p.inputs.Bundles)
	if p.inputs != before {
		return false
	}
	p.plannedInputs = inputs
	p.results = results
	return true
}

// noteCommits runs beside the planning, so that a later checkout cannot lend its commit to what was rendered before.
func noteCommits(targets []*desired.Target) {
	for _, target := range targets {
		target.NoteCommit()
	}
}
