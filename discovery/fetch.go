package discovery

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientdiscovery "k8s.io/client-go/discovery"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

// acceptDiscovery asks for aggregated discovery, or else the older form. The beta (1.27 to 1.29) has the same shape as v2.
const acceptDiscovery = clientdiscovery.AcceptV2 +
	",application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList," + clientdiscovery.AcceptV1

// groupAttempts keeps one dead extension server from holding up a whole member.
const groupAttempts = 4

// document is one answer to a discovery request: every group at once, or on older servers one group version.
type document struct {
	version schema.GroupVersion // empty for an aggregated answer
	body    []byte
	etag    string
	err     error
}

// Fetch reads a member's catalog through a transport that accepts URLs which are
// only a path, as a fleet member does. With a previous catalog it first asks
// whether that still holds. A group that cannot be read is unknown in the result;
// Fetch fails only when nothing can be read. The limit on the time of each request is the transport's.
func Fetch(ctx context.Context, member http.RoundTripper, previous *Catalog) (*Catalog, error) {
	client := kube.Client{Transport: member}
	if previous != nil && previous.etag != "" && len(previous.failed) == 0 {
		response, err := client.Do(ctx, kube.Request{Path: "/apis", Accept: acceptDiscovery, ETag: previous.etag})
		if err == nil && response.Code == http.StatusNotModified {
			return previous, nil
		}
	}
	var core, named []document
	var coreErr, namedErr error
	var both async.Group
	both.Go(func() { core, coreErr = fetchRoot(ctx, client, "/api") })
	named, namedErr = fetchRoot(ctx, client, "/apis")
	both.Wait()
	switch {
	case coreErr != nil && namedErr != nil:
		return nil, coreErr
	case coreErr != nil:
		core = []document{{version: coreGroup, err: coreErr}}
	case namedErr != nil:
		named = []document{{version: everyGroup, err: namedErr}}
	}
	return sharedCatalog(append(core, named...)), ctx.Err()
}

// fetchRoot reads all that lies under /api or /apis.
func fetchRoot(ctx context.Context, client kube.Client, root string) ([]document, error) {
	response, err := client.Do(ctx, kube.Request{Path: root, Accept: acceptDiscovery})
	if err != nil {
		return nil, err
	}
	if strings.Contains(response.Header.Get("Content-Type"), "as=APIGroupDiscoveryList") {
		return []document{{body: response.Body, etag: response.Header.Get("ETag")}}, nil
	}
	var index struct {
		Kind     string
		Versions []string
		Groups   []metav1.APIGroup
	}
	if err := json.Unmarshal(response.Body, &index); err != nil || index.Kind == "" {
		return nil, fmt.Errorf("the answer to %s is not what an API server sends", root)
	}
	var documents []document
	for _, version := range index.Versions {
		documents = append(documents, document{version: schema.GroupVersion{Version: version}})
	}
	for _, group := range index.Groups {
		for _, version := range group.Versions {
			documents = append(documents, document{version: schema.GroupVersion{Group: group.Name, Version: version.Version}})
		}
	}
	fetchGroups(ctx, client, root, documents)
	return documents, nil
}

// fetchGroups fills in the body or the error of each document, for a server without aggregated discovery.
func fetchGroups(ctx context.Context, client kube.Client, root string, documents []document) {
	client.Attempts = groupAttempts
	client.ServerErrorAttempts = groupAttempts // so one that answers 429 is not waited for either
	var all async.Group
	for i := range documents {
		all.Go(func() {
			response, err := client.Do(ctx, kube.Request{Path: root + "/" + documents[i].version.String()})
			documents[i].body = response.Body
			documents[i].err = err
		})
	}
	all.Wait()
}
