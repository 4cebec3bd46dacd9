package reconcile

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/manifest"
)

// Spec is what the fleet should look like.
type Spec struct {
	Bundles []Bundle
	// Others are read but not planned, so that an object which has moved to one of them is not deleted.
	Others []Bundle
	// Complete says that Bundles and Others are all the bundles that the fleet should hold. A plan then has a notice for any
	// other bundle that it finds on a member.
	Complete bool
	// Leavers also plans the members outside a bundle's target, to delete what they still hold of it.
	Leavers bool
	// Waves order a run. Members in none go last.
	Waves []Wave
}

func (s Spec) allBundles() []Bundle { return slices.Concat(s.Bundles, s.Others) }

// Bundle is a set of manifests and where they go.
//
// Its paths and Namespace, and a chart's Release, Version and Set, may have a member's variables, as in ${cluster}.
// If any of Manifests.Paths has one, a member gets only the first of them that exists.
type Bundle struct {
	// Name turns on the inventory, and with it pruning and undo.
	Name      string
	Manifests manifest.Source
	// Namespace is for namespaced objects that name none. The default is "default".
	Namespace string
	// CreateNamespace creates Namespace where it is missing. It is never pruned.
	CreateNamespace bool
	// Optional skips the bundle on a member for which none of its paths exists. Without it, that is an error.
	Optional bool
	// DependsOn names the bundles that must be applied and healthy on a member before this one is written there.
	// Deletes go in the reverse order.
	DependsOn []string
	// Target chooses the members that get the bundle.
	Target fleet.Selector
	// StateNamespace holds the inventory, the revisions and the lock. The default is "default".
	StateNamespace string
	// PruneSelector also offers to delete objects of the bundle's kinds in its
	// namespace that match, are not in it and have no controller.
	PruneSelector string
	Owner         *Owner
	Ignore        []Ignore
	Overrides     []Override
	// MaxDeletes, if set, is the most objects that a plan may delete from the bundle on one member. With more,
	// all of those deletes are blocked.
	MaxDeletes *int
	// Places makes errors about variables point at the settings file. It maps each text of the bundle that has a variable,
	// such as "clusters/${cluster}", to its file and line. It may be nil.
	Places map[string]string
}

// Validate reports what is wrong with the bundle's settings, without reading a file.
func (b *Bundle) Validate() error { return b.internal().Validate() }

// internal returns a copy for the packages below, whose types are free to change.
func (b *Bundle) internal() *desired.Bundle {
	bundle := &desired.Bundle{
		Name:            b.Name,
		Manifests:       b.Manifests,
		Members:         b.Target,
		Namespace:       b.Namespace,
		StateNamespace:  b.StateNamespace,
		PruneSelector:   b.PruneSelector,
		MaxDeletes:      b.MaxDeletes,
		Owner:           (*desired.Owner)(b.Owner),
		CreateNamespace: b.CreateNamespace,
		Optional:        b.Optional,
		DependsOn:       b.DependsOn,
		Places:          b.Places,
	}
	for _, rule := range b.Ignore {
		bundle.Ignore = append(bundle.Ignore, object.Ignore(rule))
	}
	for _, override := range b.Overrides {
		bundle.Overrides = append(bundle.Overrides, desired.Override(override))
	}
	return bundle
}

// Owner finds, on each member, the one object that owns the bundle's objects in its namespace.
type Owner struct {
	// APIVersion is needed only where several groups have the kind.
	APIVersion string
	Kind       string
	// Namespace is the bundle's by default.
	Namespace string
	Selector  string
}

// Ignore leaves some fields as they are once an object exists. An empty Kind, Namespace or Name matches any.
type Ignore struct {
	Kind, Namespace, Name string
	// Paths are written as in a diff; [*] stands for every item of a list.
	Paths []string
}

// Override changes a bundle on some members. All that match apply, in order.
type Override struct {
	Target fleet.Selector
	// Patches are files of strategic-merge or JSON patches.
	Patches []string
	// Values are further values files for a chart.
	Values []string
	// OptionalValues lists the files of Values that need not exist.
	OptionalValues []string
	// Paths replace the bundle's paths, or the path of its local chart. Version replaces the version of its chart.
	Paths   []string
	Version string
	// Set has chart values, which are merged over those of Chart.Set.
	Set map[string]any
	// Vars are variables for ${name}, which override the member's own.
	Vars map[string]fleet.Variable
}

// Wave is a group of members that a run reaches together. A member is in the first wave that selects it.
type Wave struct {
	Name   string
	Target fleet.Selector
	// Batch is how many members are written to at a time, or with Percent what share of those that have changes.
	// The default is all.
	Batch   int
	Percent bool
	// Timeout is how long a batch may take to become healthy. The default is five minutes.
	Timeout time.Duration
	// Soak is how long it must then stay so.
	Soak time.Duration
}

// Render returns the objects that each member would get, in the order of members. Secrets are not masked. The objects are
// shared, and must not be changed.
//
// Only a chart reads from a member, and needs it to be ready. If the member's fleet has been closed, the chart is rendered as
// for a first install into an empty cluster.
//
// A nil member stands for any member, which is an error if a bundle differs between members. An object that names no
// namespace is given one only if its bundle sets one.
func Render(
	ctx context.Context, bundles []Bundle, members []*fleet.Member,
) (objects [][]*unstructured.Unstructured, notices []string, err error) {
	objects = make([][]*unstructured.Unstructured, len(members))
	cache := &manifest.Cache{}
	defer cache.Close()
	var faults []error
	for _, bundle := range bundles {
		renderer := desired.NewRenderer(ctx, bundle.internal(), cache, func() {})
		if err := renderer.Base().Err; err != nil {
			faults = append(faults, err)
			continue
		}
		for i, member := range members {
			rendered, renderNotices, err := desired.Preview(renderer, member)
			if err != nil {
				faults = append(faults, err)
				break
			}
			objects[i] = append(objects[i], rendered...)
			notices = distinct.Append(notices, renderNotices...)
		}
	}
	return objects, notices, errors.Join(faults...)
}
