package kustomize

import (
	"bytes"
	"errors"
	"io"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/kustomize/kyaml/yaml/merge2"
)

// WithInlineValues joins the valuesInline of a chart and the text of its values file, as valuesMerge says.
// Call it during a Build, since it may use the library's schema. Its error may quote values.
func WithInlineValues(chart types.HelmChart, file []byte) (map[string]any, error) {
	if chart.ValuesMerge == "replace" {
		return chart.ValuesInline, nil
	}
	loser, err := yaml.Parse(string(file))
	if errors.Is(err, io.EOF) {
		return chart.ValuesInline, nil
	}
	if err != nil {
		return nil, err
	}
	winner, err := yaml.FromMap(chart.ValuesInline)
	if err != nil {
		return nil, err
	}
	if chart.ValuesMerge == "merge" {
		winner, loser = loser, winner
	}
	merged, err := merge2.Merge(winner, loser, yaml.MergeOptions{})
	if err != nil {
		return nil, err
	}
	return merged.Map()
}

// MarkAsInflated returns the output of helm with the mark that kustomize gives a chart's objects, and later removes.
// It keeps a kustomization's namespace from being written into them. Call it during a Build. Its error may quote values.
func MarkAsInflated(output []byte) ([]byte, error) {
	if _, rest, found := bytes.Cut(append([]byte("\n"), output...), []byte("\n---\n")); found {
		output = rest // before it stand helm's own messages
	}
	objects, err := resmap.NewFactory(provider.NewDefaultDepProvider().GetResourceFactory()).NewResMapFromBytes(output)
	if err != nil {
		return nil, err
	}
	var marked bytes.Buffer
	for _, object := range objects.Resources() {
		if err := object.PipeE(yaml.SetAnnotation(konfig.HelmGeneratedAnnotation, "true")); err != nil {
			return nil, err
		}
		text, err := textToBuildOn(&object.RNode)
		if err != nil {
			return nil, err
		}
		marked.WriteString("---\n" + text)
	}
	return marked.Bytes(), nil
}

// textToBuildOn returns YAML from which a build gives what it would give from the object itself. AsYaml does not do that:
// it goes through JSON, after which patches and replacements treat some values differently, such as an empty one.
func textToBuildOn(object *yaml.RNode) (string, error) {
	// The library adds lines to a folded block each time that it prints one, and kustomize prints it once.
	text, err := object.String()
	if err != nil {
		return "", err
	}
	printedOnce, err := yaml.Parse(text)
	if err != nil {
		return "", err
	}
	quoteBlocks(printedOnce.YNode())
	return printedOnce.String()
}

func quoteBlocks(node *yaml.Node) {
	if node.Style == yaml.FoldedStyle || node.Style == yaml.LiteralStyle {
		node.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		quoteBlocks(child)
	}
}
