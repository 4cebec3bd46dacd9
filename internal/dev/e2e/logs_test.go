package e2e_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/dev/tty"
)

// loggingNodes gives each of the operator's clusters a node, and a Service web for the pods on it.
func loggingNodes(o *operator) []Node {
	var nodes []Node
	for _, cluster := range o.clusters {
		cluster.Apply("test", o.In(PodService("web")))
		nodes = append(nodes, cluster.Node())
	}
	return nodes
}

func logsArguments(o *operator, args ...string) []string {
	return append([]string{"logs", "-n", string(o.Space), "--timeout", "2m"}, args...)
}

func TestLogsOfSeveralClustersAreMergedAndProblemsNamed(t *testing.T) {
	o := newOperatorOfPartitions(t, "eu", "us")
	nodes := loggingNodes(o)
	at := func(second int) time.Time { return time.Date(2026, 1, 2, 3, 4, second, 0, time.UTC) }
	eu := nodes[0].Run(o.Space, "web", "web-1", "app")
	us := nodes[1].Run(o.Space, "web", "web-2", "app")
	eu.PrintAt(at(1), "one")
	us.PrintAt(at(2), "\ttwo \x1b[2J\u009b\xff")
	eu.PrintAt(at(3), "three")

	all := o.run(0, logsArguments(o, "svc/web")...)
	Check(t, Equal(all.stdout+all.stderr, "eu web-1 one\nus web-2 \ttwo \\x1b[2J\\u009b\\ufffd\neu web-1 three\n"))
	Check(t, Equal(o.run(0, logsArguments(o, "svc", "web", "--grep", "^.tw", "-o", "json")...).stdout,
		`{"cluster":"us","namespace":"`+string(o.Space)+`","pod":"web-2","container":"app",`+
			`"time":"2026-01-02T03:04:02.000000000Z","message":"\ttwo \u001b[2J\u009b\ufffd"}`+"\n"))
	Check(t, Equal(o.run(0, logsArguments(o, "web-1", "--tail", "1", "--timestamps")...).stdout,
		"2026-01-02T03:04:03.000000000Z eu web-1 three\n"))

	o.run(2, logsArguments(o, "deploy/wbe", "--follow")...).complains("no cluster has Deployment", "-n chooses the namespace")
	o.run(2, "logs", "-f", "deploy/web").complains("write --follow")
	o.run(2, "logs", "deploy/web", "-f").complains("write --follow")
	o.run(2, "logs", "deploy/web", "--grep", "(").complains("--grep: error parsing regexp")

	o.setContexts(o.clusters[0].Context(), o.clusters[1].WithoutLogs(o.Space))
	o.run(2, logsArguments(o, "svc/web")...).prints("eu web-1 three").complains("error: us: cannot read logs: forbidden")
}

func TestLogsOfAWorkloadOnAClusterWithControllers(t *testing.T) {
	o := newOperatorWithControllers(t, "eu")
	o.first.Apply("test", o.In(Deployment("web", CrashingImage)))
	Eventually(t, func() error {
		printed, _ := o.command(logsArguments(o, "deploy/web", "--previous")...).CombinedOutput() // it may be too early
		return Equal(strings.Count(string(printed), " "+sandbox.PreviousLog+"\n"), "2")
	})
	Check(t, Equal(strings.Count(o.run(0, logsArguments(o, "deploy/web")...).stdout, " "+sandbox.CurrentLog+"\n"), "2"))
}

// followedLogs is the logs command, whose output a test reads as it comes.
type followedLogs struct {
	t      *testing.T
	cmd    *exec.Cmd
	pipe   *os.File
	lines  *bufio.Scanner
	stderr *strings.Builder
}

func followLogs(o *operator, object string) followedLogs {
	o.t.Helper()
	reader, writer, err := os.Pipe()
	Check(o.t, err)
	cmd := o.command(logsArguments(o, object, "--follow")...)
	f := followedLogs{t: o.t, cmd: cmd, pipe: reader, lines: bufio.NewScanner(reader), stderr: &strings.Builder{}}
	cmd.Stdout = writer
	cmd.Stderr = f.stderr
	Check(o.t, cmd.Start())
	Check(o.t, writer.Close())
	o.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = reader.Close()
	})
	return f
}

func (f followedLogs) requireLine(want string) {
	f.t.Helper()
	Check(f.t, f.pipe.SetReadDeadline(time.Now().Add(time.Minute)))
	f.lines.Scan()
	Check(f.t, Equal(f.lines.Text(), want))
}

func (f followedLogs) requireCleanEnd() {
	f.t.Helper()
	Check(f.t, f.cmd.Wait())
	Check(f.t, Equal(f.stderr, ""))
}

func TestFollowedLogsEndCleanlyOnAClosedPipeOnAnInterruptAndWithTheirPod(t *testing.T) {
	o := newOperatorOfPartitions(t, "eu")
	node := loggingNodes(o)[0]
	app := node.Run(o.Space, "web", "web-1", "app")
	app.Print("first")

	quiet := followLogs(o, "svc/web")
	quiet.requireLine("eu web-1 first")
	app.Print("second")
	quiet.requireLine("eu web-1 second")
	Check(t, quiet.pipe.Close())
	quiet.requireCleanEnd()

	for i := range 2000 { // more than a pipe holds
		app.Print(fmt.Sprintf("%0100d", i))
	}
	busy := followLogs(o, "svc/web")
	stalled := followLogs(o, "svc/web")
	busy.requireLine("eu web-1 first")
	Check(t, busy.pipe.Close())
	busy.requireCleanEnd()
	stalled.requireLine("eu web-1 first")
	Check(t, stalled.cmd.Process.Signal(os.Interrupt))
	stalled.requireCleanEnd()
	node.AwaitStreams(0)

	short := node.Run(o.Space, "other", "short", "app")
	short.Print("only")
	ofPod := followLogs(o, "short")
	ofPod.requireLine("eu short only")
	short.Exit(0)
	o.first.Edit("test", o.Core("pods", "short")+"/status", `{"status":{"phase":"Failed"}}`)
	o.first.Delete(o.Core("pods", "short"))
	ofPod.requireCleanEnd()
}

func TestFollowedLogsSayWhenAClusterIsBack(t *testing.T) {
	o := newOperatorOfPartitions(t, "eu")
	loggingNodes(o)[0].Run(o.Space, "web", "web-1", "app").Print("first")
	link := o.first.Link(0)
	link.Cut()
	o.setContexts(Get(t, "us").Context(), sandbox.Context{Name: "eu", Address: link.Address})
	terminal, err := tty.Start(o.command(logsArguments(o, "svc/web", "--follow")...), 120, 20)
	Check(t, err)
	t.Cleanup(terminal.Close)
	screen := dashboard{Terminal: terminal, t: t}.WaitFor("error: eu: unreachable")
	link.Restore()
	screen.WaitFor("eu web-1 first", "note: eu: the error has ended")
}
