package desired

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"fleetdeck/internal/base/variables"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/reconcile/manifest"
)

// A chart writes its values into text that is parsed afterwards, and may not quote them. So a member's
// name or label, which is one scalar among the values, could still become structure in the chart's objects.

// yamlSyntax matches what YAML may read as more than a part of one plain scalar.
var yamlSyntax = regexp.MustCompile(`[^\pL\pN_./=+@:-]|:$|^[@-]`)

// droppedByYAML matches the start of a comment, an anchor or a tag, which leave a scalar without a part of its text.
var droppedByYAML = regexp.MustCompile(`(^|\s)[#&!]`)

// refuseTemplates comes before the render, in which a template could look up any object.
func refuseTemplates(_ context.Context, d *draft) error {
	for _, name := range d.inputs.Untrusted {
		if text := d.inputs.Values[name].Text; strings.Contains(text, "{{") {
			return fmt.Errorf("%s: ${%s} is %q, which the chart could run as a template", d.inputs.Chart, name, text)
		}
	}
	return nil
}

// checkChartShape renders a chart once more, with letters in place of such characters, and compares the structure.
func checkChartShape(ctx context.Context, d *draft) error {
	harmless := maps.Clone(d.inputs.Values)
	var suspects []string
	for _, name := range d.inputs.Untrusted {
		text := d.inputs.Values[name].Text
		if yamlSyntax.MatchString(text) {
			harmless[name] = variables.Value{Text: yamlSyntax.ReplaceAllString(text, "x")}
			suspects = append(suspects, fmt.Sprintf("${%s} is %q", name, text))
		}
	}
	if len(suspects) == 0 {
		return nil
	}
	expected, err := allObjectsWith(ctx, d, harmless)
	if err != nil {
		return fmt.Errorf("%s, and what that does to the chart cannot be told: %w", strings.Join(suspects, ", "), err)
	}
	actual := withHooks(d.manifests, d.output)
	sameShape := func(a, b manifest.Object) bool {
		return a.GetKind() == b.GetKind() && shapeOf(a.Object) == shapeOf(b.Object)
	}
	if !slices.EqualFunc(actual, expected, sameShape) {
		const changed = "%s: %s, which changes the structure of its objects; the chart has to quote that value"
		return fmt.Errorf(changed, d.inputs.Chart, strings.Join(suspects, ", "))
	}
	for _, name := range d.inputs.Untrusted {
		text := d.inputs.Values[name].Text
		isCut := droppedByYAML.MatchString(text) &&
			countFields(actual, text) < countFields(expected, harmless[name].Text)
		if isCut {
			const cut = "%s: ${%s} is %q, of which YAML drops a part; the chart has to quote that value"
			return fmt.Errorf(cut, d.inputs.Chart, name, text)
		}
	}
	return nil
}

// allObjectsWith renders the chart of a draft with other values for its variables.
func allObjectsWith(ctx context.Context, d *draft, values variables.Set) ([]manifest.Object, error) {
	chart, err := d.loadChart(ctx, values)
	if err != nil {
		return nil, err
	}
	output, err := chart.Render(ctx, d.situation)
	if err != nil {
		return nil, err
	}
	manifests, err := d.manifestsOf(ctx, output)
	if err != nil {
		return nil, err
	}
	return withHooks(manifests, output), nil
}

func withHooks(manifests *manifest.Bundle, output *helm.Output) []manifest.Object {
	objects := slices.Clip(manifests.Objects)
	for _, hook := range output.Hooks {
		objects = append(objects, manifestOfHook(hook))
	}
	return objects
}

// countFields counts those that have a text in them.
func countFields(objects []manifest.Object, text string) int {
	hasText := func(value any) bool {
		scalar, _ := value.(string)
		return strings.Contains(scalar, text)
	}
	count := 0
	for _, object := range objects {
		count += len(fields.Find(object.Object, hasText))
	}
	return count
}

// shapeOf describes the mappings and lists of a value, without its keys and scalars.
func shapeOf(value any) string {
	var parts []string
	switch value := value.(type) {
	case map[string]any:
		for _, child := range value {
			parts = append(parts, shapeOf(child))
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, "") + "}"
	case []any:
		for _, item := range value {
			parts = append(parts, shapeOf(item))
		}
		return "[" + strings.Join(parts, "") + "]"
	}
	return "."
}
