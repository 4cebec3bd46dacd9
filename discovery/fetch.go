package discovery

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"time"
	"weak"

	apidiscovery "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientdiscovery "k8s.io/client-go/discovery"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

// The beta of aggregated discovery (1.27 to 1.29) has the same shape as v2.
const acceptDiscovery = clientdiscovery.AcceptV2 +
	",application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList," + clientdiscovery.AcceptV1

// groupTimeout keeps one dead extension server from holding up a whole member.
const groupTimeout = 5 * time.Second

// document is one answer: every group at once, or on older servers one group version.
type document struct {
	version schema.GroupVersion // empty for an aggregated answer
	body    []byte
	etag    string
	err     error
}

// Fetch reads a member's catalog through a transport that accepts URLs which are
// only a path, as a fleet member does. With a previous catalog it first asks
// whether that still holds. A group that cannot be read is unknown in the result;
// Fetch fails only when nothing can be read.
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
		core = []document{{version: schema.GroupVersion{Version: "v1"}, err: coreErr}}
	case namedErr != nil:
		named = []document{{version: everyGroup, err: namedErr}}
	}
	return shared(append(core, named...)), ctx.Err()
}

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
	if json.Unmarshal(response.Body, &index) != nil || index.Kind == "" {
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
	ctx, cancel := context.WithTimeout(ctx, groupTimeout)
	defer cancel()
	client.Attempts = 4
	var all async.Group
	for i := range documents {
		all.Go(func() {
			response, err := client.Do(ctx, kube.Request{Path: root + "/" + documents[i].version.String()})
			documents[i].body, documents[i].err = response.Body, err
		})
	}
	all.Wait()
	return documents, nil
}

// catalogs holds the catalogs in use by the digest of their documents, so that a
// thousand members of a few versions cost a few catalogs.
var catalogs = struct {
	sync.Mutex
	byDigest map[[sha256.Size]byte]weak.Pointer[Catalog]
}{byDigest: map[[sha256.Size]byte]weak.Pointer[Catalog]{}}

func shared(documents []document) *Catalog {
	hash := sha256.New()
	for _, d := range documents {
		_, _ = fmt.Fprintln(hash, d.version, d.err, len(d.body))
		hash.Write(d.body)
	}
	digest := [sha256.Size]byte(hash.Sum(nil))

	catalogs.Lock()
	defer catalogs.Unlock()
	if catalog := catalogs.byDigest[digest].Value(); catalog != nil {
		return catalog
	}
	catalog := &Catalog{kinds: map[schema.GroupKind][]Kind{}, failed: map[schema.GroupVersion]string{}}
	for _, d := range documents {
		catalog.etag = d.etag // that of /apis, which comes last
		if err := catalog.addDocument(d); err != nil {
			if d.version.Empty() {
				d.version = everyGroup
				catalog.failed[schema.GroupVersion{Version: "v1"}] = err.Error()
			}
			catalog.failed[d.version] = err.Error()
		}
	}
	catalogs.byDigest[digest] = weak.Make(catalog)
	runtime.AddCleanup(catalog, forget, digest)
	return catalog
}

func forget(digest [sha256.Size]byte) {
	catalogs.Lock()
	defer catalogs.Unlock()
	if catalogs.byDigest[digest].Value() == nil {
		delete(catalogs.byDigest, digest)
	}
}

var errUnreadable = errors.New("its discovery document cannot be read")

func (c *Catalog) addDocument(d document) error {
	if d.err != nil {
		return d.err
	}
	if !d.version.Empty() {
		var list metav1.APIResourceList
		if json.Unmarshal(d.body, &list) != nil {
			return errUnreadable
		}
		c.add(d.version, &list)
		return nil
	}
	var all apidiscovery.APIGroupDiscoveryList
	if json.Unmarshal(d.body, &all) != nil {
		return errUnreadable
	}
	groups, lists, stale := clientdiscovery.SplitGroupsAndResources(all)
	for gv := range stale {
		c.failed[gv] = "the server behind it does not answer"
	}
	for _, group := range groups.Groups {
		for _, version := range group.Versions {
			gv := schema.GroupVersion{Group: group.Name, Version: version.Version}
			if list := lists[gv]; list != nil {
				c.add(gv, list)
			}
		}
	}
	return nil
}

func (c *Catalog) add(gv schema.GroupVersion, list *metav1.APIResourceList) {
	for _, resource := range list.APIResources {
		gvk := gv.WithKind(resource.Kind)
		if _, known := c.Kind(gvk); known || strings.Contains(resource.Name, "/") {
			continue
		}
		c.kinds[gvk.GroupKind()] = append(c.kinds[gvk.GroupKind()], Kind{
			GroupVersionKind: gvk, Resource: gv.WithResource(resource.Name), Namespaced: resource.Namespaced, Verbs: resource.Verbs,
		})
	}
}
