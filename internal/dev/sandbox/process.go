package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"fleetdeck/internal/base/async"
)

const (
	startTimeout      = 3 * time.Minute
	readinessInterval = 100 * time.Millisecond
	// logTailSize is how many bytes of a program's log an error quotes.
	logTailSize = 1500
)

// command says how to run a program of the sandbox.
type command struct {
	binary  string
	args    []string
	env     []string // beyond the inherited variables
	logPath string   // all output is appended here
}

// process is a program that runs until it is killed.
type process struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

func startProcess(c command) (*process, error) {
	log, err := os.OpenFile(c.logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	p := &process{cmd: exec.Command(c.binary, c.args...), logPath: c.logPath, exited: make(chan struct{})}
	p.cmd.Env = append(os.Environ(), c.env...)
	p.cmd.Stdout = log
	p.cmd.Stderr = log
	dieWithParent(p.cmd)
	started := make(chan error)
	go func() {
		// Linux signals the child when the thread that started it ends, so that thread must stay.
		runtime.LockOSThread()
		defer close(p.exited)
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // it ends by being killed
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// waitUntil polls until the program is ready. If it exits first, or takes too long, the error quotes the end of its log.
func (p *process) waitUntil(ctx context.Context, ready func(context.Context) bool) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for !p.hasExited() {
		if ready(ctx) {
			return nil
		}
		if !async.Sleep(ctx, readinessInterval) {
			break
		}
	}
	log, _ := os.ReadFile(p.logPath) // only to explain
	tail := log[max(0, len(log)-logTailSize):]
	return fmt.Errorf("%s did not become ready; its log ends:\n%s", filepath.Base(p.cmd.Path), tail)
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// kill ends the program and waits for that. It does nothing to a nil process.
func (p *process) kill() {
	if p != nil {
		_ = p.cmd.Process.Kill() // it may have ended already
		<-p.exited
	}
}
