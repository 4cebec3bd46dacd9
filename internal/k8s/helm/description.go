package helm

import (
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
)

// ChartName is what Chart.yaml says of a chart. It is the only part of a record that may be shown.
type ChartName struct {
	Name       string `json:"name"`
	Version    string `json:"version"`
	AppVersion string `json:"appVersion"`
}

// String gives "postgresql-16.2.1", as `helm list` does.
func (n ChartName) String() string { return n.Name + "-" + n.Version }

// Description identifies a chart and its values, as far as any record can. It does not cover subcharts, or the default
// values, which each version of Helm stores differently. Only a render shows a change in those.
type Description struct {
	ChartName
	// Files and Values are digests. A value can be guessed from the second.
	Files, Values string
}

func describe(chart *chartv2.Chart, values map[string]any) Description {
	if len(values) == 0 {
		values = nil
	}
	files := slices.DeleteFunc(slices.Concat(chart.Templates, chart.Files), func(file *common.File) bool { return file == nil })
	description := Description{Files: digestOfFiles(files), Values: digestOf(values)}
	if metadata := chart.Metadata; metadata != nil {
		description.ChartName = ChartName{Name: metadata.Name, Version: metadata.Version, AppVersion: metadata.AppVersion}
	}
	return description
}
