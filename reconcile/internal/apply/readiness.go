package apply

import (
	"context"
	"fmt"
	"slices"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// notApplied is the reason of an object that a dependency lacks on the member.
const notApplied = "does not exist yet"

// readiness follows whether one bundle is applied and healthy on one member, for the bundles that depend on it.
type readiness struct {
	check   *HealthCheck
	verdict Verdict
	// isFresh is true if the run has written the bundle, or has seen it unhealthy. Its controllers may still be starting.
	isFresh bool
}

// newReadiness takes the bundle's writes in this run, which have ended. dependency is nil if only those count.
func newReadiness(
	ctx context.Context, options Options, member *fleet.Member, dependency *desired.Dependency, writes []*Task,
) *readiness {
	r := &readiness{verdict: Verdict{Health: discovery.Progressing}, isFresh: len(writes) > 0}
	r.check = NewHealthCheck(options.Fleet, member, options.Registry, nil)
	r.check.PlannedRules = options.PlannedRules
	written := map[object.Key]bool{}
	for _, task := range writes {
		if task.isNotDone() {
			r.fail(fmt.Sprintf("the change of %s did not go through", task.Shown().Key))
			return r
		}
		written[task.Shown().Key] = true
		if isObject(task) {
			r.check.Add(task.Watched())
		}
	}
	if dependency != nil {
		r.watchUnwritten(ctx, dependency, written)
	}
	r.check.AddRollouts(ctx, member.Catalog)
	return r
}

func (r *readiness) fail(reason string) {
	r.verdict = Verdict{Health: discovery.Failed, Reason: reason}
}

// watchUnwritten adds the objects that the run has no change for.
func (r *readiness) watchUnwritten(ctx context.Context, dependency *desired.Dependency, written map[object.Key]bool) {
	if dependency.Err != nil {
		r.fail("its manifests cannot be rendered: " + dependency.Err.Error())
		return
	}
	unwritten := slices.DeleteFunc(slices.Clone(dependency.Objects), func(wanted *desired.Object) bool {
		return written[wanted.Key]
	})
	// Only the inventory tells of a Job that has run and cleaned up after itself.
	recorded := &diff.Result{}
	if slices.ContainsFunc(unwritten, func(wanted *desired.Object) bool { return wanted.GroupKind() == object.JobKind }) {
		var err error
		recorded.Inventory, err = store.ReadInventory(ctx, r.check.client, diff.LocationOf(dependency.Bundle))
		if err != nil {
			r.fail(err.Error())
			return
		}
	}
	for _, wanted := range unwritten {
		if wanted.Resource.Resource == "" { // its kind is not served
			r.fail(wanted.String() + ": " + notApplied)
			return
		}
		r.check.Add(Watched{Object: wanted, Planned: recorded, mayBeUnapplied: true})
	}
}

func (r *readiness) isDecided() bool { return r.isReady() || r.verdict.Health == discovery.Failed }

func (r *readiness) isReady() bool { return r.verdict.Health == discovery.Healthy }

// poll renews the verdict, unless the bundle has been found ready or failed.
func (r *readiness) poll(ctx context.Context) {
	if !r.isDecided() {
		r.verdict = r.check.Poll(ctx)
		r.isFresh = r.isFresh || !r.isReady()
	}
}

// NewDependencyCheck returns a check that looks once. It needs only the Fleet and the health rules of options.
func NewDependencyCheck(options Options) diff.DependencyCheck {
	return func(ctx context.Context, target *desired.Target, dependency *desired.Dependency) string {
		ctx, cancel := context.WithCancel(ctx) // it ends the watches of Jobs
		defer cancel()
		state := newReadiness(ctx, options, target.Member, dependency, nil)
		state.poll(ctx)
		if state.isReady() {
			return ""
		}
		return state.verdict.Reason
	}
}
