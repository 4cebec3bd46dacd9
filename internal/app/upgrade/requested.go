package upgrade

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
)

const maxMetricLine = 1 << 20

var errMetricsForbidden = errors.New("getting /metrics is forbidden")

var (
	requestedMetric = []byte("apiserver_requested_deprecated_apis{")
	metricLabel     = regexp.MustCompile(`(\w+)="([^"]*)"`)
)

// requestedAPI is one series of the metric.
type requestedAPI struct {
	resource  schema.GroupVersionResource
	removedIn Version
}

// sharedMetric fetches the metric of a cluster once for all of its aliases, since the server gathers all its metrics for that.
type sharedMetric func() ([]requestedAPI, error)

func newSharedMetric(ctx context.Context, member *fleet.Member) sharedMetric {
	return sync.OnceValues(func() ([]requestedAPI, error) { return fetchRequested(ctx, member) })
}

// readRequested reads the API server's metric of deprecated requests. It leaves out what a scan itself has to list
// in a deprecated version, such as PodSecurityPolicies: the metric cannot tell an earlier scan from any other client.
func readRequested(ctx context.Context, member *fleet.Member, shared sharedMetric) Reading {
	requested, err := shared()
	if errors.Is(err, errMetricsForbidden) { // that may have been an alias with fewer rights
		requested, err = fetchRequested(ctx, member)
	}
	var reading Reading
	if err != nil {
		reading.Gaps = []Gap{{Subject: "the server's metrics", Cause: err.Error(), IsHint: true}}
	}
	listings := planListings(member.Catalog, never)
	for _, api := range requested {
		isOwn := slices.ContainsFunc(listings, func(listed listing) bool { return listed.Resource == api.resource })
		if !isOwn {
			use := Use{API: kindOf(api.resource, member.Catalog), RemovedIn: api.removedIn, Evidence: Requested}
			reading.Uses = append(reading.Uses, use)
		}
	}
	return reading
}

// fetchRequested streams the metrics, which run to tens of megabytes on a busy server.
func fetchRequested(ctx context.Context, member *fleet.Member) ([]requestedAPI, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "/metrics", nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "text/plain")
	response, err := member.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	switch response.StatusCode {
	case http.StatusOK:
		return parseRequested(response.Body)
	case http.StatusForbidden:
		return nil, errMetricsForbidden
	}
	return nil, fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
}

// parseRequested leaves out the APIs that are deprecated with no date for their removal.
func parseRequested(metrics io.Reader) ([]requestedAPI, error) {
	var requested []requestedAPI
	lines := bufio.NewScanner(metrics)
	lines.Buffer(nil, maxMetricLine)
	for lines.Scan() {
		if !bytes.HasPrefix(lines.Bytes(), requestedMetric) {
			continue
		}
		labels := map[string]string{}
		for _, match := range metricLabel.FindAllStringSubmatch(lines.Text(), -1) {
			labels[match[1]] = match[2]
		}
		groupVersion := schema.GroupVersion{Group: labels["group"], Version: labels["version"]}
		api := requestedAPI{
			resource:  groupVersion.WithResource(labels["resource"]),
			removedIn: versionOr(labels["removed_release"], never),
		}
		if api.removedIn != never {
			requested = append(requested, api)
		}
	}
	return requested, lines.Err()
}

// kindOf gives the name of the resource in place of a kind that the catalog lacks.
func kindOf(resource schema.GroupVersionResource, catalog *discovery.Catalog) schema.GroupVersionKind {
	for _, kind := range catalog.Kinds() {
		if kind.Resource == resource {
			return kind.GroupVersionKind
		}
	}
	return resource.GroupVersion().WithKind(resource.Resource)
}
