package reconcile

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/planfile"
	"fleetdeck/reconcile/manifest"
)

// savedSourceOf describes the files of a target, with the overrides and the variables of its member worked into the paths.
// It leaves out vars and set, which may hold what ends up in a Secret.
func savedSourceOf(target *desired.Target) *planfile.Source {
	origin := target.Origin()
	manifests := origin.Manifests
	source := &planfile.Source{
		Paths:          manifests.Paths,
		Kustomizations: manifests.Kustomizations,
		Stdin:          manifests.Text != nil,
		Patches:        origin.Patches,
		Namespace:      origin.Namespace,
		Reading: planfile.Reading{
			Exclude:       manifests.Exclude,
			SOPS:          manifests.SOPS,
			Substitute:    manifests.Substitute,
			KustomizeRoot: manifests.Kustomize.Root,
			KustomizeHelm: manifests.Kustomize.Helm,
			NeedsSettings: origin.HasInlineValues,
		},
	}
	if chart := manifests.Chart; chart != nil {
		source.Chart = &planfile.Chart{
			Path:       chart.Path,
			Name:       secret.WithoutCredentials(chart.Name),
			Repository: secret.WithoutCredentials(chart.Repository),
			Version:    chart.Version,
			Release:    chart.Release,
			Values:     chart.Values,
			AsRelease:  chart.AsRelease,
		}
	}
	return source
}

// savedSource is the source of a unit, in a plan that was made in some folder.
type savedSource struct {
	*planfile.Source
	folder string
}

// bundle is the reverse of savedSourceOf. It takes from the bundle of the same name among settings what the file leaves out.
func (s savedSource) bundle(name string, stdin []byte, settings []Bundle) (*desired.Bundle, error) {
	bundle := &desired.Bundle{
		Name:      name,
		Namespace: s.Namespace,
		Manifests: s.manifests(),
		Overrides: []desired.Override{{Patches: s.locateAll(s.Patches)}},
	}
	if s.Stdin && stdin == nil {
		return nil, errors.New("its values came from stdin, and are not in the plan; give them again with -f -")
	}
	if s.Stdin {
		bundle.Manifests.Text = stdin
	}
	i := slices.IndexFunc(settings, func(candidate Bundle) bool { return candidate.Name == name })
	if i >= 0 {
		bundle.Members = settings[i].Target // it decides which of a cluster's names is ${cluster}
	}
	if !s.NeedsSettings {
		return bundle, nil
	}
	if i < 0 {
		return nil, errors.New("its values rest on set or vars of bundle " + name + ", which are not in the plan; " +
			"apply it with the settings that it was made with")
	}
	addInlineValues(bundle, settings[i])
	return bundle, nil
}

func addInlineValues(bundle *desired.Bundle, settings Bundle) {
	bundle.Places = settings.Places
	if bundle.Manifests.Chart != nil && settings.Manifests.Chart != nil {
		bundle.Manifests.Chart.Set = settings.Manifests.Chart.Set
	}
	for _, override := range settings.Overrides {
		inline := desired.Override{Target: override.Target, Set: override.Set, Vars: override.Vars}
		bundle.Overrides = append(bundle.Overrides, inline)
	}
}

func (s savedSource) manifests() manifest.Source {
	source := manifest.Source{
		Paths:          s.locateAll(s.Paths),
		Kustomizations: s.locateAll(s.Kustomizations),
		Exclude:        s.Exclude,
		SOPS:           s.SOPS,
		Substitute:     s.Substitute,
		Kustomize:      manifest.Kustomize{Root: s.KustomizeRoot, Helm: s.KustomizeHelm},
	}
	// The root is commonly ".", which exists anywhere, so it follows the paths.
	hasMoved := !slices.Equal(source.Paths, s.Paths) || !slices.Equal(source.Kustomizations, s.Kustomizations)
	if hasMoved && s.KustomizeRoot != "" && !filepath.IsAbs(s.KustomizeRoot) {
		source.Kustomize.Root = filepath.Join(s.folder, s.KustomizeRoot)
	}
	if chart := s.Chart; chart != nil {
		source.Chart = &manifest.Chart{
			Path:       s.locate(chart.Path),
			Name:       chart.Name,
			Repository: chart.Repository,
			Version:    chart.Version,
			Release:    chart.Release,
			Values:     s.locateAll(chart.Values),
			AsRelease:  chart.AsRelease,
		}
	}
	return source
}

// locate looks for a path in the working folder first, and else in the folder where the plan was made. CI jobs
// check out to different folders.
func (s savedSource) locate(path string) string {
	if _, err := os.Stat(path); err == nil || path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.folder, path)
}

func (s savedSource) locateAll(paths []string) []string {
	var located []string
	for _, path := range paths {
		located = append(located, s.locate(path))
	}
	return located
}
