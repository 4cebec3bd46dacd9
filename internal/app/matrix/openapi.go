package matrix

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/lifecycle"
)

const (
	openAPIRoot = "/openapi/v3"
	// openAPIAttempts keeps a dead extension server from holding up a whole member.
	openAPIAttempts = 3
)

var errForbidden = errors.New("you may not get")

// mayBeCustom reports whether a CRD may define a kind. Every custom resource has these verbs, unlike those of metrics servers.
func mayBeCustom(kind discovery.Kind) bool {
	return !lifecycle.IsBuiltIn(kind.Group) && kind.Can("watch") && kind.Can("deletecollection")
}

// documentID names the OpenAPI document of one group version. Members that list the same hash have the same document.
type documentID struct {
	version schema.GroupVersion
	hash    string
}

// getOpenAPI reads a path at or below openAPIRoot, and decodes it.
func getOpenAPI[T any](ctx context.Context, member http.RoundTripper, path string) (answer T, etag string, err error) {
	client := kube.Client{Transport: member, ServerErrorAttempts: openAPIAttempts}
	response, err := client.Do(ctx, kube.Request{Path: path})
	switch {
	case response.Code == http.StatusNotFound:
		return answer, "", errors.New("the server does not publish " + path)
	case response.Code == http.StatusForbidden:
		return answer, "", fmt.Errorf("%w %s", errForbidden, path)
	case err != nil:
		return answer, "", fmt.Errorf("%s: %w", path, err)
	}
	if err := json.Unmarshal(response.Body, &answer); err != nil {
		return answer, "", fmt.Errorf("the answer to %s is not what an API server sends", path)
	}
	return answer, response.Header.Get("ETag"), nil
}

// fetchHashes returns the hash of each named group's documents. It is empty for one that is listed without.
func fetchHashes(ctx context.Context, member http.RoundTripper) (map[schema.GroupVersion]string, error) {
	type index struct {
		Paths map[string]struct{ ServerRelativeURL string }
	}
	listed, _, err := getOpenAPI[index](ctx, member, openAPIRoot)
	hashes := map[schema.GroupVersion]string{}
	for path, entry := range listed.Paths {
		if parts := strings.Split(path, "/"); len(parts) == 3 && parts[0] == "apis" {
			_, rawQuery, _ := strings.Cut(entry.ServerRelativeURL, "?")
			query, _ := url.ParseQuery(rawQuery) // without a hash the document is read for this member alone
			hashes[schema.GroupVersion{Group: parts[1], Version: parts[2]}] = query.Get("hash")
		}
	}
	return hashes, err
}

// fetchDocument returns the normalised schema of each kind, as JSON. That of a kind which no CRD defines is empty.
// hasHash is false if the document has changed since its hash was listed.
func fetchDocument(ctx context.Context, member http.RoundTripper, id documentID) (map[string]string, bool, error) {
	type openAPI struct {
		Paths      map[string]pathItem
		Components struct{ Schemas map[string]node }
	}
	// With the hash in the query, a server whose document has changed would answer with a redirect.
	path := openAPIRoot + "/apis/" + url.PathEscape(id.version.Group) + "/" + url.PathEscape(id.version.Version)
	published, etag, err := getOpenAPI[openAPI](ctx, member, path)
	schemas := map[string]string{}
	for name, top := range published.Components.Schemas {
		for _, kind := range kindsOf(top, id.version) {
			schemas[kind] = ""
			if name == customSchemaName(id.version.WithKind(kind)) {
				normalise(top)
				top["scope"] = scopeOf(kind, published.Paths)
				encoded, _ := json.Marshal(top) // it was decoded from JSON
				schemas[kind] = string(encoded)
			}
		}
	}
	hasHash := etag == "" || strings.Contains(etag, id.hash)
	return schemas, hasHash, err
}

// pathItem tells which kind a path of a document gives.
type pathItem struct {
	Get struct {
		API struct{ Kind string } `json:"x-kubernetes-group-version-kind"`
	}
}

// scopeOf returns the scope of a kind, in the words of a CRD.
func scopeOf(kind string, paths map[string]pathItem) string {
	for path, item := range paths {
		if item.Get.API.Kind == kind && strings.Contains(path, "/namespaces/{namespace}/") {
			return "Namespaced"
		}
	}
	return "Cluster"
}

// kindsOf returns the kinds of one group version that a schema is for.
func kindsOf(top node, version schema.GroupVersion) []string {
	var kinds []string
	entries, _ := top["x-kubernetes-group-version-kind"].([]any)
	for _, entry := range entries {
		gvk, _ := entry.(node)
		if kind, isText := gvk["kind"].(string); isText && gvk["group"] == version.Group && gvk["version"] == version.Version {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// customSchemaName is the name under which a server publishes a CRD's schema, such as "com.example.v1.Widget".
// An extension server names its schemas after its Go packages instead.
func customSchemaName(gvk schema.GroupVersionKind) string {
	parts := strings.Split(gvk.Group, ".")
	slices.Reverse(parts)
	return strings.Join(append(parts, gvk.Version, gvk.Kind), ".")
}
