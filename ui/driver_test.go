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

// driver plays Bubble Tea's loop for a dashboard on real servers, and checks every frame.
type driver struct {
	*model
	t        *testing.T
	messages chan tea.Msg
	spec     reconcile.Spec
}

func drive(t *testing.T, options fleet.Options, space Space) *driver {
	options.Live = true
	members, err := fleet.Open(t.Context(), options)
	Check(t, err)
	t.Cleanup(members.Close)
	d := &driver{t: t, messages: make(chan tea.Msg), spec: reconcile.Spec{Leavers: true, Bundles: []reconcile.Bundle{
		{Name: string(space), Namespace: string(space), StateNamespace: string(space), Manifests: manifest.Source{Paths: []string{t.TempDir()}}},
	}}}
	engine := reconcile.New(members, reconcile.Options{Journal: history.Journal(t.TempDir())})
	live := engine.Watch(t.Context(), d.spec)
	t.Cleanup(live.Close)
	d.model = newModel(t.Context(), Options{Fleet: members, Engine: engine, Plan: live}, colours(), io.Discard)
	d.start(d.Init())
	return d
}

func (d *driver) save(manifests ...string) {
	Write(d.t, filepath.Join(d.spec.Bundles[0].Manifests.Paths[0], "all.yaml"), strings.Join(manifests, ""))
}

func (d *driver) start(cmd tea.Cmd) {
	if cmd == nil {
		return
	}
	go func() {
		select {
		case d.messages <- cmd():
		case <-d.t.Context().Done():
		}
	}()
}

func (d *driver) send(msg tea.Msg) {
	if batch, ok := msg.(tea.BatchMsg); ok {
		for _, cmd := range batch {
			d.start(cmd)
		}
		return
	}
	_, cmd := d.Update(msg)
	d.start(cmd)
	Check(d.t, fits(d.View(), d.width, d.height))
}

// work handles what arrives from the background for a while.
func (d *driver) work(duration time.Duration) {
	for over := time.After(duration); ; {
		select {
		case msg := <-d.messages:
			d.send(msg)
		case <-over:
			return
		}
	}
}

func (d *driver) await(parts ...string) {
	d.t.Helper()
	Eventually(d.t, func() error {
		d.work(10 * time.Millisecond)
		return Contains(ansi.Strip(d.View()), parts...)
	})
}

func fits(frame string, width, height int) error {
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
