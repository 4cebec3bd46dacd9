package testbed

import (
	"fmt"
	"strings"

	"k8s.io/client-go/discovery"

	"fleetdeck/internal/k8s/kube"
)

// DefineKind creates or changes a CRD in version v1, whose spec has some integer fields.
// It waits until the cluster publishes each of them in /openapi/v3, and serves the kind.
func DefineKind(cluster Cluster, group, kind string, fieldNames ...string) {
	cluster.t.Helper()
	var properties, published []string
	for _, name := range fieldNames {
		properties = append(properties, name+": {type: integer}")
		published = append(published, `"`+name+`":{"type":"integer"}`)
	}
	cluster.Apply("test", fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]ss.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[2]s, plural: %[3]ss}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%[4]s}}}}}
`, group, kind, strings.ToLower(kind), strings.Join(properties, ", ")))
	await := func(request kube.Request, parts ...string) (response kube.Response) {
		Eventually(cluster.t, func() (err error) {
			response, err = cluster.Client.Do(cluster.t.Context(), request)
			if err != nil {
				return err
			}
			return Contains(string(response.Body), parts...)
		})
		return response
	}
	await(kube.Request{Path: "/apis/" + group + "/v1"}, kind)
	await(kube.Request{Path: "/apis", Accept: discovery.AcceptV2 + "," + discovery.AcceptV1}, group)
	document := await(kube.Request{Path: "/openapi/v3/apis/" + group + "/v1"}, published...)
	hash := strings.Trim(document.Header.Get("ETag"), `"`)
	await(kube.Request{Path: "/openapi/v3"}, group+"/v1?hash="+hash) // the list follows the documents a moment later
}
