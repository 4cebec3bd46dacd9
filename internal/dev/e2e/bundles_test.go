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

// bundle is an entry of fleetdeck.yaml that keeps all of its objects and state in the operator's namespace.
func (o *operator) bundle(name, more string) string {
	return fmt.Sprintf("- {name: %s, path: %[1]s, namespace: %[2]s, stateNamespace: %[2]s, %[3]s}\n", name, o.Space, more)
}

func (o *operator) named(name string, args ...string) []string {
	return append(args, "-f", name, "--name", name, "--state-namespace", string(o.Space), "--all")
}

func numbered(prefix string, from, to int, value string) (text string) {
	for i := from; i < to; i++ {
		text += ConfigMap(fmt.Sprint(prefix, "-", i), value)
	}
	return text
}

func TestBundlesOfTheSettings(t *testing.T) {
	o := newOperator(t, "eu", "us")
	settings := func(selector string) {
		o.save("fleetdeck.yaml", "clusters:\n- {match: eu, labels: {env: prod}}\n- {match: [us], labels: {env: staging}}\nbundles:\n",
			o.bundle("shop", "selector: "+selector), o.bundle("logs", "match: '*'"))
	}
	settings("env")
	o.save("shop/a.yaml", ConfigMap("a", "1")).save("logs/b.yaml", ConfigMap("b", "1"))
	o.run(0, "clusters", "-l", "env=prod", "-o", "json").compact().prints(`"labels":{"env":"prod"}`)
	o.run(2, "plan", "--bundle", "shoq").complains("it has shop, logs")
	o.run(0, "apply", "--yes", "--bundle", "shop").prints("2 done")
	o.run(0, "apply", "--yes").prints("bundle logs", "2 done")

	settings("env=prod")
	o.run(0, "apply", "--yes").prints("No changes")
	o.run(0, "apply", "--yes", "--context", "us").prints("us: delete ConfigMap")
	Get(t, "us").Expect(o.ConfigMap("a"), "kind", Missing)
}

func TestABrokenSaveOfTheSettingsSuspendsApprovals(t *testing.T) {
	o := newOperator(t, "eu")
	good := "bundles:\n" + o.bundle("shop", "")
	deck := o.save("fleetdeck.yaml", good).save("shop/a.yaml", ConfigMap("a", "1")).save("logs/b.yaml", ConfigMap("b", "1")).dashboard()
	deck.Press("3").WaitFor("/a: create")
	o.save("fleetdeck.yaml", good, "bundels: []\n")
	deck.WaitFor(`fleetdeck.yaml:3: unknown key "bundels"; the nearest known key is "bundles"`, "/a: create").Press("a").WaitFor("Approvals are suspended")
	o.save("fleetdeck.yaml", good, o.bundle("logs", ""))
	deck.WaitFor("Changes 2]").Press("A").Confirm().WaitFor("finished: 2 done")
}

func TestTheDashboardConfirmsAReplaceAndARemovalApart(t *testing.T) {
	o := newOperator(t, "eu")
	o.save("web/a.yaml", Deployment("web", "web:1")).run(0, o.named("web", "apply", "--yes")...)
	o.eu.Edit("kubectl-label", o.Deployment("web"), `{"metadata":{"labels":{"debug":"yes"}}}`)
	o.run(0, o.named("web", "plan")...).prints("added by hand with kubectl-label", "metadata.labels.debug", "No changes")
	deck := o.dashboard(o.named("web")...).Press("3").WaitFor("added by hand", "Changes 0]").Press("A").WaitFor("This is not pending")
	deck.Press("d").WaitFor("- yes").Press("a").Confirm().WaitFor("finished: 1 done").Press("esc")
	o.eu.Expect(o.Deployment("web"), "metadata.labels.debug", Missing)

	o.save("web/a.yaml", strings.ReplaceAll(Deployment("web", "web:1"), "app: web", "app: shop"))
	deck.WaitFor("cannot be changed in place").Press("A").WaitFor("Blocked: ").Press("a").Confirm().WaitFor("Type replace to confirm")
	deck.Press("yes", "enter").WaitFor("Nothing was written").Confirm().WaitFor("Type replace").Press("replace", "enter").WaitFor("finished: 1 done")
	o.eu.Expect(o.Deployment("web"), "spec.selector.matchLabels.app", "shop")
}

// interrupt starts an apply, and signals it at its nth write: just before the server gets that, or just after.
func (o *operator) interrupt(signal syscall.Signal, n int, after bool, args ...string) (output string) {
	var count atomic.Int32
	var cmd atomic.Pointer[exec.Cmd]
	kubeconfig := Kubeconfig(o.t, o.eu.Through(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if request.Method == http.MethodGet || request.URL.Query().Has("dryRun") || int(count.Add(1)) != n {
			server.ServeHTTP(w, request)
			return
		}
		if after {
			server.ServeHTTP(httptest.NewRecorder(), request)
		}
		_ = cmd.Load().Process.Signal(signal)
		<-request.Context().Done()
	}))
	var printed strings.Builder
	apply := o.command(append(args, "--kubeconfig", kubeconfig)...)
	apply.Stdout, apply.Stderr = &printed, &printed
	Check(o.t, apply.Start())
	cmd.Store(apply)
	return fmt.Sprintln(apply.Wait()) + printed.String()
}

func TestAnApplyThatIsKilledLeavesNoOrphan(t *testing.T) {
	o := newOperator(t, "eu")
	const writes = 26 // 8 creates, 7 updates and 7 deletes, with the lock and the records around them
	points := Rounds(4)
	var waiting sync.WaitGroup
	for point := range points {
		name, at := fmt.Sprint("p", point), point*(2*writes-1)/(points-1)
		o.save(name+"/a.yaml", numbered(name, 0, 14, "1")).run(0, o.named(name, "apply", "--yes")...)
		o.save(name+"/a.yaml", numbered(name, 7, 22, "2"))
		Check(t, Contains(o.interrupt(syscall.SIGKILL, 1+at/2, at%2 == 1, o.named(name, "apply", "--yes")...), "signal: killed"))
		// Half of what may have been created leaves the manifests again.
		o.save(name+"/a.yaml", numbered(name, 7, 18, "3"))
		waiting.Go(func() {
			if output, err := o.command(o.named(name, "apply", "--yes")...).CombinedOutput(); err != nil {
				t.Errorf("after a kill at point %d: %v\n%s", point, err, output)
			}
		})
	}
	waiting.Wait()
	for point := range points {
		name := fmt.Sprint("p", point)
		o.run(0, o.named(name, "plan")...)
		for i := range 22 {
			want := Missing
			if 7 <= i && i < 18 {
				want = "3"
			}
			o.eu.Expect(o.ConfigMap(fmt.Sprint(name, "-", i)), "data.value", want)
		}
	}
}

func TestASignalStopsNewWritesAndReports(t *testing.T) {
	o := newOperator(t, "eu")
	for name, signal := range map[string]syscall.Signal{"int": syscall.SIGINT, "term": syscall.SIGTERM} {
		o.save(name+".yaml", Namespace(Unique()), ConfigMap(name, "1"), Deployment(name, "web:1"))
		Check(t, Contains(o.interrupt(signal, 2, true, "apply", "-f", name+".yaml", "--all", "--yes"), "exit status 2", "1 done, 1 unknown, 1 skipped", "unknown  eu: create ConfigMap"))
		o.eu.Expect(o.Deployment(name), "kind", Missing)
	}
}

func TestTwoRacingAppliesLeaveAWholeInventory(t *testing.T) {
	o := newOperator(t, "eu")
	var racing sync.WaitGroup
	for i, folder := range []string{"one", "two"} {
		o.save(folder+"/a.yaml", numbered("c", i*10, i*10+20, "1"))
		cmd := o.command("apply", "--yes", "--all", "-f", folder, "--name", "race", "--state-namespace", string(o.Space))
		racing.Go(func() {
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
	racing.Wait()
	o.save("race/README.md", "").run(0, o.named("race", "apply", "--yes", "--allow-empty")...)
	for i := range 30 {
		o.eu.Expect(o.ConfigMap(fmt.Sprint("c-", i)), "kind", Missing)
	}
}

func TestTheLibraryExample(t *testing.T) {
	o := newOperator(t, "eu", "us")
	o.eu.Apply("other", o.In(strings.Replace(Deployment("web", "web:1"), "replicas: 2", "replicas: 9", 1)))
	o.save("m/web.yaml", Deployment("web", "web:2"))
	example := exec.Command("go", "run", "./examples/library", "-kubeconfig", o.home+"/.kube/config", "-yes", o.home+"/m")
	example.Dir = checkout
	output, err := example.CombinedOutput()
	Check(t, Contains(fmt.Sprintln(err)+string(output), "<nil>", "eu: update Deployment", "us: create Deployment", ": done"))
	o.eu.Expect(o.Deployment("web"), Image, "web:2")
	o.eu.Expect(o.Deployment("web"), "spec.replicas", "9")
}
