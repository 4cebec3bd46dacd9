// Package secret keeps sensitive values out of what is shown and stored. Mask hides them
// in an object, and Values takes them out of a message that another program has written.
// They are the values of Secrets, and those that Decrypted has found and marked in any other object.
package secret

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Hidden is shown in place of a value.
const Hidden = "(hidden)"

// changeCause is the annotation in which kubectl's --record keeps a command line, with any value that the command set.
const changeCause = "kubernetes.io/change-cause"

// Is reports whether an object is a Secret, or was meant as one. A mistyped apiVersion or kind is no reason to show its values.
func Is(object map[string]any) bool {
	kind, _ := object["kind"].(string)
	apiVersion, _ := object["apiVersion"].(string)
	group, _, hasGroup := strings.Cut(apiVersion, "/")
	if hasGroup && strings.Contains(group, ".") {
		return false
	}
	// Of the core group's kinds, only these two have data.
	hasStrayData := !hasGroup && object["data"] != nil && !strings.EqualFold(kind, "ConfigMap")
	return strings.EqualFold(kind, "Secret") || object["stringData"] != nil || hasStrayData
}

var (
	topFields      = []string{"apiVersion", "kind", "metadata", "type", "immutable", "data", "stringData"}
	metadataFields = []string{
		"name", "generateName", "namespace", "labels", "annotations", "ownerReferences", "finalizers", "uid", "selfLink",
		"resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
		"managedFields", "clusterName",
	}
)

// HasField reports whether a Secret has a field of this name at its top.
func HasField(name string) bool { return slices.Contains(topFields, name) }

// HasMetadataField reports whether a Secret has a field of this name under metadata.
func HasMetadataField(name string) bool { return slices.Contains(metadataFields, name) }

// Covers reports whether the field at path in a Secret may hold a value. Unknown fields
// count, since a misspelt or misplaced stringData holds the same values as the real one.
func Covers(path ...string) bool {
	switch path[0] {
	case "apiVersion", "kind", "type", "immutable":
		return len(path) > 1
	case "metadata":
		return len(path) > 1 && coversMetadata(path[1], path[2:])
	}
	return true
}

func coversMetadata(field string, below []string) bool {
	switch field {
	case "annotations":
		return len(below) > 1 || len(below) == 1 && (copiesObject(below[0]) || below[0] == changeCause)
	case "labels":
		return len(below) > 1
	}
	return !HasMetadataField(field)
}

// copiesObject reports whether an annotation is one in which a tool keeps a copy of the object or its token.
func copiesObject(key string) bool {
	return strings.Contains(key, "last-applied") || key == "kapp.k14s.io/original" ||
		key == "objectset.rio.cattle.io/applied" || key == "openshift.io/token-secret.value"
}

// IsKey reports whether the key of an entry is a name, and so may be shown. Any other may be a value:
// YAML reads `{password:x}` as one key without a value, and `{password: a,b}` as the keys password and b.
func IsKey(key string, value any) bool {
	isName := len(validation.IsConfigMapKey(key)) == 0 || len(validation.IsQualifiedName(strings.ToLower(key))) == 0
	return isName && value != nil
}

// Mask returns an object that is safe to show: the object itself, unless it is a Secret or holds decrypted values.
func Mask(object map[string]any) map[string]any { return CoverOf(object).Mask(object) }

func maskBelow(node map[string]any, path []string) map[string]any {
	masked := make(map[string]any, len(node))
	for key, value := range node {
		here := append(slices.Clip(path), key)
		child, isMapping := value.(map[string]any)
		switch {
		case Covers(here...) && !IsKey(key, value):
			masked[Hidden] = Hidden
		case isMapping:
			masked[key] = maskBelow(child, here)
		case Covers(here...):
			masked[key] = Hidden
		default:
			masked[key] = runtime.DeepCopyJSONValue(value)
		}
	}
	return masked
}
