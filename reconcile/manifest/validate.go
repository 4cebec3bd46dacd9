package manifest

import (
	"encoding/base64"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/fields"
)

// validate returns the faults of an object that can be found without a server.
func validate(document yamldoc.Document, object *unstructured.Unstructured) []error {
	kind := object.GetKind()
	version, err := schema.ParseGroupVersion(object.GetAPIVersion())
	metadata := document.Child("metadata")
	name := metadata.Child("name").Value
	unnamed := name == nil || name == ""
	v := validator{kind: kind}
	switch {
	case kind == "":
		v.fail(document, "the object has no kind; if this file is no manifest, move it out of the bundle")
	case err != nil || version.Version == "":
		v.fail(document, "%s needs an apiVersion such as v1 or apps/v1", kind)
	case unnamed && object.GetGenerateName() != "":
		v.fail(document, "%s has only generateName, so no later plan could find it; give it a metadata.name", kind)
	case unnamed:
		v.fail(document, "%s has no metadata.name", kind)
	default:
		v.checkName(metadata, "name")
		v.checkName(metadata, "namespace")
		v.checkStringMap(metadata.Child("labels"), "metadata", "labels")
		v.checkStringMap(metadata.Child("annotations"), "metadata", "annotations")
		if version.Group == "" && (kind == "ConfigMap" || kind == "Secret") {
			v.checkStringMap(document.Child("data"), "data")
			v.checkStringMap(document.Child("stringData"), "stringData")
		}
	}
	return v.faults
}

// validator collects the faults of one object. No message quotes a value.
type validator struct {
	kind   string
	faults []error
}

func (v *validator) fail(at yamldoc.Document, format string, args ...any) {
	v.faults = append(v.faults, at.Errorf(format, args...))
}

func (v *validator) failNotString(at yamldoc.Document, path fields.Path) {
	v.fail(at, "%s: %s must be text; put its value in quotes", v.kind, path)
}

// checkName requires a field of metadata, if it is set, to be safe in a URL path.
func (v *validator) checkName(metadata yamldoc.Document, key string) {
	part := metadata.Child(key)
	name, isString := part.Value.(string)
	switch {
	case part.Value == nil:
	case !isString:
		v.failNotString(part, fields.Named("metadata", key))
	case len(content.IsPathSegmentName(name)) > 0:
		v.fail(part, "%s: metadata.%s may not be . or .., or hold / or %%", v.kind, key)
	}
}

// checkStringMap requires the part at path, if it is set, to be a mapping of strings. Those of a Secret's data must be base64.
func (v *validator) checkStringMap(part yamldoc.Document, path ...string) {
	entries, isMapping := part.Value.(map[string]any)
	if !isMapping && part.Value != nil {
		v.fail(part, "%s: %s must be a mapping", v.kind, fields.Named(path...))
	}
	needsBase64 := v.kind == "Secret" && path[0] == "data"
	pathOf := func(key string) fields.Path { return fields.Named(append(slices.Clip(path), key)...) }
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		value, isString := entries[key].(string)
		switch {
		case !isString:
			v.failNotString(part.Child(key), pathOf(key))
		case needsBase64 && !isBase64(value):
			v.fail(part.Child(key), "Secret: %s is not base64; plain text belongs under stringData", pathOf(key))
		}
	}
}

func isBase64(text string) bool {
	_, err := base64.StdEncoding.DecodeString(text)
	return err == nil
}
