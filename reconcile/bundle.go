package reconcile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"fleetdeck/fleet"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile/manifest"
)

// Spec is what the fleet should look like.
type Spec struct {
	Bundles []Bundle
	// Others are read but not planned, so that an object which has moved to one of them is not deleted.
	Others []Bundle
	// Leavers also plans the members outside a bundle's target, to delete what they still hold of it.
	Leavers bool
	// Waves order a run. Members in none go last.
	Waves []Wave
}

// Bundle is a set of manifests and where they go.
type Bundle struct {
	// Name turns on the inventory, and with it pruning and undo.
	Name      string
	Manifests manifest.Source
	// Namespace is for namespaced objects that name none. The default is "default".
	Namespace string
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

// The marks on objects.
const (
	bundleLabel = "fleetdeck/bundle"
	stateLabel  = "fleetdeck/state"

	clustersAnnotation   = "fleetdeck/clusters"
	absentAnnotation     = "fleetdeck/absent"
	createOnlyAnnotation = "fleetdeck/create-only"
	pruneAnnotation      = "fleetdeck/prune"
)

func (b *Bundle) namespace() string      { return cmp.Or(b.Namespace, "default") }
func (b *Bundle) stateNamespace() string { return cmp.Or(b.StateNamespace, "default") }

// Validate reports what is wrong with the bundle's settings, without reading a file.
func (b *Bundle) Validate() error {
	var faults []error
	for _, name := range [][2]string{{"name", b.Name}, {"namespace", b.Namespace}, {"stateNamespace", b.StateNamespace}} {
		if name[1] != "" && len(validation.IsDNS1123Label(name[1])) > 0 {
			faults = append(faults, fmt.Errorf("the bundle's %s %q must be at most 63 lower-case letters, digits and -", name[0], name[1]))
		}
	}
	if selector, err := labels.Parse(b.PruneSelector); err != nil {
		faults = append(faults, fmt.Errorf("pruneSelector: %w", err))
	} else if b.PruneSelector != "" && (selector.Empty() || b.Name == "") {
		faults = append(faults, errors.New("pruneSelector needs a bundle with a name, and a selector that is not blank"))
	}
	if b.Owner != nil {
		if _, err := labels.Parse(b.Owner.Selector); err != nil {
			faults = append(faults, fmt.Errorf("owner.selector: %w", err))
		}
		if b.Owner.Kind == "" {
			faults = append(faults, errors.New("owner needs a kind"))
		}
	}
	if b.Manifests.Chart == nil && slices.ContainsFunc(b.Overrides, func(o Override) bool { return len(o.Values) > 0 }) {
		faults = append(faults, errors.New("an override has values, but the bundle is no chart; use patches"))
	}
	for _, rule := range b.Ignore {
		for _, text := range rule.Paths {
			if _, err := fields.Parse(text); err != nil {
				faults = append(faults, fmt.Errorf("ignore: %w", err))
			} else if strings.Contains(" apiVersion kind metadata metadata.name metadata.namespace metadata.labels ", " "+text+" ") {
				faults = append(faults, fmt.Errorf("ignore: %s identifies the object or its bundle; name a field below it", text))
			}
		}
	}
	return errors.Join(faults...)
}

// ignored lists the paths that the bundle ignores in one object.
func (b *Bundle) ignored(k key) []string {
	var paths []string
	for _, rule := range b.Ignore {
		if cmp.Or(rule.Kind, k.Kind) == k.Kind && cmp.Or(rule.Namespace, k.Namespace) == k.Namespace && cmp.Or(rule.Name, k.Name) == k.Name {
			paths = append(paths, rule.Paths...)
		}
	}
	return paths
}
