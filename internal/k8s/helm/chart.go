package helm

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
)

// Settings are the inputs of a Chart other than its files.
type Settings struct {
	// Title names the chart in messages.
	Title   string
	Release ID
	// Values are the user's, as ParseValues gives them.
	Values map[string]any
	// Decrypted are those among them that were encrypted.
	Decrypted *secret.Decrypted
	// Scrub takes all that may be secret in the files and the values out of a message.
	Scrub func(message string) string
}

// Chart is a chart with its values, for one release. Its methods are safe from many goroutines.
type Chart struct {
	Settings
	Files *Files

	// enabled has only the subcharts that the values switch on.
	enabled func() (*chartv2.Chart, error)
	// encoded is the chart as a record holds it.
	encoded func() json.RawMessage
	digest  string
}

// NewChart combines files and settings. It leaves the costly work to the first render.
func NewChart(files *Files, settings Settings) *Chart {
	c := &Chart{Settings: settings, Files: files, digest: digestOf(files.digest, settings.Values)}
	c.enabled = sync.OnceValues(func() (*chartv2.Chart, error) {
		chart, err := files.newChart()
		if err != nil {
			return nil, err
		}
		return chart, chartutil.ProcessDependencies(chart, settings.Values)
	})
	c.encoded = sync.OnceValue(func() json.RawMessage {
		chart, _ := c.enabled() // a record is made only of a render that has succeeded
		return kube.JSON(chart)
	})
	return c
}

// ParseValues merges values files as Helm does. Its error may quote them.
func ParseValues(texts ...[]byte) (map[string]any, error) {
	merged := map[string]any{}
	for _, text := range texts {
		values, err := loader.LoadValues(bytes.NewReader(text))
		if err != nil {
			return nil, err
		}
		merged = loader.MergeMaps(merged, values)
	}
	if _, err := json.Marshal(merged); err != nil {
		return nil, err
	}
	return merged, nil
}

// Digest returns a hash of all files of the chart and its subcharts, and of the values. Do not show it, since
// a value can be guessed from it.
func (c *Chart) Digest() string { return c.digest }

// Description returns what to compare with Record.Describe, to tell whether a record has this chart and these values.
func (c *Chart) Description() Description { return describe(c.Files.loaded, c.Values) }

// Render runs the templates twice, to find out whether they are repeatable. Its errors hold no value.
func (c *Chart) Render(ctx context.Context, situation Situation) (*Output, error) {
	r := &renderer{chart: c, situation: situation}
	return r.renderInBackground(ctx)
}

// Recorded returns what an earlier render of the chart has left in a record. It runs no template.
func (c *Chart) Recorded(record *Record) *Output {
	return &Output{Chart: c, Manifest: record.Manifest, Hooks: record.Hooks, Decrypted: c.Decrypted}
}

// CRDs returns the files in the crds folders of the chart and of the subcharts that are switched on.
func (c *Chart) CRDs() ([]Document, error) {
	hasCRDs := false
	c.Files.Walk(func(_ map[string]any, files []*common.File) {
		hasCRDs = hasCRDs || slices.ContainsFunc(files, isInCRDFolder)
	})
	if !hasCRDs {
		return nil, nil
	}
	chart, err := c.enabled()
	if err != nil {
		return nil, c.explain(err, nil)
	}
	var documents []Document
	for _, crd := range chart.CRDObjects() {
		documents = append(documents, Document{Source: crd.Filename, Text: string(crd.File.Data)})
	}
	return documents, nil
}

// explain gives an error of Helm without the chart's values, and without those of some Secrets.
func (c *Chart) explain(err error, secrets []map[string]any) error {
	return fmt.Errorf("%s: helm: %s", c.Title, c.Scrub(secret.Scrub(err.Error(), secrets...)))
}
