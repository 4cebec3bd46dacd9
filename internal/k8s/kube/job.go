package kube

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// JobEnd is how a Job has ended. It is zero for one that has not, or whose end is not known.
type JobEnd struct {
	Completed bool
	// Failure says why it has failed.
	Failure string
}

// IsKnown reports whether the Job has completed or failed.
func (e JobEnd) IsKnown() bool { return e != JobEnd{} }

// EndOfJob reads a Job's conditions. FailureTarget is final, and comes while the pods are still being stopped.
func EndOfJob(job *unstructured.Unstructured) JobEnd {
	for _, name := range []string{"Failed", "FailureTarget"} {
		if failed := Condition(job, name); failed.Status == metav1.ConditionTrue {
			return JobEnd{Failure: cmp.Or(failed.Message, failed.Reason, "has failed")}
		}
	}
	return JobEnd{Completed: Condition(job, "Complete").Status == metav1.ConditionTrue}
}

// jobFailureReasons are those of the events with which the controller gives a Job up.
var jobFailureReasons = []string{
	"BackoffLimitExceeded", "DeadlineExceeded", "PodFailurePolicy", "MaxFailedIndexesExceeded", "FailedIndexes",
}

// EndOfDeletedJob asks the events of a Job that is gone. They are kept for about an hour, and may be forbidden.
func EndOfDeletedJob(ctx context.Context, client Client, namespace string, uid types.UID) JobEnd {
	job := &unstructured.Unstructured{}
	job.SetNamespace(namespace)
	job.SetUID(uid)
	events, _ := client.Events(ctx, job) // without them the end is not known
	for _, event := range events {
		switch {
		case event.Type == corev1.EventTypeNormal && event.Reason == "Completed":
			return JobEnd{Completed: true}
		case event.Type == corev1.EventTypeWarning && slices.Contains(jobFailureReasons, event.Reason):
			return JobEnd{Failure: cmp.Or(event.Message, event.Reason)}
		}
	}
	return JobEnd{}
}
