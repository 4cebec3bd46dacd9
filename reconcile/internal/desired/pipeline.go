package desired

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/base/variables"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/reconcile/internal/chartbridge"
	"fleetdeck/reconcile/manifest"
)

// A member's render is made in two parts, each of which is shared by all members with equal inputs to it.
// A reading takes the files, or renders a chart. A variant puts variables and patches into the objects of a reading.

// A stage does one part of a render. It reads what earlier stages left in the draft, and adds to it.
type stage func(ctx context.Context, d *draft) error

var (
	// baseStages find what is wrong for every member. They check the files of
	// every override too, so that a broken one stops the bundle on all members alike.
	baseStages    = []stage{validateSettings, readAndCheckCommonFiles, makeItems, refuseEmpty}
	readingStages = []stage{readFiles, makeItems, noticeEmpty}
	chartStages   = []stage{refuseTemplates, renderChart, readOutput, checkChartShape, findGenerated, makeItems}
	// recordStages take what a chart has made earlier.
	recordStages  = []stage{readOutput, restoreMarks, makeItems}
	variantStages = []stage{substituteVariables, applyPatches, forgetPatchedGenerated, makeItems}
)

var chartReader = chartbridge.Manifest.(chartbridge.Functions[manifest.Source, manifest.Options, manifest.Bundle])

// inputs are all that a stage may learn of a member. Members with equal inputs share a render.
type inputs struct {
	Namespace string
	// Values has only the variables that are used.
	Values variables.Set

	// These are for a reading.
	Paths     []string
	Chart     *manifest.Chart
	Sets      []map[string]any
	Untrusted []string

	// Patches are for a variant.
	Patches []string
}

// draft is a render on its way through the stages.
type draft struct {
	bundle *Bundle
	inputs inputs
	cache  *manifest.Cache
	files  *fileLog
	// reading is what a variant starts from, and otherwise nil.
	reading *Render
	// chart and situation are what renderChart starts from.
	chart     *helm.Chart
	situation helm.Situation
	// isShared is true if a chart's render is to be for all members with its inputs.
	isShared bool

	// output is that of a chart. recordStages are given it.
	output *helm.Output
	// read lists the files and folders that the stages have read.
	read []string
	// The stages that read, substitute and patch set this.
	manifests *manifest.Bundle
	// makeItems fills this in.
	render *Render
}

// run stops at the first stage that fails, and puts its error into the render.
func (d *draft) run(ctx context.Context, stages []stage) *Render {
	d.render = &Render{Namespace: d.namespace()}
	if chart := d.inputs.Chart; chart != nil && chart.AsRelease {
		d.render.marks = helm.ID{Namespace: d.namespace(), Name: chart.Release}
	}
	if d.reading != nil {
		d.render.chartRender = d.reading.chartRender
	}
	for _, next := range stages {
		if err := next(ctx, d); err != nil {
			d.render.Err = err
			break
		}
	}
	return d.render
}

func (d *draft) namespace() string { return cmp.Or(d.inputs.Namespace, "default") }

func (d *draft) options(values variables.Set) manifest.Options {
	return manifest.Options{
		Namespace: d.namespace(),
		Variables: asManifestVariables(values),
		Cache:     d.cache,
		OnRead: func(path string) {
			d.files.add(path)
			d.read = append(d.read, path)
		},
	}
}

// source is the bundle's, with the paths and the chart of the inputs.
func (d *draft) source() manifest.Source {
	source := d.bundle.Manifests
	source.Paths = d.inputs.Paths
	source.Chart = d.inputs.Chart
	return source
}

// loadChart reads the chart of the inputs, with these values for its variables.
func (d *draft) loadChart(ctx context.Context, values variables.Set) (*helm.Chart, error) {
	set, err := d.fillSets(values)
	if err != nil {
		return nil, err
	}
	source := d.source()
	source.Chart = new(*source.Chart)
	source.Chart.Set = set
	return chartReader.Load(ctx, source, d.options(values))
}

// manifestsOf reads the output of a chart.
func (d *draft) manifestsOf(ctx context.Context, output *helm.Output) (*manifest.Bundle, error) {
	return chartReader.ReadOutput(ctx, d.source(), d.options(d.inputs.Values), output)
}

func (d *draft) fillSets(values variables.Set) (map[string]any, error) {
	var layers []map[string]any
	var errs []error
	for _, set := range d.inputs.Sets {
		filled, faults := variables.NewTemplate(set, variables.Rules{}).Fill(values)
		layers = append(layers, filled)
		for _, fault := range faults {
			errs = append(errs, d.bundle.errorAt(fault, fault.Text))
		}
	}
	return fields.MergeValues(layers...), errors.Join(errs...)
}

func asManifestVariables(values variables.Set) map[string]manifest.Variable {
	converted := make(map[string]manifest.Variable, len(values))
	for name, value := range values {
		converted[name] = manifest.Variable(value)
	}
	return converted
}

func validateSettings(_ context.Context, d *draft) error { return d.bundle.Validate() }

// readAndCheckCommonFiles is one stage, so that the faults of manifests and of patches are reported together.
func readAndCheckCommonFiles(ctx context.Context, d *draft) error {
	if d.bundle.choosesPaths(d.files) {
		d.manifests = &manifest.Bundle{}
		return nil
	}
	values, patches := commonSideFiles(d.bundle, d.files)
	source := d.bundle.Manifests
	if source.Chart != nil {
		source.Chart = new(*source.Chart)
		source.Chart.Values = values
	}
	var readErr error
	d.manifests, readErr = manifest.Read(ctx, source, d.options(nil))
	toMatch := d.manifests
	if source.Chart != nil || d.bundle.overridesPaths() {
		toMatch = nil // the objects that a patch has to match depend on the member
	}
	return errors.Join(readErr, toMatch.CheckPatches(patches, d.options(nil)))
}

// commonSideFiles lists the values and the patches that can be checked without a member. That leaves out
// files with variables, and encrypted ones: whoever plans some members may lack the keys of the others.
func commonSideFiles(bundle *Bundle, files *fileLog) (values, patches []string) {
	if bundle.Manifests.SOPS || bundle.Manifests.Substitute {
		return nil, nil
	}
	addValues := func(all, optional []string) {
		for _, path := range all {
			if !slices.Contains(optional, path) {
				values = distinct.Append(values, path)
			}
		}
	}
	if chart := bundle.Manifests.Chart; chart != nil {
		addValues(chart.Values, chart.OptionalValues)
	}
	for _, override := range bundle.Overrides {
		addValues(override.Values, override.OptionalValues)
		patches = distinct.Append(patches, override.Patches...)
	}
	return slices.DeleteFunc(values, files.hasVariable), slices.DeleteFunc(patches, files.hasVariable)
}

func readFiles(ctx context.Context, d *draft) error {
	var err error
	d.manifests, err = manifest.Read(ctx, d.source(), d.options(nil))
	return err
}

// errNeedsMember ends the render of a chart that members cannot share.
var errNeedsMember = errors.New("each cluster needs a render of its own")

// renderChart asks no member on behalf of others, so that a slow one delays none of them.
func renderChart(ctx context.Context, d *draft) error {
	if d.isShared {
		d.situation.Lookup = func(_, _, _, _ string) (map[string]any, error) { return nil, errNeedsMember }
	}
	var err error
	d.output, err = d.chart.Render(ctx, d.situation)
	if err == nil && d.isShared && d.output.Again != nil {
		return errNeedsMember
	}
	return err
}

func readOutput(ctx context.Context, d *draft) error {
	var err error
	d.render.output = d.output
	d.manifests, err = d.manifestsOf(ctx, d.output)
	return err
}

// findGenerated notes the fields that have come out otherwise in a second render.
func findGenerated(ctx context.Context, d *draft) error {
	if d.output.Again == nil {
		return nil
	}
	again, err := d.manifestsOf(ctx, d.output.Again)
	if err != nil {
		return err
	}
	first := snapshotOf(d.manifests.Objects, d.output.Hooks, d.namespace())
	d.render.generated = first.differencesFrom(snapshotOf(again.Objects, d.output.Again.Hooks, d.namespace()))
	return nil
}

// substituteVariables sets aside each object that fails, since that is no error on a member that does not get it.
func substituteVariables(_ context.Context, d *draft) error {
	given := asManifestVariables(d.inputs.Values)
	d.manifests = new(*d.reading.manifests)
	d.manifests.Objects = make([]manifest.Object, 0, len(d.reading.manifests.Objects))
	for _, template := range d.reading.manifests.Objects {
		filled, err := template.Substitute(given)
		if err != nil {
			d.render.unfilled = append(d.render.unfilled, newUnfilled(template, err))
			continue
		}
		d.manifests.Objects = append(d.manifests.Objects, filled)
	}
	return nil
}

func applyPatches(_ context.Context, d *draft) error {
	if len(d.inputs.Patches) == 0 {
		return nil
	}
	var err error
	d.manifests, err = d.manifests.Patch(d.inputs.Patches, d.options(d.inputs.Values))
	return err
}

// forgetPatchedGenerated leaves the fields that a patch has pinned out of those that a chart makes anew.
func forgetPatchedGenerated(_ context.Context, d *draft) error {
	if len(d.render.generated) == 0 || len(d.inputs.Patches) == 0 {
		return nil
	}
	before := snapshotOf(d.reading.manifests.Objects, nil, d.namespace())
	patched := before.differencesFrom(snapshotOf(d.manifests.Objects, nil, d.namespace()))
	generated := pathsByName{}
	for name, paths := range d.render.generated {
		isPatched := func(path fields.Path) bool { return slices.ContainsFunc(patched[name], path.Overlaps) }
		generated[name] = slices.DeleteFunc(slices.Clone(paths), isPatched)
	}
	d.render.generated = generated
	return nil
}

// makeItems labels the manifests as the bundle's, and reads their fleetdeck/ annotations.
func makeItems(_ context.Context, d *draft) error {
	return d.render.fill(d.bundle, d.manifests, d.reading)
}

// refuseEmpty lets a named bundle be empty, since that asks for its objects to be pruned.
func refuseEmpty(_ context.Context, d *draft) error {
	if d.bundle.Name != "" {
		return nil
	}
	return checkNotEmpty(d.bundle, d.render, d.files)
}

// noticeEmpty points out a member's own folder that has no manifests. Pruning needs consent then.
func noticeEmpty(_ context.Context, d *draft) error {
	if len(d.manifests.Objects) == 0 {
		d.render.Notices = append(d.render.Notices, noManifestsIn(d.inputs.Paths))
	}
	return nil
}
