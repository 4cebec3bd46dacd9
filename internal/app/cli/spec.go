package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"fleetdeck/internal/app/config"
	"fleetdeck/internal/base/textfile"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/manifest"
)

var errNoManifests = errors.New("no manifests; pass -f FILE or -f FOLDER, or list bundles in fleetdeck.yaml")

// specBuilder decides from the flags and the settings which bundles to plan.
type specBuilder struct {
	flags *flags
	// source is what -f and -k give. It is read once, as stdin cannot be read again when the settings are reloaded.
	source func() (manifest.Source, error)
}

func newSpecBuilder(given *flags) *specBuilder {
	b := &specBuilder{flags: given}
	b.source = sync.OnceValues(b.readSource)
	return b
}

// build plans the bundle of -f and -k if there is one, and else those of the settings.
// With errNoManifests it still returns a usable spec, which has no bundles.
func (b *specBuilder) build(settings config.Settings) (reconcile.Spec, error) {
	spec := reconcile.Spec{Leavers: b.flags.selectsMembers(), Waves: settings.Waves, Complete: !b.flags.hasManifests()}
	if b.flags.hasManifests() {
		bundle, err := b.bundleOfFlags()
		if err != nil {
			return spec, err
		}
		spec.Bundles = append(spec.Bundles, bundle)
	}
	for _, bundle := range settings.Bundles {
		if bundle.Name == b.flags.name { // the bundle of the flags replaces it
			continue
		}
		bundle = b.withDefaults(bundle)
		if b.isSelected(bundle) {
			spec.Bundles = append(spec.Bundles, bundle)
		} else {
			spec.Others = append(spec.Others, bundle)
		}
	}
	if err := b.checkBundleNames(settings); err != nil {
		return spec, err
	}
	if len(spec.Bundles) == 0 {
		return spec, errNoManifests
	}
	return spec, nil
}

// buildFromSettings has all the bundles of the settings, which may be none, for the commands that go by the inventories.
func (b *specBuilder) buildFromSettings(settings config.Settings) reconcile.Spec {
	spec := reconcile.Spec{Leavers: b.flags.selectsMembers(), Waves: settings.Waves}
	for _, bundle := range settings.Bundles {
		spec.Bundles = append(spec.Bundles, b.withDefaults(bundle))
	}
	return spec
}

// withDefaults gives a bundle of the settings the namespaces of the flags, where it names none.
func (b *specBuilder) withDefaults(bundle reconcile.Bundle) reconcile.Bundle {
	bundle.Namespace = cmp.Or(bundle.Namespace, b.flags.namespace)
	bundle.StateNamespace = cmp.Or(bundle.StateNamespace, b.flags.stateNamespace)
	return bundle
}

func (b *specBuilder) bundleOfFlags() (reconcile.Bundle, error) {
	source, err := b.source()
	if err != nil {
		return reconcile.Bundle{}, err
	}
	bundle := reconcile.Bundle{
		Name:            b.flags.name,
		Manifests:       source,
		Namespace:       b.flags.namespace,
		StateNamespace:  b.flags.stateNamespace,
		CreateNamespace: b.flags.createNamespace,
	}
	return bundle, bundle.Validate()
}

// isSelected reports whether a bundle of the settings is to be planned.
func (b *specBuilder) isSelected(bundle reconcile.Bundle) bool {
	if b.flags.hasManifests() {
		return false
	}
	return len(b.flags.bundles) == 0 || slices.Contains(b.flags.bundles, bundle.Name)
}

// checkBundleNames refuses a --bundle that the settings do not have.
func (b *specBuilder) checkBundleNames(settings config.Settings) error {
	names := bundleNames(settings)
	for _, name := range b.flags.bundles {
		if !slices.Contains(names, name) {
			known := cmp.Or(strings.Join(names, ", "), "none")
			return fmt.Errorf("--bundle %s: %s has no such bundle; it has %s", name, b.flags.settingsPath(), known)
		}
	}
	return nil
}

// readSource checks that the paths exist, so that a typing mistake is reported before any member is contacted.
func (b *specBuilder) readSource() (manifest.Source, error) {
	source := manifest.Source{Kustomizations: b.flags.kustomizations, SOPS: b.flags.sops, Substitute: b.flags.substitute}
	for _, path := range b.flags.files {
		if path == stdinPath {
			continue
		}
		if _, err := os.Stat(path); err != nil {
			return source, fmt.Errorf("-f %s: %w; give a file or a folder of manifests", path, textfile.Cause(err))
		}
		source.Paths = append(source.Paths, path)
	}
	var err error
	if b.flags.readsStdin() {
		source.Text, err = readStdin()
	}
	return source, err
}

func readStdin() ([]byte, error) {
	text, err := textfile.ReadAll(os.Stdin)
	if err != nil {
		return nil, fmt.Errorf("stdin: %w", err)
	}
	return text, nil
}

func bundleNames(settings config.Settings) []string {
	var names []string
	for _, bundle := range settings.Bundles {
		names = append(names, bundle.Name)
	}
	return names
}
