package manifest

import (
	"context"
	"fmt"
	"sync"

	"fleetdeck/internal/base/faultlist"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/internal/chartbridge"
)

// Chart names a Helm chart and its values. Helm's own engine renders it, in this process.
type Chart struct {
	// Path is a local folder or archive. Without one, Name is a chart of Repository, "repo/name"
	// of a repository that helm knows, or an oci:// address, and the helm on PATH pulls it.
	Path, Name, Repository, Version string
	Release                         string
	// AsRelease has a bundle keep a release that Helm accepts as its own, and run the chart's hooks on their events.
	// Read then leaves out the hooks and the crds folder, as the manifest of a release does.
	AsRelease bool
	// Values are files; later ones win.
	Values []string
	// OptionalValues are those among Values that may be missing.
	OptionalValues []string
	// Set has values that win over those of the files.
	Set map[string]any
}

// String names the chart for messages, without any credentials in its address.
func (c *Chart) String() string { return "chart " + c.Path + secret.WithoutCredentials(c.Name) }

func init() {
	chartbridge.Manifest = chartbridge.Functions[Source, Options, Bundle]{Load: loadChart, ReadOutput: readWithOutput}
}

func loadChart(ctx context.Context, source Source, options Options) (*helm.Chart, error) {
	r, release := newReader(ctx, source, options)
	defer release()
	loader := r.chartLoader()
	chart := loader.load(ctx)
	return chart, r.faults.Join(ctx.Err())
}

// chartLoader reads the files and the values of one chart.
type chartLoader struct {
	chart   *Chart
	options Options
	files   fileSettings
	faults  *faultlist.List // the whole bundle's
	values  chartValues
}

// check finds what is wrong with the local files. It pulls nothing, and returns nil for a chart that would have to be pulled.
func (c *chartLoader) check() *helm.Files {
	files := &sideFiles{fileSettings: c.files, onRead: c.options.OnRead, faults: c.faults}
	c.values = readChartValues(c.chart, files, c.options)
	if c.chart.Path == "" {
		c.faults.Add(checkPullable(c.chart))
		return nil
	}
	stamps, err := reportChartFiles(c.chart.Path, c.options.OnRead)
	if err != nil {
		c.faults.Add(err)
		return nil
	}
	loaded, err := c.options.Cache.charts.load(c.chart.Path, stamps)
	c.faults.Add(c.explain("", err))
	return loaded
}

// load returns nil if the bundle has a fault.
func (c *chartLoader) load(ctx context.Context) *helm.Chart {
	files := c.check()
	if c.faults.Count() > 0 {
		return nil
	}
	if files == nil {
		var err error
		files, err = pullChart(ctx, c.chart, c.options.Cache)
		if err != nil {
			c.faults.Add(faultlist.Transient(c.explain("helm: ", err))) // helm does not tell a wrong name from an outage
			return nil
		}
	}
	values, err := helm.ParseValues(c.values.asTexts()...)
	if err != nil {
		c.faults.Add(c.explain("its values: ", err))
		return nil
	}
	return helm.NewChart(files, helm.Settings{
		Title:     c.chart.String(),
		Release:   helm.ID{Namespace: c.options.Namespace, Name: c.chart.Release},
		Values:    values,
		Decrypted: c.values.decrypted,
		Scrub:     scrubberOf(c.chart, c.values.trees),
	})
}

// explain gives an error, which may be nil, without the chart's values and credentials.
func (c *chartLoader) explain(subject string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %s%s", c.chart, subject, scrubberOf(c.chart, c.values.trees)(err.Error()))
}

func scrubberOf(chart *Chart, values []map[string]any) func(string) string {
	sensitive := sync.OnceValue(func() *secret.Values { return sensitiveValuesOf(chart, values) })
	return func(message string) string { return hideParserQuotes(sensitive().Scrub(message)) }
}
