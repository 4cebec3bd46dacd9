package desired

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/base/faultlist"
	"fleetdeck/internal/base/variables"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/observe"
	"fleetdeck/reconcile/manifest"
)

// Render is the output of the pipeline. All members with the same inputs share it, so it is never changed.
type Render struct {
	Items   []*Item
	Kinds   []schema.GroupVersionKind
	Notices []string
	// Placements has a selector for each distinct value of the annotation fleetdeck/clusters.
	Placements map[string]*fleet.Selector
	// Sensitive has the values of the Secrets among the items, and the decrypted values of the others.
	Sensitive *secret.Values
	// Namespace is the bundle's with the member's variables, for the objects that name none.
	Namespace string
	// Absent is true if the bundle is optional, and has no path for the member.
	Absent bool
	Err    error

	// The following are set only for a chart, and only in a render for one member.

	// Basis is what the render has read of the member. A run writes only while that holds.
	Basis []observe.Reading
	// Release is set if the chart is to be one.
	Release *Release
	// ChartState is set if it is not, and SameNameRelease then is one that the member has under the chart's name.
	ChartState      object.ChartState
	SameNameRelease helm.ID
	// crds are the objects in the crds folders of a release's chart.
	crds []*Item
	// lookedUp has the objects that the chart has asked for. That of a list has no name.
	lookedUp []object.Key
	// carriedOver has the fields in which a release's record is behind the live objects, whose values its chart keeps.
	carriedOver pathsByName

	chartRender
	// shownDigest tells renders apart by all but their hidden and their generated values.
	shownDigest func() object.Digest
	// defaulted has the items for which neither they nor the bundle name a namespace, by the key of their namespaced form.
	// It is nil if the bundle names one.
	defaulted func() map[object.Key]bool
	// unfilled are the manifests whose variables could not be replaced.
	unfilled []unfilled

	// The rest is for making variants, and is not set in one.

	manifests *manifest.Bundle
	// variables names those that the manifests refer to. A manifest that has any has no item.
	variables []string
	itemOf    map[*unstructured.Unstructured]*Item
}

// chartRender is what a variant keeps of a chart's reading.
type chartRender struct {
	output *helm.Output
	// marks is the release whose marks the objects get, or zero.
	marks helm.ID
	// generated has the fields that come out otherwise in each render.
	generated pathsByName
}

// unfilled is a manifest that cannot be rendered for some members.
type unfilled struct {
	// placement is nil if it goes to all of them, or may.
	placement *fleet.Selector
	err       error
}

func newUnfilled(template manifest.Object, err error) unfilled {
	placed := object.StringAt(template.Object, "metadata", "annotations", object.ClustersAnnotation)
	if variables.MayBeIn(placed) {
		return unfilled{err: err}
	}
	placement, _ := parsePlacement(placed)
	return unfilled{placement: placement, err: err}
}

// fill makes an item of each manifest. A variant gives its reading, and shares the items that it has not changed.
func (r *Render) fill(bundle *Bundle, manifests *manifest.Bundle, reading *Render) error {
	r.Notices = slices.Clip(manifests.Notices)
	r.Placements = map[string]*fleet.Selector{}
	r.Sensitive = sensitiveValuesOf(manifests.Objects, r.output, reading)
	r.Items = make([]*Item, 0, len(manifests.Objects))
	if bundle.Namespace == "" {
		r.defaulted = sync.OnceValue(r.findDefaulted)
	}
	if r.output != nil {
		r.shownDigest = sync.OnceValue(func() object.Digest {
			return snapshotOf(sourcesOf(r.Items), nil, r.Namespace).digestWithout(r.generated, withoutHiddenValues)
		})
	}
	itemOf := map[*unstructured.Unstructured]*Item{}
	var faults faultlist.List
	for _, source := range manifests.Objects {
		if used := source.Variables(); len(used) > 0 {
			r.variables = distinct.Append(r.variables, used...)
			continue
		}
		item := r.sharedItem(source, reading)
		if item == nil {
			item = newItem(withReleaseMarks(source, r.marks), bundle.Name, r.Namespace)
			item.generated = r.generated[snapshotName(source, r.Namespace)]
			item.sensitive = r.Sensitive
			itemOf[source.Unstructured] = item
			if err := r.readAnnotations(item); err != nil {
				faults.Add(fmt.Errorf("%s: %w", source.Place(), err))
			}
		}
		r.Items = append(r.Items, item)
		r.Notices = append(r.Notices, item.notices...)
		if !slices.Contains(r.Kinds, item.kind) {
			r.Kinds = append(r.Kinds, item.kind)
		}
	}
	if reading == nil {
		r.manifests = manifests
		r.itemOf = itemOf
	}
	return faults.Join()
}

// sensitiveValuesOf returns those of the reading, unless a changed manifest has some. output and reading may be nil.
func sensitiveValuesOf(manifests []manifest.Object, output *helm.Output, reading *Render) *secret.Values {
	hasNewValues := func(source manifest.Object) bool {
		return reading.itemOf[source.Unstructured] == nil && secret.HasValues(source.Object)
	}
	if reading != nil && !slices.ContainsFunc(manifests, hasNewValues) {
		return reading.Sensitive
	}
	values := &secret.Values{}
	for _, source := range manifests {
		values.AddObject(source.Object)
	}
	if output != nil {
		for _, lookedUp := range output.LookedUp {
			values.AddObject(lookedUp)
		}
	}
	return values
}

// sharedItem returns the reading's item of a manifest if it fits this render, or else nil.
func (r *Render) sharedItem(source manifest.Object, reading *Render) *Item {
	if reading == nil {
		return nil
	}
	item := reading.itemOf[source.Unstructured]
	switch {
	case item == nil, r.Namespace != reading.Namespace && source.GetNamespace() == "":
		return nil
	case item.sensitive != r.Sensitive:
		item = new(*item)
		item.sensitive = r.Sensitive
	}
	return item
}

// on returns the render, or in its place the errors of the manifests that a cluster with these names would get.
func (r *Render) on(aliases []*fleet.Member) *Render {
	var faults faultlist.List
	for _, failed := range r.unfilled {
		if isPlacedOn(failed.placement, aliases) {
			faults.Add(failed.err)
		}
	}
	if faults.Count() == 0 {
		return r
	}
	return &Render{Err: faults.Join()}
}

func (r *Render) findDefaulted() map[object.Key]bool {
	keys := map[object.Key]bool{}
	for _, item := range r.Items {
		if item.source.GetNamespace() == "" {
			keys[item.keyIn(r.Namespace)] = true
		}
	}
	return keys
}

// DefaultsNamespace reports whether one of a target's objects is in "default" only because nothing names its namespace.
func (r *Render) DefaultsNamespace(objects []*Object) bool {
	return r.defaulted != nil && slices.ContainsFunc(objects, func(wanted *Object) bool { return r.defaulted()[wanted.Key] })
}

// switches are the annotations that are "true" or "false".
var switches = []string{object.AbsentAnnotation, object.CreateOnlyAnnotation, object.PruneAnnotation, object.SubstituteAnnotation}

// readAnnotations is strict, since a misspelt fleetdeck/prune would cost the object.
func (r *Render) readAnnotations(item *Item) error {
	annotations := item.source.GetAnnotations()
	item.absent = annotations[object.AbsentAnnotation] == "true"
	for _, name := range slices.Sorted(maps.Keys(annotations)) {
		value := annotations[name]
		switch {
		case slices.Contains(switches, name):
			if value != "true" && value != "false" {
				return fmt.Errorf(`annotation %s must be "true" or "false"`, name)
			}
		case name == object.ClustersAnnotation:
			placement, err := r.placementFor(value)
			if err != nil {
				return err
			}
			item.placement = placement
		case strings.HasPrefix(name, "fleetdeck/") && name != secret.MarksAnnotation:
			return fmt.Errorf("annotation %s is unknown; there are %s and %s",
				name, strings.Join(switches, ", "), object.ClustersAnnotation)
		}
	}
	return nil
}

// placementFor returns the selector for one value of fleetdeck/clusters.
func (r *Render) placementFor(value string) (*fleet.Selector, error) {
	if known := r.Placements[value]; known != nil {
		return known, nil
	}
	placement, err := parsePlacement(value)
	if err != nil {
		return nil, err
	}
	r.Placements[value] = placement
	return placement, nil
}

// presentOn returns the items that should exist on a cluster with these names.
func (r *Render) presentOn(aliases []*fleet.Member) []*Item {
	return slices.DeleteFunc(slices.Clone(r.Items), func(item *Item) bool { return item.absent || !item.placedOn(aliases) })
}

// snapshotOn has the objects that should exist on a cluster with these names, and some hooks.
func (r *Render) snapshotOn(aliases []*fleet.Member, hooks []*helm.Hook) snapshot {
	return snapshotOf(sourcesOf(r.presentOn(aliases)), hooks, r.Namespace)
}

// carriedOverIn returns those of an item's fields, as the settings write the paths to ignore.
func (r *Render) carriedOverIn(item *Item) []string {
	if len(r.carriedOver) == 0 {
		return nil
	}
	var paths []string
	for _, path := range r.carriedOver[snapshotName(item.source, r.Namespace)] {
		paths = append(paths, path.String())
	}
	return paths
}

// defineKinds adds those that the render brings to a cluster with these names.
func (r *Render) defineKinds(kinds *Kinds, aliases []*fleet.Member) {
	kinds.Define(r.crds...)
	kinds.Define(r.presentOn(aliases)...)
	if r.Release != nil {
		r.Release.defineKinds(kinds)
	}
}

// ReleaseOn returns the render's release, with the addresses that it has on a member.
func (r *Render) ReleaseOn(catalog *discovery.Catalog, aliases []*fleet.Member) *Release {
	kinds := NewKinds(catalog)
	r.defineKinds(kinds, aliases)
	return r.Release.resolved(kinds)
}

// Unmasked is a manifest that a saved plan does not have in full.
type Unmasked struct {
	Manifest  Manifest
	Generated []fields.Path
}

// Unmasked returns those with hidden or generated values, each under the keys of both its forms.
func (r *Render) Unmasked(aliases []*fleet.Member) map[object.Key]Unmasked {
	manifests := map[object.Key]Unmasked{}
	for _, item := range r.Items {
		isWhole := !secret.HasValues(item.source.Object) && len(item.generated) == 0
		if isWhole || !item.placedOn(aliases) {
			continue
		}
		manifests[item.keyIn(item.namespaced().namespace())] = Unmasked{Manifest: item.namespaced(), Generated: item.generated}
		manifests[item.keyIn("")] = Unmasked{Manifest: item.clusterScoped(), Generated: item.generated}
	}
	return manifests
}
