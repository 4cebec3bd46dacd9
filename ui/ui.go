// Package ui is the dashboard. It shows what the engine publishes and hands it
// approvals; no rule about what may be written lives here.
package ui

import (
	"context"
	"errors"
	"os"
	"os/signal"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	_ "fleetdeck/ui/internal/noquery" // see the package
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
}

// Run owns the terminal until the operator quits or ctx ends. A run that is
// under way then is aborted, and returned once it has stopped; otherwise the progress is nil.
func Run(ctx context.Context, options Options) (*reconcile.Progress, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	m := newModel(ctx, options, lipgloss.DefaultRenderer())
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
	// Signals reach the dashboard through ctx, so that a run can stop in order.
	program := tea.NewProgram(m, tea.WithContext(ctx), tea.WithAltScreen(), tea.WithMouseCellMotion(), tea.WithoutSignalHandler())
	_, err := program.Run()
	if ctx.Err() != nil && !errors.Is(err, tea.ErrProgramPanic) {
		err = nil
	}
	if stop(); m.state.Running() {
		return m.state.Run.Wait(), err
	}
	return nil, err
}
