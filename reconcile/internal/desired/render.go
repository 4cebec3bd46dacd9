package desired

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/faultlist"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/manifest"
)

// Render is the output of the pipeline. All members with the same inputs share it, so it is never changed.
type Render struct {
	Items   []*Item
	Kinds   []schema.GroupVersionKind
	Notices []string
	// Placements has a selector for each distinct value of the annotation fleetdeck/clusters.
	Placements map[string]*fleet.Selector
	// Sensitive has the values of the Secrets among the items.
	Sensitive *secret.Values
	// Namespace is the bundle's with the member's variables, for the objects that name none.
	Namespace string
	Err       error

	manifests *manifest.Bundle
	// defaulted has the items for which neither they nor the bundle name a namespace, by the key of their namespaced form.
	defaulted map[object.Key]bool
}

// fill makes an item of each manifest. Those that no patch has touched share their content with base, which may be nil.
func (r *Render) fill(bundle *Bundle, manifests *manifest.Bundle, base *Render) error {
	inBase := map[*unstructured.Unstructured]*Item{}
	if base != nil {
		for _, item := range base.Items {
			inBase[item.source.Unstructured] = item
		}
	}
	r.manifests = manifests
	r.Namespace = bundle.ObjectNamespace()
	r.Notices = slices.Clip(manifests.Notices)
	r.Placements = map[string]*fleet.Selector{}
	r.Sensitive = &secret.Values{}
	r.defaulted = map[object.Key]bool{}
	var faults faultlist.List
	seenKinds := map[schema.GroupVersionKind]bool{}
	for _, source := range manifests.Objects {
		content, repeats := withoutRepeats(source.GroupVersionKind().GroupKind().String(), source.Object)
		for _, list := range repeats {
			const notice = "%s: %s has an item twice; the one without effect is left out"
			r.Notices = append(r.Notices, fmt.Sprintf(notice, source.Place(), list))
		}
		item := newItem(bundle, source, content)
		item.sensitive = r.Sensitive
		r.Sensitive.AddObject(source.Object)
		if same := inBase[source.Unstructured]; same != nil {
			item.namespaced = same.namespaced
			item.clusterScoped = same.clusterScoped
		}
		if err := r.readAnnotations(item); err != nil {
			faults.Add(fmt.Errorf("%s: %w", source.Place(), err))
		}
		r.Items = append(r.Items, item)
		kind := source.GroupVersionKind()
		if !seenKinds[kind] {
			seenKinds[kind] = true
			r.Kinds = append(r.Kinds, kind)
		}
		if bundle.Namespace == "" && source.GetNamespace() == "" {
			key := object.Key{Group: kind.Group, Kind: kind.Kind, Namespace: bundle.ObjectNamespace(), Name: source.GetName()}
			r.defaulted[key] = true
		}
	}
	return faults.Join()
}

// DefaultsNamespace reports whether one of a target's objects is in "default" only because nothing names its namespace.
func (r *Render) DefaultsNamespace(objects []*Object) bool {
	return len(r.defaulted) > 0 && slices.ContainsFunc(objects, func(wanted *Object) bool { return r.defaulted[wanted.Key] })
}

// readAnnotations is strict, since a misspelt fleetdeck/prune would cost the object.
func (r *Render) readAnnotations(item *Item) error {
	annotations := item.source.GetAnnotations()
	item.absent = annotations[object.AbsentAnnotation] == "true"
	for name, value := range annotations {
		switch name {
		case object.AbsentAnnotation, object.CreateOnlyAnnotation, object.PruneAnnotation:
			if value != "true" && value != "false" {
				return fmt.Errorf(`annotation %s must be "true" or "false"`, name)
			}
		case object.ClustersAnnotation:
			placement, err := r.placementFor(value)
			if err != nil {
				return err
			}
			item.placement = placement
		default:
			if strings.HasPrefix(name, "fleetdeck/") {
				return fmt.Errorf("annotation %s is unknown; there are %s, %s, %s and %s", name,
					object.ClustersAnnotation, object.AbsentAnnotation, object.CreateOnlyAnnotation, object.PruneAnnotation)
			}
		}
	}
	return nil
}

// placementFor returns the selector for one value of fleetdeck/clusters.
func (r *Render) placementFor(value string) (*fleet.Selector, error) {
	if known := r.Placements[value]; known != nil {
		return known, nil
	}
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
	r.Placements[value] = &selector
	return &selector, nil
}

// presentOn returns the items that should exist on a cluster with these names.
func (r *Render) presentOn(aliases []*fleet.Member) []*Item {
	return slices.DeleteFunc(slices.Clone(r.Items), func(item *Item) bool { return item.absent || !item.placedOn(aliases) })
}

// Secrets returns the manifests of the Secrets that are placed on a cluster with these names.
func (r *Render) Secrets(aliases []*fleet.Member) map[object.Key]Manifest {
	secrets := map[object.Key]Manifest{}
	for _, item := range r.Items {
		if secret.Is(item.source.Object) && item.placedOn(aliases) {
			namespaced := item.namespaced()
			kind := item.source.GroupVersionKind()
			key := object.Key{Group: kind.Group, Kind: kind.Kind, Namespace: namespaced.namespace(), Name: item.source.GetName()}
			secrets[key] = namespaced
		}
	}
	return secrets
}

// Item is one manifest of a render. Only a member knows whether its kind is namespaced, so it has a form for either case.
type Item struct {
	source        manifest.Object
	namespaced    func() Manifest
	clusterScoped func() Manifest
	// placement is nil for an item that goes to all of the bundle's members.
	placement *fleet.Selector
	absent    bool
	// sensitive is that of the item's render.
	sensitive *secret.Values
}

// StoredItem makes an item of a manifest that was kept in a record, and is to be applied just as it is.
func StoredItem(content map[string]any, place string) *Item {
	asItIs := func() Manifest { return NewManifest(content) }
	source := manifest.Object{Unstructured: &unstructured.Unstructured{Object: content}, File: place}
	return &Item{source: source, namespaced: asItIs, clusterScoped: asItIs}
}

func newItem(bundle *Bundle, source manifest.Object, content map[string]any) *Item {
	// A manifest that was exported from a cluster may carry the label of another bundle.
	content = fields.Content(object.BundleLabelPath.Without(content))
	if bundle.Name != "" {
		content = object.BundleLabelPath.With(content, bundle.Name)
	}
	return &Item{
		source:        source,
		clusterScoped: sync.OnceValue(func() Manifest { return NewManifest(object.NamespacePath.Without(content)) }),
		namespaced: sync.OnceValue(func() Manifest {
			if source.GetNamespace() != "" {
				return NewManifest(content)
			}
			return NewManifest(object.NamespacePath.With(content, bundle.ObjectNamespace()))
		}),
	}
}

func (i *Item) placedOn(aliases []*fleet.Member) bool {
	return i.placement == nil || slices.ContainsFunc(aliases, i.placement.Matches)
}
