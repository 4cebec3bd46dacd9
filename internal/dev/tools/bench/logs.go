package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/dev/sandbox"
	"fleetdeck/internal/dev/tty"
)

const (
	loggingPods    = 200
	linesPerSecond = 10_000
	maxLogMemory   = 200 << 20
)

// loggingWorkload is a StatefulSet, and the rights to read its pods and their logs.
const loggingWorkload = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: logs, name: talker}, spec: {
  selector: {matchLabels: {app: talker}},
  template: {metadata: {labels: {app: talker}}, spec: {containers: [{name: app, image: app}]}}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: logs, name: logs},
 rules: [{apiGroups: [""], resources: [pods, pods/log], verbs: [get, list, watch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: logs, name: logs},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: logs}, subjects: [{kind: Group, name: people}]}`

// loggingPod takes the pod's name, the UID of the StatefulSet and the node.
const loggingPod = `{apiVersion: v1, kind: Pod, metadata: {namespace: logs, name: %s, labels: {app: talker},
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: talker, uid: %q, controller: true}]},
  spec: {nodeName: %s, containers: [{name: app, image: app}]}}`

// logFormat takes the line's number, a status and a padding.
const logFormat = `level=INFO msg="Request served" line=%d method=GET path=/api/v1/Orders status=%d agent=Mozilla/5.0%s`

// talkers are the pods that log, on one stand-in kubelet for each server.
type talkers struct {
	kubelets   []*sandbox.Kubelet
	containers []*sandbox.Container
	// lineCount is how many lines they have logged. Each line has its number.
	lineCount int
}

// measureLogs times keys on the screen of logs, and reads the memory, while 200 pods log 10,000 lines a second.
func measureLogs(env *environment) error {
	pods := &talkers{}
	defer pods.close()
	if err := pods.start(env); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(env.ctx, 5*time.Minute)
	var logging async.Group
	defer logging.Wait()
	defer cancel()

	const width, height = 200, 50
	cmd := env.fleetdeck(timedUser, serverCount, "-n", "logs")
	terminal, err := tty.Start(cmd, width, height)
	if err != nil {
		return err
	}
	defer terminal.Close()
	if err := pressInTurn(ctx, terminal, []keyStep{
		{shows: "Clusters 3/3"},
		{key: "4", shows: "talker"},
		{key: "L", shows: "200 pods on 3 clusters"},
	}); err != nil {
		return err
	}
	if err := pods.awaitStreams(ctx, loggingPods); err != nil {
		return err
	}
	fmt.Printf("logs of %d pods on %d members, at %d lines a second\n", loggingPods, serverCount, linesPerSecond)
	logging.Go(func() { pods.log(ctx) })
	if err := measureLogScreen(ctx, terminal); err != nil {
		return err
	}
	if err := terminal.Press("esc"); err != nil {
		return err
	}
	left := time.Now()
	if err := pods.awaitStreams(ctx, 0); err != nil {
		return err
	}
	fmt.Printf("  all %d streams closed %.2f s after leaving the screen\n", loggingPods, time.Since(left).Seconds())
	cancel()
	logging.Wait()
	return measureLogsCommand(env, pods.lineCount)
}

// measureLogsCommand has the command print all that the pods have logged, to a reader that starts late.
func measureLogsCommand(env *environment, lineCount int) error {
	const readerDelay = 5 * time.Second
	cmd := env.fleetdeck(timedUser, serverCount, "logs", "statefulset/talker", "-n", "logs")
	cmd.Stderr = os.Stderr
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	async.Sleep(env.ctx, readerDelay)
	started := time.Now()
	var peakBytes int64
	printed := 0
	misplaced := 0
	for lines := bufio.NewScanner(output); lines.Scan(); printed++ {
		if !strings.Contains(lines.Text(), " line="+strconv.Itoa(printed)+" ") {
			misplaced++
		}
		if printed%linesPerSecond == 0 {
			peakBytes = max(peakBytes, peakMemory(cmd.Process.Pid))
		}
	}
	fmt.Printf("the command, to a reader that starts %s late\n  %d of %d lines in %.1f s, %d out of order, peak %d MB\n",
		readerDelay, printed, lineCount, time.Since(started).Seconds(), misplaced, peakBytes>>20)
	return cmd.Wait()
}

var logKeys = []keySequence{
	{title: "pause and follow", timed: []keyStep{{key: "f", shows: "paused"}, {key: "f", shows: "following"}}},
	{title: "scroll", timed: []keyStep{{key: "g", shows: "paused"}, {key: "G", shows: "following"}}},
	{
		title:  "type a search",
		before: []keyStep{{key: "/", shows: "accept"}, {key: "zq", shows: "/zq"}},
		timed:  []keyStep{{key: "z", shows: "zqz"}, {key: backspace, shows: "zq" + cursorStart}},
		after:  []keyStep{{key: "esc", shows: "t times"}},
	},
	{
		title:  "go to a match",
		before: []keyStep{{key: "/", shows: "accept"}, {key: "status=5", shows: "/status=5"}, {key: "enter", shows: "paused"}},
		timed:  []keyStep{{key: "G", shows: "following"}, {key: "n", shows: "paused"}},
		after:  []keyStep{{key: "G", shows: "following"}},
	},
	{title: "filter", timed: []keyStep{{key: "o", shows: "only the"}, {key: "o", shows: "status=200"}}},
	{
		title:  "wrap, while filtering",
		before: []keyStep{{key: "o", shows: "only the"}},
		timed:  []keyStep{{key: "W", shows: "the end"}, {key: "W", shows: "…"}},
		after:  []keyStep{{key: "o", shows: "status=200"}, {key: "esc", shows: "t times"}},
	},
}

func measureLogScreen(ctx context.Context, terminal *tty.Terminal) error {
	if err := terminal.WaitFor(ctx, "older lines dropped"); err != nil { // the buffer is full
		return err
	}
	pid := terminal.Cmd.Process.Pid
	started := time.Now()
	cpuBefore := cpuTime(pid)
	linesBefore := newestLineNumber(terminal)
	if err := measureKeys(ctx, terminal, logKeys); err != nil {
		return err
	}
	elapsed := time.Since(started)
	fmt.Printf("  %.0f lines a second reached the screen, for %.0f%% of a core\n",
		float64(newestLineNumber(terminal)-linesBefore)/elapsed.Seconds(), 100*float64(cpuTime(pid)-cpuBefore)/float64(elapsed))

	// Memory is highest when a pause keeps one full buffer, and new lines have filled another.
	if err := pressInTurn(ctx, terminal, []keyStep{{key: "f", shows: "paused"}}); err != nil {
		return err
	}
	async.Sleep(ctx, 30*time.Second)
	load, _ := os.ReadFile("/proc/loadavg") // not every system has it
	lastMinute, _, _ := strings.Cut(string(load), " ")
	fmt.Printf("  peak %d MB, with a pause of 30 s; the target is %d; the load average was %s\n",
		peakMemory(pid)>>20, maxLogMemory>>20, lastMinute)
	return nil
}

func newestLineNumber(terminal *tty.Terminal) int {
	newest := 0
	for _, after := range strings.Split(terminal.Screen(), " line=")[1:] {
		var number int
		_, _ = fmt.Sscan(after, &number) // one that is cut off stays zero
		newest = max(newest, number)
	}
	return newest
}

func (t *talkers) start(env *environment) error {
	if err := env.createNamespace("logs"); err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(serverCount)
	for i, server := range env.servers {
		kubelet, err := sandbox.NewKubelet(env.ctx, server, "talkers")
		if err != nil {
			return err
		}
		t.kubelets = append(t.kubelets, kubelet)
		var names []string
		for number := i; number < loggingPods; number += serverCount {
			names = append(names, fmt.Sprint("talker-", number))
			t.containers = append(t.containers, kubelet.Container("logs", names[len(names)-1], "app"))
		}
		group.Go(func() error { return createLoggingPods(env.ctx, server, kubelet, names) })
	}
	return group.Wait()
}

func createLoggingPods(ctx context.Context, server *sandbox.Server, kubelet *sandbox.Kubelet, names []string) error {
	if err := server.Apply(ctx, "bench", loggingWorkload); err != nil {
		return err
	}
	owner, err := server.Client.Get(ctx, "/apis/apps/v1/namespaces/logs/statefulsets/talker")
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := server.Apply(ctx, "bench", fmt.Sprintf(loggingPod, name, owner.GetUID(), kubelet.Node)); err != nil {
			return err
		}
		if err := kubelet.ReportStatus(ctx, "logs", name); err != nil {
			return err
		}
	}
	return nil
}

// log has the pods take turns at writing a few lines, until ctx ends. One line in a hundred is a long error.
func (t *talkers) log(ctx context.Context) {
	const linesPerTurn = 5
	longEnding := " " + strings.Repeat("x", 300) + " the end"
	started := time.Now()
	for turn := 0; ; turn++ {
		due := started.Add(time.Duration(t.lineCount) * time.Second / linesPerSecond)
		if !async.Sleep(ctx, time.Until(due)) {
			return
		}
		for range linesPerTurn {
			line := fmt.Sprintf(logFormat, t.lineCount, 200, "")
			if t.lineCount%100 == 0 {
				line = fmt.Sprintf(logFormat, t.lineCount, 503, longEnding)
			}
			t.containers[turn%len(t.containers)].Print(line)
			t.lineCount++
		}
	}
}

func (t *talkers) awaitStreams(ctx context.Context, want int) error {
	for {
		open := 0
		for _, kubelet := range t.kubelets {
			open += kubelet.Streams()
		}
		if open == want {
			return nil
		}
		if !async.Sleep(ctx, 10*time.Millisecond) {
			return fmt.Errorf("%d streams of logs are open, and should be %d", open, want)
		}
	}
}

func (t *talkers) close() {
	for _, kubelet := range t.kubelets {
		kubelet.Close()
	}
}
