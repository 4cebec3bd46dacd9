package desired

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/filewatch"
	"fleetdeck/internal/base/variables"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/manifest"
)

// Renderer renders one bundle as its files were at one time; after a save, make a new one. It renders each reading
// and each variant once, when it is first asked for, and again only in Retry. Its methods are safe from many goroutines.
type Renderer struct {
	Bundle *Bundle

	ctx   context.Context
	cache *manifest.Cache
	files *fileLog

	base *memo[*Render]
	// renders has the readings and the variants, by the digest of their inputs.
	renders *memos[*Render]
	// charts are by the digest of their inputs too.
	charts *memos[*loadedChart]

	commits *commitLog
	// mixed is true once a member's render may have read other content than an earlier render did.
	mixed atomic.Bool
}

// NewRenderer reads no file yet. It calls onRendered whenever Files may have grown. Renderers may share a cache.
func NewRenderer(ctx context.Context, bundle *Bundle, cache *manifest.Cache, onRendered func()) *Renderer {
	r := &Renderer{
		Bundle:  bundle,
		ctx:     ctx,
		cache:   cache,
		files:   newFileLog(onRendered),
		renders: newMemos[*Render](onRendered),
		charts:  newMemos[*loadedChart](onRendered),
	}
	r.commits = &commitLog{source: bundle.Manifests, files: r.files}
	r.base = newMemo(r.renderBase, onRendered)
	return r
}

// Base renders what is the same for every member, and so finds what is wrong for all.
// It has no objects of a chart or of a member's own folder, and none that has a variable.
func (r *Renderer) Base() *Render { return r.base.get().value }

func (r *Renderer) renderBase() (*Render, error) {
	render := r.newDraft(inputs{Namespace: r.Bundle.Namespace}, nil).run(r.ctx, baseStages)
	return render, render.Err
}

func (r *Renderer) newDraft(given inputs, reading *Render) *draft {
	return &draft{bundle: r.Bundle, inputs: given, reading: reading, cache: r.cache, files: r.files}
}

// FinishedBase is Base without waiting. It returns nil until that render has finished.
func (r *Renderer) FinishedBase() *Render { return r.base.latest().value }

// NeedsRetry reports whether a render, or the loading of a chart, has failed for a cause that may pass.
func (r *Renderer) NeedsRetry() bool {
	return r.base.needsRetry() || r.charts.needsRetry() || r.renders.needsRetry()
}

// Retry does again, one at a time, what NeedsRetry has found. The renders that have succeeded stay as they are.
// It reports whether anything has ended otherwise than before, so that the targets have to be made anew.
func (r *Renderer) Retry() (changed bool) {
	chartsChanged := r.charts.retry()
	rendersChanged := r.renders.retry()
	baseChanged := r.base.retry()
	return chartsChanged || rendersChanged || baseChanged
}

// ForMember renders the bundle for a member and the other names of its cluster. charts are the member's.
// Members whose inputs are equal share one render, unless a chart looks something up or is not repeatable.
func (r *Renderer) ForMember(charts *Charts, member *fleet.Member, aliases []*fleet.Member) *Render {
	return r.asIfServed(charts, member, aliases, nil)
}

// asIfServed renders a chart as if a member served some API groups that are unknown, with every kind that the chart names.
func (r *Renderer) asIfServed(
	charts *Charts, member *fleet.Member, aliases []*fleet.Member, groups []schema.GroupVersion,
) *Render {
	if base := r.Base(); base.Err != nil {
		return base
	}
	chosen, err := choose(r.Bundle, aliases, r.files)
	switch {
	case err != nil:
		return &Render{Err: err}
	case chosen.absent:
		return &Render{Absent: true, Namespace: cmp.Or(chosen.namespace, "default")}
	case chosen.chart == nil:
		return r.renderFiles(chosen).on(aliases)
	}
	chart := &memberChart{renderer: r, charts: charts, chosen: chosen, member: member, aliases: aliases, unknownGroups: groups}
	return chart.render().on(aliases)
}

func (r *Renderer) renderFiles(chosen *choice) *Render {
	if !r.Bundle.choosesPaths(r.files) && slices.Equal(chosen.paths, r.Bundle.Manifests.Paths) {
		return r.sharedVariant(r.Base(), object.Digest{}, chosen)
	}
	given := inputs{Paths: chosen.paths, Namespace: r.Bundle.Namespace}
	id := object.DigestOf(given)
	return r.sharedVariant(r.renderOnce(id, readingStages, r.newDraft(given, nil)), id, chosen)
}

// sharedVariant takes a reading that is shared under an id.
func (r *Renderer) sharedVariant(reading *Render, readingID object.Digest, chosen *choice) *Render {
	if !needsVariant(reading, chosen) {
		return reading
	}
	given := r.variantInputs(reading.variables, chosen)
	return r.renderOnce(object.DigestOf(readingID, given), variantStages, r.newDraft(given, reading))
}

func needsVariant(reading *Render, chosen *choice) bool {
	hasNamespace := chosen.namespace == "" || chosen.namespace == reading.Namespace
	return reading.Err == nil && (!hasNamespace || len(reading.variables) > 0 || len(chosen.patches) > 0)
}

// variantInputs takes the variables that a reading uses.
func (r *Renderer) variantInputs(used []string, chosen *choice) inputs {
	if r.Bundle.Manifests.Substitute {
		used = slices.Concat(used, r.files.variablesIn(chosen.patches))
	}
	return inputs{Patches: chosen.patches, Namespace: chosen.namespace, Values: chosen.values.Only(used)}
}

// chartInputs are all that it takes to load a chart with its values.
func (r *Renderer) chartInputs(chosen *choice) inputs {
	var used []string
	for _, set := range chosen.sets {
		used = append(used, variables.NewTemplate(set, variables.Rules{}).Names()...)
	}
	if r.Bundle.Manifests.Substitute {
		used = append(used, r.files.variablesIn(chosen.chart.Values)...)
	}
	values := chosen.values.Only(used)
	return inputs{
		Paths:     r.Bundle.Manifests.Paths,
		Chart:     chosen.chart,
		Sets:      chosen.sets,
		Namespace: chosen.namespace,
		Values:    values,
		Untrusted: slices.Sorted(maps.Keys(values.Only(chosen.untrusted))),
	}
}

// loadChart reads a chart and its values once for all members with these inputs.
func (r *Renderer) loadChart(given inputs) (*loadedChart, error) {
	loaded := r.charts.get(object.DigestOf(given), func() (*loadedChart, error) {
		d := r.newDraft(given, nil)
		defer r.noteIfMixed(d)
		return newLoadedChart(r.ctx, d)
	})
	return loaded.value, loaded.err
}

func (r *Renderer) renderOnce(id object.Digest, stages []stage, d *draft) *Render {
	return r.renders.get(id, func() (*Render, error) {
		render := r.run(stages, d)
		return render, render.Err
	}).value
}

// run leaves the draft as it is, so that it can be run again.
func (r *Renderer) run(stages []stage, template *draft) *Render {
	d := new(*template)
	defer r.noteIfMixed(d)
	return d.run(r.ctx, stages)
}

func (r *Renderer) noteIfMixed(d *draft) {
	if r.files.anyChanged(d.read) {
		r.mixed.Store(true)
	}
}

// Files returns the files and folders that the renders so far have read or looked for, as they were then.
func (r *Renderer) Files() filewatch.Stamps { return r.files.all() }

// notedCommit asks git once, soon after the base render.
func (r *Renderer) notedCommit() string {
	r.Base()
	return r.commits.noted()
}

// commit returns the git commit that the renders come from, whatever has happened to the files since.
func (r *Renderer) commit() string {
	if noted := r.notedCommit(); r.mixed.Load() {
		return markDirty(noted)
	}
	return r.commits.ofAllFiles()
}

// CheckNotEmpty returns an error if the base render is sound and has no manifests, although it would have them all.
func (r *Renderer) CheckNotEmpty() error { return checkNotEmpty(r.Bundle, r.Base(), r.files) }

func checkNotEmpty(bundle *Bundle, base *Render, files *fileLog) error {
	if base.Err != nil || len(base.manifests.Objects) > 0 || bundle.Manifests.Chart != nil || bundle.choosesPaths(files) {
		return nil
	}
	message := noManifestsIn(slices.Concat(bundle.Manifests.Paths, bundle.Manifests.Kustomizations))
	if bundle.Name != "" {
		message += ". To delete all of bundle " + bundle.Name + ", pass --allow-empty"
	}
	return errors.New(message)
}

func noManifestsIn(paths []string) string {
	origin := "stdin"
	if len(paths) > 0 {
		origin = strings.Join(paths, ", ")
	}
	return origin + ": no manifests here; they are read from .yaml, .yml and .json files"
}
