package ui

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"fleetdeck/fleet"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/history"
	"fleetdeck/reconcile/manifest"
)

// driver takes the place of Bubble Tea's event loop for a dashboard on real servers.
// It checks that every frame fits the terminal.
type driver struct {
	*model
	t *testing.T
	// messages receives the results of the commands that run in the background.
	messages chan tea.Msg
	spec     reconcile.Spec
}

// newDriver opens a dashboard on one bundle, which has no manifests yet.
func newDriver(t *testing.T, options fleet.Options, space Space) *driver {
	options.Live = true
	members, err := fleet.Open(t.Context(), options)
	Check(t, err)
	t.Cleanup(members.Close)
	spec := reconcile.Spec{Leavers: true, Bundles: []reconcile.Bundle{{
		Name:           string(space),
		Namespace:      string(space),
		StateNamespace: string(space),
		Manifests:      manifest.Source{Paths: []string{t.TempDir()}},
	}}}
	engine := reconcile.New(members, reconcile.Options{Journal: history.Journal(t.TempDir())})
	live := engine.Watch(t.Context(), spec)
	t.Cleanup(live.Close)
	d := &driver{
		model:    newModel(t.Context(), Options{Fleet: members, Engine: engine, Plan: live}, colourRenderer(), io.Discard),
		t:        t,
		messages: make(chan tea.Msg),
		spec:     spec,
	}
	d.start(d.Init())
	return d
}

// saveManifests replaces the manifests of the bundle.
func (d *driver) saveManifests(manifests ...string) {
	Write(d.t, filepath.Join(d.spec.Bundles[0].Manifests.Paths[0], "all.yaml"), strings.Join(manifests, ""))
}

// start runs a command in the background.
func (d *driver) start(cmd tea.Cmd) {
	if cmd == nil {
		return
	}
	go func() {
		msg := cmd()
		select {
		case d.messages <- msg:
		case <-d.t.Context().Done():
		}
	}()
}

// send passes a message to the model, and checks the frame that follows.
func (d *driver) send(msg tea.Msg) {
	if batch, ok := msg.(tea.BatchMsg); ok {
		for _, cmd := range batch {
			d.start(cmd)
		}
		return
	}
	_, cmd := d.Update(msg)
	d.start(cmd)
	Check(d.t, checkFrame(d.View(), d.frame.width, d.frame.height))
}

// runFor handles the messages that arrive from the background for a while.
func (d *driver) runFor(duration time.Duration) {
	timeout := time.After(duration)
	for {
		select {
		case msg := <-d.messages:
			d.send(msg)
		case <-timeout:
			return
		}
	}
}

// waitFor handles messages until the frame shows every part.
func (d *driver) waitFor(parts ...string) {
	d.t.Helper()
	Eventually(d.t, func() error {
		d.runFor(10 * time.Millisecond)
		return Contains(ansi.Strip(d.View()), parts...)
	})
}

// checkFrame returns an error if a frame is larger than the terminal, or holds control codes other than colours.
func checkFrame(frame string, width, height int) error {
	lines := strings.Split(frame, "\n")
	if len(lines) > max(height, 1) {
		return fmt.Errorf("%d lines on a terminal of %d:\n%s", len(lines), height, frame)
	}
	for _, line := range lines {
		if ansi.StringWidth(line) > width {
			return fmt.Errorf("a line is wider than %d:\n%s", width, line)
		}
	}
	return Lacks(frame, "\x1b]", "\a", "\r", "\t")
}
