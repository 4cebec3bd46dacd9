package desired

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/fleet"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/manifest"
)

// Item is one manifest of a render. Only a member knows whether its kind is namespaced, so it has a form for either case.
// Renders share the items that they have in common.
type Item struct {
	source        manifest.Object
	kind          schema.GroupVersionKind
	namespaced    func() Manifest
	clusterScoped func() Manifest
	// placement is nil for an item that goes to all of the bundle's members.
	placement *fleet.Selector
	absent    bool
	notices   []string
	// generated are the fields that a chart makes anew in each render.
	generated []fields.Path
	// sensitive is that of the item's render.
	sensitive *secret.Values
	// latest is the object that a member was last given for the item. It is nil for an item that members do not share.
	latest *atomic.Pointer[Object]
}

// StoredItem makes an item of a manifest that was kept in a record, and is to be applied just as it is.
func StoredItem(content map[string]any, place string) *Item {
	asItIs := func() Manifest { return NewManifest(content) }
	source := manifest.Object{Unstructured: &unstructured.Unstructured{Object: content}, File: place}
	return &Item{source: source, kind: source.GroupVersionKind(), namespaced: asItIs, clusterScoped: asItIs}
}

// newItem labels a manifest as a bundle's. namespace is for one that names none.
func newItem(source manifest.Object, bundleName, namespace string) *Item {
	item := &Item{source: source, kind: source.GroupVersionKind(), latest: new(atomic.Pointer[Object])}
	content, repeats := withoutRepeats(item.kind.GroupKind().String(), source.Object)
	for _, list := range repeats {
		const notice = "%s: %s has an item twice; the one without effect is left out"
		item.notices = append(item.notices, fmt.Sprintf(notice, source.Place(), list))
	}
	// A manifest that was exported from a cluster may carry the label of another bundle.
	content = fields.Content(object.BundleLabelPath.Without(content))
	if bundleName != "" {
		content = object.BundleLabelPath.With(content, bundleName)
	}
	item.source.Unstructured = &unstructured.Unstructured{Object: content} // so that only one copy is kept
	item.clusterScoped = sync.OnceValue(func() Manifest { return NewManifest(object.NamespacePath.Without(content)) })
	item.namespaced = sync.OnceValue(func() Manifest {
		if item.source.GetNamespace() != "" {
			return NewManifest(content)
		}
		return NewManifest(object.NamespacePath.With(content, namespace))
	})
	return item
}

// withReleaseMarks returns a manifest as Helm writes it for a release, which may be zero.
func withReleaseMarks(source manifest.Object, release helm.ID) manifest.Object {
	if release == (helm.ID{}) {
		return source
	}
	content := fields.Named("metadata", "labels", object.ManagedByLabel).With(source.Object, "Helm")
	content = fields.Named("metadata", "annotations", object.ReleaseNameAnnotation).With(content, release.Name)
	content = fields.Named("metadata", "annotations", object.ReleaseNamespaceAnnotation).With(content, release.Namespace)
	source.Unstructured = &unstructured.Unstructured{Object: content}
	return source
}

func sourcesOf(items []*Item) []manifest.Object {
	sources := make([]manifest.Object, len(items))
	for i, item := range items {
		sources[i] = item.source
	}
	return sources
}

// mayHaveKey returns a test for the item's key in either scope.
func (i *Item) mayHaveKey(defaultNamespace string) func(object.Key) bool {
	return func(key object.Key) bool {
		return key == i.keyIn("") || key == i.keyIn(cmp.Or(i.source.GetNamespace(), defaultNamespace))
	}
}

func (i *Item) placedOn(aliases []*fleet.Member) bool { return isPlacedOn(i.placement, aliases) }

func (i *Item) keyIn(namespace string) object.Key {
	return object.Key{Group: i.kind.Group, Kind: i.kind.Kind, Namespace: namespace, Name: i.source.GetName()}
}

func isPlacedOn(placement *fleet.Selector, aliases []*fleet.Member) bool {
	return placement == nil || slices.ContainsFunc(aliases, placement.Matches)
}

// parsePlacement reads a value of the annotation fleetdeck/clusters.
func parsePlacement(value string) (*fleet.Selector, error) {
	var globs []string
	for part := range strings.SplitSeq(value, ",") {
		if glob := strings.TrimSpace(part); glob != "" {
			globs = append(globs, glob)
		}
	}
	if len(globs) == 0 {
		return nil, fmt.Errorf(`annotation %s is empty; list clusters, as in "eu,us-*"`, object.ClustersAnnotation)
	}
	selector, err := fleet.NewSelector(globs, "")
	if err != nil {
		return nil, err
	}
	return &selector, nil
}
