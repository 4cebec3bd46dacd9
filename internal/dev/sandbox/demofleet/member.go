package demofleet

import (
	"context"
	"net/http"
	"net/url"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/dev/sandbox"
	"fleetdeck/internal/k8s/kube"
)

// member is a cluster of the demo, with the kubelets that run its pods.
type member struct {
	*sandbox.Server
	// partition is nil if it is a whole server.
	partition *sandbox.Partition
	kubelets  []*sandbox.Kubelet
}

// addKubelet gives the member a node that can run pods.
func (m *member) addKubelet(ctx context.Context, node string) error {
	kubelet, err := sandbox.NewKubelet(ctx, m.Server, node)
	if err == nil {
		m.kubelets = append(m.kubelets, kubelet)
	}
	return err
}

// ownNamespace returns the member's name for a namespace of its server, and whether the namespace is the member's.
func (m *member) ownNamespace(stored string) (name string, isOwn bool) {
	if m.partition == nil {
		return stored, true
	}
	return m.partition.OwnName(stored)
}

func (m *member) close() {
	for _, kubelet := range m.kubelets {
		kubelet.Close()
	}
	if m.partition != nil {
		m.partition.Close()
	}
}

// create returns the UID of the new object.
func (m *member) create(ctx context.Context, collection string, object any) (types.UID, error) {
	created, err := kube.Into[metav1.PartialObjectMetadata](ctx, m.Client, kube.Request{
		Method:      http.MethodPost,
		Path:        collection,
		Query:       url.Values{"fieldManager": {standInManager}},
		ContentType: "application/json",
		Body:        kube.JSON(object),
	})
	return created.UID, err
}

// merge changes an object by a merge patch.
func (m *member) merge(ctx context.Context, path string, patch map[string]any) error {
	return m.Patch(ctx, standInManager, path, types.MergePatchType, string(kube.JSON(patch)))
}

// delete removes an object at once, since no kubelet would confirm the end of a pod.
func (m *member) delete(ctx context.Context, path string) error {
	atOnce := url.Values{"gracePeriodSeconds": {"0"}}
	_, err := m.Client.Do(ctx, kube.Request{Method: http.MethodDelete, Path: path, Query: atOnce})
	return err
}
