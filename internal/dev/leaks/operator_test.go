// Package leaks_test puts a marker in each sensitive place of an input,
// and looks for it in all that the commands print and store.
package leaks_test

import (
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fleetdeck/internal/app/cli"
	. "fleetdeck/internal/dev/testbed"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

// files are texts by path.
type files map[string]string

// operator runs commands in this process, so that the fuzzer sees their coverage. No test here can be parallel.
type operator struct {
	t     testing.TB
	space Space
	// inputs is the working folder. stored takes all that the commands write: the journal, and saved plans.
	inputs, stored string
	kubeconfig     string
}

func newOperator(t testing.TB, cluster Cluster, space Space) *operator {
	t.Helper()
	o := &operator{t: t, space: space, inputs: t.TempDir(), stored: t.TempDir(), kubeconfig: Kubeconfig(t, cluster.Context())}
	t.Setenv("XDG_STATE_HOME", o.stored)
	for _, name := range []string{"XDG_CONFIG_HOME", "HELM_CACHE_HOME", "HELM_CONFIG_HOME"} {
		t.Setenv(name, o.inputs)
	}
	return o
}

func (o *operator) save(texts files) {
	o.t.Helper()
	for name, text := range texts {
		Write(o.t, filepath.Join(o.inputs, name), text)
	}
}

// run returns all that a command prints, and ends the test if a marker is in that or in a stored file.
func (o *operator) run(args ...string) string {
	o.t.Helper()
	printed, _ := o.runWithStatus(args...)
	return printed
}

func (o *operator) runWithStatus(args ...string) (printed string, status int) {
	o.t.Helper()
	output, err := os.Create(filepath.Join(o.stored, "output"))
	Check(o.t, err)
	restore := o.takeOverProcess(output)
	status = cli.Main(append([]string{"fleetdeck", "--kubeconfig", o.kubeconfig}, args...))
	restore()
	Check(o.t, output.Close())

	Check(o.t, filepath.WalkDir(o.stored, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return lacksMarkers(entry.Name()+" of "+strings.Join(args, " "), o.read(path))
	}))
	return o.read(output.Name()), status
}

// takeOverProcess gives the process the operator's working folder and PATH, and sends all that it prints to a file.
// The PATH has only helm: without git, kustomize cannot take a damaged line for a remote base. It must not
// outlast the command, since the fuzzer's workers inherit the environment and need the whole PATH to start servers.
func (o *operator) takeOverProcess(output *os.File) (restore func()) {
	folder, err := os.Getwd()
	Check(o.t, err)
	Check(o.t, os.Chdir(o.inputs))
	path := os.Getenv("PATH")
	Check(o.t, os.Setenv("PATH", filepath.SplitList(HelmPath(o.t))[0]))
	stdout := os.Stdout
	stderr := os.Stderr
	os.Stdout = output
	os.Stderr = output
	return func() {
		os.Stdout = stdout
		os.Stderr = stderr
		log.SetOutput(stderr)
		Check(o.t, os.Setenv("PATH", path))
		Check(o.t, os.Chdir(folder))
	}
}

func (o *operator) read(path string) string {
	o.t.Helper()
	text, err := os.ReadFile(path)
	Check(o.t, err)
	return string(text)
}

// planAndApply goes from a plan in each format, through a saved one, to the history. It returns all that was printed.
func (o *operator) planAndApply() string {
	o.t.Helper()
	saved := filepath.Join(o.stored, "plan.json")
	printed := o.run("plan", "--out", saved)
	printed += o.run("plan", "-o", "markdown")
	printed += o.run("plan", "-o", "json")
	printed += o.run("apply", "--all", "--yes")
	return printed + o.run("history", "-o", "json")
}
