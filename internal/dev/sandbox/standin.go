package sandbox

import (
	"context"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

// StandIn plays the Deployment controller and the nodes in one namespace, until ctx ends. It runs
// no pods: it only writes status. A rollout gains a replica at each pace, and
// stalls with a warning event if an image has "broken" in its name.
func (s *Server) StandIn(ctx context.Context, namespace string, pace time.Duration) {
	collection := kube.Path(appsv1.SchemeGroupVersion.WithResource("deployments"), namespace, "")
	for async.Sleep(ctx, pace) {
		page, _ := kube.Into[kube.Page[appsv1.Deployment]](ctx, s.Client, kube.Request{Path: collection}) // each round starts afresh
		for _, d := range page.Items {
			status := appsv1.DeploymentStatus{ObservedGeneration: d.Generation, Replicas: *d.Spec.Replicas}
			image, seen := d.Spec.Template.Spec.Containers[0].Image, d.Status.ObservedGeneration == d.Generation
			if seen && !strings.Contains(image, "broken") {
				status.UpdatedReplicas = min(d.Status.UpdatedReplicas+1, status.Replicas)
			}
			if seen && status.UpdatedReplicas == d.Status.UpdatedReplicas {
				continue
			}
			if strings.Contains(image, "broken") {
				_ = s.Apply(ctx, "stand-in", fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {namespace: %[1]s, name: %[2]s.%[3]d}, type: Warning, reason: Failed,
 message: "Back-off pulling image %[4]s", involvedObject: {kind: Deployment, namespace: %[1]s, name: %[2]s, uid: %[5]q}}`, d.Namespace, d.Name, d.Generation, image, d.UID))
			}
			_ = s.Patch(ctx, "stand-in", collection+"/"+d.Name+"/status", types.MergePatchType, fmt.Sprintf(
				`{"status":{"observedGeneration":%d,"replicas":%d,"updatedReplicas":%[3]d,"readyReplicas":%[3]d,"availableReplicas":%[3]d}}`,
				status.ObservedGeneration, status.Replicas, status.UpdatedReplicas))
		}
	}
}
