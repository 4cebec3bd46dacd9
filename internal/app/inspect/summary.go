package inspect

import (
	"fleetdeck/discovery"
	"fleetdeck/internal/k8s/podstatus"
)

// summary is what a cache keeps of one workload.
type summary struct {
	discovery.Workload
	// pods is set while the workload is unhealthy, if it has pods to ask.
	pods    *podstatus.Workload
	trouble podstatus.Trouble
	// isDiagnosed is true once its pods have been read since it last changed.
	isDiagnosed bool
}

// following returns the summary with the pods' trouble from an earlier state of the workload. That is shown until the pods
// have been read again, so that the reason does not flicker.
func (s summary) following(earlier summary) summary {
	if s.pods.IsSameGeneration(earlier.pods) {
		s.trouble = earlier.trouble
	}
	return s
}

// isDue reports whether its pods are to be read. Those of a Job that has failed do not change any more.
func (s summary) isDue(kind string) bool {
	isOver := kind == "Job" && s.Health == discovery.Failed
	return s.pods != nil && (!s.isDiagnosed || !isOver)
}

// instance puts the reason of the pods, if they have one, in place of that of the workload's own status.
func (s summary) instance(member string) Instance {
	instance := Instance{Member: member, Workload: s.Workload}
	switch {
	case s.trouble.Summary == "":
		return instance
	case s.Paused:
		instance.Reason += "; " + s.trouble.Summary
	case s.Health == discovery.Failed:
		instance.Reason = s.trouble.Summary + "; " + s.Reason
	default:
		instance.Reason = s.trouble.Summary
	}
	instance.Detail = s.trouble.Detail
	if s.trouble.Severity > podstatus.Transient {
		instance.Health = discovery.Failed
	}
	return instance
}
