// Package reconcile plans how members differ from the manifests, and writes what is approved.
//
// Every rule about what may be written lives here. A front end shows a Plan,
// hands an Approval to Engine.Apply, and follows the Run.
package reconcile

import (
	"cmp"
	"context"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/reconcile/history"
)

// fieldManager is the one name under which fleetdeck owns fields.
const fieldManager = "fleetdeck"

// Options hold for all that an Engine does.
type Options struct {
	// ReadOnly refuses every run. Planning sends dry-runs only.
	ReadOnly bool
	// Concurrency is how many members are planned, or written to, at once. The default is 64.
	Concurrency int
	// Allow is the consent that is given in advance. A change that needs more is blocked in a plan.
	Allow      Consent
	Transition Transition
	// Thorough sends a dry-run for every object, also where the inventory shows that it has not changed.
	Thorough bool
	// Journal records each run before it writes. Without one, no record is kept on this machine.
	Journal history.Journal
	// Registry judges the health of workloads. The default has the built-in kinds.
	Registry *discovery.Registry
}

// Engine plans and applies on one fleet. Its methods are safe from many goroutines.
type Engine struct {
	fleet    *fleet.Fleet
	options  Options
	planning chan struct{}
}

// New returns an engine for a fleet.
func New(members *fleet.Fleet, options Options) *Engine {
	options.Concurrency = cmp.Or(max(options.Concurrency, 0), 64)
	options.Registry = cmp.Or(options.Registry, discovery.NewRegistry())
	return &Engine{fleet: members, options: options, planning: make(chan struct{}, options.Concurrency)}
}

// ReadOnly reports whether the engine refuses every run.
func (e *Engine) ReadOnly() bool { return e.options.ReadOnly }

// Plan waits until every member has been planned or has failed. The faults of
// members and bundles are in the plan; the error is that of ctx.
func (e *Engine) Plan(ctx context.Context, spec Spec) (*Plan, error) {
	live := e.start(ctx, spec, false)
	defer live.Close()
	for {
		// Grouping is costly, so only the last plan is built.
		if live.settled() {
			if plan := live.Plan(); plan.Settled {
				return plan, nil
			}
		}
		if !live.progress.Wait(ctx) {
			return nil, ctx.Err()
		}
	}
}

// objectsAtOnce matches the requests that a member has in flight.
const objectsAtOnce = 32
