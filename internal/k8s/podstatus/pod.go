// Package podstatus tells from a workload's pods why it is not healthy, and whether waiting can still help.
package podstatus

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"fleetdeck/internal/base/printable"
)

const (
	// crashLoopRestarts is the number of restarts from which crashes count as Persistent, and no longer as a slow start.
	crashLoopRestarts = 3
	// permanentRestarts is the number from which they count as Permanent. A kubelet takes some minutes to get there.
	permanentRestarts = 5
	// backoffResetTime is how long a container must run for the kubelet to forget its crashes.
	backoffResetTime = 10 * time.Minute
	// pullGrace gives the kubelet a second try at an image.
	pullGrace = 15 * time.Second
	// configGrace gives an operator the time to create a Secret or a ConfigMap that a container needs.
	configGrace = 30 * time.Second
)

// Severity says whether waiting can help.
type Severity int

// The severities, from the least.
const (
	// Transient trouble may end by itself, as when an autoscaler adds a node.
	Transient Severity = iota
	// Persistent trouble has lasted. It ends only if something that the pods need is still to come.
	Persistent
	// Permanent trouble does not end by waiting.
	Permanent
)

// Trouble is what is wrong with some pods. It is zero if nothing is.
type Trouble struct {
	// Summary reads "2 pods in CrashLoopBackOff".
	Summary string
	// Detail is about the worst of them. It may quote the cluster.
	Detail   string
	Severity Severity
	// Grace is how long to go on waiting after first seeing persistent trouble whose start a pod does not record.
	Grace time.Duration

	// hasRun is true if the container was started, and has exited.
	hasRun bool
}

// String gives the summary and the detail.
func (t Trouble) String() string { return printable.Join(": ", t.Summary, t.Detail) }

// OfPod returns the trouble of a single Pod. Its summary reads "in CrashLoopBackOff".
func OfPod(object *unstructured.Unstructured, now time.Time) Trouble {
	var pod corev1.Pod
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &pod); err != nil {
		return Trouble{}
	}
	return troubleOf(&pod, now)
}

func troubleOf(pod *corev1.Pod, now time.Time) Trouble {
	isReady := pod.Status.Phase != corev1.PodFailed && conditionOf(pod, corev1.PodReady).Status == corev1.ConditionTrue
	if isReady || pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded {
		return Trouble{}
	}
	if pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "" {
		return Trouble{Summary: "failed (" + pod.Status.Reason + ")", Detail: pod.Status.Message}
	}
	var worst Trouble
	unchangedFor := now.Sub(lastChange(pod))
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		trouble := troubleOfContainer(container, unchangedFor)
		if worst.Summary == "" || trouble.Severity > worst.Severity {
			worst = trouble
		}
	}
	scheduled := conditionOf(pod, corev1.PodScheduled)
	switch {
	case worst.Summary != "":
		return worst
	case pod.Status.Phase == corev1.PodFailed:
		return Trouble{Summary: "failed"}
	case scheduled.Status == corev1.ConditionFalse && scheduled.Reason == corev1.PodReasonUnschedulable:
		return Trouble{Summary: "Unschedulable", Detail: scheduled.Message}
	}
	return Trouble{}
}

// troubleOfContainer never quotes a termination message or an error of the runtime. Those may hold the container's secrets.
func troubleOfContainer(container corev1.ContainerStatus, unchangedFor time.Duration) Trouble {
	lastEnd := container.LastTerminationState.Terminated
	if ended := container.State.Terminated; ended != nil && ended.ExitCode != 0 {
		trouble := Trouble{Summary: "crashed", Detail: describeExit(container.Name, ended), hasRun: true}
		if isOutOfMemory(ended) {
			trouble.Summary = outOfMemory
		}
		// A kubelet may show this state, and not CrashLoopBackOff, for most of its pause.
		isRepeat := lastEnd != nil && ended.FinishedAt.Sub(lastEnd.FinishedAt.Time) < backoffResetTime
		trouble.Severity = severityIf(isRepeat, severityOfRestarts(container))
		return trouble
	}
	waiting := cmp.Or(container.State.Waiting, &corev1.ContainerStateWaiting{})
	trouble := Trouble{Summary: "in " + waiting.Reason, Detail: waiting.Message}
	switch waiting.Reason {
	case "CrashLoopBackOff":
		trouble.Detail = describeExit(container.Name, lastEnd)
		trouble.hasRun = true
		if isOutOfMemory(lastEnd) {
			trouble.Summary += ", " + outOfMemory
		}
		trouble.Severity = severityOfRestarts(container)
	case "InvalidImageName", "ErrImageNeverPull":
		trouble.Severity = Permanent
	case "ErrImagePull", "ImagePullBackOff":
		trouble.Severity = severityOfPull(waiting.Message, unchangedFor)
		trouble.Grace = pullGrace // the first try may have taken all of that
	case "CreateContainerConfigError":
		trouble.Severity = severityIf(unchangedFor >= configGrace, Persistent)
	case "CreateContainerError", "RunContainerError":
		trouble.Detail = "container " + container.Name + " cannot be started"
		trouble.Severity = severityOfRestarts(container)
	default:
		return troubleOfRestarted(container)
	}
	return trouble
}

// troubleOfRestarted describes a container that is not ready by its last exit. That may be long ago, so
// the trouble is always Transient.
func troubleOfRestarted(container corev1.ContainerStatus) Trouble {
	lastEnd := container.LastTerminationState.Terminated
	switch {
	case container.Ready || container.State.Terminated != nil:
		return Trouble{}
	case isOutOfMemory(lastEnd):
		return Trouble{Summary: outOfMemory, Detail: describeExit(container.Name, lastEnd)}
	case container.RestartCount >= crashLoopRestarts:
		return Trouble{Summary: "not ready after several restarts", Detail: describeExit(container.Name, lastEnd)}
	}
	return Trouble{}
}

const outOfMemory = "out of memory (OOMKilled)"

func isOutOfMemory(ended *corev1.ContainerStateTerminated) bool {
	return ended != nil && ended.Reason == "OOMKilled"
}

func describeExit(container string, ended *corev1.ContainerStateTerminated) string {
	if ended == nil {
		return ""
	}
	return fmt.Sprintf("container %s exited with code %d", container, ended.ExitCode)
}

func severityIf(applies bool, severity Severity) Severity {
	if applies {
		return severity
	}
	return Transient
}

func severityOfRestarts(container corev1.ContainerStatus) Severity {
	if container.RestartCount >= permanentRestarts {
		return Permanent
	}
	return severityIf(container.RestartCount >= crashLoopRestarts, Persistent)
}

func severityOfPull(message string, unchangedFor time.Duration) Severity {
	switch {
	case saysImageIsMissing(message):
		return Permanent
	case strings.Contains(message, "pull QPS exceeded"): // the kubelet's own limit, when many pods start at once
		return Transient
	}
	return severityIf(unchangedFor >= pullGrace, Persistent)
}

// saysImageIsMissing knows how containerd and CRI-O pass on that a registry has no such image.
func saysImageIsMissing(message string) bool {
	return strings.Contains(message, "code = NotFound") || strings.Contains(message, "manifest unknown") ||
		strings.HasSuffix(message, ": not found")
}

func conditionOf(pod *corev1.Pod, name corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == name {
			return condition
		}
	}
	return corev1.PodCondition{}
}

// lastChange returns when a pod last took a step, such as being scheduled or finishing an init container.
func lastChange(pod *corev1.Pod) time.Time {
	times := []time.Time{pod.CreationTimestamp.Time}
	for _, condition := range pod.Status.Conditions {
		times = append(times, condition.LastTransitionTime.Time)
	}
	for _, container := range pod.Status.InitContainerStatuses {
		if ended := container.State.Terminated; ended != nil {
			times = append(times, ended.FinishedAt.Time)
		}
	}
	return slices.MaxFunc(times, time.Time.Compare)
}
