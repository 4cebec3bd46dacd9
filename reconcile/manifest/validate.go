package manifest

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/base/faultlist"
	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/secret"
)

// validate adds to faults those of an object that can be found without a server.
func validate(document yamldoc.Document, object *unstructured.Unstructured, faults *faultlist.List) {
	kind := object.GetKind()
	version, err := schema.ParseGroupVersion(object.GetAPIVersion())
	metadata := document.Child("metadata")
	name := metadata.Child("name").Value
	unnamed := name == nil || name == ""
	v := validator{kind: kind, isSecret: secret.Is(object.Object), faults: faults}
	switch {
	case v.isSecret && !secret.IsKey(kind, kind) && kind != "":
		v.fail(document.Child("kind"), "kind is not a name; look for a wrong indentation on the next line")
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
		if version.Group == "" && (kind == "ConfigMap" || v.isSecret) {
			v.checkStringMap(document.Child("data"), "data")
			v.checkStringMap(document.Child("stringData"), "stringData")
		}
		if strings.EqualFold(kind, "Secret") && v.isSecret {
			v.checkSecretFields(document)
		}
	}
}

// validator collects the faults of one object. No message quotes a value, or a key of a Secret that may be one.
type validator struct {
	kind     string
	isSecret bool
	faults   *faultlist.List
}

func (v *validator) fail(at yamldoc.Document, format string, args ...any) {
	v.faults.Add(at.Errorf(format, args...))
}

// checkSecretFields refuses the mistakes that put a value where a diff or the server's refusal would show it.
func (v *validator) checkSecretFields(document yamldoc.Document) {
	metadata := document.Child("metadata")
	// A replacement of kustomize's that names no field writes its value here.
	name, _ := metadata.Child("name").Value.(string)
	if name != "" && len(content.IsDNS1123Subdomain(name)) > 0 {
		v.fail(metadata.Child("name"), "Secret: metadata.name may have only lower-case letters, digits, - and .")
	}
	isExported := func(name string) bool { return secret.HasField(name) || name == "status" }
	v.checkKnownFields(document, "", isExported)
	v.checkKnownFields(metadata, " under metadata", secret.HasMetadataField)
	v.checkOneWord(document.Child("apiVersion"), "apiVersion")
	v.checkSecretType(document.Child("type"))
	v.checkOneWord(metadata.Child("name"), "metadata.name")
	v.checkOneWord(metadata.Child("namespace"), "metadata.namespace")
	if immutable := document.Child("immutable"); immutable.Value != nil && immutable.Value != true && immutable.Value != false {
		v.fail(immutable, "Secret: immutable must be true or false")
	}
}

func (v *validator) checkKnownFields(part yamldoc.Document, where string, isKnown func(name string) bool) {
	entries, _ := part.Value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		name := "a field"
		if secret.IsCommonWord(key) {
			name = key
		}
		if !isKnown(key) && !v.faults.Stopped() {
			v.fail(part.Child(key), "Secret: %s is unknown%s; values belong under data or stringData, beside metadata",
				name, where)
		}
	}
}

// checkOneWord finds the value that has been joined to the line above it.
func (v *validator) checkOneWord(part yamldoc.Document, path string) {
	if text, _ := part.Value.(string); strings.ContainsAny(text, " \n") {
		v.failNotOneWord(part, path)
	}
}

func (v *validator) checkSecretType(part yamldoc.Document) {
	if _, isString := part.Value.(string); part.Value != nil && !isString {
		v.failNotOneWord(part, "type")
	}
	v.checkOneWord(part, "type")
}

func (v *validator) failNotOneWord(at yamldoc.Document, path string) {
	v.fail(at, "Secret: %s must be one word; look for a wrong indentation on the next line", path)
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
		case v.faults.Stopped():
			return
		case v.isSecret && entries[key] == nil:
			v.fail(part.Child(key), "%s: a key under %s has no value; put a space after its colon, and values in quotes",
				v.kind, fields.Named(path...))
		case v.isSecret && !secret.IsKey(key, entries[key]):
			v.fail(part.Child(key), "%s: a key under %s is no name; a key has only letters, digits, -, _ and .",
				v.kind, fields.Named(path...))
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
