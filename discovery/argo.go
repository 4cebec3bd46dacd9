package discovery

import (
	"cmp"

	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/kube"
)

// readArgoRollout goes by the phase that the controller of Argo Rollouts works out, once that is of the newest generation.
func readArgoRollout(w workloadObject) Workload {
	workload := w.replicas(1)
	counted := w.withAvailability(withHealthOfCounts(workload, workload.Desired))
	stable := w.text("status.stableRS")
	isPromoted := stable != "" && stable == w.text("status.currentPodHash")
	message := w.text("status.message")
	workload.Health = Progressing
	switch phase := w.text("status.phase"); {
	case argoStatusIsOutdated(w):
		workload.Reason = kube.OutdatedStatus
	case phase == "Healthy":
		workload.Health = Healthy
	case phase == "Degraded":
		workload.Health = Failed
		workload.Reason = printable.Join(": ", "is degraded", message)
	case isPromoted && (phase == "" || phase == "Paused"): // nothing is left to roll out
		return counted
	case phase == "Paused":
		// The pause of a step ends by itself, or with a promotion that may well come during the wait.
		workload.Paused = w.field("spec.paused") == true
		workload.Reason = printable.Join(": ", "is paused", message)
	default:
		workload.Reason = cmp.Or(message, counted.Reason, "is not promoted yet")
	}
	return workload
}

// argoStatusIsOutdated also looks at the Deployment from which a Rollout with a workloadRef takes its template.
func argoStatusIsOutdated(w workloadObject) bool {
	if w.field("status.observedGeneration") == nil || kube.HasOutdatedStatus(w.Unstructured) {
		return true
	}
	referenced := w.GetAnnotations()["rollout.argoproj.io/workload-generation"]
	return w.field("spec.workloadRef") != nil && referenced != w.text("status.workloadObservedGeneration")
}
