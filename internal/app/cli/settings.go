package cli

import (
	"context"
	"errors"
	"io/fs"

	"fleetdeck/discovery"
	"fleetdeck/internal/app/config"
	"fleetdeck/internal/base/filewatch"
)

// settingsFile reads fleetdeck.yaml, or the file that --config names.
type settingsFile struct {
	flags *flags
	// stamps are taken before each read, so that a watch misses no save.
	stamps filewatch.Stamps
}

// load reads the settings. The file need not exist unless --config names it.
func (s *settingsFile) load() (config.Settings, error) {
	path := s.flags.settingsPath()
	s.stamps = filewatch.Stamps{}
	s.stamps.Add(path)
	settings, err := config.Load(path)
	if errors.Is(err, fs.ErrNotExist) && s.flags.config == "" {
		return config.Settings{Empty: true}, nil
	}
	return settings, err
}

// watch calls changed whenever the file differs from the last that load read, until ctx ends.
func (s *settingsFile) watch(ctx context.Context, changed func()) {
	filewatch.Run(ctx, func() filewatch.Stamps { return s.stamps }, nil, changed)
}

// registerWorkloads makes a registry hold the built-in kinds, the kinds and health rules of the settings, and no others.
func registerWorkloads(registry *discovery.Registry, settings config.Settings) {
	registry.SetHealthRules(settings.Health)
	builtIn := discovery.NewRegistry()
	for _, gvk := range registry.Kinds() {
		if accessor, err := builtIn.Get(gvk, nil); err == nil {
			registry.Register(gvk, accessor)
		} else if settings.Workloads[gvk] == nil {
			registry.Delete(gvk)
		}
	}
	for gvk, accessor := range settings.Workloads {
		registry.Register(gvk, accessor)
	}
}
