package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	flowcontrol "k8s.io/api/flowcontrol/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetdeck/internal/k8s/kube"
)

const identityPath = "/api/v1/namespaces/kube-system"

// identity is what one answer tells of the cluster that gave it. Either part may be empty.
type identity struct {
	// uid is that of the namespace kube-system, if it may be read.
	uid string
	// flowSchema is the UID of the FlowSchema under which API Priority and Fairness handled the request. A server sends it
	// even with a refusal. Each cluster makes its own, and two users of one cluster may have different ones.
	flowSchema string
}

// readIdentity also returns the server's answer, if there was one.
func readIdentity(ctx context.Context, client kube.Client) (identity, kube.Response, error) {
	response, err := client.Do(ctx, kube.Request{Path: identityPath})
	found := identity{flowSchema: flowSchemaOf(response.Header)}
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return found, response, nil
	}
	if err != nil {
		return identity{}, response, err
	}
	var system metav1.PartialObjectMetadata
	if err := json.Unmarshal(response.Body, &system); err != nil {
		return identity{}, response, fmt.Errorf("the answer to %s is not what an API server sends", identityPath)
	}
	found.uid = string(system.UID)
	return found, response, nil
}

// flowSchemaOf joins several values, since an API server that acts as a proxy adds its own.
func flowSchemaOf(header http.Header) string {
	return strings.Join(header.Values(flowcontrol.ResponseHeaderMatchedFlowSchemaUID), " ")
}

// confirms reports whether a later answer to the same user is known to come from the same cluster.
func (i identity) confirms(later identity) bool {
	if i.uid != "" && later.uid != "" {
		return i.uid == later.uid
	}
	return i.flowSchema != "" && i.flowSchema == later.flowSchema
}
