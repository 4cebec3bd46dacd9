package manifest

import (
	"encoding/base64"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
)

// normalize drops what `kubectl get -o yaml` leaves in a manifest, and gives a Secret the form in which a server stores it.
func normalize(object *unstructured.Unstructured) {
	object.Object = fields.Named("metadata", "annotations", corev1.LastAppliedConfigAnnotation).Without(object.Object)
	object.Object = fields.Content(fields.WithoutJobUID(object.Object))
	dropNullTimestamps(object.Object)
	if object.GetAPIVersion() == "v1" && object.GetKind() == "Secret" {
		encodeSecret(object.Object)
	}
}

// dropNullTimestamps removes the `creationTimestamp: null` that Go programs write into templates.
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
	encoded, _, _ := unstructured.NestedStringMap(secret, "data") // validate has checked both
	plain, _, _ := unstructured.NestedStringMap(secret, "stringData")
	for key, value := range encoded {
		decoded, _ := base64.StdEncoding.DecodeString(value) // encoding it again drops line breaks
		data[key] = base64.StdEncoding.EncodeToString(decoded)
	}
	for key, value := range plain {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	delete(secret, "stringData")
	secret["data"] = data
	if len(data) == 0 {
		delete(secret, "data")
	}
}
