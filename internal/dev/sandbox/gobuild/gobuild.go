// Package gobuild runs the go command, and shows how many packages it has compiled and how long the rest will take.
//
// Like meter, it imports only the standard library.
package gobuild

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"fleetdeck/internal/dev/sandbox/meter"
)

const (
	// maxLine is the longest line that the go command may print. A dry run names all files of a package in one.
	maxLine = 16 << 20
	// exitGracePeriod is how long an interrupted go command gets to remove its temporary files.
	exitGracePeriod = 5 * time.Second
)

// Build is one run of `go build` or `go install`.
type Build struct {
	// Name is what the user is told is being compiled.
	Name string
	// Args are those of the go command, beginning with "build" or "install".
	Args []string
	// Dir is the working folder, and Env has the variables beyond the inherited ones.
	Dir string
	Env []string
}

// Run builds, and reports to progress. It shows nothing if all packages are in Go's cache.
// If the build fails, the error quotes what the go command has said.
func (b Build) Run(ctx context.Context, progress io.Writer) error {
	pending, err := b.plan(ctx, progress)
	if err == nil {
		err = b.compile(ctx, progress, pending)
	}
	if err != nil {
		return fmt.Errorf("compiling %s: %w", b.Name, err)
	}
	return nil
}

// plan finds the packages that have to be compiled, by a dry run. That also downloads the modules that are missing.
func (b Build) plan(ctx context.Context, progress io.Writer) (*plan, error) {
	pending := newPlan()
	downloads := meter.Start(progress, "Downloading the Go modules of "+b.Name)
	modules := 0
	err := b.runGo(ctx, "-n", func(line string) bool {
		if !strings.HasPrefix(line, "go: downloading ") {
			return pending.readDryRun(line)
		}
		modules++
		downloads.Update(fmt.Sprint(modules, " so far"), 0)
		return true
	})
	downloads.End(err)
	return pending, err
}

func (b Build) compile(ctx context.Context, progress io.Writer, pending *plan) error {
	packages := meter.Start(progress, "Compiling "+b.Name)
	total := len(pending.costs)
	done := 0
	// With -v, the go command names each package as it begins to compile it.
	err := b.runGo(ctx, "-v", func(line string) bool {
		share := pending.shareDone()
		if !pending.take(line) {
			return false
		}
		packages.Update(fmt.Sprintf("%d of %d packages", done, total), share)
		done++
		if done == total {
			packages.Show("linking")
		}
		return true
	})
	packages.End(err)
	return err
}

// runGo runs the go command with a further flag, and gives each line of its output to understand.
// The lines that are not understood explain a failure.
func (b Build) runGo(ctx context.Context, flag string, understand func(line string) bool) error {
	cmd := exec.CommandContext(ctx, "go", slices.Insert(slices.Clone(b.Args), 1, flag)...)
	cmd.Dir = b.Dir
	cmd.Env = append(cmd.Environ(), b.Env...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = exitGracePeriod
	output, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	var messages strings.Builder
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		if !understand(lines.Text()) {
			messages.WriteString("\n" + lines.Text())
		}
	}
	_ = output.Close() // after a line that is too long, the command must not wait for a reader
	if err := errors.Join(cmd.Wait(), lines.Err()); err != nil {
		return fmt.Errorf("%w%s", err, &messages)
	}
	return nil
}
