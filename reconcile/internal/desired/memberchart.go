package desired

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/observe"
)

// loadedChart is a chart with its values, for all the members that have the same.
type loadedChart struct {
	*helm.Chart
	// crds are the objects in the crds folders of a chart that is to be a release.
	crds        []*Item
	namedKinds  func() []string
	description func() helm.Description
}

func newLoadedChart(ctx context.Context, d *draft) (*loadedChart, error) {
	chart, err := d.loadChart(ctx, d.inputs.Values)
	if err != nil {
		return nil, err
	}
	loaded := &loadedChart{Chart: chart, description: sync.OnceValue(chart.Description)}
	loaded.namedKinds = sync.OnceValue(func() []string { return kindsNamedIn(chart) })
	if !d.inputs.Chart.AsRelease {
		return loaded, nil
	}
	if err := chart.Release.Validate(); err != nil {
		return nil, d.bundle.errorAt(err, d.bundle.Manifests.Chart.Release)
	}
	documents, err := chart.CRDs()
	if err != nil {
		return nil, err
	}
	crds, err := d.manifestsOf(ctx, &helm.Output{Chart: chart, Manifest: helm.JoinDocuments(documents)})
	if err != nil {
		return nil, err
	}
	for _, source := range crds.Objects {
		loaded.crds = append(loaded.crds, newItem(source, "", d.namespace()))
	}
	return loaded, nil
}

// memberChart renders one bundle's chart for one member.
type memberChart struct {
	renderer *Renderer
	charts   *Charts
	chosen   *choice
	member   *fleet.Member
	aliases  []*fleet.Member
	// unknownGroups are to be taken for served.
	unknownGroups []schema.GroupVersion

	// render fills in the rest.
	given inputs
	chart *loadedChart
	apis  []string
	// cluster is a digest of the version and the APIs, and id one of those and of the inputs.
	cluster, id object.Digest
}

// chartRun is what tells the renders of one memberChart apart.
type chartRun struct {
	Revision  int
	IsUpgrade bool
	// Unseen has the objects that lookup does not find.
	Unseen []object.Key
}

func (c *memberChart) render() *Render {
	if c.member.Version == "" {
		return &Render{Err: errors.New("a chart needs the cluster's version, and /version may not be read there")}
	}
	if slices.ContainsFunc(c.unknownGroups, func(group schema.GroupVersion) bool { return group.Group == "*" }) {
		return &Render{Err: errors.New("the list of API groups cannot be read")}
	}
	var err error
	c.given = c.renderer.chartInputs(c.chosen)
	c.chart, err = c.renderer.loadChart(c.given)
	if err != nil {
		return &Render{Err: err}
	}
	c.apis = c.listAPIs()
	c.cluster = object.DigestOf(c.member.Version, c.apis)
	c.id = object.DigestOf(c.given, c.cluster, c.member.Catalog.UnknownGroups())
	if c.chosen.chart.AsRelease {
		return renderRelease(c)
	}
	return renderTemplate(c)
}

// listAPIs includes the kinds of the crds folders, which Helm installs before it renders.
func (c *memberChart) listAPIs() []string {
	own := NewKinds(nil)
	own.Define(c.chart.crds...)
	apis := apiVersions(slices.AppendSeq(slices.Clip(c.member.Catalog.Kinds()), maps.Values(own.defined)))
	if len(c.unknownGroups) > 0 {
		apis = append(apis, assumedAPIs(c.unknownGroups, c.chart.namedKinds())...)
	}
	return apis
}

// run renders the templates, and applies the patches. The result is shared with other members if it can be.
func (c *memberChart) run(run chartRun) *Render {
	shared := c.draft(run)
	shared.isShared = true
	id := object.DigestOf(c.id, run.Revision, run.IsUpgrade)
	if reading := c.renderer.renderOnce(id, chartStages, shared); !errors.Is(reading.Err, errNeedsMember) {
		return c.renderer.sharedVariant(reading, id, c.chosen)
	}
	return c.cached(run, func() *Render { return c.runForMember(run) })
}

// cached has the member cache a render. key is all that it rests on beside the chart, the patches and the cluster.
func (c *memberChart) cached(key any, render func() *Render) *Render {
	inputs := object.DigestOf(c.id, c.renderer.variantInputs(nil, c.chosen), key)
	return c.charts.cached(ownKey{renderer: c.renderer, inputs: inputs}, render)
}

func (c *memberChart) draft(run chartRun) *draft {
	d := c.renderer.newDraft(c.given, nil)
	d.chart = c.chart.Chart
	d.situation = helm.Situation{
		KubeVersion: c.member.Version,
		APIVersions: c.apis,
		Revision:    run.Revision,
		IsUpgrade:   run.IsUpgrade,
	}
	return d
}

func (c *memberChart) runForMember(run chartRun) *Render {
	log := &lookupLog{member: c.charts.Member, catalog: c.member.Catalog, unseen: run.Unseen}
	d := c.draft(run)
	d.situation.Lookup = log.lookup
	render := c.renderer.run(chartStages, d)
	if needsVariant(render, c.chosen) {
		render = c.renderer.run(variantStages, c.renderer.newDraft(c.renderer.variantInputs(nil, c.chosen), render))
	}
	render.Basis, render.lookedUp = log.entries()
	return render
}

// recorded returns the objects of a revision. They have had their patches.
func (c *memberChart) recorded(revision *observe.Revision) *Render {
	d := c.renderer.newDraft(c.given, nil)
	d.output = c.chart.Recorded(revision.Record)
	return c.renderer.renderOnce(object.DigestOf(c.given, revision.ManifestDigest), recordStages, d)
}

// recordedHiding is recorded for one member. It also hides the values that another output hides.
func (c *memberChart) recordedHiding(revision *observe.Revision, other *helm.Output) *Render {
	d := c.renderer.newDraft(c.given, nil)
	d.output = c.chart.Recorded(revision.Record)
	d.output.Decrypted = other.Decrypted
	d.output.LookedUp = other.LookedUp
	return c.renderer.run(recordStages, d)
}

// lookupLog answers the lookups of one render, and notes them. A render that has timed out may still call it.
type lookupLog struct {
	member  *observe.Member
	catalog *discovery.Catalog
	unseen  []object.Key

	mu       sync.Mutex
	readings []observe.Reading
	keys     []object.Key
}

// lookup finds nothing of a kind that the member is known to lack.
func (l *lookupLog) lookup(apiVersion, kindName, namespace, name string) (map[string]any, error) {
	gvk := schema.FromAPIVersionAndKind(apiVersion, kindName)
	kind, served := l.catalog.Kind(gvk)
	if !served && l.catalog.Support(gvk) == discovery.Unknown {
		return nil, fmt.Errorf("it looks up a %s, and API group %s is unknown there", kindName, apiVersion)
	}
	key := object.Key{Group: gvk.Group, Kind: gvk.Kind, Name: name}
	if kind.Namespaced {
		key.Namespace = namespace
	}
	if !served || slices.Contains(l.unseen, key) {
		return map[string]any{}, nil
	}
	found, reading, err := l.member.Lookup(kind, namespace, name)
	l.mu.Lock()
	defer l.mu.Unlock()
	if reading.Collection != "" {
		l.readings = distinct.Append(l.readings, reading)
		l.keys = distinct.Append(l.keys, key)
	}
	return found, err
}

func (l *lookupLog) entries() ([]observe.Reading, []object.Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.readings), slices.Clone(l.keys)
}
