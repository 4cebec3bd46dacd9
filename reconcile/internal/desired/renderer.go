package desired

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/base/filewatch"
	"fleetdeck/reconcile/internal/object"
)

// Renderer renders one bundle as its files were at one time; after a save, make a new one.
// It renders each variant once, when it is first asked for, and again only in Retry. Its methods are safe from many goroutines.
type Renderer struct {
	Bundle *Bundle

	ctx        context.Context
	onRendered func()

	base *memo[*Render]

	// notedCommit asks git once, soon after the base render.
	notedCommit func() string
	// namedKinds searches a chart once, when an API group is first unknown.
	namedKinds *memo[map[string]bool]
	// mixed is true once a member's render may have read other content than the base render did.
	mixed atomic.Bool

	mu       sync.Mutex
	stamps   filewatch.Stamps
	variants map[object.Digest]*memo[*Render]
}

// NewRenderer reads no file yet. It calls onRendered after each render, when Files may have grown.
func NewRenderer(ctx context.Context, bundle *Bundle, onRendered func()) *Renderer {
	r := &Renderer{
		Bundle:     bundle,
		ctx:        ctx,
		onRendered: onRendered,
		stamps:     filewatch.Stamps{},
		variants:   map[object.Digest]*memo[*Render]{},
	}
	r.notedCommit = sync.OnceValue(r.currentCommit)
	r.base = newMemo(r.renderBase, onRendered)
	r.namedKinds = newMemo(r.searchChart, onRendered)
	return r
}

// Base renders the bundle without its overrides. The base render of a chart has no
// objects, since those depend on the member; it only finds what is wrong for every member.
func (r *Renderer) Base() *Render { return r.base.get().value }

func (r *Renderer) renderBase() (*Render, error) {
	var all variant
	for _, override := range r.Bundle.Overrides {
		all.Patches = distinct.Append(all.Patches, override.Patches...)
		all.Values = distinct.Append(all.Values, override.Values...)
	}
	render := r.render(baseStages, all, nil)
	return render, render.Err
}

// FinishedBase is Base without waiting. It returns nil until that render has finished.
func (r *Renderer) FinishedBase() *Render { return r.base.latest().value }

// NeedsRetry reports whether a render, or the search of the chart, has failed for a cause that may pass.
func (r *Renderer) NeedsRetry() bool {
	return r.base.needsRetry() || r.namedKinds.needsRetry() || slices.ContainsFunc(r.variantMemos(), (*memo[*Render]).needsRetry)
}

// Retry does again, one at a time, what NeedsRetry has found. The renders that have succeeded stay as they are.
// It reports whether anything has ended otherwise than before, so that the targets have to be made anew.
func (r *Renderer) Retry() (changed bool) {
	changed = r.namedKinds.retry()
	for _, render := range append(r.variantMemos(), r.base) {
		if differs := render.retry(); differs {
			changed = true
		}
	}
	return changed
}

func (r *Renderer) variantMemos() []*memo[*Render] {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.variants))
}

// ForMember renders the bundle for a member and the other names of its cluster.
// Members whose inputs are equal share one render.
func (r *Renderer) ForMember(member *fleet.Member, aliases []*fleet.Member) *Render {
	base := r.Base()
	inputs, differs := r.variantFor(member, aliases)
	if base.Err != nil || !differs {
		return base
	}
	return r.renderOnce(inputs)
}

// asIfServed renders a chart as if a member served some API groups that are unknown, with every kind that the chart names.
func (r *Renderer) asIfServed(member *fleet.Member, aliases []*fleet.Member, groups []schema.GroupVersion) *Render {
	if slices.ContainsFunc(groups, func(group schema.GroupVersion) bool { return group.Group == "*" }) {
		return &Render{Err: errors.New("the list of API groups cannot be read")}
	}
	kinds := r.namedKinds.get()
	if kinds.err != nil {
		return &Render{Err: kinds.err}
	}
	inputs, _ := r.variantFor(member, aliases)
	for _, group := range groups {
		inputs.APIVersions = append(inputs.APIVersions, group.String())
		for _, kind := range slices.Sorted(maps.Keys(kinds.value)) {
			inputs.APIVersions = append(inputs.APIVersions, discovery.Name(group.WithKind(kind)))
		}
	}
	return r.renderOnce(inputs)
}

func (r *Renderer) searchChart() (map[string]bool, error) {
	chart := r.Bundle.Manifests.Chart
	values := slices.Clone(chart.Values)
	for _, override := range r.Bundle.Overrides {
		values = distinct.Append(values, override.Values...)
	}
	return kindsNamedIn(r.ctx, chart, values)
}

func (r *Renderer) renderOnce(inputs variant) *Render {
	base := r.Base()
	id := object.DigestOf(inputs)
	r.mu.Lock()
	if r.variants[id] == nil {
		r.variants[id] = newMemo(func() (*Render, error) { return r.renderVariant(inputs, base) }, r.onRendered)
	}
	render := r.variants[id]
	r.mu.Unlock()
	return render.get().value
}

// variantFor gathers what the render of a member depends on. If differs is false, the base render is the member's.
func (r *Renderer) variantFor(member *fleet.Member, aliases []*fleet.Member) (inputs variant, differs bool) {
	override := r.Bundle.OverrideFor(aliases)
	inputs = variant{Patches: override.Patches, Values: override.Values}
	if r.Bundle.Manifests.Chart == nil {
		return inputs, len(inputs.Patches) > 0
	}
	inputs.KubeVersion = member.Version
	inputs.APIVersions = apiVersions(member.Catalog)
	return inputs, true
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

func (r *Renderer) renderVariant(inputs variant, base *Render) (*Render, error) {
	render := r.render(memberStages, inputs, base)
	if r.Files().Changed() {
		r.mixed.Store(true)
	}
	return render, render.Err
}

func (r *Renderer) render(stages []stage, inputs variant, base *Render) *Render {
	return runPipeline(r.ctx, stages, &draft{bundle: r.Bundle, variant: inputs, base: base, onRead: r.addFile})
}

func (r *Renderer) addFile(path string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stamps.Add(path)
}

// Files returns the files and folders that the renders so far have read, as they were then.
func (r *Renderer) Files() filewatch.Stamps {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.stamps)
}

// commit returns the git commit that the renders come from, whatever has happened to the files since.
func (r *Renderer) commit() string {
	noted := r.notedCommit()
	if r.mixed.Load() {
		return markDirty(noted)
	}
	if !isDirty(noted) {
		return noted
	}
	// What was rendered may have been committed since.
	if current := r.currentCommit(); current != "" && !isDirty(current) {
		return current
	}
	return noted
}

// currentCommit compares what was rendered with the commit that is checked out now.
func (r *Renderer) currentCommit() string {
	r.Base()
	files := r.Files()
	commit := readCommit(r.Bundle.Manifests, slices.Collect(maps.Keys(files)))
	if commit != "" && files.Changed() {
		return markDirty(commit)
	}
	return commit
}

// CheckNotEmpty returns an error if the base render is sound and has no manifests.
func (r *Renderer) CheckNotEmpty() error { return checkNotEmpty(r.Bundle, r.Base()) }

func checkNotEmpty(bundle *Bundle, base *Render) error {
	if base.Err != nil || len(base.Items) > 0 || bundle.Manifests.Chart != nil {
		return nil
	}
	origin := "stdin"
	if paths := slices.Concat(bundle.Manifests.Paths, bundle.Manifests.Kustomizations); len(paths) > 0 {
		origin = strings.Join(paths, ", ")
	}
	message := origin + ": no manifests here; they are read from .yaml, .yml and .json files"
	if bundle.Name != "" {
		message += ". To delete all of bundle " + bundle.Name + ", pass --allow-empty"
	}
	return errors.New(message)
}
