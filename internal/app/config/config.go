// Package config turns fleetdeck.yaml, and the personal settings, into the engine's own types.
package config

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/textfile"
	"fleetdeck/internal/base/variables"
	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/predicate"
	"fleetdeck/reconcile"
)

// Settings is one fleetdeck.yaml.
type Settings struct {
	// Empty is true for a file with nothing in it, which may be one that is being saved.
	Empty     bool
	Rules     []fleet.Rule
	Hubs      []fleet.Hub
	Workloads map[schema.GroupVersionKind]discovery.Accessor
	Health    map[schema.GroupVersionKind]*discovery.HealthRule
	Bundles   []reconcile.Bundle
	Waves     []reconcile.Wave
}

// Load reads a fleetdeck.yaml. It reports all of the file's errors at once, each with its line.
func Load(path string) (Settings, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return Settings{}, err
	}
	var file settingsFile
	empty, err := decodeFile(path, text, &file)
	if err != nil {
		return Settings{}, err
	}
	l := loader{
		settings: Settings{
			Empty:     empty,
			Workloads: map[schema.GroupVersionKind]discovery.Accessor{},
			Health:    map[schema.GroupVersionKind]*discovery.HealthRule{},
		},
		folder: filepath.Dir(path),
	}
	for _, section := range file.Clusters {
		l.addRule(section)
	}
	if defaults := l.vars(file.At.Child("vars"), file.Vars); defaults != nil {
		// It comes last, so that warnings count the other rules as the file does.
		l.settings.Rules = append(l.settings.Rules, fleet.Rule{DefaultVars: defaults})
	}
	for _, section := range file.Waves {
		l.addWave(section)
	}
	for _, section := range file.Hubs {
		l.addHub(section)
	}
	for _, section := range file.Workloads {
		l.addWorkload(section)
	}
	for _, section := range file.Health {
		l.addHealthRule(section)
	}
	for _, section := range file.Bundles {
		l.addBundle(section)
	}
	for i, fault := range reconcile.ValidateDependencies(l.settings.Bundles) {
		l.check(file.Bundles[i].At.Child("dependsOn"), fault)
	}
	return l.settings, errors.Join(l.errs...)
}

// loader checks decoded sections and adds them to the settings. It goes on after an error, to find the others too.
type loader struct {
	settings Settings
	// folder is what relative paths start from.
	folder string
	errs   []error
}

func (l *loader) failf(at yamldoc.Document, format string, args ...any) {
	l.errs = append(l.errs, at.Errorf(format, args...))
}

// check records an error, if there is one.
func (l *loader) check(at yamldoc.Document, err error) {
	l.errs = append(l.errs, errorsAt(at, err)...)
}

func (l *loader) addRule(section clusterSection) {
	for _, key := range slices.Sorted(maps.Keys(section.Labels)) {
		value := section.Labels[key]
		if len(validation.IsQualifiedName(key)) > 0 || len(validation.IsValidLabelValue(value)) > 0 {
			l.failf(section.At.Child("labels"),
				"label %s=%s could never be selected: use letters, digits, -, _ and .", key, value)
		}
	}
	rule := fleet.Rule{Select: l.selector(section.selection), Labels: section.Labels, Protected: section.Protected}
	rule.Vars = l.vars(section.At.Child("vars"), section.Vars)
	l.settings.Rules = append(l.settings.Rules, rule)
}

func (l *loader) addWave(section waveSection) {
	wave := reconcile.Wave{
		Name:    section.Name,
		Target:  l.selector(section.selection),
		Timeout: section.Timeout,
		Soak:    section.Soak,
	}
	if section.Batch != "" {
		number, isPercent := strings.CutSuffix(section.Batch, "%")
		batch, err := strconv.Atoi(strings.TrimSpace(number))
		tooLarge := isPercent && batch > 100
		if err != nil || batch < 1 || tooLarge {
			l.failf(section.At.Child("batch"), "batch must be a count such as 5, or a percentage such as 25%%")
		}
		wave.Batch = batch
		wave.Percent = isPercent
	}
	l.settings.Waves = append(l.settings.Waves, wave)
}

func (l *loader) addHub(section hubSection) {
	l.selector(selection{position: section.position, Selector: section.Selector}) // only for its errors: a hub takes the text
	if section.Key != "" && section.Selector == "" {
		l.failf(section.At, "key needs a selector that says which Secrets have it")
	}
	l.settings.Hubs = append(l.settings.Hubs, fleet.Hub{
		Context:    section.Context,
		Namespace:  section.Namespace,
		Outside:    isFalse(section.Member),
		Selector:   section.Selector,
		Key:        section.Key,
		AllowExec:  section.AllowExec,
		AllowFiles: section.AllowFiles,
	})
}

func (l *loader) addWorkload(section workloadSection) {
	paths := discovery.Paths{Desired: section.Desired, Ready: section.Ready, Updated: section.Updated, Images: section.Images}
	accessor, err := paths.Accessor()
	l.check(section.At, err)
	l.settings.Workloads[schema.FromAPIVersionAndKind(section.APIVersion, section.Kind)] = accessor
}

func (l *loader) addHealthRule(section healthSection) {
	version, err := schema.ParseGroupVersion(section.APIVersion)
	if err != nil || version.Version == "" || strings.Contains(version.Version, ".") {
		l.failf(section.At.Child("apiVersion"), "apiVersion must be as in a manifest, such as example.com/v1")
	}
	if section.Kind == "" {
		l.failf(section.At.Child("kind"), "kind is empty")
	}
	gvk := version.WithKind(section.Kind)
	if _, isTaken := l.settings.Health[gvk]; isTaken {
		l.failf(section.At, "%s has a health rule already; join the two with && or ||", discovery.Name(gvk))
	}
	l.checkExpression(section.position, "healthy", section.Healthy)
	l.checkExpression(section.position, "failed", section.Failed)
	l.settings.Health[gvk], _ = discovery.NewHealthRule(section.Healthy, section.Failed) // its errors have been reported
}

// checkExpression reports a fault in the CEL of a key, at the line of that key.
func (l *loader) checkExpression(section position, key, source string) {
	if _, err := predicate.Compile(source); err != nil && section.hasKey(key) {
		l.failf(section.At.Child(key), "%s: %v", key, err)
	}
}

func (l *loader) addBundle(section bundleSection) {
	bundle := (&bundleLoader{loader: l, places: map[string]string{}}).load(section)
	nameIsTaken := slices.ContainsFunc(l.settings.Bundles, func(other reconcile.Bundle) bool { return other.Name == bundle.Name })
	if section.Name == "" || nameIsTaken {
		l.failf(section.At, "each bundle needs a name of its own; %q is none", section.Name)
	}
	l.check(section.At, bundle.Validate())
	l.settings.Bundles = append(l.settings.Bundles, bundle)
}

// vars checks the names of a vars section.
func (l *loader) vars(at yamldoc.Document, written map[string]scalar) map[string]fleet.Variable {
	if len(written) == 0 {
		return nil
	}
	vars := make(map[string]fleet.Variable, len(written))
	for _, name := range slices.Sorted(maps.Keys(written)) {
		if name == fleet.NameVariable {
			l.failf(at.Child(name), "${%s} is always the cluster's name; give the variable another", name)
		} else if !variables.IsName(name) {
			l.failf(at.Child(name), "%q cannot be written as ${name}: use letters, digits, -, _, . and /", name)
		}
		vars[name] = fleet.Variable(written[name])
	}
	return vars
}

// selector parses match and selector. It refuses one that is given but empty,
// which would choose every member where the writer meant none.
func (l *loader) selector(s selection) fleet.Selector {
	emptyMatch := len(s.Match) == 0 || slices.Contains(s.Match, "")
	if s.hasKey("match") && emptyMatch {
		l.failf(s.At.Child("match"), "match is empty; leave it out to choose every cluster")
	}
	if s.hasKey("selector") && strings.TrimSpace(s.Selector) == "" {
		l.failf(s.At.Child("selector"), "selector is empty; leave it out to choose every cluster")
	}
	selector, err := fleet.NewSelector(s.Match, s.Selector)
	l.check(s.At.Child("selector"), err)
	return selector
}

// errorsAt returns each line of an error as an error at a place in the file. It returns none for nil.
func errorsAt(at yamldoc.Document, err error) []error {
	if err == nil {
		return nil
	}
	var errs []error
	for line := range strings.Lines(err.Error()) {
		errs = append(errs, at.Errorf("%s", strings.TrimSpace(line)))
	}
	return errs
}

// isFalse reports whether a key whose default is true was given as false.
func isFalse(value *bool) bool { return value != nil && !*value }
