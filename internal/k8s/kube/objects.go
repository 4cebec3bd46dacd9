package kube

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Accept headers that ask for objects without their bodies.
const (
	MetadataList   = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
	metadataObject = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"

	protobufMetadataList = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
)

// Path returns the URL path of an object, or of its collection if name is empty.
func Path(resource schema.GroupVersionResource, namespace, name string) string {
	path := "/apis/" + url.PathEscape(resource.Group) + "/" + url.PathEscape(resource.Version)
	if resource.Group == "" {
		path = "/api/" + url.PathEscape(resource.Version)
	}
	if namespace != "" {
		path += "/namespaces/" + url.PathEscape(namespace)
	}
	path += "/" + url.PathEscape(resource.Resource)
	if name != "" {
		path += "/" + url.PathEscape(name)
	}
	return path
}

// resourceOfCollection is the reverse of Path for a collection outside any one namespace.
func resourceOfCollection(path string) (resource schema.GroupVersionResource, found bool) {
	parts := strings.Split(strings.TrimPrefix(path, "/"), "/")
	switch {
	case len(parts) == 3 && parts[0] == "api":
		return schema.GroupVersionResource{Version: parts[1], Resource: parts[2]}, true
	case len(parts) == 4 && parts[0] == "apis":
		return schema.GroupVersionResource{Group: parts[1], Version: parts[2], Resource: parts[3]}, true
	}
	return schema.GroupVersionResource{}, false
}

// Core names a resource of the core group.
func Core(resource string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Version: "v1", Resource: resource}
}

// Labelled is the query for a label selector.
func Labelled(selector string) url.Values { return url.Values{"labelSelector": {selector}} }

// Named is the query that selects one object of a collection.
func Named(name string) url.Values {
	return url.Values{"fieldSelector": {fields.OneTermEqualSelector("metadata.name", name).String()}}
}

// Decode reads one object.
func Decode(body []byte) (*unstructured.Unstructured, error) {
	var content map[string]any
	if err := utiljson.Unmarshal(body, &content); err != nil || content == nil {
		return nil, errors.New("the server's answer is not a Kubernetes object")
	}
	return &unstructured.Unstructured{Object: content}, nil
}

// Page is one answer to a list request.
type Page[T any] struct {
	Metadata metav1.ListMeta `json:"metadata"`
	Items    []T             `json:"items"`
}

// JSON encodes a value that is known to be encodable. The server reads the body of
// an apply as YAML, so the characters that YAML refuses or folds are escaped too.
func JSON[T any](value T) []byte {
	body, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("encoding %T: %v", value, err))
	}
	if !mayBeUnsafeInYAML(body) {
		return body
	}
	return unsafeInYAML.ReplaceAllFunc(body, func(character []byte) []byte {
		return fmt.Appendf(nil, `\u%04x`, bytes.Runes(character)[0])
	})
}

var unsafeInYAML = regexp.MustCompile(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)

// mayBeUnsafeInYAML looks for the bytes that those characters start with in UTF-8, which is much faster than the pattern.
func mayBeUnsafeInYAML(body []byte) bool {
	return bytes.IndexByte(body, 0x7f) >= 0 || bytes.IndexByte(body, 0xc2) >= 0 || bytes.IndexByte(body, 0xef) >= 0
}
