package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile"
)

// printJSON prints a command's result. It also escapes the control characters that JSON would let through.
func printJSON[T any](o *output, value T) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	if !o.hasJSONLines {
		encoder.SetIndent("", "  ")
	}
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	var text strings.Builder
	text.Grow(encoded.Len())
	for _, r := range encoded.String() {
		if r != '\n' && printable.IsUnsafe(r) {
			fmt.Fprintf(&text, `\u%04x`, r)
		} else {
			text.WriteRune(r)
		}
	}
	o.raw(text.String())
	return nil
}

// nonNil makes a nil slice print as [], not null.
func nonNil[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// fieldsAsJSON gives the differences between two objects in the shape that those of a plan have.
func fieldsAsJSON(differences []fields.Shown) []reconcile.Field {
	printed := []reconcile.Field{}
	for _, field := range differences {
		printed = append(printed, reconcile.Field{Path: field.Path, From: field.From, To: field.To})
	}
	return printed
}
