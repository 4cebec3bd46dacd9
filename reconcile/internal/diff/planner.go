// Package diff compares targets with the live objects of a member. It sends reads and dry-runs, and never writes.
//
// Plan takes a desired.Target and returns a Result, with an Operation for each object that has
// to change. The rules about pruning, ownership and consent are applied on the way.
package diff

import (
	"context"
	"maps"
	"slices"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/observe"
	"fleetdeck/reconcile/internal/store"
	"fleetdeck/reconcile/internal/watch"
)

// Options hold for all objects.
type Options struct {
	// Thorough sends a dry-run for every object, also where the inventory shows that it has not changed.
	Thorough bool
	// Transition may be nil.
	Transition Transition
	// MaxDeletes, if set, takes the place of each bundle's own limit.
	MaxDeletes *int
	// RetiresReleases offers to delete the records of a release that a chart without one has met, also after its adoption.
	RetiresReleases bool
	// CheckDependency is needed only for targets that have dependencies.
	CheckDependency DependencyCheck

	// survey is shared by the targets of one plan.
	survey *Survey
}

// Result is how one member differs from one target. It is not changed once it is returned.
type Result struct {
	Target *desired.Target
	// Objects are the target's with their owner references, followed by those to prune.
	Objects []*desired.Object
	// Inventory is the one that was planned against. It is nil for a bundle without a name.
	Inventory *store.Inventory
	// Release is the target's, or else one that the bundle has to give up. It may be nil.
	Release    *desired.Release
	Operations []*Operation
	// HandEdits would each remove fields that a person added. They are offered, and are not pending.
	HandEdits []*Operation
	// Kept are the objects that should not exist, and that a rule spares.
	Kept []Kept
	// ObsoleteEntries are those of the inventory that stand for nothing of the bundle's any more.
	ObsoleteEntries []object.Key
	// RenewedEntries are for a run to record, so that later plans need not read those objects.
	RenewedEntries []RenewedEntry
	Notices        []string
	// Sweep says how much the operations delete, if that is all or most of what the bundle holds.
	Sweep string
	// Unwatched is true if some of the objects may change unseen.
	Unwatched bool
	// Transient is true if planning met a fault that may end by itself.
	Transient bool
	// Err says why there are no operations.
	Err error

	// alsoRemoved are the objects that should not exist, of all the targets that were planned together.
	alsoRemoved removals
}

// InSync picks, from some objects, those that should exist and need no operation.
func (r *Result) InSync(among map[object.Key]bool) []*desired.Object {
	if r.Err != nil {
		return nil
	}
	pending := map[object.Key]bool{}
	for _, op := range r.Operations {
		pending[op.Key] = true
	}
	var inSync []*desired.Object
	for _, wanted := range r.Objects {
		if among[wanted.Key] && !pending[wanted.Key] && wanted.Removal == "" && !wanted.Unowned {
			inSync = append(inSync, wanted)
		}
	}
	return inSync
}

// Basis returns what has been read of the member, and must still hold when the operations are written.
func (r *Result) Basis() []observe.Reading {
	if r.Release == nil {
		return r.Target.Basis
	}
	return distinct.Append(slices.Clip(r.Target.Basis), r.Release.History.Reading)
}

// ReleaseOperation returns the operation that stands for the Helm release, or nil.
func (r *Result) ReleaseOperation() *Operation {
	for _, op := range r.Operations {
		if op.Release != nil {
			return op
		}
	}
	return nil
}

// HasWrites reports whether any operation is other than a removal.
func (r *Result) HasWrites() bool { return slices.ContainsFunc(r.Operations, (*Operation).IsWrite) }

// Kept is an object that is not pruned.
type Kept struct {
	object.Key
	// Reason goes on from "it".
	Reason string
	// isHandedOver is true if another bundle has taken it.
	isHandedOver bool
}

// RenewedEntry has the present version of an unchanged object, for which the inventory has an older one or none.
type RenewedEntry struct {
	Key   object.Key
	Entry *store.Entry
}

// LocationOf returns where a named bundle keeps its records.
func LocationOf(bundle *desired.Bundle) store.Location {
	return store.Location{Bundle: bundle.Name, Namespace: bundle.RecordNamespace()}
}

// Plan compares one member with its targets once, and returns a result for each.
func Plan(ctx context.Context, targets []*desired.Target, options Options) []*Result {
	return NewPlanner(options, nil).Plan(ctx, targets, false)
}

// Planner plans one member again and again, and reads only what has changed in between. Its methods are for one goroutine.
type Planner struct {
	options Options
	watcher *watch.Watcher
	// caches are by the name of the bundle.
	caches     map[string]*cache
	survey     *Survey
	hasPlanned bool
}

// NewPlanner takes a watcher on the member, or nil for a plan that is made once.
func NewPlanner(options Options, watcher *watch.Watcher) *Planner {
	return &Planner{options: options, watcher: watcher}
}

// ForgetAll has the next plan look at every object again.
func (p *Planner) ForgetAll() {
	p.caches = nil
	p.survey = nil
}

// ForgetChanged has the next plan read what the watcher has reported. It returns false if that plan would be like the last.
func (p *Planner) ForgetChanged() bool {
	if p.watcher == nil {
		return false
	}
	changes := p.watcher.TakeChanges()
	changed := changes.Unidentified
	for cached := range maps.Values(p.caches) {
		if cached.forget(changes) {
			changed = true
		}
	}
	return changed
}

// Plan returns a result for each target. sameInputs says that the targets come from the same inputs as those of the last call.
func (p *Planner) Plan(ctx context.Context, targets []*desired.Target, sameInputs bool) []*Result {
	results := make([]*Result, len(targets))
	var jobs []*targetJob
	var listed *listing
	for i, target := range targets {
		results[i] = &Result{Target: target, Objects: target.Objects, Release: target.Release, Err: target.Err}
		if target.Err == nil && target.Through == "" {
			if listed == nil {
				listed = newListing(kube.Client{Transport: target.Member}, p.options)
			}
			job := newTargetJob(results[i], p.optionsFor(target), p.caches[target.Bundle.Name], listed)
			job.watched = p.watcher != nil
			job.sameInputs = sameInputs
			jobs = append(jobs, job)
		}
	}

	// Whatever is read is watched first. Only the inventories tell all the objects that there are to watch,
	// but the first plan starts on those of the manifests at once.
	if p.watcher != nil && !p.hasPlanned {
		p.watcher.Add(allOfInterest(jobs))
	} else if p.watcher != nil {
		p.watcher.Add(recordsOfInterest(jobs))
	}
	// Where nothing has to be watched, and nothing is cached, the lists need not wait for the inventories.
	listsAtOnce := p.watcher == nil && len(p.caches) == 0 && len(jobs) > 0
	var lists async.Group
	if listsAtOnce {
		objects := allToList(jobs, func(job *targetJob) []*desired.Object { return job.target.Objects })
		lists.Go(func() { listed.listWithoutInventories(ctx, objects) })
	}
	runPhase(ctx, jobs, (*targetJob).findObjects)
	lists.Wait()
	shareRemovals(jobs)
	var notices []string
	if p.watcher != nil {
		notices = p.watcher.Replace(allOfInterest(jobs))
	}
	settleWithoutBodies(ctx, jobs, listed, listsAtOnce)
	runPhase(ctx, jobs, (*targetJob).compareObjects)

	p.hasPlanned = true
	p.caches = map[string]*cache{}
	for _, job := range jobs {
		job.result.Notices = append(job.result.Notices, notices...)
		job.result.Unwatched = len(notices) > 0
		if job.result.Err != nil {
			job.result.Transient = true
		} else {
			p.caches[job.target.Bundle.Name] = job.cache
			limitDeletes(job.result, p.options)
		}
		if job.result.Transient {
			p.survey = nil
		}
	}
	completeDependents(ctx, results, p.options.CheckDependency)
	blockTakersOfBlocked(results)
	runPhase(ctx, jobs, (*targetJob).planChart)
	for _, result := range results {
		result.Sweep = findSweep(result)
		warnOfDependents(result)
	}
	return results
}

// optionsFor adds the survey of the member, which is kept for a while since it takes a request for each kind.
func (p *Planner) optionsFor(target *desired.Target) Options {
	if !p.survey.isUsableFor(target.Member.Catalog) {
		p.survey = NewSurvey(kube.Client{Transport: target.Member}, target.Member.Catalog)
	}
	options := p.options
	options.survey = p.survey
	return options
}

// runPhase runs one phase of each job that has not failed, all at once.
func runPhase(ctx context.Context, jobs []*targetJob, phase func(*targetJob, context.Context) error) {
	async.Each(jobs, len(jobs), func(job *targetJob) {
		if job.result.Err == nil {
			job.result.Err = phase(job, ctx)
		}
	})
}

// settleWithoutBodies uses the cache and the metadata of the objects, and lists the bodies of the rest where they are many.
func settleWithoutBodies(ctx context.Context, jobs []*targetJob, listed *listing, isListed bool) {
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(job *targetJob) bool { return job.result.Err != nil })
	for _, job := range jobs {
		job.useCache()
	}
	objects := allToList(jobs, (*targetJob).uncomparedObjects)
	if len(objects) == 0 {
		return
	}
	isWorthListing := len(objects) >= minObjectsToList || totalSize(objects) >= largeBodySize
	if !isListed && isWorthListing {
		listed.listByInventories(ctx, objects)
	}
	for _, job := range jobs {
		job.useMetadata()
	}
	listed.listBodies(ctx, allToList(jobs, (*targetJob).uncomparedObjects))
}

func allToList(jobs []*targetJob, objectsOf func(*targetJob) []*desired.Object) []sought {
	var all []sought
	for _, job := range jobs {
		all = append(all, job.toList(objectsOf(job))...)
	}
	return all
}

// recordsOfInterest is what findObjects reads: inventories, owners, and what pruneSelector matches.
func recordsOfInterest(jobs []*targetJob) watch.Interest {
	var interest watch.Interest
	for _, job := range jobs {
		target := job.target
		interest.Searches = append(interest.Searches, pruneSearches(target, job.result.Objects)...)
		if target.Bundle.Name != "" {
			interest.Records = append(interest.Records, LocationOf(target.Bundle).Inventory())
		}
		if target.Bundle.Owner == nil || target.MemberLeft {
			continue
		}
		if search, obstacle := ownerSearch(target); obstacle == "" {
			interest.Searches = append(interest.Searches, search)
		}
	}
	return interest
}

// allOfInterest adds what compareObjects reads.
func allOfInterest(jobs []*targetJob) watch.Interest {
	interest := recordsOfInterest(jobs)
	for _, job := range jobs {
		for _, wanted := range job.result.Objects {
			if wanted.IsServed() {
				interest.Objects = append(interest.Objects, wanted.Address)
			}
		}
	}
	return interest
}
