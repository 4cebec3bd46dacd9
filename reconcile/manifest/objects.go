package manifest

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/fields"
)

// readText takes the objects of one file. Lines mean something only in a file that a person wrote.
func (r *reader) readText(file string, text []byte, written bool) {
	if len(r.Objects)+surelyHolds(text) > maxObjects {
		r.overflow(file)
		return
	}
	if bytes.Contains(text, []byte("#@")) {
		if at := yttDirective.FindIndex(text); at != nil {
			r.fail(fmt.Errorf("%s:%d: %s", file, 1+bytes.Count(text[:at[0]], []byte("\n")), templateMessage))
			return
		}
	}
	for document, fault := range yamldoc.Parse(file, text) {
		switch {
		case r.full:
			return
		case fault != nil:
			r.fail(nameTemplate(fault))
		default:
			r.readDocument(document, Object{File: file}, written, schema.GroupVersionKind{})
		}
	}
}

func (r *reader) overflow(file string) {
	r.fail(fmt.Errorf("%s: %w", file, errTooMany))
	r.full = true
}

// readDocument unfolds lists. The items of a typed list may leave out the kind that it implies.
func (r *reader) readDocument(document yamldoc.Document, object Object, written bool, implied schema.GroupVersionKind) {
	content, isMapping := document.Value.(map[string]any)
	if _, isArray := document.Value.([]any); isArray {
		for _, item := range document.Items() {
			if !r.full {
				r.readDocument(item, object, written, implied)
			}
		}
		return
	}
	if !isMapping {
		r.fail(document.Errorf("expected a Kubernetes object, with apiVersion, kind and metadata"))
		return
	}
	object.Unstructured = &unstructured.Unstructured{Object: content}
	if object.GetKind() == "" && implied.Kind != "" {
		object.SetGroupVersionKind(implied)
	}
	_, hasItems := content["items"]
	if kind, isList := strings.CutSuffix(object.GetKind(), "List"); isList && (kind == "" || hasItems && object.GetName() == "") {
		if items := document.Child("items"); items.Value != nil {
			r.readDocument(items, object, written, object.GroupVersionKind().GroupVersion().WithKind(kind))
		}
		return
	}
	if written {
		object.Line = document.Line()
	}
	if err := unready(document, object.Unstructured); err != nil {
		r.fail(err)
		return
	}
	if faults := check(document, object.Unstructured); len(faults) > 0 {
		for _, fault := range faults {
			r.fail(fault)
		}
		return
	}
	tidy(object.Unstructured)
	if r.Objects = append(r.Objects, object); len(r.Objects) > maxObjects {
		r.overflow(object.File)
	}
}

func check(document yamldoc.Document, object *unstructured.Unstructured) (faults []error) {
	kind, metadata := object.GetKind(), document.Child("metadata")
	version, err := schema.ParseGroupVersion(object.GetAPIVersion())
	switch {
	case kind == "":
		return []error{document.Errorf("the object has no kind; if this file is no manifest, move it out of the bundle")}
	case err != nil || version.Version == "":
		return []error{document.Errorf("%s needs an apiVersion such as v1 or apps/v1", kind)}
	case metadata.Child("name").Value == nil || metadata.Child("name").Value == "":
		if object.GetGenerateName() != "" {
			return []error{document.Errorf("%s has only generateName, so no later plan could find it; give it a metadata.name", kind)}
		}
		return []error{document.Errorf("%s has no metadata.name", kind)}
	}
	text := func(part yamldoc.Document, path fields.Path) bool {
		_, ok := part.Value.(string)
		if !ok {
			faults = append(faults, part.Errorf("%s: %s must be text; put its value in quotes", kind, path))
		}
		return ok
	}
	for _, key := range []string{"name", "namespace"} {
		if part := metadata.Child(key); part.Value != nil && text(part, fields.Named("metadata", key)) && len(content.IsPathSegmentName(part.Text())) > 0 {
			faults = append(faults, part.Errorf("%s: metadata.%s may not be . or .., or hold / or %%", kind, key))
		}
	}
	textMaps := [][]string{{"metadata", "labels"}, {"metadata", "annotations"}}
	if version.Group == "" && (kind == "ConfigMap" || kind == "Secret") {
		textMaps = append(textMaps, []string{"data"}, []string{"stringData"})
	}
	for _, path := range textMaps {
		part := document
		for _, key := range path {
			part = part.Child(key)
		}
		entries, ok := part.Value.(map[string]any)
		if !ok && part.Value != nil {
			faults = append(faults, part.Errorf("%s: %s must be a mapping", kind, fields.Named(path...)))
		}
		encoded := kind == "Secret" && path[0] == "data"
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			if _, fine := entries[key].(string); fine && !encoded {
				continue
			}
			here := fields.Named(append(slices.Clip(path), key)...)
			if entry := part.Child(key); text(entry, here) && encoded {
				if _, err := base64.StdEncoding.DecodeString(entry.Text()); err != nil {
					faults = append(faults, entry.Errorf("Secret: %s is not base64; plain text belongs under stringData", here))
				}
			}
		}
	}
	return faults
}

// tidy drops what `kubectl get -o yaml` leaves in a manifest.
func tidy(object *unstructured.Unstructured) {
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	object.Object = fields.Content(fields.WithoutJobUID(object.Object))
	dropNullTimestamps(object.Object)
	if object.GetAPIVersion() == "v1" && object.GetKind() == "Secret" {
		encodeSecret(object.Object)
	}
}

func dropNullTimestamps(node map[string]any) {
	for key, value := range node {
		child, ok := value.(map[string]any)
		if !ok {
			continue
		}
		if stamp, present := child["creationTimestamp"]; key == "metadata" && present && stamp == nil {
			delete(child, "creationTimestamp")
		}
		dropNullTimestamps(child)
	}
}

// encodeSecret moves stringData into data: the server would never remove a key that left stringData.
func encodeSecret(secret map[string]any) {
	data := map[string]any{}
	encoded, _, _ := unstructured.NestedStringMap(secret, "data") // both were checked
	plain, _, _ := unstructured.NestedStringMap(secret, "stringData")
	for key, value := range encoded {
		decoded, _ := base64.StdEncoding.DecodeString(value)
		data[key] = base64.StdEncoding.EncodeToString(decoded)
	}
	for key, value := range plain {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	delete(secret, "stringData")
	if secret["data"] = data; len(data) == 0 {
		delete(secret, "data")
	}
}

func (r *reader) findDuplicates() {
	type identity struct {
		schema.GroupKind
		namespace, name, placement string
	}
	first := make(map[identity]Object, len(r.Objects))
	for _, object := range r.Objects {
		// Objects with different placements may share a name; a member that gets both is caught later.
		id := identity{object.GroupVersionKind().GroupKind(), cmp.Or(object.GetNamespace(), r.Namespace), object.GetName(), object.GetAnnotations()["fleetdeck/clusters"]}
		if other, twice := first[id]; twice {
			r.fail(fmt.Errorf("%s: %s is already defined at %s", object.Place(), printable.Object(id.Kind, object.GetNamespace(), id.name), other.Place()))
			continue
		}
		first[id] = object
	}
}
