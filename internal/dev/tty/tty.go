// Package tty runs a program in a pseudo-terminal and reads its screen, for tests and tools.
package tty

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"

	"fleetdeck/internal/base/async"
)

const (
	maxRawBytes = 1 << 20
	// keyInterval is the pause before each key, which is that of a quick typist.
	keyInterval  = 60 * time.Millisecond
	pollInterval = 10 * time.Millisecond
)

// keyCodes has what a terminal sends for the keys that Press knows by name.
var keyCodes = map[string]string{"enter": "\r", "esc": "\x1b", "tab": "\t", "space": " ", "ctrl+c": "\x03", "ctrl+z": "\x1a"}

// Terminal is an emulated terminal with a program running in it.
// Like the least capable real terminals, it answers none of the program's queries.
type Terminal struct {
	Cmd *exec.Cmd

	file   *os.File
	exited chan struct{}

	// mu guards the emulator and the raw output.
	mu       sync.Mutex
	emulator *vt.Emulator
	raw      bytes.Buffer
	// awaited is the text that Time waits for, and seen receives when the output that holds it was read.
	awaited string
	seen    chan time.Time
}

// Start runs cmd in a terminal of that size.
func Start(cmd *exec.Cmd, width, height int) (*Terminal, error) {
	// The last value of a variable counts, so cmd can set COLORTERM but not the other two.
	cmd.Env = slices.Concat([]string{"COLORTERM="}, cmd.Environ(), []string{"TERM=xterm-256color", "CI="})
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)})
	if err != nil {
		return nil, err
	}
	t := &Terminal{Cmd: cmd, file: file, exited: make(chan struct{}), emulator: vt.NewEmulator(width, height)}
	go func() { _, _ = io.Copy(io.Discard, t.emulator) }() // drops the answers to queries
	go func() {
		defer close(t.exited)
		_, _ = io.Copy(outputWriter{terminal: t}, file) // it ends in an error when the program does
		_ = cmd.Wait()                                  // Terminal.Wait reports the status
	}()
	return t, nil
}

// outputWriter passes the output of the program to its terminal.
type outputWriter struct{ terminal *Terminal }

func (w outputWriter) Write(output []byte) (int, error) {
	read := time.Now()
	t := w.terminal
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.seen != nil && bytes.Contains(output, []byte(t.awaited)) {
		t.seen <- read
		t.seen = nil
	}
	if t.raw.Len() < maxRawBytes {
		t.raw.Write(output)
	}
	return t.emulator.Write(output)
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

// Press sends each key by itself, after a pause. A key is a name in keyCodes, or else the text to send.
func (t *Terminal) Press(keys ...string) error {
	for _, key := range keys {
		if code, ok := keyCodes[key]; ok {
			key = code
		}
		time.Sleep(keyInterval)
		if _, err := t.file.WriteString(key); err != nil {
			return err
		}
	}
	return nil
}

// Time sends a key after a pause, and returns how long it takes until the program writes a text.
func (t *Terminal) Time(ctx context.Context, key, text string) (time.Duration, error) {
	time.Sleep(keyInterval + rand.N(keyInterval)) // not in step with the program's frames
	seen := make(chan time.Time, 1)
	t.mu.Lock()
	t.awaited = text
	t.seen = seen
	t.mu.Unlock()
	sent := time.Now()
	if _, err := t.file.WriteString(key); err != nil {
		return 0, err
	}
	select {
	case read := <-seen:
		return read.Sub(sent), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("%q did not appear on\n%s", text, t.Screen())
	}
}

// WaitFor blocks until the screen shows every part. If ctx ends first, the error holds the screen.
func (t *Terminal) WaitFor(ctx context.Context, parts ...string) error {
	for {
		screen := t.Screen()
		var missing string
		for _, part := range parts {
			if !strings.Contains(screen, part) {
				missing = part
			}
		}
		if missing == "" {
			return nil
		}
		if !async.Sleep(ctx, pollInterval) {
			return fmt.Errorf("%q did not appear on\n%s", missing, screen)
		}
	}
}

// Wait blocks until the program has ended, and returns its exit status.
func (t *Terminal) Wait() int {
	<-t.exited
	return t.Cmd.ProcessState.ExitCode()
}

// Close kills the program if it still runs, and frees the terminal.
func (t *Terminal) Close() {
	_ = t.Cmd.Process.Kill()
	<-t.exited
	_ = t.file.Close()
	if pipe, ok := t.emulator.InputPipe().(io.Closer); ok {
		_ = pipe.Close()
	}
}
