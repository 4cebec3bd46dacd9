package desired

import (
	"context"
	"errors"
	"slices"

	"fleetdeck/reconcile/manifest"
)

// A stage does one part of a render. It reads what earlier stages left in the draft, and adds to it.
type stage func(ctx context.Context, d *draft) error

// memberStages render a bundle for the members of one variant.
var memberStages = []stage{chooseSource, readSource, applyPatches, makeItems}

// baseStages render a bundle without overrides. They check the files of every
// override too, so that a broken one stops the bundle on all members alike.
var baseStages = []stage{validateSettings, chooseSource, readSourceAndCheckPatches, makeItems, refuseEmpty}

// variant is all that makes one member's render differ from another's. Members with
// equal variants share a render, so a stage may learn of the member only through this.
type variant struct {
	Patches, Values []string
	KubeVersion     string
	APIVersions     []string
}

// draft is a render on its way through the stages.
type draft struct {
	bundle  *Bundle
	variant variant
	// base is the finished base render, or nil while that one is being made.
	base *Render
	// onRead must be told of each file and folder before it is read.
	onRead func(path string)

	// chooseSource sets these.
	source  manifest.Source
	options manifest.Options
	// The stages that read and patch set this.
	manifests *manifest.Bundle
	// makeItems fills this in.
	render Render
}

// runPipeline stops at the first stage that fails, and puts its error into the render.
func runPipeline(ctx context.Context, stages []stage, d *draft) *Render {
	for _, next := range stages {
		if err := next(ctx, d); err != nil {
			d.render.Err = err
			break
		}
	}
	return &d.render
}

func validateSettings(_ context.Context, d *draft) error { return d.bundle.Validate() }

// chooseSource settles what to read, and under which circumstances.
func chooseSource(_ context.Context, d *draft) error {
	d.source = d.bundle.Manifests
	if d.source.Chart != nil {
		chart := *d.source.Chart
		chart.Values = slices.Concat(chart.Values, d.variant.Values)
		d.source.Chart = &chart
	}
	d.options = manifest.Options{
		Namespace:   d.bundle.ObjectNamespace(),
		KubeVersion: d.variant.KubeVersion,
		APIVersions: d.variant.APIVersions,
		OnRead:      d.onRead,
	}
	return nil
}

// readSource renders a chart for the variant. Files and kustomizations are the same for all, and come from the base render.
func readSource(ctx context.Context, d *draft) error {
	if d.source.Chart == nil {
		d.manifests = d.base.manifests
		return nil
	}
	if d.variant.KubeVersion == "" {
		return errors.New("a chart needs the cluster's version, and /version may not be read there")
	}
	var err error
	d.manifests, err = manifest.Read(ctx, d.source, d.options)
	return err
}

// readSourceAndCheckPatches is one stage, so that the faults of manifests and of patches are reported together.
func readSourceAndCheckPatches(ctx context.Context, d *draft) error {
	var readErr error
	d.manifests, readErr = manifest.Read(ctx, d.source, d.options)
	toMatch := d.manifests
	if d.source.Chart != nil {
		toMatch = nil // a chart has no objects yet that a patch could match
	}
	return errors.Join(readErr, toMatch.CheckPatches(d.variant.Patches, d.options))
}

func applyPatches(_ context.Context, d *draft) error {
	if len(d.variant.Patches) == 0 {
		return nil
	}
	var err error
	d.manifests, err = d.manifests.Patch(d.variant.Patches, d.options)
	return err
}

// makeItems labels the manifests as the bundle's, and reads their fleetdeck/ annotations.
func makeItems(_ context.Context, d *draft) error {
	return d.render.fill(d.bundle, d.manifests, d.base)
}

// refuseEmpty lets a named bundle be empty, since that asks for its objects to be pruned.
func refuseEmpty(_ context.Context, d *draft) error {
	if d.bundle.Name != "" {
		return nil
	}
	return checkNotEmpty(d.bundle, &d.render)
}
