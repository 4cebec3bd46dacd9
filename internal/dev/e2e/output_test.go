package e2e_test

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	. "fleetdeck/internal/dev/testbed"
)

// Under nohup, the commands that these tests start would inherit an ignored hangup. A caught signal is not inherited.
func init() {
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
}

// commandInShell is operator.command, after a line of shell has prepared the process.
func commandInShell(o *operator, preparation string, args ...string) *exec.Cmd {
	cmd := exec.Command("sh", append([]string{"-c", preparation + `; exec "$@"`, "sh", binary}, args...)...)
	cmd.Dir = o.home
	cmd.Env = o.command().Env
	return cmd
}

// newPipe returns a pipe that is closed when the test ends.
func newPipe(t *testing.T) (reader, writer *os.File) {
	t.Helper()
	reader, writer, err := os.Pipe()
	Check(t, err)
	t.Cleanup(func() {
		_ = reader.Close()
		_ = writer.Close()
	})
	return reader, writer
}

func TestAPlanThatCannotBeShownIsNotApplied(t *testing.T) {
	o := newOperator(t, "eu")
	o.save("a.yaml", ConfigMap("a", "1"))
	o.run(1, "plan", "-f", "a.yaml", "--out", "a.plan")
	readOnly, err := os.Open(filepath.Join(o.home, "a.yaml"))
	Check(t, err)
	t.Cleanup(func() { _ = readOnly.Close() })
	reader, unread := newPipe(t)
	Check(t, reader.Close())

	for _, try := range []struct {
		stdout *os.File
		args   string
	}{
		{readOnly, "-f a.yaml"},
		{readOnly, "-f a.yaml --all --yes"},
		{readOnly, "-f a.yaml --all --yes -o json"},
		{readOnly, "--plan a.plan --yes"},
		{unread, "-f a.yaml"},
	} {
		var stderr strings.Builder
		cmd := o.command(strings.Fields("apply " + try.args)...)
		cmd.Stdin = strings.NewReader("y\n")
		cmd.Stdout = try.stdout
		cmd.Stderr = &stderr
		Check(t, Equal(cmd.Run(), "exit status 2"))
		Check(t, Contains(stderr.String(), "the plan could not be shown, so it was not applied: write /dev/stdout"))
		Check(t, Lacks(stderr.String(), "[y/N]"))
		o.first.Expect(o.ConfigMap("a"), "kind", Missing)
	}

	approvedInAdvance := o.command("apply", "-f", "a.yaml", "--all", "--yes")
	approvedInAdvance.Stdout = unread
	Check(t, approvedInAdvance.Run())
	o.first.Expect(o.ConfigMap("a"), "data.value", "1")
}

// applyIntoAFullPipe starts an apply that prints more than a pipe holds, and waits until its run has ended.
func applyIntoAFullPipe(o *operator) (cmd *exec.Cmd, reader *os.File) {
	o.save("shop/a.yaml", ConfigMap("large", strings.Repeat("x", 200_000)), numberedConfigMaps("c", 0, 5, "1"))
	reader, writer := newPipe(o.t)
	cmd = o.command(o.namedBundleArgs("shop", "apply", "--yes")...)
	cmd.Stdout = writer
	cmd.Stderr = writer
	Check(o.t, cmd.Start())
	o.t.Cleanup(func() { _ = cmd.Process.Kill() })
	Check(o.t, writer.Close())
	o.first.Await(o.ConfigMap("c-4"), "data.value", "1")
	Eventually(o.t, func() error { return Contains(o.run(0, "history", "--local").stdout, "done") })
	Check(o.t, Equal(o.first.Names("/apis/coordination.k8s.io/v1/namespaces/"+string(o.Space)+"/leases"), "[]"))
	return cmd, reader
}

func TestAStalledReaderStallsNoRunAndLosesNoText(t *testing.T) {
	cmd, reader := applyIntoAFullPipe(newOperator(t, "eu"))
	printed, err := io.ReadAll(reader)
	Check(t, err)
	Check(t, cmd.Wait())
	plan, results, _ := strings.Cut(string(printed), "Plan: ")
	Check(t, Equal(strings.Count(plan, "create on 1 cluster"), "6"))
	Check(t, Equal(strings.Count(results, "eu: create ConfigMap"), "6"))
	Check(t, Contains(results, "6 done."))
}

func TestASignalEndsTheWaitForAStalledReader(t *testing.T) {
	cmd, _ := applyIntoAFullPipe(newOperator(t, "eu"))
	Check(t, cmd.Process.Signal(syscall.SIGTERM))
	Check(t, Equal(cmd.Wait(), "exit status 2"))
}

func TestAHangupAbortsARun(t *testing.T) {
	o := newOperator(t, "eu")
	o.save("a.yaml", ConfigMap("a", "1"), Deployment("web", "web:1"))
	output := interruption{signal: syscall.SIGHUP, write: 1, after: true}.run(o, "apply", "-f", "a.yaml", "--all", "--yes")
	Check(t, Contains(output, "exit status 2", "1 skipped"))
	o.first.Expect(o.Deployment("web"), "kind", Missing)
}

func TestAnIgnoredHangupStaysIgnored(t *testing.T) {
	o := newOperator(t, "eu")
	var running atomic.Pointer[os.Process]
	o.setContexts(o.first.Through(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if process := running.Load(); process != nil {
			_ = process.Signal(syscall.SIGHUP)
		}
		server.ServeHTTP(w, request)
	}))
	o.save("a.yaml", ConfigMap("a", "1"), Deployment("web", "web:1"))
	cmd := commandInShell(o, `trap "" HUP`, "apply", "-f", "a.yaml", "--all", "--yes")
	Check(t, cmd.Start())
	running.Store(cmd.Process)
	Check(t, cmd.Wait())
	o.first.Expect(o.Deployment("web"), Image, "web:1")
}

func TestARunThatFindsTheDiskFullLeavesNoRow(t *testing.T) {
	o := newOperator(t, "eu")
	o.save("a.yaml", ConfigMap("a", strings.Repeat("x", 5000)))
	for _, blocks := range []string{"0", "1"} { // room for nothing, and for the first line only
		output, err := commandInShell(o, "ulimit -f "+blocks, "apply", "-f", "a.yaml", "--all", "--yes").CombinedOutput()
		Check(t, Equal(err, "exit status 2"))
		Check(t, Contains(string(output), "the journal cannot be written"))
	}
	o.first.Expect(o.ConfigMap("a"), "kind", Missing)
	o.run(0, "history", "--local", "-o", "json").compact().prints(`{"runs":[],"errors":[]}`)
}

func TestAMassDeleteIsWarnedOfOnceInEachPlace(t *testing.T) {
	const warning = "the plan deletes everything"
	o := newOperator(t, "eu").save("shop/a.yaml", ConfigMap("a", "1"))
	o.run(0, o.namedBundleArgs("shop", "apply", "--yes")...)
	o.save("shop/a.yaml", Secret("a", "a: b"))
	args := o.namedBundleArgs("shop", "plan", "--summary")
	o.run(1, args...).prints(warning).complains(warning)
	together, _ := o.command(args...).CombinedOutput() // it exits with 1
	Check(t, Equal(strings.Count(string(together), warning), "1"))
}

func TestAPlanThatIsAllBlockedPointsToTheManualAndStartsNoRun(t *testing.T) {
	o := newOperator(t, "eu").save("shop/a.yaml", Deployment("web", "web:1", "imagePulPolicy: Always"))
	o.run(2, "plan", "-f", "shop").complains("docs/blocked.md")
	unasked := o.run(2, "apply", "-f", "shop")
	unasked.complains("docs/blocked.md", "Nothing was written")
	Check(t, Lacks(unasked.stdout, "Run ", "skipped"))
	o.run(2, "apply", "-f", "shop", "-o", "json").compact().prints(`"outcome":"skipped"`)
}
