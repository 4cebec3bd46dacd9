package apply

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/reconcile/internal/object"
)

// This file finds the objects that a manifest names. It sends no request.

var (
	configMapKind     = schema.GroupKind{Kind: "ConfigMap"}
	priorityClassKind = schema.GroupKind{Group: "scheduling.k8s.io", Kind: "PriorityClass"}
	runtimeClassKind  = schema.GroupKind{Group: "node.k8s.io", Kind: "RuntimeClass"}
)

// nameFields are the fields of a pod spec, at any depth, whose value is the name of an object.
var nameFields = map[string]schema.GroupKind{
	"secretName":         object.SecretKind,
	"claimName":          object.ClaimKind,
	"serviceAccountName": object.AccountKind,
	"serviceAccount":     object.AccountKind,
	"priorityClassName":  priorityClassKind,
	"runtimeClassName":   runtimeClassKind,
}

// referenceFields are the fields of a pod spec, at any depth, that hold the name of an object under "name".
var referenceFields = map[string]schema.GroupKind{
	"configMap":            configMapKind,
	"configMapRef":         configMapKind,
	"configMapKeyRef":      configMapKind,
	"secret":               object.SecretKind,
	"secretRef":            object.SecretKind,
	"secretKeyRef":         object.SecretKind,
	"nodePublishSecretRef": object.SecretKind,
	"imagePullSecrets":     object.SecretKind,
}

// UsedByPods returns what the pod specs in an object name. It finds them by their containers, and so in custom kinds too.
func UsedByPods(content map[string]any, namespace string) sets.Set[object.Key] {
	used := sets.New[object.Key]()
	add := func(kind schema.GroupKind, name any) {
		text, _ := name.(string)
		if text != "" {
			used.Insert(keyIn(namespace, kind, text))
		}
	}
	eachMap("spec", content["spec"], func(_ string, podSpec map[string]any) {
		if _, isPodSpec := podSpec["containers"].([]any); !isPodSpec {
			return
		}
		eachMap("", podSpec, func(field string, entries map[string]any) {
			if kind, isReference := referenceFields[field]; isReference {
				add(kind, entries["name"])
			}
			for nameField, kind := range nameFields {
				add(kind, entries[nameField])
			}
		})
	})
	return used
}

// IsUsableByPods reports whether a pod spec can name objects of a kind.
func IsUsableByPods(kind schema.GroupKind) bool {
	switch kind {
	case configMapKind, object.SecretKind, object.ClaimKind, object.AccountKind, priorityClassKind, runtimeClassKind:
		return true
	}
	return false
}

// accountOfToken returns the ServiceAccount that a token Secret is for. isToken is false for any other Secret.
func accountOfToken(content map[string]any, namespace string) (account object.Key, isToken bool) {
	name := object.StringAt(content, "metadata", "annotations", "kubernetes.io/service-account.name")
	return keyIn(namespace, object.AccountKind, name), content["type"] == "kubernetes.io/service-account-token"
}

// servicesCalledBy returns the Services behind a webhook configuration or an APIService.
func servicesCalledBy(content map[string]any) sets.Set[object.Key] {
	services := sets.New[object.Key]()
	eachMap("", content, func(field string, entries map[string]any) {
		if field == "service" {
			services.Insert(keyIn(object.StringAt(entries, "namespace"), object.ServiceKind, object.StringAt(entries, "name")))
		}
	})
	return services
}

// keyIn gives the key of an object that is named from within a namespace.
func keyIn(namespace string, kind schema.GroupKind, name string) object.Key {
	if kind == priorityClassKind || kind == runtimeClassKind {
		namespace = ""
	}
	return object.Key{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: name}
}

// eachMap visits every map in a value, with the name of the field that holds it or its list.
func eachMap(field string, value any, visit func(field string, entries map[string]any)) {
	switch typed := value.(type) {
	case map[string]any:
		visit(field, typed)
		for name, inner := range typed {
			eachMap(name, inner, visit)
		}
	case []any:
		for _, item := range typed {
			eachMap(field, item, visit)
		}
	}
}
