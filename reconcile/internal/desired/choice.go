package desired

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/base/variables"
	"fleetdeck/reconcile/manifest"
)

// choice is what a bundle's settings come to for one cluster, with its overrides and its variables worked in.
type choice struct {
	// absent is true if the bundle is optional and none of its paths exists. It has no files then.
	absent bool
	paths  []string
	// chart has only those values files that exist or must exist, and no Set. That is in sets, whose variables are still open.
	chart   *manifest.Chart
	sets    []map[string]any
	patches []string
	// namespace is empty if the settings give none.
	namespace string
	// values has all the cluster's variables, and untrusted names those of them that a hub may have supplied.
	values    variables.Set
	untrusted []string
}

// chooser makes the choice for one cluster.
type chooser struct {
	bundle *Bundle
	files  *fileLog
	// names are the cluster's: first those that the bundle selects, and each part in alphabetical order.
	names     []*fleet.Member
	overrides []Override

	choice choice
	faults []error
}

// choose takes all the names of a cluster.
func choose(bundle *Bundle, aliases []*fleet.Member, files *fileLog) (*choice, error) {
	c := &chooser{bundle: bundle, files: files, names: inOrderOfPreference(aliases, bundle.Members)}
	c.overrides = bundle.overridesFor(aliases)
	paths, name := c.choosePaths()
	if len(c.faults) > 0 {
		return nil, errors.Join(c.faults...)
	}
	c.choice.values, c.choice.untrusted = c.variablesOf(name)
	if c.choice.absent {
		c.chooseNamespace() // a cluster that gets nothing need not have its variables
		return &c.choice, nil
	}
	if bundle.Manifests.Chart == nil {
		c.choice.paths = paths
	} else {
		c.chooseChart(paths)
	}
	for _, override := range c.overrides {
		for _, patch := range override.Patches {
			c.choice.patches = append(c.choice.patches, c.path(patch, c.choice.values))
		}
	}
	c.chooseNamespace()
	return &c.choice, errors.Join(c.faults...)
}

func inOrderOfPreference(aliases []*fleet.Member, selected fleet.Selector) []*fleet.Member {
	rank := func(alias *fleet.Member) int {
		if selected.Matches(alias) {
			return 0
		}
		return 1
	}
	return slices.SortedFunc(slices.Values(aliases), func(a, b *fleet.Member) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), strings.Compare(a.Name, b.Name))
	})
}

// variablesOf returns those of the cluster under one of its names. The other names fill in what that one lacks.
func (c *chooser) variablesOf(name *fleet.Member) (values variables.Set, untrusted []string) {
	given := map[string]fleet.Variable{}
	for _, alias := range slices.Backward(c.names) {
		maps.Copy(given, alias.Variables())
	}
	if name != nil {
		maps.Copy(given, name.Variables())
	}
	for _, override := range c.overrides {
		maps.Copy(given, override.Vars)
	}
	values = make(variables.Set, len(given))
	for key, variable := range given {
		values[key] = variables.Value(variable)
		isLabel := slices.ContainsFunc(c.names, func(alias *fleet.Member) bool { return alias.Labels[key] == variable.Text })
		if isLabel || key == fleet.NameVariable {
			untrusted = append(untrusted, key)
		}
	}
	return values, untrusted
}

// choosePaths returns those of the manifests or of a local chart, and the name of the cluster that has led to them.
func (c *chooser) choosePaths() (paths []string, name *fleet.Member) {
	written := c.bundle.writtenPaths()
	for _, override := range c.overrides {
		if len(override.Paths) > 0 {
			written = override.Paths
		}
	}
	if len(c.names) > 0 {
		name = c.names[0]
	}
	hasAlternatives := c.bundle.Manifests.Chart != nil && len(written) > 1
	switch {
	case hasAlternatives || slices.ContainsFunc(written, c.files.hasVariable):
		return c.firstThatExists(written)
	case c.bundle.Optional && len(written) > 0:
		c.choice.absent = !slices.ContainsFunc(written, c.files.exists)
	}
	return written, name
}

// firstThatExists needs no variable of the paths after that one.
func (c *chooser) firstThatExists(written []string) (paths []string, name *fleet.Member) {
	var tried []string
	for _, candidate := range written {
		for _, name := range c.names {
			values, _ := c.variablesOf(name)
			path := c.path(candidate, values)
			if len(c.faults) > 0 || c.files.exists(path) {
				return []string{path}, name
			}
			tried = distinct.Append(tried, path)
		}
	}
	c.choice.absent = c.bundle.Optional
	if !c.bundle.Optional {
		const missing = "none of the bundle's paths exists for this cluster: %s; add one, or set optional: true"
		c.faults = append(c.faults, c.bundle.errorAt(fmt.Errorf(missing, strings.Join(tried, ", ")), written...))
	}
	return nil, nil
}

func (c *chooser) chooseChart(paths []string) {
	written := c.bundle.Manifests.Chart
	chart := &manifest.Chart{Name: written.Name, Repository: written.Repository, Release: c.word(written.Release)}
	if len(paths) > 0 {
		chart = &manifest.Chart{Path: paths[0], Release: chart.Release}
	}
	chart.AsRelease = written.AsRelease
	version := written.Version
	chart.Values = c.valuesFiles(written.Values, written.OptionalValues)
	c.addSet(written.Set)
	for _, override := range c.overrides {
		version = cmp.Or(override.Version, version)
		chart.Values = append(chart.Values, c.valuesFiles(override.Values, override.OptionalValues)...)
		c.addSet(override.Set)
	}
	chart.Version = c.word(version)
	c.choice.chart = chart
}

func (c *chooser) addSet(set map[string]any) {
	if len(set) > 0 {
		c.choice.sets = append(c.choice.sets, set)
	}
}

// valuesFiles leaves out the optional ones that are missing, so that all clusters without such a file share a render.
func (c *chooser) valuesFiles(written, optional []string) []string {
	var paths []string
	for _, next := range written {
		path := c.path(next, c.choice.values)
		if !slices.Contains(optional, next) || c.files.exists(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (c *chooser) chooseNamespace() {
	written := c.bundle.Namespace
	namespace, fault := c.choice.values.Text(written)
	invalid := validateName("namespace", namespace)
	switch {
	case fault != nil:
		c.fail(fault)
	case namespace == "" && written != "":
		c.faults = append(c.faults, c.bundle.errorAt(fmt.Errorf("the bundle's namespace %s is empty", written), written))
	case invalid != nil:
		c.faults = append(c.faults, c.bundle.errorAt(invalid, written))
	default:
		c.choice.namespace = namespace
	}
}

func (c *chooser) path(written string, values variables.Set) string {
	if !c.files.hasVariable(written) {
		return written
	}
	path, fault := values.Path(written)
	c.fail(fault)
	return path
}

func (c *chooser) word(written string) string {
	word, fault := c.choice.values.Word(written)
	c.fail(fault)
	return word
}

func (c *chooser) fail(fault *variables.Error) {
	if fault != nil {
		c.faults = append(c.faults, c.bundle.errorAt(fault, fault.Text))
	}
}
