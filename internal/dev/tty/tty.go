// Package tty runs a program in a pseudo-terminal and reads its screen, for tests and tools.
package tty

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"

	"fleetdeck/internal/base/async"
)

// Terminal answers none of the program's queries, as the worst real ones do.
type Terminal struct {
	Cmd *exec.Cmd

	file   *os.File
	exited chan struct{}

	mu       sync.Mutex
	emulator *vt.Emulator
	raw      bytes.Buffer
}

// Start runs cmd in a terminal of that size.
func Start(cmd *exec.Cmd, width, height int) (*Terminal, error) {
	cmd.Env = append([]string{"COLORTERM="}, append(cmd.Environ(), "TERM=xterm-256color", "CI=")...)
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)})
	if err != nil {
		return nil, err
	}
	t := &Terminal{Cmd: cmd, file: file, exited: make(chan struct{}), emulator: vt.NewEmulator(width, height)}
	go func() { _, _ = io.Copy(io.Discard, t.emulator) }()
	go func() {
		defer close(t.exited)
		_, _ = io.Copy(writer{t}, file) // it ends in an error when the program does
		_ = cmd.Wait()                  // Wait reports the status
	}()
	return t, nil
}

type writer struct{ *Terminal }

func (w writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.raw.Len() < 1<<20 {
		w.raw.Write(p)
	}
	return w.emulator.Write(p)
}

// Screen returns the text that is shown.
func (t *Terminal) Screen() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.emulator.String()
}

// Painted returns the screen with its colours, as escape codes.
func (t *Terminal) Painted() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.emulator.Render()
}

// Raw returns the first megabyte that the program wrote.
func (t *Terminal) Raw() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.raw.String()
}

// Restored reports whether the program has left the alternate screen and shown the cursor.
func (t *Terminal) Restored() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !t.emulator.IsAltScreen() && !t.emulator.CursorHidden()
}

// Press sends each key by itself, at the pace of a quick typist.
func (t *Terminal) Press(keys ...string) error {
	names := map[string]string{"enter": "\r", "esc": "\x1b", "tab": "\t", "space": " ", "ctrl+c": "\x03", "ctrl+z": "\x1a"}
	for _, key := range keys {
		if code, ok := names[key]; ok {
			key = code
		}
		time.Sleep(60 * time.Millisecond)
		if _, err := t.file.WriteString(key); err != nil {
			return err
		}
	}
	return nil
}

// WaitFor blocks until the screen shows every part.
func (t *Terminal) WaitFor(ctx context.Context, parts ...string) error {
	for {
		screen, missing := t.Screen(), ""
		for _, part := range parts {
			if !strings.Contains(screen, part) {
				missing = part
			}
		}
		if missing == "" {
			return nil
		}
		if !async.Sleep(ctx, 10*time.Millisecond) {
			return fmt.Errorf("%q did not appear on\n%s", missing, screen)
		}
	}
}

// Wait returns the program's exit status.
func (t *Terminal) Wait() int {
	<-t.exited
	return t.Cmd.ProcessState.ExitCode()
}

// Close kills the program if it still runs.
func (t *Terminal) Close() {
	_ = t.Cmd.Process.Kill()
	<-t.exited
	_ = t.file.Close()
	if pipe, ok := t.emulator.InputPipe().(io.Closer); ok {
		_ = pipe.Close()
	}
}
