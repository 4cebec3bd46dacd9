package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/app/config"
	"fleetdeck/internal/base/filewatch"
	"fleetdeck/internal/base/textfile"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/manifest"
)

func (a *app) configPath() string { return cmp.Or(a.config, "fleetdeck.yaml") }

// loadSettings reads fleetdeck.yaml, which need not exist unless it was named.
func (a *app) loadSettings() (config.Settings, error) {
	a.configStamps = filewatch.Stamps{}
	a.configStamps.Add(a.configPath())
	settings, err := config.Load(a.configPath())
	if errors.Is(err, fs.ErrNotExist) && a.config == "" {
		return config.Settings{Empty: true}, nil
	}
	return settings, err
}

// followSettings keeps the last good settings while the file is broken, and no approval goes through meanwhile.
func (a *app) followSettings(ctx context.Context, members *fleet.Fleet, live *reconcile.Live) {
	wasEmpty := a.settings.Empty
	filewatch.Run(ctx, func() filewatch.Stamps { return a.configStamps }, nil, func() {
		settings, err := a.loadSettings()
		if err == nil && settings.Empty && !wasEmpty {
			err = fmt.Errorf("%s is empty or gone", a.configPath())
		}
		var spec reconcile.Spec
		if err == nil {
			spec, err = a.specFrom(settings)
		}
		if err != nil && !errors.Is(err, errNoManifests) {
			live.Suspend(err)
			return
		}
		wasEmpty, spec.Leavers = settings.Empty, true
		members.SetRules(settings.Rules, a.allHubs(settings))
		a.registerWorkloads(settings)
		live.SetSpec(spec)
	})
}

// allHubs adds those of the flags that the settings do not describe.
func (a *app) allHubs(settings config.Settings) []fleet.Hub {
	hubs := slices.Clone(settings.Hubs)
	for _, name := range a.hubs {
		if !slices.ContainsFunc(hubs, func(hub fleet.Hub) bool { return hub.Context == name }) {
			hubs = append(hubs, fleet.Hub{Context: name})
		}
	}
	return hubs
}

// registerWorkloads makes the registry hold the built-in kinds and those of the settings, and no others.
func (a *app) registerWorkloads(settings config.Settings) {
	builtIn := discovery.NewRegistry()
	for _, gvk := range a.registry.Kinds() {
		if accessor, err := builtIn.Get(gvk, nil); err == nil {
			a.registry.Register(gvk, accessor)
		} else if settings.Workloads[gvk] == nil {
			a.registry.Delete(gvk)
		}
	}
	for gvk, accessor := range settings.Workloads {
		a.registry.Register(gvk, accessor)
	}
}

var errNoManifests = errors.New("no manifests; pass -f FILE or -f FOLDER, or list bundles in fleetdeck.yaml")

func (a *app) spec() (reconcile.Spec, error) { return a.specFrom(a.settings) }

// specFrom plans the bundle of the flags if there is one, and else those of the settings.
func (a *app) specFrom(settings config.Settings) (reconcile.Spec, error) {
	spec := reconcile.Spec{Leavers: a.namesMembers(), Waves: settings.Waves}
	if a.hasManifests() {
		source, err := a.source()
		bundle := reconcile.Bundle{Name: a.name, Manifests: source, Namespace: a.namespace, StateNamespace: a.stateNamespace}
		if err = cmp.Or(err, bundle.Validate()); err != nil {
			return spec, err
		}
		spec.Bundles = append(spec.Bundles, bundle)
	}
	var names []string
	for _, bundle := range settings.Bundles {
		names = append(names, bundle.Name)
		bundle.Namespace, bundle.StateNamespace = cmp.Or(bundle.Namespace, a.namespace), cmp.Or(bundle.StateNamespace, a.stateNamespace)
		switch {
		case bundle.Name == a.name:
		case a.hasManifests(), len(a.bundles) > 0 && !slices.Contains(a.bundles, bundle.Name):
			spec.Others = append(spec.Others, bundle)
		default:
			spec.Bundles = append(spec.Bundles, bundle)
		}
	}
	for _, name := range a.bundles {
		if !slices.Contains(names, name) {
			return spec, fmt.Errorf("--bundle %s: %s has no such bundle; it has %s", name, a.configPath(), cmp.Or(strings.Join(names, ", "), "none"))
		}
	}
	if len(spec.Bundles) == 0 {
		return spec, errNoManifests
	}
	return spec, nil
}

func (f *flags) hasManifests() bool { return len(f.files)+len(f.kustomizations) > 0 }

func (f *flags) readsStdin() bool { return slices.Contains(f.files, "-") }

// readSource checks the paths at once, so that a typing mistake is not met only after connecting.
func (a *app) readSource() (source manifest.Source, err error) {
	for _, path := range a.files {
		if path == "-" {
			continue
		}
		if _, err := os.Stat(path); err != nil {
			return source, fmt.Errorf("-f %s: %w; give a file or a folder of manifests", path, textfile.Cause(err))
		}
		source.Paths = append(source.Paths, path)
	}
	if a.readsStdin() {
		if source.Text, err = textfile.ReadAll(os.Stdin); err != nil {
			return source, fmt.Errorf("stdin: %w", err)
		}
	}
	source.Kustomizations = a.kustomizations
	return source, nil
}
