package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	. "fleetdeck/internal/dev/testbed"
)

// interruption is a signal that a command gets at one of its writes.
type interruption struct {
	signal syscall.Signal
	write  int  // which one, counted from 1
	after  bool // once the server has carried it out, and not just before
}

// run starts a command on the operator's first cluster, and returns how it ended and what it printed.
func (i interruption) run(o *operator, args ...string) string {
	var writes atomic.Int32
	var running atomic.Pointer[exec.Cmd]
	kubeconfig := Kubeconfig(o.t, o.first.Through(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		var number int
		if IsWrite(request) {
			number = int(writes.Add(1))
		}
		if number != i.write {
			server.ServeHTTP(w, request)
			return
		}
		if i.after {
			server.ServeHTTP(httptest.NewRecorder(), request)
		}
		_ = running.Load().Process.Signal(i.signal)
		<-request.Context().Done()
	}))
	var printed strings.Builder
	cmd := o.command(append(args, "--kubeconfig", kubeconfig)...)
	cmd.Stdout = &printed
	cmd.Stderr = &printed
	Check(o.t, cmd.Start())
	running.Store(cmd)
	err := cmd.Wait()
	return fmt.Sprintln(err) + printed.String()
}

func TestAnApplyThatIsKilledLeavesNoOrphan(t *testing.T) {
	o := newOperator(t, "eu")
	const writes = 26 // 8 creates, 7 updates and 7 deletes, with the lock and the records around them
	points := Rounds(4)
	var waiting sync.WaitGroup
	for point := range points {
		name := fmt.Sprint("p", point)
		moment := point * (2*writes - 1) / (points - 1) // each write has two: before it and after it
		kill := interruption{signal: syscall.SIGKILL, write: 1 + moment/2, after: moment%2 == 1}
		o.save(name+"/a.yaml", numberedConfigMaps(name, 0, 14, "1")).run(0, o.namedBundleArgs(name, "apply", "--yes")...)
		o.save(name+"/a.yaml", numberedConfigMaps(name, 7, 22, "2"))
		Check(t, Contains(kill.run(o, o.namedBundleArgs(name, "apply", "--yes")...), "signal: killed"))
		// Half of what may have been created leaves the manifests again.
		o.save(name+"/a.yaml", numberedConfigMaps(name, 7, 18, "3"))
		waiting.Go(func() {
			if output, err := o.command(o.namedBundleArgs(name, "apply", "--yes")...).CombinedOutput(); err != nil {
				t.Errorf("after a kill at point %d: %v\n%s", point, err, output)
			}
		})
	}
	waiting.Wait()
	for point := range points {
		name := fmt.Sprint("p", point)
		o.run(0, o.namedBundleArgs(name, "plan")...)
		for i := range 22 {
			want := Missing
			if 7 <= i && i < 18 {
				want = "3"
			}
			o.first.Expect(o.ConfigMap(fmt.Sprint(name, "-", i)), "data.value", want)
		}
	}
}

func TestASignalStopsNewWritesAndReports(t *testing.T) {
	o := newOperator(t, "eu")
	for name, signal := range map[string]syscall.Signal{"int": syscall.SIGINT, "term": syscall.SIGTERM} {
		o.save(name+".yaml", Namespace(Unique()), ConfigMap(name, "1"), Deployment(name, "web:1"))
		output := interruption{signal: signal, write: 2, after: true}.run(o, "apply", "-f", name+".yaml", "--all", "--yes")
		Check(t, Contains(output, "exit status 2", "1 done, 1 unknown, 1 skipped", "unknown  eu: create ConfigMap"))
		o.first.Expect(o.Deployment(name), "kind", Missing)
	}
}

func TestTwoRacingAppliesLeaveAWholeInventory(t *testing.T) {
	o := newOperator(t, "eu")
	var racing sync.WaitGroup
	for i, folder := range []string{"one", "two"} {
		o.save(folder+"/a.yaml", numberedConfigMaps("c", i*10, i*10+20, "1"))
		cmd := o.command("apply", "--yes", "--all", "-f", folder, "--name", "race", "--state-namespace", string(o.Space))
		racing.Go(func() {
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
	racing.Wait()
	o.save("race/README.md", "").run(0, o.namedBundleArgs("race", "apply", "--yes", "--allow-empty")...)
	for i := range 30 {
		o.first.Expect(o.ConfigMap(fmt.Sprint("c-", i)), "kind", Missing)
	}
}
