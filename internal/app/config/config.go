// Package config turns fleetdeck.yaml, and the personal settings, into the engine's own types.
package config

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/textfile"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/manifest"
)

// Settings is one fleetdeck.yaml.
type Settings struct {
	// Empty is true for a file with nothing in it, which may be one that is being saved.
	Empty     bool
	Rules     []fleet.Rule
	Hubs      []fleet.Hub
	Workloads map[schema.GroupVersionKind]discovery.Accessor
	Bundles   []reconcile.Bundle
	Waves     []reconcile.Wave
}

// Load reports all of a file's errors at once, each with its line.
func Load(path string) (Settings, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return Settings{}, err
	}
	var f file
	l := loader{folder: filepath.Dir(path)}
	if l.Empty, err = decodeFile(path, text, &f); err != nil {
		return Settings{}, err
	}
	for _, section := range f.Clusters {
		l.addRule(section)
	}
	for _, section := range f.Waves {
		l.addWave(section)
	}
	for _, section := range f.Hubs {
		l.addHub(section)
	}
	l.Workloads = map[schema.GroupVersionKind]discovery.Accessor{}
	for _, section := range f.Workloads {
		accessor, err := discovery.Paths{Desired: section.Desired, Ready: section.Ready, Updated: section.Updated, Images: section.Images}.Accessor()
		l.failWith(section.place, err)
		l.Workloads[schema.FromAPIVersionAndKind(section.APIVersion, section.Kind)] = accessor
	}
	for _, section := range f.Bundles {
		l.addBundle(section)
	}
	return l.Settings, errors.Join(l.faults...)
}

type loader struct {
	Settings
	folder string
	faults []error
}

func (l *loader) fail(at place, format string, args ...any) {
	l.faults = append(l.faults, at.At.Errorf(format, args...))
}

func (l *loader) failWith(at place, err error) {
	if err != nil {
		for line := range strings.Lines(err.Error()) {
			l.fail(at, "%s", strings.TrimSpace(line))
		}
	}
}

// selector refuses one that is given but empty: it would choose every cluster, where the writer meant none.
func (l *loader) selector(c choice) fleet.Selector {
	given, _ := c.At.Value.(map[string]any)
	if _, ok := given["match"]; ok && (len(c.Match) == 0 || slices.Contains(c.Match, "")) {
		l.fail(place{c.At.Child("match")}, "match is empty; leave it out to choose every cluster")
	}
	if _, ok := given["selector"]; ok && strings.TrimSpace(c.Selector) == "" {
		l.fail(place{c.At.Child("selector")}, "selector is empty; leave it out to choose every cluster")
	}
	selector, err := fleet.NewSelector(c.Match, c.Selector)
	l.failWith(place{c.At.Child("selector")}, err)
	return selector
}

func (l *loader) paths(at place, paths ...string) []string {
	var resolved []string
	for _, path := range paths {
		if path == "" {
			l.fail(at, "a path is empty")
		}
		if path = filepath.FromSlash(strings.ReplaceAll(path, `\`, "/")); !filepath.IsAbs(path) {
			path = filepath.Join(l.folder, path)
		}
		resolved = append(resolved, path)
	}
	return resolved
}

func (l *loader) addRule(section clusterSection) {
	for _, key := range slices.Sorted(maps.Keys(section.Labels)) {
		if faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(section.Labels[key])...); len(faults) > 0 {
			l.fail(place{section.At.Child("labels")}, "label %s=%s could never be selected: use letters, digits, -, _ and .", key, section.Labels[key])
		}
	}
	l.Rules = append(l.Rules, fleet.Rule{Select: l.selector(section.choice), Labels: section.Labels, Protected: section.Protected})
}

func (l *loader) addWave(section waveSection) {
	wave := reconcile.Wave{Name: section.Name, Target: l.selector(section.choice), Timeout: section.Timeout, Soak: section.Soak}
	if section.Batch != "" {
		number, percent := strings.CutSuffix(section.Batch, "%")
		batch, err := strconv.Atoi(strings.TrimSpace(number))
		if wave.Batch, wave.Percent = batch, percent; err != nil || batch < 1 || percent && batch > 100 {
			l.fail(place{section.At.Child("batch")}, "batch must be a count such as 5, or a percentage such as 25%%")
		}
	}
	l.Waves = append(l.Waves, wave)
}

func (l *loader) addHub(section hubSection) {
	l.selector(choice{place: section.place, Selector: section.Selector})
	if section.Key != "" && section.Selector == "" {
		l.fail(section.place, "key needs a selector that says which Secrets have it")
	}
	l.Hubs = append(l.Hubs, fleet.Hub{
		Context: section.Context, Namespace: section.Namespace, Outside: section.Member != nil && !*section.Member,
		Selector: section.Selector, Key: section.Key, AllowExec: section.AllowExec, AllowFiles: section.AllowFiles,
	})
}

func (l *loader) addBundle(section bundleSection) {
	bundle := reconcile.Bundle{
		Name: section.Name, Namespace: section.Namespace, Target: l.selector(section.choice),
		StateNamespace: section.StateNamespace, PruneSelector: section.PruneSelector, Owner: (*reconcile.Owner)(section.Owner),
	}
	bundle.Manifests.Paths = l.paths(section.place, section.Path...)
	for _, rule := range section.Ignore {
		bundle.Ignore = append(bundle.Ignore, reconcile.Ignore{Kind: rule.Kind, Namespace: rule.Namespace, Name: rule.Name, Paths: rule.Paths})
	}
	for _, override := range section.Overrides {
		bundle.Overrides = append(bundle.Overrides, reconcile.Override{
			Target: l.selector(override.choice), Patches: l.paths(override.place, override.Patches...), Values: l.paths(override.place, override.Values...),
		})
	}
	if section.Helm != nil {
		bundle.Manifests.Chart = l.chart(*section.Helm, section.Name)
	}
	if (len(section.Path) == 0) == (section.Helm == nil) {
		l.fail(section.place, "bundle %s needs either path or helm", section.Name)
	}
	if section.Name == "" || slices.ContainsFunc(l.Bundles, func(other reconcile.Bundle) bool { return other.Name == bundle.Name }) {
		l.fail(section.place, "each bundle needs a name of its own; %q is none", section.Name)
	}
	l.failWith(section.place, bundle.Validate())
	l.Bundles = append(l.Bundles, bundle)
}

// chart takes a name for a path if it looks like one, or if something is there.
func (l *loader) chart(section helmSection, bundle string) *manifest.Chart {
	chart := &manifest.Chart{
		Name: section.Chart, Repository: section.Repo, Version: section.Version,
		Release: cmp.Or(section.Release, bundle), Values: l.paths(section.place, section.Values...),
	}
	path := l.paths(section.place, section.Chart)[0]
	if _, err := os.Stat(path); section.Repo == "" && (err == nil || strings.HasPrefix(section.Chart, ".") || filepath.IsAbs(section.Chart)) {
		chart.Name, chart.Path = "", path
	}
	return chart
}
