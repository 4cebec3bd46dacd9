package demofleet

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"

	"fleetdeck/internal/dev/sandbox"
	"fleetdeck/internal/k8s/kube"
)

const (
	// earlierCrashes is how often a pod has crashed by the time that the demo opens.
	earlierCrashes = 6
	crashInterval  = 40 * time.Second
	// linesPerLogFile bounds the memory of a demo that is left running.
	linesPerLogFile = 500
)

// warningEvent takes the pod's namespace, name and UID, and the reason, the message, the count and the time.
const warningEvent = `apiVersion: v1
kind: Event
metadata: {namespace: %[1]s, name: %[2]s.warning}
involvedObject: {apiVersion: v1, kind: Pod, namespace: %[1]s, name: %[2]s, uid: %[3]q}
source: {component: kubelet}
type: Warning
reason: %[4]s
message: %[5]q
count: %[6]d
lastTimestamp: %[7]q
`

type podState int

const (
	running podState = iota
	// pullingInVain is the state of a pod with "broken" in the name of its image.
	pullingInVain
	crashLooping
)

// pod is one that the stand-in runs. Only its first container logs, crashes or fails to be pulled.
type pod struct {
	corev1.Pod
	member  *member
	kubelet *sandbox.Kubelet

	state       podState
	loggedLines int
	crashes     int
	lastCrash   time.Time
}

// startPod creates a pod of a ReplicaSet on a node, and starts its containers.
func startPod(ctx context.Context, on *member, kubelet *sandbox.Kubelet, set *appsv1.ReplicaSet) (*pod, error) {
	p := &pod{member: on, kubelet: kubelet}
	p.ObjectMeta = metav1.ObjectMeta{
		Namespace:       set.Namespace,
		Name:            set.Name + "-" + utilrand.String(5),
		Labels:          set.Spec.Template.Labels,
		Annotations:     set.Spec.Template.Annotations,
		OwnerReferences: controlledBy(set, "ReplicaSet"),
	}
	p.Spec = set.Spec.Template.Spec
	p.Spec.NodeName = kubelet.Node
	uid, err := on.create(ctx, kube.Path(kube.Core("pods"), p.Namespace, ""), p.Pod)
	if err != nil {
		return nil, err
	}
	p.UID = uid
	if strings.Contains(p.Spec.Containers[0].Image, "broken") {
		p.failToPull(ctx)
		return p, nil
	}
	for _, container := range p.Spec.Containers {
		kubelet.Container(p.Namespace, p.Name, container.Name).Print(startLines(container)...)
	}
	p.container().Print(readyLines...)
	_ = kubelet.ReportStatus(ctx, p.Namespace, p.Name)
	return p, nil
}

func (p *pod) path() string { return kube.Path(kube.Core("pods"), p.Namespace, p.Name) }

func (p *pod) container() *sandbox.Container {
	return p.kubelet.Container(p.Namespace, p.Name, p.Spec.Containers[0].Name)
}

func (p *pod) failToPull(ctx context.Context) {
	p.state = pullingInVain
	spec := p.Spec.Containers[0]
	message := fmt.Sprintf("Back-off pulling image %q", spec.Image)
	waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: message}}
	_ = p.member.merge(ctx, p.path()+"/status", map[string]any{"status": corev1.PodStatus{
		Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}},
		ContainerStatuses: []corev1.ContainerStatus{{Name: spec.Name, Image: spec.Image, State: waiting}},
	}})
	p.warn(ctx, "Failed", message, 1)
}

func (p *pod) warn(ctx context.Context, reason, message string, count int) {
	now := time.Now().UTC().Format(time.RFC3339)
	_ = p.member.Apply(ctx, standInManager, fmt.Sprintf(warningEvent, p.Namespace, p.Name, p.UID, reason, message, count, now))
}

// work is called once a round. A pod that runs serves a request now and then, and one in a crash loop tries again when it is due.
func (p *pod) work(ctx context.Context) {
	switch {
	case p.state == running && rand.N(3) == 0:
		p.loggedLines++
		if p.loggedLines%linesPerLogFile == 0 {
			p.container().Rotate()
		}
		p.container().Print(workLine(p.Spec.Containers[0].Name))
	case p.state == crashLooping && time.Since(p.lastCrash) > crashInterval:
		p.crashAgain()
		p.reportCrash(ctx)
	}
}

// startCrashLoop damages a file that outlasts the pod's containers, so that only a new pod is sound again.
func (p *pod) startCrashLoop(ctx context.Context) {
	p.state = crashLooping
	for range earlierCrashes {
		p.crashAgain()
	}
	p.reportCrash(ctx)
}

func (p *pod) crashAgain() {
	container := p.container()
	container.Restart()
	container.Print(startLines(p.Spec.Containers[0])...)
	container.Print(crashLines...)
	container.Crash()
	p.crashes++
	p.lastCrash = time.Now()
}

func (p *pod) reportCrash(ctx context.Context) {
	_ = p.kubelet.ReportStatus(ctx, p.Namespace, p.Name)
	const backOff = "Back-off restarting failed container %s in pod %s_%s(%s)"
	p.warn(ctx, "BackOff", fmt.Sprintf(backOff, p.Spec.Containers[0].Name, p.Name, p.Namespace, p.UID), p.crashes)
}

// stop ends the containers, and so the streams of their logs.
func (p *pod) stop() {
	if p.state == running {
		p.container().Print(stopLine)
	}
	if p.state == pullingInVain {
		return
	}
	for _, container := range p.Spec.Containers {
		p.kubelet.Container(p.Namespace, p.Name, container.Name).Exit(0)
	}
}
