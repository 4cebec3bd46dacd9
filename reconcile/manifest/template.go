package manifest

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/variables"
	"fleetdeck/internal/base/yamldoc"
)

// Variable is a value for ${name}, for Options.Variables and Object.Substitute. A fleet.Variable converts to it.
type Variable struct {
	// Text is the value as it was written.
	Text string
	// Typed is true if Text is the YAML of a number or a boolean.
	Typed bool
}

func valuesOf(given map[string]Variable) variables.Set {
	values := make(variables.Set, len(given))
	for name, variable := range given {
		values[name] = variables.Value(variable)
	}
	return values
}

// objectTemplate is a manifest with variables. It is checked only once they have their values.
type objectTemplate struct {
	*variables.Template
	document yamldoc.Document
	from     origin
}

const (
	substituteAnnotation = "fleetdeck/substitute"
	// fluxSubstituteMark is a label or an annotation.
	fluxSubstituteMark = "kustomize.toolkit.fluxcd.io/substitute"
)

// isLeftAlone reports whether ${name} stands for itself in an object, or in a patch of one.
func isLeftAlone(content map[string]any) bool {
	has := func(section, name, value string) bool {
		found, _, _ := unstructured.NestedFieldNoCopy(content, "metadata", section, name)
		return found == value
	}
	return content["kind"] == "CustomResourceDefinition" || has("annotations", substituteAnnotation, "false") ||
		has("annotations", fluxSubstituteMark, "disabled") || has("labels", fluxSubstituteMark, "disabled")
}

// holdsOnlyText names the mappings and lists in which Kubernetes takes no number and no boolean.
var holdsOnlyText = []string{"labels", "annotations", "matchLabels", "nodeSelector", "args", "command"}

// hasTextValues names the lists whose items have a value, or values, that must be text.
var hasTextValues = []string{"env", "tolerations", "httpHeaders", "sysctls", "matchExpressions"}

// textFieldsOf returns a test for the fields of an object in which a variable is put as text, whatever its type.
func textFieldsOf(content map[string]any) func(steps []string) bool {
	hasData := content["kind"] == "ConfigMap" || content["kind"] == "Secret"
	return func(steps []string) bool {
		fromEnd := func(n int) string {
			if n > len(steps) {
				return ""
			}
			return steps[len(steps)-n]
		}
		isValue := fromEnd(1) == "value" && slices.Contains(hasTextValues, fromEnd(3)) ||
			fromEnd(2) == "values" && slices.Contains(hasTextValues, fromEnd(4))
		isServiceSelector := content["kind"] == "Service" && fromEnd(2) == "selector"
		isName := fromEnd(1) == "name" || fromEnd(1) == "namespace"
		isData := hasData && len(steps) == 2
		return isValue || isServiceSelector || isName || isData || slices.Contains(holdsOnlyText, fromEnd(2))
	}
}

// textFieldsOfPatch is textFieldsOf for a patch. The value of an operation is judged by the path that it goes to.
func textFieldsOfPatch(content map[string]any) func(steps []string) bool {
	target, hasTarget := content["target"].(map[string]any)
	if !hasTarget {
		return textFieldsOf(content)
	}
	operations, _ := content["patch"].([]any)
	return func(steps []string) bool {
		if len(steps) < 3 || steps[0] != "patch" || steps[2] != "value" {
			return true
		}
		i, err := strconv.Atoi(steps[1])
		if err != nil || i >= len(operations) {
			return true
		}
		operation, _ := operations[i].(map[string]any)
		pointer, _ := operation["path"].(string)
		return textFieldsOf(target)(slices.Concat(strings.Split(pointer, "/")[1:], steps[3:]))
	}
}
