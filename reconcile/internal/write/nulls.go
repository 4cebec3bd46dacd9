package write

import (
	"fmt"
	"slices"
	"strings"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
)

// WithoutRefusedNulls returns a manifest without the keys that an apply was refused for, because they have no value.
// The server drops those from any other write. Where the schema allows null, as in a chart's values, the key stays.
func WithoutRefusedNulls(content map[string]any, refusal error) (rest map[string]any, hadNulls bool) {
	refused := kube.RefusedNulls(refusal)
	if len(refused) == 0 {
		return content, false
	}
	nulls := fields.Find(content, func(value any) bool { return value == nil })
	nulls = slices.DeleteFunc(nulls, func(path fields.Path) bool { return !slices.Contains(refused, asServerWrites(path)) })
	return fields.WithoutAll(content, nulls), len(nulls) > 0
}

// asServerWrites gives a path as the cause of an error has it: with indexes, and with no name in quotes.
func asServerWrites(path fields.Path) string {
	var text strings.Builder
	for _, step := range path {
		if step.InList {
			fmt.Fprintf(&text, "[%d]", step.Index)
		} else {
			text.WriteString("." + step.Name)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}
