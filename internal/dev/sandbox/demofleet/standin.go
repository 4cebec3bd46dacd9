package demofleet

import (
	"context"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/dev/sandbox"
	"fleetdeck/internal/k8s/kube"
)

const (
	standInManager = "stand-in"

	deploymentInterval = 600 * time.Millisecond
	shardInterval      = time.Second
)

// pullFailure is a warning event about a Deployment. It takes the namespace, name, generation, image and UID.
const pullFailure = `apiVersion: v1
kind: Event
metadata: {namespace: %[1]s, name: %[2]s.%[3]d}
type: Warning
reason: Failed
message: "Back-off pulling image %[4]s"
involvedObject: {kind: Deployment, namespace: %[1]s, name: %[2]s, uid: %[5]q}
`

// rolloutStatus is a patch of a Deployment's status. It takes the generation, the replicas, and how many of them are ready.
const rolloutStatus = `{"status":{"observedGeneration":%d,"replicas":%d,
"updatedReplicas":%[3]d,"readyReplicas":%[3]d,"availableReplicas":%[3]d}}`

// standIn plays the controllers and the nodes of one demo cluster, slowly enough to be watched. It runs no pods: it only
// writes status. It ignores errors, since each round starts afresh.
type standIn struct {
	server *sandbox.Server
}

// start sets it to work until ctx ends.
func (s standIn) start(ctx context.Context) {
	go repeat(ctx, deploymentInterval, func(ctx context.Context) { s.advanceDeployments(ctx) })
	go repeat(ctx, shardInterval, s.markShardReady)
}

func repeat(ctx context.Context, interval time.Duration, round func(context.Context)) {
	for async.Sleep(ctx, interval) {
		round(ctx)
	}
}

// finishRollouts advances the Deployments without a pause, until none goes any further.
func (s standIn) finishRollouts(ctx context.Context) {
	for hasAdvanced := true; hasAdvanced; {
		hasAdvanced = s.advanceDeployments(ctx)
	}
}

func (s standIn) advanceDeployments(ctx context.Context) (hasAdvanced bool) {
	page, _ := kube.Into[kube.Page[appsv1.Deployment]](ctx, s.server.Client, kube.Request{Path: deploymentsPath})
	for _, deployment := range page.Items {
		if s.advance(ctx, &deployment) {
			hasAdvanced = true
		}
	}
	return hasAdvanced
}

// advance gives a rollout one more ready replica. With "broken" in the image's name it stalls, with a warning event.
func (s standIn) advance(ctx context.Context, d *appsv1.Deployment) (hasAdvanced bool) {
	image := d.Spec.Template.Spec.Containers[0].Image
	broken := strings.Contains(image, "broken")
	observed := d.Status.ObservedGeneration == d.Generation
	var updated int32
	if observed && !broken {
		updated = min(d.Status.UpdatedReplicas+1, *d.Spec.Replicas)
	}
	if observed && updated == d.Status.UpdatedReplicas {
		return false
	}
	if broken {
		_ = s.server.Apply(ctx, standInManager, fmt.Sprintf(pullFailure, d.Namespace, d.Name, d.Generation, image, d.UID))
	}
	path := "/apis/apps/v1/namespaces/" + d.Namespace + "/deployments/" + d.Name
	err := s.patchStatus(ctx, path, fmt.Sprintf(rolloutStatus, d.Generation, *d.Spec.Replicas, updated))
	return err == nil
}

// markShardReady acts for the controller of the demo's custom kind.
func (s standIn) markShardReady(ctx context.Context) {
	shard, _ := s.server.Client.Get(ctx, shardPath)
	if shard == nil {
		return
	}
	size, _, _ := unstructured.NestedInt64(shard.Object, "spec", "size")
	_ = s.patchStatus(ctx, shardPath, fmt.Sprintf(`{"status":{"ready":%d}}`, size)) // the next round tries again
}

func (s standIn) patchStatus(ctx context.Context, path, patch string) error {
	return s.server.Patch(ctx, standInManager, path+"/status", types.MergePatchType, patch)
}
