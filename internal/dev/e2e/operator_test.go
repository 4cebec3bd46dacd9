// Package e2e_test uses the real binary as an operator would, against real API servers.
package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/dev/tty"
)

var binary, checkout string

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "fleetdeck-e2e-")
	if err == nil {
		binary = filepath.Join(folder, "fleetdeck")
		checkout, err = sandbox.Checkout()
	}
	if err == nil {
		build := exec.Command("go", "build", "-race", "-o", binary, ".")
		build.Dir, build.Stderr = checkout, os.Stderr
		err = build.Run()
	}
	status := 1
	if err == nil {
		status = Main(m)
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	_ = os.RemoveAll(folder)
	os.Exit(status)
}

// operator has a home folder, a kubeconfig, and a namespace on each cluster.
type operator struct {
	Space
	t     *testing.T
	home  string
	eu    Cluster // the first cluster
	env   []string
	stdin string
}

func newOperator(t *testing.T, names ...string) *operator {
	t.Helper()
	t.Parallel()
	o := &operator{t: t, home: t.TempDir()}
	var clusters []Cluster
	var contexts []sandbox.Context
	for _, name := range names {
		clusters, contexts = append(clusters, Get(t, name)), append(contexts, Get(t, name).Context())
	}
	if o.Space = NewSpace(clusters...); len(clusters) > 0 {
		o.eu = clusters[0]
		o.knows(contexts...)
	}
	return o
}

func (o *operator) knows(contexts ...sandbox.Context) {
	o.save(".kube/config", string(Sandbox(o.t).Kubeconfig(contexts...)))
}

// save writes a file under the home folder, with the operator's namespace in its manifests.
func (o *operator) save(name string, parts ...string) *operator {
	o.t.Helper()
	Write(o.t, filepath.Join(o.home, name), o.In(strings.Join(parts, "")))
	return o
}

func (o *operator) command(args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Dir = o.home
	cmd.Env = append([]string{"HOME=" + o.home, "PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8", "GORACE=halt_on_error=1 atexit_sleep_ms=0"}, o.env...)
	return cmd
}

type result struct {
	t              *testing.T
	stdout, stderr string
}

// run requires an exit status.
func (o *operator) run(status int, args ...string) result {
	o.t.Helper()
	var stdout, stderr strings.Builder
	cmd := o.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(o.stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		o.t.Fatalf("fleetdeck %v: %v, want status %d\n%s%s", args, err, status, &stdout, &stderr)
	}
	return result{o.t, stdout.String(), stderr.String()}
}

func (r result) prints(parts ...string) result {
	r.t.Helper()
	Check(r.t, Contains(r.stdout, parts...))
	return r
}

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

type deck struct {
	*tty.Terminal
	t *testing.T
}

func (o *operator) dashboard(args ...string) deck {
	o.t.Helper()
	terminal, err := tty.Start(o.command(args...), 120, 32)
	Check(o.t, err)
	o.t.Cleanup(terminal.Close)
	return deck{terminal, o.t}.WaitFor("1 Clusters")
}

func (d deck) Press(keys ...string) deck {
	d.t.Helper()
	Check(d.t, d.Terminal.Press(keys...))
	return d
}

func (d deck) WaitFor(parts ...string) deck {
	d.t.Helper()
	ctx, cancel := context.WithTimeout(d.t.Context(), time.Minute)
	defer cancel()
	Check(d.t, d.Terminal.WaitFor(ctx, parts...))
	return d
}

// Confirm answers a summary. On a busy machine a key can reach the program together
// with the one before; it then asks for the key again, and gets it.
func (d deck) Confirm() deck {
	d.t.Helper()
	d.WaitFor("y write these changes")
	return d.Deliberately("y")
}

func (d deck) Deliberately(key string) deck {
	d.t.Helper()
	before := d.Screen()
	d.Press(key)
	Eventually(d.t, func() error {
		screen := d.Screen()
		if strings.Contains(screen, "Press it by itself") {
			d.Press(key)
			return fmt.Errorf("the key was refused on\n%s", screen)
		}
		if screen == before {
			return fmt.Errorf("nothing has changed on\n%s", screen)
		}
		return nil
	})
	return d
}

func (d deck) Quit() {
	d.t.Helper()
	d.Press("q").endsInOrder()
}

func (d deck) endsInOrder() {
	d.t.Helper()
	if status := d.Wait(); status != 0 || !d.Restored() {
		raw := d.Raw()
		d.t.Fatalf("the dashboard ended with status %d, and the terminal restored: %t. Its last output:\n%q", status, d.Restored(), raw[max(0, len(raw)-4000):])
	}
}
