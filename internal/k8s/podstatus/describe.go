package podstatus

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/k8s/secret"
)

// Description is what an operator is shown of a pod. It keeps no object.
type Description struct {
	Namespace, Name string
	UID             types.UID
	Created         time.Time
	Node, IP        string
	// State is the word that kubectl has under STATUS, such as CrashLoopBackOff.
	State string
	// Containers has the init containers first, and the ephemeral ones last.
	Containers []Container
	Trouble    Trouble
	IsReady    bool
	// IsOver is true for a pod that has succeeded or is being deleted.
	IsOver bool
	// HasFailed is true for a pod that has ended in failure, as after an eviction, and will not start again.
	HasFailed bool

	// sensitive is nil unless the pod holds decrypted values.
	sensitive *secret.Values
}

// Container is one container of a pod.
type Container struct {
	Name string
	// IsInit is true for an init container, also one that keeps running as a sidecar.
	IsInit    bool
	IsReady   bool
	IsRunning bool
	// IsCounted is true if it counts towards the pod's readiness.
	IsCounted bool
	Restarts  int
	// Exit is set if it has ended and is not yet waiting for a restart. PreviousExit is the end of the one before it.
	Exit, PreviousExit *Exit
}

// Exit is how a container ended. It leaves out the termination message, which may hold the container's secrets.
type Exit struct {
	Code   int
	Reason string
	At     time.Time
}

// Describe sums up a pod.
func Describe(pod *corev1.Pod, now time.Time) Description {
	d := Description{
		Namespace:  pod.Namespace,
		Name:       pod.Name,
		UID:        pod.UID,
		Created:    pod.CreationTimestamp.Time,
		Node:       pod.Spec.NodeName,
		IP:         pod.Status.PodIP,
		State:      stateOf(pod),
		Containers: containersOf(pod),
		Trouble:    troubleOf(pod, now),
		IsReady:    conditionOf(pod, corev1.PodReady).Status == corev1.ConditionTrue,
		IsOver:     pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded,
		HasFailed:  pod.Status.Phase == corev1.PodFailed,
		sensitive:  sensitiveValuesOf(pod),
	}
	d.Trouble.Detail = d.Hide(d.Trouble.Detail)
	d.Node = d.Hide(d.Node)
	return d
}

// Hide takes the pod's decrypted values out of a text, such as a line of its log. It is safe from many goroutines.
func (d *Description) Hide(text string) string { return hide(d.sensitive, text) }

// hide leaves the text of a pod without decrypted values as it is.
func hide(sensitive *secret.Values, text string) string {
	if sensitive == nil {
		return text
	}
	return sensitive.Scrub(text)
}

// ReadyCount returns how many of the containers that count are ready, and how many count.
func (d *Description) ReadyCount() (ready, total int) {
	for _, container := range d.Containers {
		if container.IsCounted {
			total++
		}
		if container.IsCounted && container.IsReady {
			ready++
		}
	}
	return ready, total
}

// Restarts sums up the restarts of all containers.
func (d *Description) Restarts() int {
	restarts := 0
	for _, container := range d.Containers {
		restarts += container.Restarts
	}
	return restarts
}

// LastExit returns the latest end of any container, or nil. An init container that has done its work does not count.
func (d *Description) LastExit() *Exit {
	var last *Exit
	for _, container := range d.Containers {
		for _, exit := range []*Exit{container.PreviousExit, container.Exit} {
			isFinishedInit := exit != nil && container.IsInit && exit.Code == 0
			if exit == nil || isFinishedInit {
				continue
			}
			if last == nil || !exit.At.Before(last.At) {
				last = exit
			}
		}
	}
	return last
}

// IsCrashLooping reports whether a container has ended again and again, and lately. Between two crashes such a pod may be ready.
func (d *Description) IsCrashLooping(now time.Time) bool {
	return !d.IsOver && slices.ContainsFunc(d.Containers, func(container Container) bool {
		hasEndedLately := container.PreviousExit != nil && now.Sub(container.PreviousExit.At) < backoffResetTime
		hasDoneItsWork := container.IsInit && container.Exit != nil && container.Exit.Code == 0
		return container.Restarts >= crashLoopRestarts && hasEndedLately && !hasDoneItsWork
	})
}

func sensitiveValuesOf(pod *corev1.Pod) *secret.Values {
	if pod.Annotations[secret.MarksAnnotation] == "" {
		return nil
	}
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(pod) // a Pod always converts
	return secret.ValuesOf(content)
}

func containersOf(pod *corev1.Pod) []Container {
	var containers []Container
	for _, spec := range pod.Spec.InitContainers {
		container := newContainer(spec.Name, pod.Status.InitContainerStatuses)
		container.IsInit = true
		container.IsCounted = isSidecar(spec)
		containers = append(containers, container)
	}
	for _, spec := range pod.Spec.Containers {
		container := newContainer(spec.Name, pod.Status.ContainerStatuses)
		container.IsCounted = true
		containers = append(containers, container)
	}
	for _, spec := range pod.Spec.EphemeralContainers {
		containers = append(containers, newContainer(spec.Name, pod.Status.EphemeralContainerStatuses))
	}
	return containers
}

func isSidecar(initContainer corev1.Container) bool {
	return initContainer.RestartPolicy != nil && *initContainer.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

func newContainer(name string, statuses []corev1.ContainerStatus) Container {
	status := statusOf(name, statuses)
	return Container{
		Name:         name,
		IsReady:      status.Ready,
		IsRunning:    status.State.Running != nil,
		Restarts:     int(status.RestartCount),
		Exit:         newExit(status.State.Terminated),
		PreviousExit: newExit(status.LastTerminationState.Terminated),
	}
}

// statusOf returns the zero value for a container that has no status yet.
func statusOf(name string, statuses []corev1.ContainerStatus) corev1.ContainerStatus {
	for _, status := range statuses {
		if status.Name == name {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

func newExit(ended *corev1.ContainerStateTerminated) *Exit {
	if ended == nil {
		return nil
	}
	return &Exit{Code: int(ended.ExitCode), Reason: ended.Reason, At: ended.FinishedAt.Time}
}

func stateOf(pod *corev1.Pod) string {
	hasEnded := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	switch {
	case pod.DeletionTimestamp != nil && !hasEnded:
		return "Terminating"
	case pod.Status.Reason != "":
		return pod.Status.Reason
	case pod.Status.Phase == corev1.PodSucceeded:
		return "Completed"
	case conditionOf(pod, corev1.PodScheduled).Status == corev1.ConditionFalse:
		return cmp.Or(conditionOf(pod, corev1.PodScheduled).Reason, string(pod.Status.Phase))
	}
	return cmp.Or(stateOfInitContainers(pod), stateOfContainers(pod), string(pod.Status.Phase))
}

// stateOfInitContainers is empty once all have done their work, or run as sidecars.
func stateOfInitContainers(pod *corev1.Pod) string {
	if len(pod.Status.InitContainerStatuses) == 0 {
		return ""
	}
	for i, spec := range pod.Spec.InitContainers {
		status := statusOf(spec.Name, pod.Status.InitContainerStatuses)
		hasSucceeded := status.State.Terminated != nil && status.State.Terminated.ExitCode == 0
		isRunningSidecar := isSidecar(spec) && status.State.Running != nil
		if hasSucceeded || isRunningSidecar {
			continue
		}
		if state := stateOfContainer(status); state != "" && state != "PodInitializing" {
			return "Init:" + state
		}
		return fmt.Sprintf("Init:%d/%d", i, len(pod.Spec.InitContainers))
	}
	return ""
}

// stateOfContainers is that of the first container that waits or has failed.
func stateOfContainers(pod *corev1.Pod) string {
	for _, status := range pod.Status.ContainerStatuses {
		if status.State.Waiting != nil || hasFailed(status.State) {
			return stateOfContainer(status)
		}
	}
	return ""
}

// stateOfContainer is empty for one that runs.
func stateOfContainer(status corev1.ContainerStatus) string {
	switch {
	case status.State.Waiting != nil:
		return status.State.Waiting.Reason
	case status.State.Terminated != nil:
		return cmp.Or(status.State.Terminated.Reason, fmt.Sprintf("ExitCode:%d", status.State.Terminated.ExitCode))
	}
	return ""
}
