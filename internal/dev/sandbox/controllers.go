package sandbox

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"time"

	"fleetdeck/internal/k8s/kube"
)

// What a cluster with controllers has.
const (
	// NodeName is the name of its one node.
	NodeName = "node-1"
	// NodePath is the path of that node.
	NodePath = "/api/v1/nodes/" + NodeName
	// CurrentLog is the one line that every container has logged.
	CurrentLog = "listening"
	// PreviousLog is the one line that every container logged before its last restart.
	PreviousLog = "panic: no database"
)

// nodeStages tells kwok how the node and its pods behave.
//
//go:embed node.yaml
var nodeStages string

// nodeLogs tells kwok which files hold the current and the previous log of every container.
const nodeLogs = `---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: ClusterLogs
metadata: {name: all}
spec:
  logs: [{logsFile: %q, previousLogsFile: %q, follow: true}]
`

// The probe is a pod that shows whether the scheduler works.
const (
	probePath     = "/api/v1/namespaces/kube-system/pods/probe"
	probeManifest = `{apiVersion: v1, kind: Pod, metadata: {namespace: kube-system, name: probe},
  spec: {containers: [{name: probe, image: probe}]}}`
)

// The files that the controllers of one server read, for Server.path.
const (
	kubeconfigSuffix  = "kubeconfig"
	kwokConfigSuffix  = "kwok.yaml"
	currentLogSuffix  = "container.log"
	previousLogSuffix = "container.previous.log"
)

// controllers are the programs that act on one API server: the controller manager, the scheduler, and kwok as the node.
type controllers struct {
	server      *Server
	binaries    map[string]string // by name
	nodeAddress string            // where kwok serves logs
	processes   []*process
}

// newControllers writes the files that the programs need. It starts nothing.
func newControllers(server *Server, binaries map[string]string) (*controllers, error) {
	kubeconfig := server.sandbox.Kubeconfig(Context{Name: server.Name, Address: server.Address, User: controllersUser})
	logs := fmt.Sprintf(nodeLogs, server.path(currentLogSuffix), server.path(previousLogSuffix))
	for suffix, content := range map[string]string{
		kubeconfigSuffix:  string(kubeconfig),
		kwokConfigSuffix:  nodeStages + logs,
		currentLogSuffix:  containerLogLine(CurrentLog),
		previousLogSuffix: containerLogLine(PreviousLog),
	} {
		if err := os.WriteFile(server.path(suffix), []byte(content), 0o600); err != nil {
			return nil, err
		}
	}
	return &controllers{server: server, binaries: binaries, nodeAddress: FreeAddress()}, nil
}

// flagsForKwok returns the further flags with which an API server can serve kwok.
//
// With the feature WatchList, the server streams a list at the start of each of kwok's watches. conda-forge's etcd is too
// old for that, so the watch fails, and kwok sees a new pod only when it lists again, up to a minute later.
func flagsForKwok(ctx context.Context, apiServerBinary string) ([]string, error) {
	help, err := exec.CommandContext(ctx, apiServerBinary, "--help").Output()
	if err != nil {
		return nil, fmt.Errorf("asking %s for its feature gates: %w", apiServerBinary, err)
	}
	// The help lists only the features that this version knows, and that can still be turned off.
	if !bytes.Contains(help, []byte("WatchList=true|false")) {
		return nil, nil
	}
	return []string{"--feature-gates=WatchList=false"}, nil
}

// containerLogLine formats a line as a container runtime stores it.
func containerLogLine(text string) string {
	return time.Now().UTC().Format(time.RFC3339Nano) + " stdout F " + text + "\n"
}

// start runs the programs, and waits until each has done a first piece of its work.
func (c *controllers) start(ctx context.Context) error {
	if err := c.server.Apply(ctx, ownUserAgent, fmt.Sprintf(nodeManifest, NodeName)); err != nil {
		return err
	}
	programs := []struct {
		command command
		ready   func(context.Context) bool
	}{
		{command: c.controllerManagerCommand(), ready: c.server.serves("/api/v1/namespaces/default/serviceaccounts/default")},
		{command: c.schedulerCommand(), ready: c.schedulesPods},
		{command: c.kwokCommand(), ready: c.nodeIsReady},
	}
	for _, program := range programs {
		started, err := startProcess(program.command)
		if err != nil {
			return err
		}
		c.processes = append(c.processes, started)
	}
	for i, program := range programs {
		if err := c.processes[i].waitUntil(ctx, program.ready); err != nil {
			return err
		}
	}
	return nil
}

func (c *controllers) stop() {
	for _, p := range c.processes {
		p.kill()
	}
	c.processes = nil
}

// command runs one of the programs against the server, with a log of its own.
func (c *controllers) command(name string, args ...string) command {
	return command{
		binary:  c.binaries[name],
		args:    append(args, "--kubeconfig="+c.server.path(kubeconfigSuffix)),
		logPath: c.server.path(name + ".log"),
	}
}

func (c *controllers) controllerManagerCommand() command {
	return c.command(controllerManager,
		"--secure-port=0", // it listens nowhere
		"--leader-elect=false",
		// The node sends no heartbeats, for which this controller would evict its pods. Every version knows this name of it.
		"--controllers=*,-nodelifecycle",
		"--service-account-private-key-file="+c.server.sandbox.path(keyFile), // it starts the token controller
		// It creates this folder, which is otherwise under /usr.
		"--flex-volume-plugin-dir="+c.server.path("volume-plugins"),
		// Many tests roll out at once.
		"--kube-api-qps=200",
		"--kube-api-burst=400",
	)
}

func (c *controllers) schedulerCommand() command {
	return c.command(scheduler,
		"--secure-port=0", // it listens nowhere
		"--leader-elect=false",
	)
}

func (c *controllers) kwokCommand() command {
	cmd := c.command(kwok,
		"--config="+c.server.path(kwokConfigSuffix),
		"--manage-all-nodes",
		"--node-ip="+loopback,
		"--node-port="+portOf(c.nodeAddress),
		"--server-address="+c.nodeAddress, // without this it listens on every interface
		"--tls-cert-file="+c.server.sandbox.path(certificateFile),
		"--tls-private-key-file="+c.server.sandbox.path(keyFile),
	)
	cmd.env = []string{"KWOK_WORKDIR=" + c.server.path("kwok")} // so that it does not read the user's ~/.kwok
	return cmd
}

// schedulesPods reports whether the scheduler has bound a pod to the node. It creates one for that, and then deletes it.
func (c *controllers) schedulesPods(ctx context.Context) bool {
	if err := c.server.Apply(ctx, ownUserAgent, probeManifest); err != nil {
		return false
	}
	pod, err := c.server.Client.Get(ctx, probePath)
	if err != nil || pod == nil || kube.Condition(pod, "PodScheduled").Status != "True" {
		return false
	}
	atOnce := url.Values{"gracePeriodSeconds": {"0"}}
	_, err = c.server.Client.Do(ctx, kube.Request{Method: http.MethodDelete, Path: probePath, Query: atOnce})
	return err == nil
}

func (c *controllers) nodeIsReady(ctx context.Context) bool {
	node, err := c.server.Client.Get(ctx, NodePath)
	return err == nil && node != nil && kube.Condition(node, "Ready").Status == "True"
}
