// Package e2e_test uses the real binary as an operator would, against real API servers.
package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/dev/tty"
)

var (
	binary   string // the path of fleetdeck, built for these tests
	checkout string // the top of the source
)

func TestMain(m *testing.M) {
	status, err := buildAndTest(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(status)
}

func buildAndTest(m *testing.M) (status int, err error) {
	checkout, err = sandbox.Checkout()
	if err != nil {
		return 0, err
	}
	folder, err := os.MkdirTemp("", "fleetdeck-e2e-")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	binary = filepath.Join(folder, "fleetdeck")
	build := exec.Command("go", "build", "-race", "-o", binary, ".")
	build.Dir = checkout
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return 0, err
	}
	// If kwok has to be compiled, that must not slow down tests that are already running.
	if _, err := sandbox.Kwok(context.Background(), os.Stderr); err != nil {
		return 0, err
	}
	return Main(m), nil
}

// operator has a home folder, a kubeconfig, and a namespace on each cluster.
type operator struct {
	Space
	t        *testing.T
	home     string
	first    Cluster // the cluster that was named first
	clusters []Cluster
	env      []string // beyond the usual variables
	stdin    string
}

// newOperator makes the test parallel, and gives it API servers on which nothing acts.
func newOperator(t *testing.T, names ...string) *operator {
	t.Helper()
	return newOperatorOn(t, Get, names)
}

// newOperatorWithControllers makes the test parallel, and gives it clusters with controllers and a node.
func newOperatorWithControllers(t *testing.T, names ...string) *operator {
	t.Helper()
	return newOperatorOn(t, WithControllers, names)
}

// newOperatorOfPartitions is like newOperator, but its clusters hold nothing of other tests. A command that looks in
// all namespaces needs that, since other tests leave damaged records there.
func newOperatorOfPartitions(t *testing.T, names ...string) *operator {
	t.Helper()
	partition := func(t testing.TB, name string) Cluster { return Get(t, name).Partition(name) }
	return newOperatorOn(t, partition, names)
}

func newOperatorOn(t *testing.T, get func(testing.TB, string) Cluster, names []string) *operator {
	t.Helper()
	t.Parallel()
	var clusters []Cluster
	var contexts []sandbox.Context
	for _, name := range names {
		cluster := get(t, name)
		clusters = append(clusters, cluster)
		contexts = append(contexts, cluster.Context())
	}
	o := &operator{Space: NewSpace(clusters...), t: t, home: t.TempDir(), clusters: clusters}
	if len(clusters) > 0 {
		o.first = clusters[0]
		o.setContexts(contexts...)
	}
	return o
}

// inSubtest returns the same operator, whose failed commands end the subtest t.
func (o *operator) inSubtest(t *testing.T) *operator {
	same := *o
	same.t = t
	return &same
}

// setContexts writes the operator's kubeconfig.
func (o *operator) setContexts(contexts ...sandbox.Context) {
	o.save(".kube/config", string(Sandbox(o.t).Kubeconfig(contexts...)))
}

// save writes a file under the home folder, with the operator's namespace in its manifests.
func (o *operator) save(name string, parts ...string) *operator {
	o.t.Helper()
	Write(o.t, filepath.Join(o.home, name), o.In(strings.Join(parts, "")))
	return o
}

// withAgeKey gives the operator sops, helm and a new key.
func (o *operator) withAgeKey() AgeKey {
	key := NewAgeKey(o.t)
	o.env = []string{"PATH=" + key.Path(), "SOPS_AGE_KEY=" + key.Identity}
	return key
}

// saveAsItIs does not put the operator's namespace into a file, which would break the MAC of an encrypted one.
func (o *operator) saveAsItIs(name, text string) { Write(o.t, filepath.Join(o.home, name), text) }

// bundleEntry is an entry of fleetdeck.yaml that keeps all of its objects and state in the operator's namespace.
func (o *operator) bundleEntry(name, more string) string {
	return fmt.Sprintf("- {name: %s, path: %[1]s, namespace: %[2]s, stateNamespace: %[2]s, %[3]s}\n", name, o.Space, more)
}

// namedBundleArgs adds the flags for a bundle that is named as its folder, and goes to all clusters.
func (o *operator) namedBundleArgs(name string, args ...string) []string {
	return append(args, "-f", name, "--name", name, "--state-namespace", string(o.Space), "--all")
}

// command runs fleetdeck in the home folder. Of the test's own environment it gets only PATH.
func (o *operator) command(args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Dir = o.home
	cmd.Env = append([]string{
		"HOME=" + o.home,
		"PATH=" + os.Getenv("PATH"),
		"LANG=C.UTF-8",
		"GORACE=halt_on_error=1 atexit_sleep_ms=0",
	}, o.env...)
	return cmd
}

// run runs a command to its end, and requires an exit status.
func (o *operator) run(status int, args ...string) result {
	o.t.Helper()
	var stdout, stderr strings.Builder
	cmd := o.command(args...)
	cmd.Stdin = strings.NewReader(o.stdin)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()
	if cmd.ProcessState.ExitCode() != status {
		o.t.Fatalf("fleetdeck %v: %v, want status %d\n%s%s", args, err, status, &stdout, &stderr)
	}
	return result{t: o.t, stdout: stdout.String(), stderr: stderr.String()}
}

// dashboard opens one in a terminal, and waits for its first screen.
func (o *operator) dashboard(args ...string) dashboard {
	o.t.Helper()
	const (
		columns = 120
		lines   = 32
	)
	terminal, err := tty.Start(o.command(args...), columns, lines)
	Check(o.t, err)
	o.t.Cleanup(terminal.Close)
	return dashboard{Terminal: terminal, t: o.t}.WaitFor("1 Clusters")
}

// result is what a command has printed.
type result struct {
	t              *testing.T
	stdout, stderr string
}

// prints requires each part to be on standard output.
func (r result) prints(parts ...string) result {
	r.t.Helper()
	Check(r.t, Contains(r.stdout, parts...))
	return r
}

// complains requires each part to be on standard error.
func (r result) complains(parts ...string) {
	r.t.Helper()
	Check(r.t, Contains(r.stderr, parts...))
}

// compact is the JSON that was printed, on one line.
func (r result) compact() result {
	r.t.Helper()
	line, err := json.Marshal(json.RawMessage(r.stdout))
	Check(r.t, err)
	r.stdout = string(line)
	return r
}

// words has single spaces between the cells of a table.
func (r result) words() result {
	r.stdout = regexp.MustCompile(` +`).ReplaceAllString(r.stdout, " ")
	return r
}
