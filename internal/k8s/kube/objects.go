package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Accept headers that ask for objects without their bodies.
const (
	MetadataList = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
	metadataOnly = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
)

// Path addresses an object, or with no name a collection.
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

// Core names a resource of the core group.
func Core(resource string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Version: "v1", Resource: resource}
}

// Labelled is the query for a label selector.
func Labelled(selector string) url.Values { return url.Values{"labelSelector": {selector}} }

// Decode reads one object.
func Decode(body []byte) (*unstructured.Unstructured, error) {
	var content map[string]any
	if err := utiljson.Unmarshal(body, &content); err != nil || content == nil {
		return nil, fmt.Errorf("the server's answer is not a Kubernetes object")
	}
	return &unstructured.Unstructured{Object: content}, nil
}

// Get returns nil for an object that does not exist.
func (c Client) Get(ctx context.Context, path string) (*unstructured.Unstructured, error) {
	response, err := c.Do(ctx, Request{Path: path})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return Decode(response.Body)
}

// Into decodes the answer to a request into a concrete type.
func Into[T any](ctx context.Context, c Client, request Request) (T, error) {
	var value T
	response, err := c.Do(ctx, request)
	if err != nil {
		return value, err
	}
	if err := utiljson.Unmarshal(response.Body, &value); err != nil {
		return value, fmt.Errorf("the answer to %s is not what an API server sends", request.Path)
	}
	return value, nil
}

// Page is one answer to a list request.
type Page[T any] struct {
	Metadata metav1.ListMeta `json:"metadata"`
	Items    []T             `json:"items"`
}

// List returns whole objects of one kind.
func (c Client) List(ctx context.Context, kind schema.GroupVersionKind, path string, query url.Values) ([]*unstructured.Unstructured, error) {
	page, err := Into[Page[map[string]any]](ctx, c, Request{Path: path, Query: query})
	objects := make([]*unstructured.Unstructured, len(page.Items))
	for i, item := range page.Items {
		objects[i] = &unstructured.Unstructured{Object: item}
		objects[i].SetGroupVersionKind(kind) // the items of a list leave it out
	}
	return objects, err
}

// ListMetadata returns objects without their bodies.
func (c Client) ListMetadata(ctx context.Context, path string, query url.Values) (Page[metav1.PartialObjectMetadata], error) {
	return Into[Page[metav1.PartialObjectMetadata]](ctx, c, Request{Path: path, Query: query, Accept: MetadataList})
}

// JSON encodes a value that is known to be encodable. The server reads the body of
// an apply as YAML, so the characters that YAML refuses or folds are escaped too.
func JSON[T any](value T) []byte {
	body, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("encoding %T: %v", value, err))
	}
	if bytes.IndexByte(body, 0x7f) < 0 && bytes.IndexByte(body, 0xc2) < 0 && bytes.IndexByte(body, 0xef) < 0 {
		return body
	}
	return notYAML.ReplaceAllFunc(body, func(found []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(found)[0]) })
}

var notYAML = regexp.MustCompile(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)
