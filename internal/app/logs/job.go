package logs

import (
	"context"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/k8s/kube"
)

// hasJobFinished reports whether a Job will start no further pod on the members that have it.
// Its pods cannot tell that, since a Job waits before it replaces one that has failed.
func hasJobFinished(ctx context.Context, members *fleet.Snapshot, job inspect.Ref, having []inspect.MemberPods) bool {
	request := kube.Request{
		Path:  kube.Path(batchv1.SchemeGroupVersion.WithResource("jobs"), job.Namespace, ""),
		Query: kube.Named(job.Name),
	}
	for _, pods := range having {
		member := members.Member(pods.Member)
		if member == nil {
			continue
		}
		jobs, err := kube.Into[batchv1.JobList](ctx, kube.Client{Transport: member}, request)
		if err != nil || slices.ContainsFunc(jobs.Items, isUnfinished) {
			return false
		}
	}
	return true
}

func isUnfinished(job batchv1.Job) bool {
	return !slices.ContainsFunc(job.Status.Conditions, func(condition batchv1.JobCondition) bool {
		isEnd := condition.Type == batchv1.JobComplete || condition.Type == batchv1.JobFailed
		return isEnd && condition.Status == corev1.ConditionTrue
	})
}
