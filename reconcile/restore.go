package reconcile

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/planfile"
	"fleetdeck/reconcile/manifest"
)

// SavedPlan is a file that Plan.Save wrote.
type SavedPlan struct {
	// Stdin is the manifests again, for a plan whose Secrets came from standard input.
	Stdin []byte
	// Bundles are the bundles of the current settings. The file holds neither a chart's Set nor an override's Vars, so a plan
	// whose Secrets depend on those needs the bundles to render them again.
	Bundles []Bundle

	file        planfile.File
	healthRules *discovery.Registry
}

// ReadPlan refuses a file that is damaged or newer than this release.
func ReadPlan(content []byte) (*SavedPlan, error) {
	file, err := planfile.Decode(content)
	if err != nil {
		return nil, err
	}
	healthRules, err := compileSavedRules(file.Health)
	if err != nil {
		return nil, err
	}
	return &SavedPlan{file: *file, healthRules: healthRules}, nil
}

// Members names those that the plan needs.
func (s *SavedPlan) Members() []string { return s.file.Members() }

// restorePlan plans the objects of a saved plan again, and marks as stale what differs from the file.
func restorePlan(ctx context.Context, env *environment, saved *SavedPlan) (*Plan, error) {
	snapshot, err := env.fleet.Settled(ctx)
	if err != nil {
		return nil, err
	}
	file := saved.file
	plan := newPlan()
	plan.Settled = true
	plan.fixedCommit = &file.Commit
	plan.healthRules = saved.healthRules
	maps.Copy(plan.failures, file.Failures)
	for _, unit := range file.Units {
		plan.unplanned[unit.Member] = append(plan.unplanned[unit.Member], unit.Unplanned...)
	}
	for _, problem := range file.Errors {
		plan.Errors = append(plan.Errors, Problem{Member: problem.Member, Message: "when the plan was made: " + problem.Message})
	}
	for _, wave := range file.Waves {
		settings := Wave{Name: wave.Name, Batch: wave.Batch, Percent: wave.Percent, Timeout: wave.Timeout, Soak: wave.Soak}
		plan.waves = append(plan.waves, assignedWave{Wave: settings, members: wave.Members})
	}
	reader := newPlanReader(saved)
	defer reader.cache.Close()
	options := env.diffOptions()
	options.CheckDependency = env.dependencyCheck(saved.healthRules)
	var mu sync.Mutex
	async.Each(saved.Members(), env.options.Concurrency, func(name string) {
		results := reader.planMember(ctx, snapshot, name, options)
		mu.Lock()
		defer mu.Unlock()
		plan.addResults(name, results, Standing{})
		for _, result := range results {
			plan.Bundles = distinct.Append(plan.Bundles, result.Target.Bundle.Name)
		}
	})
	if len(plan.Bundles) == 0 {
		plan.Bundles = []string{""}
	}
	return plan.finish(env.options.Allow | Consent(file.Allow)&^AllowProtected), ctx.Err()
}

// planReader turns the units of a saved plan into targets. Its methods are safe from many goroutines.
type planReader struct {
	*SavedPlan
	sealer *planfile.Sealer
	cache  manifest.Cache

	mu sync.Mutex
	// renderers read the Secrets again. Units with the same source share one.
	renderers map[object.Digest]*desired.Renderer
}

func newPlanReader(saved *SavedPlan) *planReader {
	return &planReader{
		SavedPlan: saved,
		sealer:    planfile.NewSealer(saved.file.Salt),
		renderers: map[object.Digest]*desired.Renderer{},
	}
}

func (r *planReader) planMember(ctx context.Context, snapshot *fleet.Snapshot, name string, options diff.Options) []*diff.Result {
	var units []*restoredUnit
	for _, saved := range r.file.Units {
		if saved.Member == name {
			unit := r.restoreUnit(ctx, r.emptyTarget(ctx, snapshot, saved), saved)
			units = append(units, unit)
		}
	}
	targets := make([]*desired.Target, len(units))
	for i, unit := range units {
		targets[i] = unit.target
	}
	desired.SharePrerequisites(targets)
	restoreDependencies(&r.file, targets)
	results := diff.Plan(ctx, targets, options)
	for i, unit := range units {
		if results[i].Err == nil {
			results[i].Err = unit.findLaterRuns(ctx, r.file.Created)
		}
		if results[i].Err == nil {
			results[i].Err = unit.checkBasis(ctx)
		}
		results[i] = unit.compareWith(results[i])
	}
	return results
}

// emptyTarget returns the target of a unit without its objects. It has an error unless the member is the one that was planned.
func (r *planReader) emptyTarget(ctx context.Context, snapshot *fleet.Snapshot, saved planfile.Unit) *desired.Target {
	// The file tells of other bundles only that they have given up the objects that were handed over.
	neighbours := &desired.Neighbours{Wanted: map[string]map[object.Key]bool{}}
	for _, op := range saved.Operations {
		neighbours.Wanted[op.HandedOverFrom] = nil
	}
	member := snapshot.Member(saved.Member)
	target := &desired.Target{
		Member:       member,
		Bundle:       &desired.Bundle{Name: saved.Bundle, StateNamespace: saved.StateNamespace},
		Neighbours:   func() *desired.Neighbours { return neighbours },
		Order:        saved.Order,
		MemberLeft:   saved.Left,
		WasProtected: saved.Protected,
		Names:        saved.Names,
		Basis:        saved.Basis,
		ChartState:   saved.Chart,
	}
	switch {
	case member == nil:
		target.Member = &fleet.Member{Name: saved.Member}
		target.Err = errors.New("is in the plan, but not among the clusters that were given")
	case member.State != fleet.Ready:
		target.Err = errors.New(member.Problem())
	case r.sealer.Identity(member.Identity) != saved.Identity:
		target.Err = errors.New("is refused: this name leads to another cluster than the one that was planned")
	case saved.Fingerprint != "" && r.sealer.Fingerprint(member.Fingerprint) != saved.Fingerprint:
		target.Err = errors.New("is refused: its address may lead to another cluster than the one that was planned; " +
			"plan and apply as the same user, or let both get namespace kube-system")
	default:
		target.Aliases = snapshot.Aliases(member)
		target.Charts = desired.NewCharts(ctx, member, nil)
	}
	return target
}

// restoreUnit fills a target from emptyTarget with the objects of the saved operations, except those that cannot be written.
func (r *planReader) restoreUnit(ctx context.Context, target *desired.Target, saved planfile.Unit) *restoredUnit {
	unit := &restoredUnit{saved: saved, target: target}
	for _, op := range saved.Operations {
		wanted := &desired.Object{Address: op.Parsed(), Removal: desired.Removal(op.Removal), Ignore: op.Ignore}
		wanted.Unowned = op.Unowned
		wanted.Hook = op.Hook
		wanted.AwaitsCRD = op.AwaitsCRD && target.Member.Catalog.Support(wanted.GroupVersionKind()) != discovery.Served
		if content := r.file.Manifest(op); content != nil {
			wanted.Manifest = desired.NewManifest(content)
		}
		unit.objects = append(unit.objects, wanted)
	}
	if target.Err != nil {
		return unit
	}
	unit.secretsErr = r.refillSecrets(ctx, unit)
	kinds := desired.NewKinds(target.Member.Catalog)
	for i, wanted := range unit.objects {
		if op := saved.Operations[i]; op.Release != nil {
			target.Bundle.Ignore = op.Release.Ignore
			if op.Action != object.Blocked && !isRenderedAgain(op.Release.Intent) {
				target.Err = restoreRecordedRelease(target, op.Release)
			}
			continue
		}
		// This follows the refill, since the seal is that of the objects in the scope that they were saved with.
		if saved.Operations[i].Action == object.Create {
			wanted = kinds.ResolveAgain(wanted)
			unit.objects[i] = wanted
		}
		if saved.Operations[i].Action != object.Blocked && !unit.lacksValues(saved.Operations[i], wanted) {
			target.Objects = append(target.Objects, wanted)
		}
	}
	return unit
}

// refillSecrets renders a unit's source again, and replaces the masked Secrets with the real ones if those match the seal. It
// does the same for a chart's release, and for objects with generated values.
func (r *planReader) refillSecrets(ctx context.Context, unit *restoredUnit) error {
	if unit.saved.Source == nil {
		return errors.New("the plan does not say where its Secrets come from")
	}
	renderer, err := r.rendererFor(ctx, unit.saved)
	if err != nil {
		return err
	}
	target := unit.target
	render := renderer.ForMember(target.Charts, target.Member, target.Aliases)
	if render.Err != nil {
		return r.explainUnreadable(unit.saved, render.Err)
	}
	rendered := render.Unmasked(target.Aliases)
	refilled := make([]*desired.Object, len(unit.objects))
	var release *desired.Release
	var digests []object.Digest
	for i, wanted := range unit.objects {
		wanted.Sensitive = render.Sensitive
		refilled[i] = wanted
		switch saved := unit.saved.Operations[i]; {
		case !needsRender(saved, wanted):
		case saved.Release == nil:
			refilled[i] = refill(wanted, rendered[wanted.Key])
			digests = append(digests, refilled[i].StableDigest())
		case render.Release != nil:
			release = render.ReleaseOn(target.Member.Catalog, target.Aliases)
			digests = append(digests, release.Digest)
		}
	}
	if r.sealer.Seal(target.Member.Identity, digests) == unit.saved.Seal {
		unit.objects = refilled
		target.Release = release
		return nil
	}
	if render.Release != nil {
		return errors.New("the chart or its values are not those that were planned")
	}
	return errors.New("the Secrets in the manifests are not those that were planned")
}

// refill returns a saved object with the content that a new render has for it.
func refill(saved *desired.Object, rendered desired.Unmasked) *desired.Object {
	content := rendered.Manifest
	if owners, owned := object.OwnerReferencesPath.Get(saved.Content); owned && content.Content != nil {
		content = desired.NewManifest(object.OwnerReferencesPath.With(content.Content, owners))
	}
	refilled := saved.WithManifest(content)
	refilled.Generated = rendered.Generated
	return refilled
}

// explainUnreadable says, in one line, why a unit's Secrets could not be read again.
func (r *planReader) explainUnreadable(saved planfile.Unit, err error) error {
	cause := strings.ReplaceAll(err.Error(), "\n", "; ")
	hasSettings := slices.ContainsFunc(r.Bundles, func(bundle Bundle) bool { return bundle.Name == saved.Bundle })
	if saved.Source.Substitute && !hasSettings {
		return errors.New("its values and variables are not in the plan; " +
			"apply it with the settings that it was made with: " + cause)
	}
	return errors.New("its values are not in the plan, and their source cannot be read: " + cause)
}

func (r *planReader) rendererFor(ctx context.Context, saved planfile.Unit) (*desired.Renderer, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := object.DigestOf(saved.Bundle, saved.StateNamespace, saved.Source)
	if r.renderers[id] == nil {
		bundle, err := savedSource{Source: saved.Source, folder: r.file.Folder}.bundle(saved.Bundle, r.Stdin, r.Bundles)
		if err != nil {
			return nil, err
		}
		bundle.StateNamespace = saved.StateNamespace
		r.renderers[id] = desired.NewRenderer(ctx, bundle, &r.cache, func() {})
	}
	return r.renderers[id], nil
}
