package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"unicode/utf8"

	"fleetdeck/internal/base/textfile"
	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
)

// chartValues are the values of one render of a chart.
type chartValues struct {
	// paths are those of the files that exist, and trees their documents, followed by the chart's Set.
	paths []string
	trees []map[string]any
	// isChanged is true if the values are not those of the files as they are.
	isChanged bool
	decrypted *secret.Decrypted
}

func readChartValues(chart *Chart, files *sideFiles, options Options) chartValues {
	values := chartValues{decrypted: &secret.Decrypted{}}
	values.decrypted.AddPlain([]any{chart.Release, options.Namespace})
	for _, path := range chart.Values {
		files.onRead(path)
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && slices.Contains(chart.OptionalValues, path) {
			continue
		}
		values.paths = append(values.paths, path)
		for document, from := range files.documentsOf(path) {
			files.faults.Add(values.add(document, from, options.Variables)...)
		}
	}
	if len(chart.Set) > 0 {
		values.trees = append(values.trees, chart.Set)
		values.isChanged = true
	}
	return values
}

func (v *chartValues) add(document yamldoc.Document, from origin, given map[string]Variable) (faults []error) {
	content, isMapping := document.Value.(map[string]any)
	switch {
	case !isMapping:
		return []error{document.Errorf("values must be a mapping")}
	case isEncrypted(content):
		return []error{document.Errorf(sopsMessage)}
	}
	if from.decrypted != nil {
		v.decrypted.AddAll(from.decrypted)
		v.isChanged = true
	}
	if from.substitutes {
		template := from.template(content, nil)
		document, faults = from.fill(document, template, valuesOf(given))
		v.isChanged = v.isChanged || !template.IsPlain()
	}
	v.trees = append(v.trees, document.Value.(map[string]any))
	return faults
}

// asTexts returns what Helm is to parse. It gets the files themselves where it can, since it reads them as YAML 1.1.
func (v *chartValues) asTexts() [][]byte {
	if v.isChanged {
		return [][]byte{valuesText(fields.MergeValues(v.trees...))}
	}
	var texts [][]byte
	for _, path := range v.paths {
		text, _ := textfile.Read(path) // it has just been read; if it has gone since, the render is made again
		texts = append(texts, text)
	}
	return texts
}

// notInYAML matches the characters that JSON leaves as they are, and that YAML refuses or takes for the end of a line.
var notInYAML = regexp.MustCompile(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)

// valuesText writes values as JSON that is YAML too. A YAML encoder gets some texts of several lines wrong.
func valuesText(values map[string]any) []byte {
	return notInYAML.ReplaceAllFunc(kube.JSON(values), func(found []byte) []byte {
		character, _ := utf8.DecodeRune(found)
		return fmt.Appendf(nil, `\u%04x`, character)
	})
}
