package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// This file judges one object by its own state. HealthCheck adds what its pods say.

// judgement is the health of one object. Its reason follows the object's name in a message, and is not scrubbed yet.
type judgement struct {
	Verdict
	// note is for an object that is healthy. It quotes nothing from the cluster.
	note string
}

func healthy(note string) judgement {
	return judgement{Verdict: Verdict{Health: discovery.Healthy}, note: note}
}

func progressing(reason string) judgement {
	return judgement{Verdict: Verdict{Health: discovery.Progressing, Reason: reason}}
}

func failed(reason string) judgement {
	return judgement{Verdict: Verdict{Health: discovery.Failed, Reason: reason}}
}

// judge has what it takes to judge the objects of one member.
type judge struct {
	client   kube.Client
	registry *discovery.Registry
	// plannedRules may be nil.
	plannedRules *discovery.Registry
}

// ruleFor returns nil for a kind without a health rule.
func (j judge) ruleFor(kind schema.GroupVersionKind) *discovery.HealthRule {
	rule := j.registry.HealthRule(kind)
	if rule == nil && j.plannedRules != nil {
		return j.plannedRules.HealthRule(kind)
	}
	return rule
}

// object takes a nil live for an object that is missing.
func (j judge) object(ctx context.Context, watched Watched, live *unstructured.Unstructured) judgement {
	isJob := watched.GroupKind() == object.JobKind
	isGoneOrReplaced := live == nil || live.GetUID() != watched.DeletedUID
	switch {
	case watched.DeletedUID != "" && isGoneOrReplaced:
		return healthy("")
	case live == nil && watched.mayBeUnapplied && watched.entry().IsZero():
		return failed(notApplied)
	case live == nil && isJob:
		return judgeMissingJob(ctx, j.client, watched)
	case live == nil:
		return failed("has been deleted")
	case watched.DeletedUID != "", live.GetDeletionTimestamp() != nil && !isJob:
		return progressing("is being deleted" + object.FinalizerClause(live))
	case hasOutdatedTemplate(ctx, j.client, live):
		return progressing("its controller has not seen the newest generation of its Deployment")
	}
	if rule := j.ruleFor(watched.GroupVersionKind()); rule != nil {
		health, reason := rule.Judge(live)
		return judgement{Verdict: Verdict{Health: health, Reason: reason}}
	}
	if accessor, err := j.registry.Get(watched.GroupVersionKind(), nil); err == nil {
		workload := accessor.Read(live)
		if workload.Paused {
			return failed(workload.Reason)
		}
		if watched.Restart != nil && workload.Health == discovery.Failed && isStillEndingOldPods(live, workload) {
			return progressing("its old pods have yet to go")
		}
		return judgement{Verdict: Verdict{Health: workload.Health, Reason: workload.Reason}, note: workload.Note}
	}
	switch watched.GroupKind() {
	case object.PodKind:
		return judgePod(live)
	case object.ClaimKind:
		return judgeClaim(ctx, j.client, live)
	case replicationControllerKind:
		return judgeReplicationController(live)
	}
	return judgeByKstatus(live)
}

// isStillEndingOldPods reports whether the failure that a restarted workload reports may be that of its old pods.
// A Deployment that is recreated, and an Argo Rollout, keep it in their status until those have gone.
func isStillEndingOldPods(live *unstructured.Unstructured, workload discovery.Workload) bool {
	if live.GroupVersionKind().GroupKind() == object.RolloutKind {
		return object.StringAt(live.Object, "status", "restartedAt") != object.StringAt(live.Object, "spec", "restartAt")
	}
	return object.StringAt(live.Object, "spec", "strategy", "type") == "Recreate" && workload.Updated == 0
}

func phaseOf(live *unstructured.Unstructured) string {
	return object.StringAt(live.Object, "status", "phase")
}

func judgePod(pod *unstructured.Unstructured) judgement {
	switch phase := corev1.PodPhase(phaseOf(pod)); {
	case phase == corev1.PodFailed:
		return failed("is in phase Failed")
	case phase == corev1.PodSucceeded:
		return healthy("")
	case kube.HasOutdatedStatus(pod):
		return progressing(kube.OutdatedStatus)
	case kube.Condition(pod, "Ready").Status == metav1.ConditionTrue:
		return healthy("")
	}
	return progressing("is not ready")
}

var replicationControllerKind = schema.GroupKind{Kind: "ReplicationController"}

// judgeReplicationController is needed since kstatus has no rule for the kind, and calls each one current.
func judgeReplicationController(controller *unstructured.Unstructured) judgement {
	observed, _ := kube.ObservedGeneration(controller)
	wanted, _, _ := unstructured.NestedInt64(controller.Object, "spec", "replicas")
	available, _, _ := unstructured.NestedInt64(controller.Object, "status", "availableReplicas") // it is left out at 0
	switch {
	case observed < controller.GetGeneration():
		return progressing(kube.OutdatedStatus)
	case available < wanted:
		return progressing(fmt.Sprintf("%d of %d available", available, wanted))
	}
	return healthy("")
}

func judgeClaim(ctx context.Context, client kube.Client, claim *unstructured.Unstructured) judgement {
	switch phase := corev1.PersistentVolumeClaimPhase(phaseOf(claim)); {
	case phase == corev1.ClaimLost:
		return failed("has lost its volume")
	case phase == corev1.ClaimPending && awaitsFirstConsumer(ctx, client, claim):
		return healthy("counts as healthy though it is not bound: it waits for its first consumer (WaitForFirstConsumer)")
	}
	return judgeByKstatus(claim)
}

// awaitsFirstConsumer reports whether nothing will bind a claim until a pod uses it, and no pod has been placed for it.
func awaitsFirstConsumer(ctx context.Context, client kube.Client, claim *unstructured.Unstructured) bool {
	annotations := claim.GetAnnotations()
	className := cmp.Or(annotations[corev1.BetaStorageClassAnnotation], object.StringAt(claim.Object, "spec", "storageClassName"))
	isBeingBound := annotations["volume.kubernetes.io/selected-node"] != "" ||
		object.StringAt(claim.Object, "spec", "volumeName") != ""
	if className == "" || isBeingBound {
		return false
	}
	class, err := client.Get(ctx, kube.Path(storagev1.SchemeGroupVersion.WithResource("storageclasses"), "", className))
	mode := string(storagev1.VolumeBindingWaitForFirstConsumer)
	if err == nil {
		return class != nil && object.StringAt(class.Object, "volumeBindingMode") == mode
	}
	// Someone with rights in one namespace cannot read the class, but the controller says the same in an event.
	events, _ := client.Events(ctx, claim)
	return slices.ContainsFunc(events, func(event corev1.Event) bool { return event.Reason == mode })
}

func judgeByKstatus(live *unstructured.Unstructured) judgement {
	seenByReady := kube.Condition(live, "Ready").ObservedGeneration
	isReadyOutdated := seenByReady != 0 && seenByReady < live.GetGeneration()
	if kube.HasOutdatedStatus(live) || isReadyOutdated {
		return progressing(kube.OutdatedStatus)
	}
	// That has been checked, and kstatus would refuse one that is text.
	content := fields.Named("status", "observedGeneration").Without(live.Object)
	result, err := status.Compute(&unstructured.Unstructured{Object: content})
	switch {
	case err != nil:
		return judgement{Verdict: Verdict{Health: discovery.HealthUnknown, Reason: err.Error()}}
	case result.Status == status.CurrentStatus:
		return healthy("")
	case result.Status == status.FailedStatus:
		return failed(result.Message)
	}
	return progressing(result.Message)
}

// judgeMissingJob goes by how the Job was seen to end.
func judgeMissingJob(ctx context.Context, client kube.Client, watched Watched) judgement {
	if watched.job == nil {
		return judgeEarlierJob(ctx, client, watched)
	}
	switch end := watched.job.awaitEnd(ctx); {
	case end.Completed:
		return healthy("")
	case end.Failure != "":
		return failed("has failed, and is gone: " + end.Failure)
	}
	return failed("has been deleted, and was not seen to complete")
}

// judgeEarlierJob judges a Job of an earlier run that has gone before this one could watch it.
func judgeEarlierJob(ctx context.Context, client kube.Client, watched Watched) judgement {
	entry := watched.entry()
	// A saved plan has no manifest of an object that it does not change.
	cleansUp := entry.Job != "" || object.IsSelfCleaningJob(watched.Content) || watched.Content == nil && !entry.IsZero()
	if !cleansUp {
		return failed("has been deleted")
	}
	end := kube.JobEnd{Completed: entry.JobState == store.JobCompleted}
	if !end.Completed && entry.UID != "" {
		end = kube.EndOfDeletedJob(ctx, client, watched.Namespace, entry.UID)
	}
	switch {
	case end.Completed:
		return healthy("")
	case end.Failure != "":
		return failed("has failed, and is gone: " + end.Failure + "; change its manifest to run it again")
	case entry.JobState != store.JobNotAwaited:
		return failed("is gone, and was not seen to complete; plan again to run it")
	}
	return healthy("counts as healthy: it has run and cleaned up after itself, though no run saw how it ended")
}
