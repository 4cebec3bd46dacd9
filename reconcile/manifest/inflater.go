package manifest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"fleetdeck/internal/base/faultlist"
	"fleetdeck/internal/base/realpath"
	"fleetdeck/internal/base/textfile"
	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kustomize"
	"fleetdeck/internal/k8s/secret"
)

// inflater turns the helmCharts of one build into objects. Unlike kustomize's own plugin,
// it writes no values to the disk and no chart into the user's repository.
type inflater struct {
	files   *observedFiles
	remotes *remotes
}

// inflate returns the objects of a chart as YAML. That may hold decrypted values, and so never passes for a plain file.
func (f *inflater) inflate(chart chartEntry) ([]byte, error) {
	if err := chart.check(); err != nil {
		return nil, err
	}
	if _, err := exec.LookPath("helm"); err != nil {
		return nil, faultlist.Transient(errors.New("it needs helm, which is not on PATH; install Helm 3 or later"))
	}
	folder, err := f.findOrPull(chart)
	if err != nil {
		return nil, err
	}
	layers, err := f.readValues(chart, folder)
	if err != nil {
		return nil, err
	}
	output, err := runHelm(f.remotes.ctx, chart.templateArguments(folder), valuesText(fields.MergeValues(layers...)))
	if err != nil {
		return nil, fmt.Errorf("helm: %w", chart.scrub(err, folder, layers...))
	}
	if err := f.files.acceptOutput(chart.String(), output); err != nil {
		return nil, err
	}
	marked, err := kustomize.MarkAsInflated(output)
	if err != nil {
		return nil, chart.scrub(errors.New(f.files.scrub(err.Error())), folder, layers...)
	}
	return marked, nil
}

// findOrPull returns the real path of the chart's folder.
func (f *inflater) findOrPull(chart chartEntry) (string, error) {
	local := chart.localFolder()
	f.report(chart, local)
	if info, err := os.Stat(local); err == nil && info.IsDir() {
		return realpath.Of(local), f.checkChartFiles(chart, local, map[string]bool{})
	}
	if chart.Repo == "" {
		return "", fmt.Errorf("it is not in %s, and has no repo to be pulled from", local)
	}
	top, err := f.remotes.downloads.getFolder(f.remotes.ctx, chart.pullKey(), func(ctx context.Context, folder string) error {
		_, err := runHelm(ctx, chart.pullArguments(folder), nil)
		return err
	})
	if err != nil {
		return "", faultlist.Transient(fmt.Errorf("helm pull: %w", chart.scrub(err, "")))
	}
	found, _ := fs.Glob(os.DirFS(top), "*/Chart.yaml") // the pattern is valid
	if len(found) != 1 {
		return "", errors.New("what helm has pulled is not one chart")
	}
	return filepath.Join(top, filepath.Dir(found[0])), nil
}

func (f *inflater) report(chart chartEntry, path string) {
	if chart.owner.clone == nil {
		f.files.onRead(path)
	}
}

// checkChartFiles reports each file of a local chart, and holds it to the boundary. It follows links, as helm does.
func (f *inflater) checkChartFiles(chart chartEntry, path string, visited map[string]bool) error {
	resolved := realpath.Of(path)
	if err := chart.boundary.check(resolved); err != nil {
		return err
	}
	if !textfile.Clutter(filepath.Base(path)) {
		f.report(chart, path) // a link on the way may come to lead elsewhere
		f.report(chart, resolved)
	}
	if visited[resolved] {
		return nil
	}
	visited[resolved] = true
	entries, _ := os.ReadDir(resolved) // a file has none, and helm says so if a folder cannot be read
	for _, entry := range entries {
		if err := f.checkChartFiles(chart, filepath.Join(path, entry.Name()), visited); err != nil {
			return err
		}
	}
	return nil
}

// readValues returns what kustomize would give helm as files, in that order.
func (f *inflater) readValues(chart chartEntry, folder string) ([]map[string]any, error) {
	layers, err := f.readFirstValues(chart, folder)
	if err != nil {
		return nil, err
	}
	for _, path := range chart.AdditionalValuesFiles {
		file, err := f.readValuesFile(chart, path)
		if err != nil {
			return nil, err
		}
		more, err := parseValues(file)
		if err != nil {
			return nil, err
		}
		layers = append(layers, more...)
	}
	return layers, nil
}

// readFirstValues joins valuesInline with valuesFile, or else with the chart's own values.
func (f *inflater) readFirstValues(chart chartEntry, folder string) ([]map[string]any, error) {
	file := storedFile{path: filepath.Join(folder, "values.yaml")}
	_, defaultsErr := os.Stat(file.path)
	var err error
	switch {
	case chart.ValuesMerge == "replace" && len(chart.ValuesInline) > 0:
	case chart.ValuesFile != "":
		file, err = f.readValuesFile(chart, chart.ValuesFile)
	case defaultsErr == nil:
		file.text, err = f.files.read(file.path)
	}
	if err != nil {
		return nil, err
	}
	layers, err := parseValues(file)
	if err != nil || len(chart.ValuesInline) == 0 {
		return layers, err
	}
	joined, err := kustomize.WithInlineValues(chart.HelmChart, file.text)
	if err != nil {
		return nil, fmt.Errorf("valuesInline: %w", chart.scrub(err, folder, append(layers, chart.ValuesInline)...))
	}
	return []map[string]any{joined}, nil
}

// readValuesFile takes a path as the entry has it, or an address. The text that it returns is decrypted.
func (f *inflater) readValuesFile(chart chartEntry, path string) (storedFile, error) {
	if isRemoteFile(path) {
		content, err := f.remotes.file(path)
		if err != nil {
			return storedFile{}, faultlist.Transient(explainFetch(path, err))
		}
		name := secret.WithoutCredentials(path)
		text, err := f.files.accept(name, slices.Clone(content.text))
		return storedFile{path: name, text: text}, err
	}
	f.report(chart, chart.resolve(path))
	path = realpath.Of(chart.resolve(path))
	if err := chart.boundary.check(path); err != nil {
		return storedFile{}, err
	}
	f.report(chart, path)
	text, err := f.files.read(path)
	return storedFile{path: path, text: text}, err
}

// parseValues returns the documents of a values file as helm reads them. That is YAML 1.1, where even a key such as on is true.
func parseValues(file storedFile) ([]map[string]any, error) {
	text, err := textfile.Decode(file.text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.path, err)
	}
	if err := checkValues(file.path, text); err != nil {
		return nil, err
	}
	var layers []map[string]any
	documents := utilyaml.NewYAMLToJSONDecoder(bytes.NewReader(text))
	for {
		var layer map[string]any
		err := documents.Decode(&layer)
		if errors.Is(err, io.EOF) {
			return layers, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%s: it is not YAML that helm can read", file.path) // the cause may quote a value
		}
		layers = append(layers, layer)
	}
}

// checkValues gives the first fault of a values file, with its line.
func checkValues(path string, text []byte) error {
	for document, fault := range yamldoc.ParseLastKeyWins(path, text) {
		layer, isMapping := document.Value.(map[string]any)
		switch {
		case fault != nil:
			return fault
		case !isMapping:
			return document.Errorf("values must be a mapping")
		case isEncrypted(layer):
			return document.Errorf(sopsMessage)
		}
	}
	return nil
}
