// Package desired works out what one bundle asks of one member, without asking the member anything.
//
// A Renderer takes a Bundle through the render pipeline. Inputs.Targets places the renders
// on a member, and gives a Target for each bundle: the objects that the member should have.
package desired

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"fleetdeck/fleet"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/manifest"
)

// Bundle is a set of manifests and where they go.
type Bundle struct {
	// Name is empty for a bundle that keeps no records, and so is never pruned or undone.
	Name      string
	Manifests manifest.Source
	// Members chooses those that get the bundle.
	Members fleet.Selector
	// Namespace and StateNamespace are as the settings give them, and may be empty.
	Namespace      string
	StateNamespace string
	// PruneSelector matches further objects to delete.
	PruneSelector string
	// MaxDeletes is how many objects a plan may delete on one member, or nil for any number.
	MaxDeletes *int
	Owner      *Owner
	Ignore     []Ignore
	Overrides  []Override

	// CreateNamespace creates the namespace of the objects where it is missing.
	CreateNamespace bool
	// Optional gives no objects, in place of an error, to a member for which no path exists.
	Optional bool
	// DependsOn names the bundles that come first on each member.
	DependsOn []string
	// Places has the file and line of each text of the settings that has a variable.
	Places map[string]string
}

// Owner finds the one object on each member to which the bundle's objects get an owner reference.
type Owner struct {
	APIVersion string
	Kind       string
	Namespace  string
	Selector   string
}

// Ignore leaves some fields as they are once an object exists. An empty Kind, Namespace or Name matches any.
type Ignore struct {
	Kind, Namespace, Name string
	Paths                 []string
}

// Override changes a bundle on the members that it selects. reconcile.Override describes its fields.
type Override struct {
	Target         fleet.Selector
	Patches        []string
	Values         []string
	OptionalValues []string
	Paths          []string
	Version        string
	Set            map[string]any
	Vars           map[string]fleet.Variable
}

// ObjectNamespace is the namespace of the namespaced objects that name none.
func (b *Bundle) ObjectNamespace() string { return cmp.Or(b.Namespace, "default") }

// RecordNamespace is the namespace of the inventory, the revisions and the lock.
func (b *Bundle) RecordNamespace() string { return cmp.Or(b.StateNamespace, "default") }

// Validate reports what is wrong with the bundle's settings, without reading a file.
func (b *Bundle) Validate() error {
	faults := []error{
		validateName("name", b.Name),
		validateName("namespace", b.Namespace),
		validateName("stateNamespace", b.StateNamespace),
		b.validatePruneSelector(),
	}
	faults = append(faults, b.validateOwner()...)
	if b.MaxDeletes != nil && *b.MaxDeletes < 0 {
		faults = append(faults, fmt.Errorf("maxDeletes is %d, and must be 0 or more", *b.MaxDeletes))
	}
	hasValues := slices.ContainsFunc(b.Overrides, func(override Override) bool { return len(override.Values) > 0 })
	if hasValues && b.Manifests.Chart == nil {
		faults = append(faults, errors.New("an override has values, but the bundle is no chart; use patches"))
	}
	for _, rule := range b.Ignore {
		for _, path := range rule.Paths {
			faults = append(faults, validateIgnoredPath(path))
		}
	}
	return errors.Join(faults...)
}

func validateName(setting, name string) error {
	if name == "" || len(validation.IsDNS1123Label(name)) == 0 {
		return nil
	}
	return fmt.Errorf("the bundle's %s %q must be at most 63 lower-case letters, digits and -", setting, name)
}

func (b *Bundle) validatePruneSelector() error {
	selector, err := labels.Parse(b.PruneSelector)
	if err != nil {
		return fmt.Errorf("pruneSelector: %w", err)
	}
	if b.PruneSelector != "" && (selector.Empty() || b.Name == "") {
		return errors.New("pruneSelector needs a bundle with a name, and a selector that is not blank")
	}
	return nil
}

func (b *Bundle) validateOwner() []error {
	if b.Owner == nil {
		return nil
	}
	var faults []error
	if _, err := labels.Parse(b.Owner.Selector); err != nil {
		faults = append(faults, fmt.Errorf("owner.selector: %w", err))
	}
	if b.Owner.Kind == "" {
		faults = append(faults, errors.New("owner needs a kind"))
	}
	return faults
}

var identifyingPaths = []string{"apiVersion", "kind", "metadata", "metadata.name", "metadata.namespace", "metadata.labels"}

func validateIgnoredPath(path string) error {
	if _, err := fields.Parse(path); err != nil {
		return fmt.Errorf("ignore: %w", err)
	}
	if slices.Contains(identifyingPaths, path) {
		return fmt.Errorf("ignore: %s identifies the object or its bundle; name a field below it", path)
	}
	return nil
}

// ignoredPaths lists the paths that the bundle's settings ignore in one object.
func (b *Bundle) ignoredPaths(key object.Key) []string {
	matches := func(pattern, value string) bool { return pattern == "" || pattern == value }
	var paths []string
	for _, rule := range b.Ignore {
		if matches(rule.Kind, key.Kind) && matches(rule.Namespace, key.Namespace) && matches(rule.Name, key.Name) {
			paths = append(paths, rule.Paths...)
		}
	}
	return paths
}

// OverrideFor joins, in order, the overrides that select a cluster under any of its names.
func (b *Bundle) OverrideFor(aliases []*fleet.Member) Override {
	var joined Override
	for _, override := range b.Overrides {
		if slices.ContainsFunc(aliases, override.Target.Matches) {
			joined.Patches = append(joined.Patches, override.Patches...)
			joined.Values = append(joined.Values, override.Values...)
		}
	}
	return joined
}
