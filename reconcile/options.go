package reconcile

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/reconcile/history"
	"fleetdeck/reconcile/internal/apply"
	"fleetdeck/reconcile/internal/diff"
)

const defaultConcurrency = 64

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
	// MaxDeletes, if set, takes the place of each bundle's own.
	MaxDeletes *int
	// StateNamespaces say where each bundle keeps its records, by its name or, under "", for any other.
	// An undo of a run that the journal lacks uses no revision from elsewhere.
	StateNamespaces map[string]string
	// Journal records each run before it writes. Without one, no record is kept on this machine.
	// It grows until the caller trims it.
	Journal history.Journal
	// Registry judges the health of workloads, and of the kinds that it has rules for. The default has the built-in kinds.
	Registry *discovery.Registry
}

// Transition sees each object that exists before its update is planned, so that its
// effect is in the diff. It may change desired, which is a copy, or skip the
// update. An error blocks it. It must not change live, and is called from many
// goroutines, and again when a write meets a conflict.
type Transition func(member *fleet.Member, live, desired *unstructured.Unstructured) (skip bool, err error)

// environment is what all the plans and runs of one Engine share.
type environment struct {
	fleet *fleet.Fleet
	// options have their defaults filled in.
	options Options
	// planningSlots holds a token for each member that is being planned.
	planningSlots chan struct{}
}

func newEnvironment(members *fleet.Fleet, options Options) *environment {
	if options.Concurrency <= 0 {
		options.Concurrency = defaultConcurrency
	}
	options.Registry = cmp.Or(options.Registry, discovery.NewRegistry())
	return &environment{fleet: members, options: options, planningSlots: make(chan struct{}, options.Concurrency)}
}

func (e *environment) diffOptions() diff.Options {
	return diff.Options{
		Thorough:   e.options.Thorough,
		Transition: diff.Transition(e.options.Transition),
		MaxDeletes: e.options.MaxDeletes,

		RetiresReleases: e.options.Allow&AllowAdopt != 0,
		CheckDependency: e.dependencyCheck(nil),
	}
}

// dependencyCheck takes from savedRules, which may be nil, for the kinds that the engine has no health rule for.
func (e *environment) dependencyCheck(savedRules *discovery.Registry) diff.DependencyCheck {
	return apply.NewDependencyCheck(apply.Options{Fleet: e.fleet, Registry: e.options.Registry, PlannedRules: savedRules})
}

// eachCluster waits until the fleet has settled, and calls work for each ready cluster, under the first of its names.
func (e *environment) eachCluster(
	ctx context.Context, work func(member *fleet.Member, aliases []*fleet.Member),
) (*fleet.Snapshot, error) {
	snapshot, err := e.fleet.Settled(ctx)
	if err != nil {
		return nil, err
	}
	async.Each(snapshot.Members, e.options.Concurrency, func(member *fleet.Member) {
		if aliases := snapshot.Aliases(member); member.State == fleet.Ready && aliases[0] == member {
			work(member, aliases)
		}
	})
	return snapshot, ctx.Err()
}
