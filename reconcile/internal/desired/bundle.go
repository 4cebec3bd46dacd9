// Package desired works out what one bundle asks of one member. Only for a chart does it ask the member anything.
//
// A Renderer takes a Bundle through the render pipeline. Inputs.Targets places the renders
// on a member, and gives a Target for each bundle: the objects that the member should have.
package desired

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/base/variables"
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
	Ignore     []object.Ignore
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

// RecordNamespace is the namespace of the inventory, the revisions and the lock.
func (b *Bundle) RecordNamespace() string { return cmp.Or(b.StateNamespace, "default") }

// Validate reports what is wrong with the bundle's settings, without reading a file.
func (b *Bundle) Validate() error {
	faults := []error{
		validateName("name", b.Name),
		b.validateNamespace(),
		validateName("stateNamespace", b.StateNamespace),
		b.validatePruneSelector(),
	}
	faults = append(faults, b.validateOwner()...)
	if b.MaxDeletes != nil && *b.MaxDeletes < 0 {
		faults = append(faults, fmt.Errorf("maxDeletes is %d, and must be 0 or more", *b.MaxDeletes))
	}
	faults = append(faults, b.validateSource()...)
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

// validateNamespace leaves one with variables to the members.
func (b *Bundle) validateNamespace() error {
	if variables.MayBeIn(b.Namespace) {
		return nil
	}
	return validateName("namespace", b.Namespace)
}

// validateSource finds the settings that would have no effect on this kind of source.
func (b *Bundle) validateSource() []error {
	var messages []string
	refuseIf := func(isWrong bool, message string) {
		if isWrong {
			messages = distinct.Append(messages, message)
		}
	}
	chart := b.Manifests.Chart
	for _, override := range b.Overrides {
		refuseIf(chart == nil && len(override.Values) > 0, "an override has values, but the bundle is no chart; use patches")
		refuseIf(chart == nil && len(override.Set) > 0, "an override has set, but the bundle is no chart; use patches or vars")
		refuseIf(chart == nil && override.Version != "", "an override has a version, but the bundle is no chart; use path")
		refuseIf(chart != nil && chart.Path != "" && override.Version != "",
			"an override has a version, but the chart is a local one; use path")
	}
	refuseIf(chart != nil && len(b.Manifests.Paths) == 0 && len(b.Manifests.Exclude) > 0,
		"exclude is for the files under path; a chart has its .helmignore")
	if chart != nil && chart.AsRelease {
		hasOtherSource := len(b.Manifests.Paths)+len(b.Manifests.Kustomizations) > 0 || b.Manifests.Text != nil
		refuseIf(b.Name == "", "mode: release needs a bundle with a name")
		refuseIf(hasOtherSource, "a bundle with mode: release can have nothing but its chart")
		refuseIf(b.Owner != nil, "owner cannot be used with mode: release, since Helm's record could not hold the reference")
	}
	for _, glob := range b.Manifests.Exclude {
		refuseIf(glob == "" || !doublestar.ValidatePattern(glob), fmt.Sprintf("exclude: %q is no glob", glob))
	}
	faults := make([]error, len(messages))
	for i, message := range messages {
		faults[i] = errors.New(message)
	}
	return faults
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

// writtenPaths are those of the manifests, or that of a local chart.
func (b *Bundle) writtenPaths() []string {
	chart := b.Manifests.Chart
	switch {
	case chart == nil:
		return b.Manifests.Paths
	case chart.Path == "":
		return nil
	}
	return []string{chart.Path}
}

// choosesPaths reports whether the bundle's own paths are settled for each member, so that none can be read for all.
func (b *Bundle) choosesPaths(files *fileLog) bool {
	paths := b.writtenPaths()
	return b.Optional && len(paths) > 0 || slices.ContainsFunc(paths, files.hasVariable)
}

// overridesFor returns, in order, those that select a cluster under any of its names.
func (b *Bundle) overridesFor(aliases []*fleet.Member) []Override {
	var matching []Override
	for _, override := range b.Overrides {
		if slices.ContainsFunc(aliases, override.Target.Matches) {
			matching = append(matching, override)
		}
	}
	return matching
}

func (b *Bundle) overridesPaths() bool {
	return slices.ContainsFunc(b.Overrides, func(override Override) bool { return len(override.Paths) > 0 })
}

// errorAt puts before an error the place of the first of some texts of the settings that has one, or else the bundle's name.
func (b *Bundle) errorAt(err error, texts ...string) error {
	for _, text := range texts {
		if place := b.Places[text]; place != "" {
			return fmt.Errorf("%s: %w", place, err)
		}
	}
	return fmt.Errorf("%s: %w", strings.TrimSpace("bundle "+b.Name), err)
}
