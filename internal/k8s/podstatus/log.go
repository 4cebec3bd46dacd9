package podstatus

import (
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"fleetdeck/internal/k8s/kube"
)

// maxLogSize bounds an answer whose lines are very long.
const maxLogSize = 64 << 10

// LastLogLines returns the end of the log of a Pod, or of a Job's newest pod. It takes that of a container
// that has failed, if one has. It returns nothing where there is no log, or no right to read it.
func LastLogLines(ctx context.Context, client kube.Client, object *unstructured.Unstructured, count int) []string {
	pod := newestPodOf(ctx, client, object)
	if pod == nil || len(pod.Spec.Containers) == 0 {
		return nil
	}
	query := url.Values{
		"container":  {pod.Spec.Containers[0].Name},
		"tailLines":  {strconv.Itoa(count)},
		"limitBytes": {strconv.Itoa(maxLogSize)},
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if hasFailed(container.State) || hasFailed(container.LastTerminationState) {
			query.Set("container", container.Name)
			query.Set("previous", strconv.FormatBool(container.State.Running != nil))
			break
		}
	}
	client.Attempts = 1
	path := kube.Path(kube.Core("pods"), pod.Namespace, pod.Name) + "/log"
	response, err := client.Do(ctx, kube.Request{Path: path, Query: query, Accept: "*/*"})
	if err != nil || len(response.Body) == 0 {
		return nil
	}
	lines := strings.Split(strings.TrimRight(string(response.Body), "\r\n"), "\n")
	return lines[max(0, len(lines)-count):]
}

func hasFailed(state corev1.ContainerState) bool {
	return state.Terminated != nil && state.Terminated.ExitCode != 0
}

func newestPodOf(ctx context.Context, client kube.Client, object *unstructured.Unstructured) *corev1.Pod {
	selector := selectorOf(object)
	if selector == nil {
		pod := &corev1.Pod{}
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, pod) // anything else has no containers
		return pod
	}
	collection := kube.Path(kube.Core("pods"), object.GetNamespace(), "")
	request := kube.Request{Path: collection, Query: kube.Labelled(selector.String())}
	pods, _ := kube.Into[corev1.PodList](ctx, client, request)
	own := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !metav1.IsControlledBy(&pod, object) })
	if len(own) == 0 {
		return nil
	}
	return new(slices.MaxFunc(own, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }))
}
