package manifest

import (
	"path/filepath"

	"fleetdeck/internal/base/textfile"
	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/secret"
)

// sensitiveValuesOf returns all that may be secret in the inputs of a chart: the credentials in its
// address, and each of its values. Nothing tells a password from other values until the chart has rendered.
func sensitiveValuesOf(chart *Chart, values []map[string]any) *secret.Values {
	sensitive := &secret.Values{}
	sensitive.AddAddress(chart.Repository)
	sensitive.AddAddress(chart.Name)
	for _, name := range append([]string{chart.Release, chart.Version}, chart.Values...) {
		sensitive.AddPublic(name)
	}
	for _, tree := range values {
		sensitive.AddTree(tree)
	}
	if chart.Path != "" {
		// A chart that cannot be listed has been refused before it was loaded.
		_, _ = reportChartFiles(chart.Path, func(path string) { addChartFile(sensitive, path) })
	}
	return sensitive
}

// addChartFile adds the default values of a local chart or subchart, where its authors may well keep their own passwords.
func addChartFile(sensitive *secret.Values, path string) {
	sensitive.AddPublic(path)
	if filepath.Base(path) != "values.yaml" {
		return
	}
	raw, _ := textfile.ReadBytes(path, textfile.MaxSize) // helm says so if it cannot be read
	for document, fault := range yamldoc.Parse(path, raw) {
		if fault != nil {
			sensitive.Add(string(fault.Text))
		} else {
			sensitive.AddTree(document.Value)
		}
	}
}
