package inspect

import (
	"context"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/podstatus"
)

const (
	// minPodsInterval is the least time between two reads of pods, however often workloads change.
	minPodsInterval = time.Second
	// A pod's trouble changes without its workload, so it is read again, the less often the longer nothing else has changed.
	firstPodsInterval = 2 * time.Second
	maxPodsInterval   = 30 * time.Second
	// refusedPodsInterval is the pause after pods were forbidden.
	refusedPodsInterval = time.Minute
)

// diagnoser reads the pods of the unhealthy workloads of one cache. It sends nothing while all are healthy.
type diagnoser struct {
	client kube.Client
	// changed is raised when workloads may have become due.
	changed async.Signal
	// due returns the workloads whose pods are to be read.
	due    func() map[Ref]*podstatus.Workload
	update func(change func(*cache))
}

func (d diagnoser) run(ctx context.Context) {
	for d.changed.Wait(ctx) {
		d.follow(ctx)
	}
}

// follow reads pods for as long as any workload is due.
func (d diagnoser) follow(ctx context.Context) {
	for round := 1; ctx.Err() == nil; round++ {
		asked, isRefused := d.diagnose(ctx)
		if asked == 0 {
			return
		}
		if isRefused {
			async.Sleep(ctx, refusedPodsInterval)
		}
		async.Sleep(ctx, minPodsInterval)
		select {
		case <-d.changed:
			round = 0
		case <-time.After(kube.Backoff(round, firstPodsInterval, maxPodsInterval)):
		case <-ctx.Done():
		}
	}
}

// diagnose reads the pods once. Where it cannot, a workload keeps the reason that its own status gives.
func (d diagnoser) diagnose(ctx context.Context) (asked int, isRefused bool) {
	due := d.due()
	if len(due) == 0 {
		return 0, false
	}
	troubles, err := podstatus.Diagnose(ctx, d.client, slices.Collect(maps.Values(due)))
	d.update(func(c *cache) {
		for ref, pods := range due {
			if current := c.workloads[ref]; current.pods.IsSameGeneration(pods) {
				current.trouble = troubles[pods]
				current.isDiagnosed = current.pods == pods
				c.workloads[ref] = current
			}
		}
	})
	return len(due), len(troubles) == 0 && apierrors.IsForbidden(err)
}
