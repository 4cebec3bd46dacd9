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

	"fleetdeck/discovery"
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
	// namedKinds searches each chart once, when an API group is first unknown.
	namedKinds *memos[map[string]bool]

	commits *commitLog
	// mixed is true once a member's render may have read other content than an earlier render did.
	mixed atomic.Bool
}

// NewRenderer reads no file yet. It calls onRendered whenever Files may have grown. Renderers may share a cache.
func NewRenderer(ctx context.Context, bundle *Bundle, cache *manifest.Cache, onRendered func()) *Renderer {
	r := &Renderer{
		Bundle:     bundle,
		ctx:        ctx,
		cache:      cache,
		files:      newFileLog(onRendered),
		renders:    newMemos[*Render](onRendered),
		namedKinds: newMemos[map[string]bool](onRendered),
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

// NeedsRetry reports whether a render, or the search of a chart, has failed for a cause that may pass.
func (r *Renderer) NeedsRetry() bool {
	return r.base.needsRetry() || r.namedKinds.needsRetry() || r.renders.needsRetry()
}

// Retry does again, one at a time, what NeedsRetry has found. The renders that have succeeded stay as they are.
// It reports whether anything has ended otherwise than before, so that the targets have to be made anew.
func (r *Renderer) Retry() (changed bool) {
	kindsChanged := r.namedKinds.retry()
	rendersChanged := r.renders.retry()
	baseChanged := r.base.retry()
	return kindsChanged || rendersChanged || baseChanged
}

// ForMember renders the bundle for a member and the other names of its cluster.
// Members whose inputs are equal share one render.
func (r *Renderer) ForMember(member *fleet.Member, aliases []*fleet.Member) *Render {
	if base := r.Base(); base.Err != nil {
		return base
	}
	chosen, err := choose(r.Bundle, aliases, r.files)
	if err != nil {
		return &Render{Err: err}
	}
	return r.renderChoice(chosen, member, nil).on(aliases)
}

// asIfServed renders a chart as if a member served some API groups that are unknown, with every kind that the chart names.
// Call it only if ForMember has succeeded.
func (r *Renderer) asIfServed(member *fleet.Member, aliases []*fleet.Member, groups []schema.GroupVersion) *Render {
	chosen, _ := choose(r.Bundle, aliases, r.files)
	if chosen.absent {
		return r.renderChoice(chosen, member, nil)
	}
	if slices.ContainsFunc(groups, func(group schema.GroupVersion) bool { return group.Group == "*" }) {
		return &Render{Err: errors.New("the list of API groups cannot be read")}
	}
	kinds := r.namedKinds.get(object.DigestOf(chosen.chart), func() (map[string]bool, error) {
		return kindsNamedIn(r.ctx, chosen.chart)
	})
	if kinds.err != nil {
		return &Render{Err: kinds.err}
	}
	var assumed []string
	for _, group := range groups {
		assumed = append(assumed, group.String())
		for _, kind := range slices.Sorted(maps.Keys(kinds.value)) {
			assumed = append(assumed, discovery.Name(group.WithKind(kind)))
		}
	}
	return r.renderChoice(chosen, member, assumed).on(aliases)
}

// renderChoice takes the APIs that a chart is to assume beside the member's.
func (r *Renderer) renderChoice(chosen *choice, member *fleet.Member, assumed []string) *Render {
	if chosen.absent {
		return &Render{Absent: true, Namespace: cmp.Or(chosen.namespace, "default")}
	}
	reading := r.Base()
	var readingID object.Digest
	isBase := chosen.chart == nil && !r.Bundle.choosesPaths(r.files) && slices.Equal(chosen.paths, r.Bundle.Manifests.Paths)
	if !isBase {
		given := r.readingInputs(chosen, member)
		given.APIVersions = append(given.APIVersions, assumed...)
		readingID = object.DigestOf(given)
		reading = r.renderOnce(readingID, readingStages, given, nil)
	}
	hasNamespace := chosen.namespace == "" || chosen.namespace == reading.Namespace
	if reading.Err != nil || hasNamespace && len(reading.variables) == 0 && len(chosen.patches) == 0 {
		return reading
	}
	used := reading.variables
	if r.Bundle.Manifests.Substitute {
		used = slices.Concat(used, r.files.variablesIn(chosen.patches))
	}
	given := inputs{Reading: readingID, Patches: chosen.patches, Namespace: chosen.namespace, Values: chosen.values.Only(used)}
	return r.renderOnce(object.DigestOf(given), variantStages, given, reading)
}

func (r *Renderer) readingInputs(chosen *choice, member *fleet.Member) inputs {
	if chosen.chart == nil {
		return inputs{Paths: chosen.paths, Namespace: r.Bundle.Namespace} // only a chart reads the namespace
	}
	var used []string
	for _, set := range chosen.sets {
		used = append(used, variables.NewTemplate(set, variables.Rules{}).Names()...)
	}
	if r.Bundle.Manifests.Substitute {
		used = append(used, r.files.variablesIn(chosen.chart.Values)...)
	}
	values := chosen.values.Only(used)
	return inputs{
		Paths:       r.Bundle.Manifests.Paths,
		Chart:       chosen.chart,
		Sets:        chosen.sets,
		Namespace:   chosen.namespace,
		Values:      values,
		Untrusted:   slices.Sorted(maps.Keys(values.Only(chosen.untrusted))),
		KubeVersion: member.Version,
		APIVersions: apiVersions(member.Catalog),
	}
}

// apiVersions lists what a member serves, as a chart's Capabilities has it.
func apiVersions(catalog *discovery.Catalog) []string {
	var names []string
	for _, kind := range catalog.Kinds() {
		names = append(names, kind.GroupVersion().String(), discovery.Name(kind.GroupVersionKind))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (r *Renderer) renderOnce(id object.Digest, stages []stage, given inputs, reading *Render) *Render {
	return r.renders.get(id, func() (*Render, error) {
		d := r.newDraft(given, reading)
		render := d.run(r.ctx, stages)
		if r.files.anyChanged(d.read) {
			r.mixed.Store(true)
		}
		return render, render.Err
	}).value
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
