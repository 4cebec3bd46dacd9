package diff

import (
	"maps"
	"reflect"
	"slices"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile/internal/object"
)

// digestOfHidden stands for the values that masking has taken out of some fields. It is zero if there are none.
func digestOfHidden(masked []object.Field, unmasked []fields.Shown) object.Digest {
	var hidden []any
	for i, field := range masked {
		if field.Path != unmasked[i].Path {
			hidden = append(hidden, unmasked[i].Path)
		}
		if !slices.Equal(field.From, unmasked[i].From) || !slices.Equal(field.To, unmasked[i].To) {
			hidden = appendHidden(hidden, fields.Decode(field.From), fields.Decode(unmasked[i].From))
			hidden = appendHidden(hidden, fields.Decode(field.To), fields.Decode(unmasked[i].To))
		}
	}
	if len(hidden) == 0 {
		return object.Digest{}
	}
	return object.DigestOf(hidden)
}

// appendHidden adds the parts of a value that its masked form does not have.
func appendHidden(hidden []any, masked, value any) []any {
	switch value := value.(type) {
	case map[string]any:
		maskedEntries, _ := masked.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(value)) {
			maskedEntry, isShown := maskedEntries[key]
			if !isShown {
				hidden = append(hidden, key)
			}
			hidden = appendHidden(hidden, maskedEntry, value[key])
		}
		return hidden
	case []any:
		if maskedItems, _ := masked.([]any); len(maskedItems) == len(value) {
			for i, item := range value {
				hidden = appendHidden(hidden, maskedItems[i], item)
			}
			return hidden
		}
	}
	if reflect.DeepEqual(masked, value) {
		return hidden
	}
	return append(hidden, value)
}
