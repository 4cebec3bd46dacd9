package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/filewatch"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile/manifest"
)

// renderer reads one bundle as its files were at one time. A save makes a new renderer.
type renderer struct {
	ctx    context.Context
	bundle *Bundle
	// base is the bundle without overrides. For a chart it has no objects, only what is wrong for every member.
	base func() *render
	// finished is the base render once it has been read.
	finished atomic.Pointer[render]

	mu       sync.Mutex
	stamps   filewatch.Stamps
	variants map[digest]func() *render
	onRead   func()
}

// render is a bundle's objects, shared by all members with the same inputs.
type render struct {
	read    *manifest.Bundle
	notices []string
	items   []*item
	kinds   []schema.GroupVersionKind
	// placements are the distinct values of fleetdeck/clusters.
	placements map[string]*fleet.Selector
	err        error
}

// item is one manifest. Only a member knows its scope, so it has a form for each.
type item struct {
	manifest.Object
	namespaced, clusterWide func() form
	placement               *fleet.Selector
	absent                  bool
}

type form struct {
	object *unstructured.Unstructured
	digest digest
}

func formOf(content map[string]any) form {
	return form{&unstructured.Unstructured{Object: content}, digestOf(content)}
}

func newRenderer(ctx context.Context, bundle Bundle, onRead func()) *renderer {
	r := &renderer{ctx: ctx, variants: map[digest]func() *render{}, bundle: &bundle, stamps: filewatch.Stamps{}, onRead: onRead}
	r.base = sync.OnceValue(func() *render {
		r.finished.Store(r.readBase())
		return r.finished.Load()
	})
	return r
}

func (r *renderer) stamp(path string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stamps.Add(path)
}

func (r *renderer) files() filewatch.Stamps {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.stamps)
}

func (r *renderer) options() manifest.Options {
	return manifest.Options{Namespace: r.bundle.namespace(), OnRead: r.stamp}
}

// readBase checks the files of every override too, so that a broken one stops the bundle on all members alike.
func (r *renderer) readBase() *render {
	defer r.onRead()
	if err := r.bundle.Validate(); err != nil {
		return &render{err: err}
	}
	source := r.bundle.Manifests
	var patches, values []string
	for _, override := range r.bundle.Overrides {
		patches, values = addMissing(patches, override.Patches...), addMissing(values, override.Values...)
	}
	if source.Chart != nil {
		chart := *source.Chart
		chart.Values, source.Chart = slices.Concat(chart.Values, values), &chart
	}
	read, err := manifest.Read(r.ctx, source, r.options())
	toMatch := read
	if source.Chart != nil {
		toMatch = nil
	}
	if err = errors.Join(err, toMatch.CheckPatches(patches, r.options())); err != nil {
		return &render{err: err}
	}
	if out := r.renderOf(read, nil); !r.isEmpty(out) || r.bundle.Name != "" {
		return out
	}
	return &render{err: r.emptyError()}
}

func (r *renderer) isEmpty(base *render) bool {
	return base.err == nil && len(base.items) == 0 && r.bundle.Manifests.Chart == nil
}

// renderOf takes over those of shared whose objects are the same.
func (r *renderer) renderOf(read *manifest.Bundle, shared []*item) *render {
	known := map[*unstructured.Unstructured]*item{}
	for _, one := range shared {
		known[one.Unstructured] = one
	}
	out := &render{read: read, notices: read.Notices, placements: map[string]*fleet.Selector{}}
	var faults []error
	for _, object := range read.Objects {
		one := r.newItem(object)
		if same := known[object.Unstructured]; same != nil {
			one.namespaced, one.clusterWide = same.namespaced, same.clusterWide
		}
		if err := out.readAnnotations(one); err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", object.Place(), err))
		}
		out.items = append(out.items, one)
		if gvk := object.GroupVersionKind(); !slices.Contains(out.kinds, gvk) {
			out.kinds = append(out.kinds, gvk)
		}
	}
	out.err = errors.Join(faults...)
	return out
}

func (r *renderer) emptyError() error {
	origin := "stdin"
	if paths := slices.Concat(r.bundle.Manifests.Paths, r.bundle.Manifests.Kustomizations); len(paths) > 0 {
		origin = strings.Join(paths, ", ")
	}
	message := origin + ": no manifests here; they are read from .yaml, .yml and .json files"
	if r.bundle.Name != "" {
		message += ". To delete all of bundle " + r.bundle.Name + ", pass --allow-empty"
	}
	return errors.New(message)
}

// readAnnotations is strict, since a misspelt fleetdeck/prune would cost the object.
func (r *render) readAnnotations(one *item) error {
	for name, value := range one.GetAnnotations() {
		switch name {
		case absentAnnotation, createOnlyAnnotation, pruneAnnotation:
			if value != "true" && value != "false" {
				return fmt.Errorf(`annotation %s must be "true" or "false"`, name)
			}
			one.absent = one.absent || name == absentAnnotation && value == "true"
		case clustersAnnotation:
			globs := strings.Split(value, ",")
			for i := range globs {
				globs[i] = strings.TrimSpace(globs[i])
			}
			if globs = slices.DeleteFunc(globs, func(glob string) bool { return glob == "" }); len(globs) == 0 {
				return fmt.Errorf(`annotation %s is empty; list clusters, as in "eu,us-*"`, name)
			}
			if r.placements[value] == nil {
				selector, err := fleet.NewSelector(globs, "")
				if err != nil {
					return err
				}
				r.placements[value] = &selector
			}
			one.placement = r.placements[value]
		default:
			if strings.HasPrefix(name, "fleetdeck/") {
				return fmt.Errorf("annotation %s is unknown; there are %s, %s, %s and %s", name, clustersAnnotation, absentAnnotation, createOnlyAnnotation, pruneAnnotation)
			}
		}
	}
	return nil
}

var (
	namespacePath = fields.Named("metadata", "namespace")
	labelPath     = fields.Named("metadata", "labels", bundleLabel)
)

func (r *renderer) newItem(object manifest.Object) *item {
	// A manifest that was exported from a cluster may carry the label of another bundle.
	content := fields.Content(labelPath.Without(object.Object))
	if r.bundle.Name != "" {
		content = labelPath.With(content, r.bundle.Name)
	}
	return &item{
		Object:      object,
		clusterWide: sync.OnceValue(func() form { return formOf(namespacePath.Without(content)) }),
		namespaced: sync.OnceValue(func() form {
			if object.GetNamespace() != "" {
				return formOf(content)
			}
			return formOf(namespacePath.With(content, r.bundle.namespace()))
		}),
	}
}
