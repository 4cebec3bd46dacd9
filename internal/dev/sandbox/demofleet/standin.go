package demofleet

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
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
	deploymentsAtOnce  = 8
)

// standInNotice tells the user what is not real.
const standInNotice = `
The demo's API servers are real, but stand-ins take the place of controllers,
scheduler and kubelets. No container runs: the stand-ins create the pods of
Deployments, and make up their status and logs. Nothing else acts, so a Job
never runs, and a deleted Namespace stays Terminating.

`

// standIn plays the controllers of the members on one server, slowly enough to be watched. It ignores errors, since the
// next round tries again. Once it has been started, only its own goroutines may use it.
type standIn struct {
	server  *sandbox.Server
	members []*member
	// controllers are by the UID of their Deployments.
	controllers map[types.UID]*deploymentController
}

func newStandIn(server *sandbox.Server) *standIn {
	return &standIn{server: server, controllers: map[types.UID]*deploymentController{}}
}

// start sets it to work until ctx ends.
func (s *standIn) start(ctx context.Context) {
	go repeat(ctx, deploymentInterval, func(ctx context.Context) { s.advanceDeployments(ctx, 1) })
	go repeat(ctx, shardInterval, s.markShardReady)
}

func repeat(ctx context.Context, interval time.Duration, round func(context.Context)) {
	for async.Sleep(ctx, interval) {
		round(ctx)
	}
}

// finishRollouts advances the Deployments without a pause, until none goes any further.
func (s *standIn) finishRollouts(ctx context.Context) {
	const podsPerRound = 10
	for hasAdvanced := true; hasAdvanced; {
		hasAdvanced = s.advanceDeployments(ctx, podsPerRound)
	}
}

// advanceDeployments gives each Deployment up to maxNewPods, and cleans up after those that have been deleted.
func (s *standIn) advanceDeployments(ctx context.Context, maxNewPods int) bool {
	deployments, err := kube.Into[kube.Page[appsv1.Deployment]](ctx, s.server.Client, kube.Request{Path: deploymentsPath})
	if err != nil {
		return false
	}
	pods, err := s.server.Client.ListMetadata(ctx, kube.Path(kube.Core("pods"), "", ""), nil)
	if err != nil {
		return false
	}
	exists := map[types.UID]bool{}
	for _, pod := range pods.Items {
		exists[pod.UID] = true
	}
	for _, deployment := range deployments.Items {
		exists[deployment.UID] = true
		s.ensureController(&deployment)
	}
	for uid, controller := range s.controllers {
		if !exists[uid] {
			controller.deleteAll(ctx)
			delete(s.controllers, uid)
		}
	}
	var hasAdvanced atomic.Bool
	async.Each(deployments.Items, deploymentsAtOnce, func(deployment appsv1.Deployment) {
		controller := s.controllers[deployment.UID]
		if controller == nil {
			return
		}
		controller.forgetDeletedPods(exists)
		hasChanged := controller.advance(ctx, &deployment, maxNewPods)
		hasAdvanced.CompareAndSwap(false, hasChanged)
	})
	return hasAdvanced.Load()
}

// ensureController makes one for a new Deployment, unless that is in no member's namespace.
func (s *standIn) ensureController(deployment *appsv1.Deployment) {
	if s.controllers[deployment.UID] != nil {
		return
	}
	for _, member := range s.members {
		if namespace, isOwn := member.ownNamespace(deployment.Namespace); isOwn {
			s.controllers[deployment.UID] = newDeploymentController(member, namespace, deployment.Name)
		}
	}
}

// startCrashLoops damages the pods that a Deployment has now on some members. Those that replace them are sound.
func (s *standIn) startCrashLoops(ctx context.Context, deployment string, members ...string) {
	for _, controller := range s.controllers {
		if controller.name == deployment && slices.Contains(members, controller.member.Name) {
			for _, pod := range controller.pods {
				pod.startCrashLoop(ctx)
			}
		}
	}
}

// markShardReady acts for the controller of the demo's custom kind.
func (s *standIn) markShardReady(ctx context.Context) {
	shard, _ := s.server.Client.Get(ctx, shardPath)
	if shard == nil {
		return
	}
	size, _, _ := unstructured.NestedInt64(shard.Object, "spec", "size")
	patch := fmt.Sprintf(`{"status":{"ready":%d}}`, size)
	_ = s.server.Patch(ctx, standInManager, shardPath+"/status", types.MergePatchType, patch)
}
