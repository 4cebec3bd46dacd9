package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fleetdeck/internal/base/variables"
	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/manifest"
)

// bundleLoader turns one section of bundles into a bundle.
type bundleLoader struct {
	*loader
	// places has the file and line of each text with a variable.
	places map[string]string
}

func (l *bundleLoader) load(section bundleSection) reconcile.Bundle {
	bundle := reconcile.Bundle{
		Name:            section.Name,
		Namespace:       l.text(section.At.Child("namespace"), section.Namespace),
		CreateNamespace: section.CreateNamespace,
		Optional:        section.Optional,
		DependsOn:       section.DependsOn,
		Target:          l.selector(section.selection),
		Manifests:       l.source(section),
		StateNamespace:  section.StateNamespace,
		PruneSelector:   section.PruneSelector,
		MaxDeletes:      section.MaxDeletes,
		Owner:           (*reconcile.Owner)(section.Owner),
		Places:          l.places,
	}
	for _, rule := range section.Ignore {
		ignore := reconcile.Ignore{Kind: rule.Kind, Namespace: rule.Namespace, Name: rule.Name, Paths: rule.Paths}
		bundle.Ignore = append(bundle.Ignore, ignore)
	}
	for _, override := range section.Overrides {
		bundle.Overrides = append(bundle.Overrides, l.override(override))
	}
	return bundle
}

func (l *bundleLoader) source(section bundleSection) manifest.Source {
	source := manifest.Source{
		Paths:      l.paths(section.At.Child("path"), section.Path),
		Exclude:    section.Exclude,
		SOPS:       section.SOPS,
		Substitute: section.Substitute,
	}
	if kustomize := section.Kustomize; kustomize != nil {
		source.Kustomize.Helm = kustomize.Helm
		if kustomize.hasKey("root") {
			source.Kustomize.Root = l.path(kustomize.At.Child("root"), kustomize.Root)
		}
	}
	hasPath := len(section.Path) > 0
	hasChart := section.Helm != nil
	if hasChart {
		source.Chart = l.chart(*section.Helm, section.Name)
	}
	if hasPath == hasChart {
		l.failf(section.At, "bundle %s needs either path or helm", section.Name)
	}
	return source
}

func (l *bundleLoader) override(section overrideSection) reconcile.Override {
	override := reconcile.Override{
		Target:  l.selector(section.selection),
		Patches: l.paths(section.At.Child("patches"), section.Patches),
		Paths:   l.paths(section.At.Child("path"), section.Path),
		Version: l.text(section.At.Child("version"), section.Version),
		Set:     l.tree(section.At.Child("set"), section.Set),
		Vars:    l.vars(section.At.Child("vars"), section.Vars),
	}
	override.Values, override.OptionalValues = l.values(section.Values)
	if section.hasKey("path") && len(section.Path) == 0 {
		l.failf(section.At.Child("path"), "path is empty; leave it out to keep the bundle's")
	}
	return override
}

// chart returns a bundle's chart. Without a repo, its name counts as a local path if it looks like one, or if that path exists.
func (l *bundleLoader) chart(section helmSection, bundleName string) *manifest.Chart {
	chart := &manifest.Chart{
		Repository: section.Repo,
		Version:    l.text(section.At.Child("version"), section.Version),
		Release:    l.text(section.At.Child("release"), cmp.Or(section.Release, bundleName)),
		Set:        l.tree(section.At.Child("set"), section.Set),
	}
	chart.AsRelease = section.Mode == "release"
	if !slices.Contains([]string{"", "template", "release"}, section.Mode) {
		l.failf(section.At.Child("mode"), "mode is %q; it must be template or release", section.Mode)
	}
	chart.Values, chart.OptionalValues = l.values(section.Values)
	path := l.path(section.At.Child("chart"), section.Chart)
	_, err := os.Stat(path)
	hasVariable := variables.MayBeIn(section.Chart) && !strings.Contains(section.Chart, "://")
	isPath := err == nil || strings.HasPrefix(section.Chart, ".") || filepath.IsAbs(section.Chart) || hasVariable
	if section.Repo == "" && isPath {
		chart.Path = path
	} else {
		chart.Name = section.Chart
	}
	return chart
}

// values returns the paths of all values files, and of those that may be missing.
func (l *bundleLoader) values(sections valuesList) (all, optional []string) {
	for _, section := range sections {
		path := l.path(section.At, section.Path)
		all = append(all, path)
		if section.Optional {
			optional = append(optional, path)
		}
	}
	return all, optional
}

// paths takes the place of a list, or of the one path that stands for it.
func (l *bundleLoader) paths(at yamldoc.Document, written []string) []string {
	places := at.Items()
	if len(places) == 0 {
		places = []yamldoc.Document{at}
	}
	var resolved []string
	for i, path := range written {
		resolved = append(resolved, l.path(places[i], path))
	}
	return resolved
}

// path resolves a path of the file, which may have either kind of slash on any system.
func (l *bundleLoader) path(at yamldoc.Document, written string) string {
	if written == "" {
		l.failf(at, "a path is empty")
	}
	slashed := strings.ReplaceAll(written, `\`, "/")
	if variables.MayBeIn(written) {
		return l.text(at, l.pathWithVariables(slashed))
	}
	if filepath.IsAbs(filepath.FromSlash(slashed)) {
		return filepath.FromSlash(slashed)
	}
	return filepath.Join(l.folder, slashed)
}

// pathWithVariables is not cleaned, since a variable's name or default may hold slashes and dots.
func (l *bundleLoader) pathWithVariables(slashed string) string {
	if filepath.IsAbs(filepath.FromSlash(slashed)) || l.folder == "." {
		return slashed
	}
	return variables.Escape(l.folder) + "/" + slashed
}

// text notes where a text that may have variables is written.
func (l *bundleLoader) text(at yamldoc.Document, text string) string {
	if variables.MayBeIn(text) && l.places[text] == "" {
		l.places[text] = at.Place()
	}
	return text
}

// tree is text for each key and scalar of a mapping.
func (l *bundleLoader) tree(at yamldoc.Document, content tree) map[string]any {
	l.noteTexts(at)
	return content
}

func (l *bundleLoader) noteTexts(at yamldoc.Document) {
	l.text(at, at.Text())
	for _, item := range at.Items() {
		l.noteTexts(item)
	}
	mapping, _ := at.Value.(map[string]any)
	for key := range mapping {
		l.text(at.Child(key), key)
		l.noteTexts(at.Child(key))
	}
}
