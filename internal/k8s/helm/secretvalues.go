package helm

import (
	"encoding/base64"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/secret"
)

// This file follows the values of the Secrets that a chart has looked up or generated into its other objects.

// ObjectsIn returns the object of a decoded document or, if that is a List, its items.
func ObjectsIn(document any) []map[string]any {
	object, isMapping := document.(map[string]any)
	if !isMapping {
		return nil
	}
	items, isList := object["items"].([]any)
	if !isList {
		return []map[string]any{object}
	}
	var objects []map[string]any
	for _, item := range items {
		objects = append(objects, ObjectsIn(item)...)
	}
	return objects
}

// sensitiveObjectsIn returns copies of the objects with hidden values in the answer to a lookup, which may be a list.
func sensitiveObjectsIn(found map[string]any) []map[string]any {
	var objects []map[string]any
	for _, object := range ObjectsIn(found) {
		if secret.HasValues(object) {
			objects = append(objects, runtime.DeepCopyJSON(object))
		}
	}
	return objects
}

// hiddenValuesOf returns the data of Secrets, decoded, and the marked texts of other objects.
func hiddenValuesOf(objects []map[string]any) []string {
	var values []string
	for _, object := range objects {
		if !secret.Is(object) {
			for _, difference := range fields.Compare(object, secret.Mask(object)) {
				if text, isText := difference.From.(string); isText {
					values = distinct.Append(values, text)
				}
			}
			continue
		}
		data, _, _ := unstructured.NestedNullCoercingStringMap(object, "data") // a server refuses what is neither text nor null
		for _, encoded := range data {
			decoded, _ := base64.StdEncoding.DecodeString(encoded)
			values = distinct.Append(values, string(decoded))
		}
		texts, _, _ := unstructured.NestedNullCoercingStringMap(object, "stringData")
		values = distinct.Append(values, slices.Collect(maps.Values(texts))...)
	}
	return values
}

// objectsOf returns the objects and the hooks of an output.
func objectsOf(output *Output) []map[string]any {
	documents := output.Documents()
	for _, hook := range output.Hooks {
		documents = append(documents, Document{Text: hook.Manifest})
	}
	var objects []map[string]any
	for _, document := range documents {
		for parsed := range yamldoc.ParseLastKeyWins("", []byte(document.Text)) {
			objects = append(objects, ObjectsIn(parsed.Value)...)
		}
	}
	return objects
}

// exposedValues returns those of the values that appear in any of the objects outside the data of a Secret.
func exposedValues(objects []map[string]any, values []string) []string {
	if len(values) == 0 {
		return nil
	}
	masked := make([]map[string]any, len(objects))
	for i, object := range objects {
		masked[i] = secret.Mask(object)
	}
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool {
		search := &secret.Decrypted{}
		search.AddText(value)
		return !slices.ContainsFunc(masked, func(object map[string]any) bool {
			return len(secret.MarksOf(search.Mark(object))) > len(secret.MarksOf(object))
		})
	})
}

// exposedGeneratedValues returns the Secret values that one render has generated and exposes. others is a second render,
// which tells generated values from fixed ones.
func exposedGeneratedValues(objects, others []map[string]any) []string {
	generated := without(hiddenValuesOf(objects), hiddenValuesOf(others))
	exposed := exposedValues(objects, generated)
	return without(exposed, exposedValues(others, exposed))
}

func without(values, unwanted []string) []string {
	return slices.DeleteFunc(values, func(value string) bool { return slices.Contains(unwanted, value) })
}

// withValues returns hidden with further values added. Without any, it returns hidden itself.
func withValues(hidden *secret.Decrypted, values []string) *secret.Decrypted {
	if len(values) == 0 {
		return hidden
	}
	joined := &secret.Decrypted{}
	joined.AddAll(hidden)
	for _, value := range values {
		joined.AddText(value)
	}
	return joined
}
