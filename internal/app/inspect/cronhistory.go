package inspect

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/discovery"
)

// cronHistory tells the failed Jobs that CronJobs keep as history from those that call for action.
// Its maps are by the UID of the CronJob.
type cronHistory struct {
	cronJobs     map[types.UID]cronObject
	lastFailures map[types.UID]failedRun
}

// cronObject is the part of a CronJob or a Job that matters to the history.
type cronObject struct {
	Metadata metav1.ObjectMeta
	Spec     struct{ Suspend bool }
	Status   struct{ LastSuccessfulTime metav1.Time }
}

type failedRun struct {
	name, reason string
	created      time.Time
}

func newCronHistory() *cronHistory {
	return &cronHistory{cronJobs: map[types.UID]cronObject{}, lastFailures: map[types.UID]failedRun{}}
}

// add records a workload if it is a CronJob, or a failed Job of one. It reports whether it is such a Job, which the caller
// must leave for addTroubles to count.
func (h *cronHistory) add(ref Ref, workload summary, item json.RawMessage) (isFailedRun bool) {
	isRelevant := ref.Kind == "CronJob" || ref.Kind == "Job" && workload.Health == discovery.Failed
	if ref.Group != "batch" || !isRelevant {
		return false
	}
	var object cronObject
	if err := json.Unmarshal(item, &object); err != nil {
		return false
	}
	if ref.Kind == "CronJob" {
		h.cronJobs[object.Metadata.UID] = object
		return false
	}
	owner := metav1.GetControllerOf(&object.Metadata)
	if owner == nil || owner.Kind != "CronJob" {
		return false
	}
	if created := object.Metadata.CreationTimestamp.Time; !created.Before(h.lastFailures[owner.UID].created) {
		h.lastFailures[owner.UID] = failedRun{name: ref.String(), reason: workload.Reason, created: created}
	}
	return true
}

// addTroubles counts the last failure of each CronJob that has not succeeded since, and is not suspended.
func (h *cronHistory) addTroubles(tally *Tally) {
	for _, uid := range slices.Sorted(maps.Keys(h.lastFailures)) {
		failure := h.lastFailures[uid]
		cronJob := h.cronJobs[uid]
		if !cronJob.Spec.Suspend && !cronJob.Status.LastSuccessfulTime.After(failure.created) {
			tally.addTrouble(failure.name, failure.reason)
		}
	}
}
