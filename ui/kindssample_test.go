package ui

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	. "fleetdeck/internal/dev/testbed"
)

const sampleRoute = "gateway.networking.k8s.io/v1/HTTPRoute"

// kindsOfVersion has what sets each version of labelledFleet apart.
var kindsOfVersion = map[string][]string{
	"v1.24.3": {"batch/v1beta1/CronJob", "policy/v1beta1/PodSecurityPolicy", "flowcontrol.apiserver.k8s.io/v1beta2/FlowSchema"},
	"v1.32.3": {sampleRoute, "flowcontrol.apiserver.k8s.io/v1/FlowSchema"},
	"v1.34.3": {sampleRoute, "flowcontrol.apiserver.k8s.io/v1/FlowSchema", "resource.k8s.io/v1/ResourceClaim"},
}

// fleetWithKinds is labelledFleet with some 300 kinds that all serve, and a few that go by the version.
// lacks gives the kinds that the member at an index does not serve all the same.
func fleetWithKinds(t testing.TB, size int, lacks func(index int) []string) *fleet.Snapshot {
	common := []string{"apps/v1/Deployment", "batch/v1/CronJob", "cert-manager.io/v1/Certificate"}
	for i := range 300 {
		common = append(common, fmt.Sprintf("example.com/v1/Kind%03d", i))
	}
	snapshot := labelledFleet(t, size)
	catalogs := map[string]*discovery.Catalog{}
	for i, member := range snapshot.Members {
		lacking := lacks(i)
		key := member.Version + strings.Join(lacking, " ")
		if catalogs[key] == nil {
			isLacking := func(name string) bool { return slices.Contains(lacking, name) }
			served := slices.DeleteFunc(slices.Concat(common, kindsOfVersion[member.Version]), isLacking)
			catalog, err := discovery.Fetch(t.Context(), namedKinds(served), nil)
			Check(t, err)
			catalogs[key] = catalog
		}
		member.Catalog = catalogs[key]
	}
	return snapshot
}

// secondLacksCertificate is for fleetWithKinds.
func secondLacksCertificate(index int) []string {
	if index == 1 {
		return []string{"cert-manager.io/v1/Certificate"}
	}
	return nil
}

// everySeventhLacksAKind is for fleetWithKinds. It makes many small cohorts.
func everySeventhLacksAKind(index int) []string {
	if index%7 != 0 {
		return nil
	}
	return []string{fmt.Sprintf("example.com/v1/Kind%03d", 100+index*index%23)}
}

// namedKinds answers discovery requests with kinds such as "apps/v1/Deployment". It only supplies data to draw.
type namedKinds []string

func (k namedKinds) RoundTrip(request *http.Request) (*http.Response, error) {
	var answer struct {
		Kind      string               `json:"kind"`
		Groups    []metav1.APIGroup    `json:"groups"`
		Resources []metav1.APIResource `json:"resources"`
	}
	answer.Kind = "List"
	listed := map[string]bool{}
	for _, name := range k {
		parts := strings.Split(name, "/")
		path := "/apis/" + parts[0] + "/" + parts[1]
		if request.URL.Path == "/apis" && !listed[path] {
			listed[path] = true
			versions := []metav1.GroupVersionForDiscovery{{Version: parts[1]}}
			answer.Groups = append(answer.Groups, metav1.APIGroup{Name: parts[0], Versions: versions})
		}
		if request.URL.Path == path {
			verbs := []string{"get", "list", "watch"}
			resource := metav1.APIResource{Name: parts[2], Kind: parts[2], Namespaced: true, Verbs: verbs}
			answer.Resources = append(answer.Resources, resource)
		}
	}
	body, err := json.Marshal(answer)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(string(body)))}, err
}
