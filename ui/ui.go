// Package ui is the dashboard. It shows what the engine publishes and hands it
// approvals; no rule about what may be written lives here.
package ui

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/signal"
	"slices"
	"sync"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	_ "fleetdeck/ui/internal/noquery" // see the package
	"fleetdeck/ui/internal/screen"
)

// Options are what the dashboard shows. Fleet and Engine are required.
type Options struct {
	Fleet  *fleet.Fleet
	Engine *reconcile.Engine
	// Plan is the live plan of Engine. Saved is reviewed in its place if it is nil.
	Plan  *reconcile.Live
	Saved *reconcile.SavedPlan
	// StateNamespaces are passed to Engine.History and Engine.Undo.
	StateNamespaces []string
	// Registry has the kinds of the Workloads view. The default has the built-in ones.
	Registry *discovery.Registry
	// Namespace narrows the Workloads view.
	Namespace string
	Keys      keymap.Map
	// Theme is one of Themes. The default uses the terminal's own colours.
	Theme string
	ASCII bool
	// NoMouse leaves the mouse to the terminal, for selecting text.
	NoMouse bool
}

// Themes names the sets of colours.
func Themes() []string { return slices.Sorted(maps.Keys(screen.Palettes)) }

// Run owns the terminal until the operator quits or ctx ends. A run that is
// under way then is aborted, and returned once it has stopped; otherwise the progress is nil.
func Run(ctx context.Context, options Options) (*reconcile.Progress, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	m := newModel(ctx, options, lipgloss.DefaultRenderer(), os.Stdout)
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-interrupts:
				if !m.state.Away.Load() { // else it was meant for the program that has the terminal
					stop()
				}
			}
		}
	}()
	// Signals reach the dashboard through ctx, so that a run can stop in order. The model then quits by itself:
	// with tea.WithContext, Bubble Tea would close its input while it is still being read.
	settings := []tea.ProgramOption{tea.WithAltScreen(), tea.WithoutSignalHandler()}
	if !options.NoMouse {
		settings = append(settings, tea.WithMouseCellMotion())
	}
	program := tea.NewProgram(m, settings...)
	// Bubble Tea sees to panics in its own goroutines only.
	defer async.OnPanic(sync.OnceFunc(func() { _ = program.ReleaseTerminal() }))()
	_, err := program.Run()
	if ctx.Err() != nil && !errors.Is(err, tea.ErrProgramPanic) {
		err = nil
	}
	if stop(); m.state.Running() {
		return m.state.Run.Wait(), err
	}
	return nil, err
}
