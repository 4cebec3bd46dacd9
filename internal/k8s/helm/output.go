package helm

import (
	"fmt"
	"reflect"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"sigs.k8s.io/yaml"

	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
)

// Output is what a chart's templates have made, in the parts that a record holds. It is never changed.
type Output struct {
	// Chart is nil for a record that is read without its chart.
	Chart *Chart
	// Action is Install or Upgrade, as the templates were told. It is empty for a record.
	Action Action
	// Manifest has the ordinary objects, without the hooks and the crds folder.
	Manifest string
	Hooks    []*Hook
	Notes    string
	// Decrypted has the values that must be hidden wherever they land: those that were encrypted,
	// and those of Secrets that were looked up or generated. It may be nil.
	Decrypted *secret.Decrypted
	// LookedUp are the Secrets that were looked up.
	LookedUp []map[string]any
	// HidesLookedUpValues is true if a value of theirs has landed outside the data of a Secret.
	HidesLookedUpValues bool
	// Again is the output of a second render if that differs, and otherwise nil.
	Again *Output
}

func (o *Output) equal(other *Output) bool {
	return o.Manifest == other.Manifest && reflect.DeepEqual(o.Hooks, other.Hooks)
}

// Scrub takes the values of the chart, and of the Secrets that it has looked up, out of a message.
func (o *Output) Scrub(message string) string {
	message = secret.Scrub(message, o.LookedUp...)
	if o.Chart == nil {
		return message
	}
	return o.Chart.Scrub(message)
}

// Documents returns the parts of the manifest.
func (o *Output) Documents() []Document {
	parts := strings.Split("\n"+o.Manifest, "\n"+sourceHeading)
	var documents []Document
	if strings.TrimSpace(parts[0]) != "" { // a post-renderer may have dropped the headings
		documents = append(documents, Document{Source: "the release's manifest", Text: parts[0] + "\n"})
	}
	for _, part := range parts[1:] {
		source, text, _ := strings.Cut(part, "\n")
		documents = append(documents, Document{Source: source, Text: text + "\n"})
	}
	return documents
}

const sourceHeading = "---\n# Source: "

// Document is some YAML, with the chart's file that it comes from.
type Document struct {
	Source, Text string
}

// JoinDocuments returns the manifest of a record.
func JoinDocuments(documents []Document) string {
	var manifest strings.Builder
	for _, document := range documents {
		manifest.WriteString(sourceHeading + document.Source + "\n" + document.Text + "\n")
	}
	return manifest.String()
}

func isInCRDFolder(file *common.File) bool { return strings.HasPrefix(file.Name, "crds/") }

// maxNamesShown is how many objects a notice names before it counts the rest.
const maxNamesShown = 5

// UnrepeatableNotice warns of objects that differ in each render, as with random values.
func UnrepeatableNotice(title string, objects []string) string {
	const notice = "%s renders %s differently each time, so every new plan will show a change; " +
		"set the value in a values file, list the field under ignore, or set mode: release"
	return fmt.Sprintf(notice, title, printable.FirstFew(objects, maxNamesShown))
}

// YAML writes an object for a manifest. It is JSON, which is YAML too, if the encoder would get one of its texts wrong.
func YAML(content map[string]any) string {
	exact := kube.JSON(content)
	text, err := yaml.JSONToYAML(exact)
	if err != nil || !reflect.DeepEqual(ParseObject(string(text)), ParseObject(string(exact))) {
		return string(exact)
	}
	return string(text)
}

// ParseObject reads one object as Helm does. It returns nil for a text that is none.
func ParseObject(text string) map[string]any {
	converted, _ := yaml.YAMLToJSON([]byte(text)) // without it, there is nothing to decode
	object, err := kube.Decode(converted)
	if err != nil {
		return nil
	}
	return object.Object
}
