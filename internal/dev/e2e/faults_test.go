package e2e_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
)

// faultKind is a way to interrupt a command.
type faultKind string

const (
	terminated faultKind = "SIGTERM"
	suspended  faultKind = "SIGSTOP"
	killed     faultKind = "SIGKILL"
	outage     faultKind = "outage"
)

var faultKinds = []faultKind{terminated, suspended, killed, outage}

// fault interrupts a command at one of its writes.
type fault struct {
	kind  faultKind
	write int  // which one, counted from 1
	after bool // once the server has carried it out, and not just before
	// length is how long an outage lasts.
	length time.Duration
}

// tripwire is an interceptor that holds the write of a fault, or its answer, until the fault has struck.
type tripwire struct {
	fault
	writes          atomic.Int32
	reached, struck chan struct{}

	// passing is held for reading while a write is at the server.
	passing sync.RWMutex
	closed  bool
}

func (w *tripwire) intercept(answer http.ResponseWriter, request *http.Request, server http.Handler) {
	if !IsWrite(request) {
		server.ServeHTTP(answer, request)
		return
	}
	body, err := io.ReadAll(request.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	// A write that has come this far lands, whatever becomes of its sender.
	request = request.WithContext(context.WithoutCancel(request.Context()))
	request.Body = io.NopCloser(bytes.NewReader(body))
	isHeld := int(w.writes.Add(1)) == w.write
	if isHeld && !w.after {
		w.awaitFault()
		if w.kind == killed || w.kind == outage {
			panic(http.ErrAbortHandler)
		}
	}
	recorded := w.pass(request, server)
	if isHeld && w.after {
		w.awaitFault()
	}
	maps.Copy(answer.Header(), recorded.Header())
	answer.WriteHeader(recorded.Code)
	_, _ = recorded.Body.WriteTo(answer)
}

func (w *tripwire) awaitFault() {
	close(w.reached)
	<-w.struck
}

func (w *tripwire) pass(request *http.Request, server http.Handler) *httptest.ResponseRecorder {
	w.passing.RLock()
	defer w.passing.RUnlock()
	if w.closed {
		panic(http.ErrAbortHandler)
	}
	recorded := httptest.NewRecorder()
	server.ServeHTTP(recorded, request)
	return recorded
}

// close waits for the writes that are at the server, and lets no more through.
func (w *tripwire) close() {
	w.passing.Lock()
	defer w.passing.Unlock()
	w.closed = true
}

// faultyRun is how a command with a fault has ended.
type faultyRun struct {
	// struck is false if the command ended before the write of the fault.
	struck bool
	status int
	output string
}

// run runs a command on the operator's first cluster to its end. meanwhile is called while the command is suspended.
func (f fault) run(o *operator, meanwhile func(), args ...string) faultyRun {
	o.t.Helper()
	wire := &tripwire{fault: f, reached: make(chan struct{}), struck: make(chan struct{})}
	defer wire.close()
	member := o.first.Through(wire.intercept)
	port := NewPort(o.t, member.Address)
	member.Address = port.Address
	var printed strings.Builder
	cmd := o.command(append(args, "--kubeconfig", Kubeconfig(o.t, member))...)
	cmd.Stdout = &printed
	cmd.Stderr = &printed
	Check(o.t, cmd.Start())
	defer func() { _ = cmd.Process.Kill() }() // the test may end while it is suspended
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the status tells
		close(ended)
	}()
	var result faultyRun
	select {
	case <-ended:
	case <-wire.reached:
		result.struck = true
		f.strike(o, cmd, port)
		close(wire.struck)
		f.relent(o, cmd, port, meanwhile)
		<-ended
	}
	result.status = cmd.ProcessState.ExitCode()
	result.output = printed.String()
	return result
}

func (f fault) strike(o *operator, cmd *exec.Cmd, port *Port) {
	if f.kind == outage {
		port.Shut()
		return
	}
	signals := map[faultKind]syscall.Signal{terminated: syscall.SIGTERM, suspended: syscall.SIGSTOP, killed: syscall.SIGKILL}
	Check(o.t, cmd.Process.Signal(signals[f.kind]))
}

// relent ends a fault that the command outlives.
func (f fault) relent(o *operator, cmd *exec.Cmd, port *Port, meanwhile func()) {
	switch f.kind {
	case outage:
		time.Sleep(f.length)
		port.Open()
	case suspended:
		meanwhile()
		Check(o.t, cmd.Process.Signal(syscall.SIGCONT))
	}
}

func (f fault) String() string {
	moment := map[bool]string{false: "before", true: "after"}[f.after]
	return fmt.Sprintf("%s %s write %d", f.kind, moment, f.write)
}

// expireLease spares the test the wait for the lease of a process that has died.
func expireLease(o *operator) {
	o.t.Helper()
	path := "/apis/coordination.k8s.io/v1/namespaces/" + string(o.Space) + "/leases/fleetdeck-shop"
	_, err := o.first.Client.Do(o.t.Context(), kube.Request{Method: http.MethodDelete, Path: path})
	if !apierrors.IsNotFound(err) {
		Check(o.t, err)
	}
}
