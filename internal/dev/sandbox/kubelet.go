package sandbox

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/k8s/kube"
)

// nodeManifest takes the node's name, and kubeletNodeStatus the address and the port of its kubelet.
const (
	nodeManifest      = `{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {kubernetes.io/os: linux}}}`
	kubeletNodeStatus = `{"status":{"addresses":[{"type":"InternalIP","address":%q}],
"daemonEndpoints":{"kubeletEndpoint":{"Port":%s}},"conditions":[{"type":"Ready","status":"True"}]}}`
)

// Kubelet stands in for the kubelet of one node, so that a real API server has logs to serve for the pods whose
// spec.nodeName is that node. It runs nothing: its owner says what each container does. It is safe from many goroutines.
type Kubelet struct {
	// Node is the name to put in spec.nodeName.
	Node string

	server   *Server
	listener *httptest.Server

	rejectsAPIServer atomic.Bool

	mu         sync.Mutex
	containers map[containerKey]*Container
	streams    map[*http.Request]context.CancelFunc
	// resumed is nil unless the kubelet hangs.
	resumed chan struct{}
}

type containerKey struct{ namespace, pod, name string }

// NewKubelet listens on loopback, and creates a Node that leads there. The caller closes it.
// The server may be a Partition's. It must have no controllers, since kwok takes every node for its own.
func NewKubelet(ctx context.Context, server *Server, node string) (*Kubelet, error) {
	k := &Kubelet{
		Node:       node,
		server:     server,
		containers: map[containerKey]*Container{},
		streams:    map[*http.Request]context.CancelFunc{},
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", k.serveLog)
	listener, err := server.sandbox.serveTLS(routes)
	if err != nil {
		return nil, err
	}
	k.listener = listener

	err = server.Apply(ctx, ownUserAgent, fmt.Sprintf(nodeManifest, node))
	if err == nil {
		status := fmt.Sprintf(kubeletNodeStatus, loopback, portOf(k.listener.Listener.Addr().String()))
		err = server.Patch(ctx, ownUserAgent, "/api/v1/nodes/"+node+"/status", types.MergePatchType, status)
	}
	if err != nil {
		k.Close()
		return nil, err
	}
	return k, nil
}

// Close stops listening, and ends every stream. The Node stays.
func (k *Kubelet) Close() { closeAtOnce(k.listener) }

// Container returns a container of a pod. The first call starts it: until then it is waiting, and has no log.
func (k *Kubelet) Container(namespace, pod, name string) *Container {
	k.mu.Lock()
	defer k.mu.Unlock()
	key := containerKey{namespace: namespace, pod: pod, name: name}
	if k.containers[key] == nil {
		k.containers[key] = newContainer()
	}
	return k.containers[key]
}

// started returns nil for a container that has not been started.
func (k *Kubelet) started(key containerKey) *Container {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.containers[key]
}

// ReportStatus writes the states of a pod's containers into its status. Nothing else here writes to a pod.
func (k *Kubelet) ReportStatus(ctx context.Context, namespace, name string) error {
	path := kube.Path(kube.Core("pods"), namespace, name)
	pod, err := kube.Into[corev1.Pod](ctx, k.server.Client, kube.Request{Path: path})
	if err != nil {
		return err
	}
	status := corev1.PodStatus{
		Phase:                 corev1.PodRunning,
		InitContainerStatuses: k.statuses(&pod, pod.Spec.InitContainers),
		ContainerStatuses:     k.statuses(&pod, pod.Spec.Containers),
	}
	ready := corev1.ConditionTrue
	for _, container := range status.ContainerStatuses {
		if !container.Ready {
			ready = corev1.ConditionFalse
		}
		if container.ContainerID == "" {
			status.Phase = corev1.PodPending
		}
	}
	status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}
	patch := kube.JSON(map[string]any{"status": status})
	return k.server.Patch(ctx, ownUserAgent, path+"/status", types.MergePatchType, string(patch))
}

func (k *Kubelet) statuses(pod *corev1.Pod, specs []corev1.Container) []corev1.ContainerStatus {
	var statuses []corev1.ContainerStatus
	for _, spec := range specs {
		status := corev1.ContainerStatus{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: creating}}}
		if container := k.started(containerKey{namespace: pod.Namespace, pod: pod.Name, name: spec.Name}); container != nil {
			status = container.status()
		}
		status.Name = spec.Name
		status.Image = spec.Image
		statuses = append(statuses, status)
	}
	return statuses
}

// Streams counts the requests for logs that are open, those that hang included.
func (k *Kubelet) Streams() int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.streams)
}

// DropStreams breaks off every open request.
func (k *Kubelet) DropStreams() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, drop := range k.streams {
		drop()
	}
}

// Hang leaves new requests without an answer, until Resume. The streams that are open go on.
func (k *Kubelet) Hang() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.resumed == nil {
		k.resumed = make(chan struct{})
	}
}

// Resume undoes Hang, and answers the requests that still wait.
func (k *Kubelet) Resume() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.resumed != nil {
		close(k.resumed)
		k.resumed = nil
	}
}

// RejectAPIServer answers all further requests with 401, as a kubelet does that does not trust the API server's certificate.
func (k *Kubelet) RejectAPIServer() { k.rejectsAPIServer.Store(true) }

func (k *Kubelet) serveLog(w http.ResponseWriter, request *http.Request) {
	if k.rejectsAPIServer.Load() {
		http.Error(w, "Unauthorized", http.StatusUnauthorized)
		return
	}
	ctx, drop := context.WithCancel(request.Context())
	defer drop()
	resumed := k.addStream(request, drop)
	defer k.removeStream(request)
	if resumed != nil {
		select {
		case <-resumed:
		case <-ctx.Done():
			panic(http.ErrAbortHandler)
		}
	}
	namespace, _, _ := strings.Cut(request.PathValue("namespace"), partitionMark)
	key := containerKey{namespace: namespace, pod: request.PathValue("pod"), name: request.PathValue("container")}
	container := k.started(key)
	if container == nil {
		message := fmt.Sprintf("container %q in pod %q is waiting to start: %s", key.name, key.pod, creating)
		http.Error(w, message, http.StatusBadRequest)
		return
	}
	query := parseLogQuery(request.URL.Query())
	run := container.runToRead(query.previous)
	if run == nil {
		message := fmt.Sprintf("previous terminated container %q in pod %q not found", key.name, key.pod)
		http.Error(w, message, http.StatusBadRequest)
		return
	}
	run.serve(ctx, w, query)
	if ctx.Err() != nil {
		panic(http.ErrAbortHandler) // net/http then resets the stream, and does not end it
	}
}

func (k *Kubelet) addStream(request *http.Request, drop context.CancelFunc) (resumed chan struct{}) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.streams[request] = drop
	return k.resumed
}

func (k *Kubelet) removeStream(request *http.Request) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.streams, request)
}
