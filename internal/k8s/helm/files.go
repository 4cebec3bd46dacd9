// Package helm renders charts with Helm's own engine, and reads and writes Helm's release records.
// It runs no program, and writes to a cluster only through the client that it is given.
package helm

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"fleetdeck/internal/k8s/kube"
)

// Files are the content of a chart, with its subcharts. They never change.
type Files struct {
	// loaded has not been through any values.
	loaded *chartv2.Chart
	digest string
}

// LoadFiles reads a folder or an archive, and refuses what Helm would not install. Its error may quote the chart's values.
func LoadFiles(path string) (*Files, error) {
	keepValuesOutOfLog()
	loaded, err := loader.Load(path)
	if err != nil {
		return nil, err
	}
	if loaded.Metadata.Type == "library" {
		return nil, errors.New("library charts cannot be installed")
	}
	if missing := missingDependencies(loaded); len(missing) > 0 {
		return nil, fmt.Errorf("its charts folder lacks %s; run `helm dependency build`", strings.Join(missing, ", "))
	}
	return &Files{loaded: loaded, digest: digestOfFiles(loaded.Raw)}, nil
}

func missingDependencies(chart *chartv2.Chart) []string {
	var missing []string
	for _, dependency := range chart.Metadata.Dependencies {
		isIt := func(subchart *chartv2.Chart) bool { return subchart.Name() == dependency.Name }
		if !slices.ContainsFunc(chart.Dependencies(), isIt) {
			missing = append(missing, dependency.Name)
		}
	}
	return missing
}

// newChart returns a copy that values may be worked into.
func (f *Files) newChart() (*chartv2.Chart, error) {
	buffered := make([]*archive.BufferedFile, len(f.loaded.Raw))
	for i, file := range f.loaded.Raw {
		buffered[i] = &archive.BufferedFile{Name: file.Name, ModTime: file.ModTime, Data: file.Data}
	}
	return loader.LoadFiles(buffered)
}

// Walk calls visit with the default values, and the templates and other files, of the chart and of each subchart.
func (f *Files) Walk(visit func(defaults map[string]any, files []*common.File)) {
	pending := []*chartv2.Chart{f.loaded}
	for len(pending) > 0 {
		visit(pending[0].Values, slices.Concat(pending[0].Templates, pending[0].Files))
		pending = append(pending[1:], pending[0].Dependencies()...)
	}
}

// digestOfFiles leaves out their order and their times.
func digestOfFiles(files []*common.File) string {
	sums := map[string][sha256.Size]byte{}
	for _, file := range files {
		sums[file.Name] = sha256.Sum256(file.Data)
	}
	return digestOf(sums)
}

func digestOf(values ...any) string {
	sum := sha256.Sum256(kube.JSON(values))
	return hex.EncodeToString(sum[:])
}
