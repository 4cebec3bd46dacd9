package reconcile

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/fields"
	"fleetdeck/internal/filewatch"
	"fleetdeck/reconcile/manifest"
)

// renderer reads one bundle as its files were at one time. A save makes a new renderer.
type renderer struct {
	bundle *Bundle
	base   func() *render
	// finished is the base render once it has been read.
	finished atomic.Pointer[render]

	mu     sync.Mutex
	stamps filewatch.Stamps
	onRead func()
}

// render is a bundle's objects, shared by all members with the same inputs.
type render struct {
	items []*item
	kinds []schema.GroupVersionKind
	err   error
}

// item is one manifest. Only a member knows its scope, so it has a form for each.
type item struct {
	manifest.Object
	namespaced, clusterWide func() form
}

type form struct {
	object *unstructured.Unstructured
	digest digest
}

func newRenderer(ctx context.Context, bundle Bundle, onRead func()) *renderer {
	r := &renderer{bundle: &bundle, stamps: filewatch.Stamps{}, onRead: onRead}
	r.base = sync.OnceValue(func() *render {
		r.finished.Store(r.read(ctx))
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

func (r *renderer) read(ctx context.Context) *render {
	defer r.onRead()
	read, err := manifest.Read(ctx, r.bundle.Manifests, manifest.Options{Namespace: r.bundle.namespace(), OnRead: r.stamp})
	if err != nil {
		return &render{err: err}
	}
	if len(read.Objects) == 0 {
		return &render{err: errors.New(r.origin() + ": no manifests here; they are read from .yaml, .yml and .json files")}
	}
	out := &render{}
	for _, object := range read.Objects {
		out.items = append(out.items, r.newItem(object))
		if gvk := object.GroupVersionKind(); !slices.Contains(out.kinds, gvk) {
			out.kinds = append(out.kinds, gvk)
		}
	}
	return out
}

func (r *renderer) origin() string {
	if len(r.bundle.Manifests.Paths) == 0 {
		return "stdin"
	}
	return strings.Join(r.bundle.Manifests.Paths, ", ")
}

var namespacePath = fields.Named("metadata", "namespace")

func (r *renderer) newItem(object manifest.Object) *item {
	finish := func(content map[string]any) form {
		return form{&unstructured.Unstructured{Object: content}, digestOf(content)}
	}
	return &item{
		Object:      object,
		clusterWide: sync.OnceValue(func() form { return finish(namespacePath.Without(object.Object)) }),
		namespaced: sync.OnceValue(func() form {
			if object.GetNamespace() != "" {
				return finish(object.Object)
			}
			return finish(namespacePath.With(object.Object, r.bundle.namespace()))
		}),
	}
}
