// Package ui is the terminal dashboard. It shows the snapshots that the fleet and the engine publish, and passes
// the operator's approvals to the engine. The rules about what may be written belong to the engine.
package ui

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	_ "fleetdeck/ui/internal/noquery" // keeps Bubble Tea from querying the terminal at start-up
	"fleetdeck/ui/internal/screen"
)

// framesPerSecond is twice Bubble Tea's default, at which a key would wait for up to 17 ms before its frame is written.
const framesPerSecond = 120

// Options are what the dashboard shows. Fleet and Engine are required.
type Options struct {
	Fleet  *fleet.Fleet
	Engine *reconcile.Engine
	// Plan is the live plan of Engine. It is nil if there are no manifests.
	Plan *reconcile.Live
	// Saved is a saved plan, which is reviewed if Plan is nil.
	Saved *reconcile.SavedPlan
	// Spec has the waves and the bundles for a restart or a scale, if Plan is nil. Otherwise those of Plan hold.
	Spec reconcile.Spec
	// StateNamespaces are passed to Engine.History and Engine.Undo.
	StateNamespaces []string
	// Registry has the kinds of the Workloads view. The default has the built-in ones.
	Registry *discovery.Registry
	// Namespace limits the Workloads and Releases views to one namespace.
	Namespace string
	// Keys are the key bindings. The zero value has the default keys.
	Keys keymap.Map
	// Theme is one of Themes. The default uses the terminal's own colours.
	Theme string
	// ASCII draws with ASCII characters only.
	ASCII bool
	// NoMouse leaves the mouse to the terminal, for selecting text.
	NoMouse bool
}

// Themes returns the names of the colour themes.
func Themes() []string { return slices.Sorted(maps.Keys(screen.ThemeColours)) }

// Run shows the dashboard until the operator quits or ctx ends. If a run is under way then, Run aborts it,
// waits for it to stop and returns its progress. Otherwise the progress is nil.
func Run(ctx context.Context, options Options) (*reconcile.Progress, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := newModel(ctx, options, lipgloss.DefaultRenderer(), os.Stdout)
	defer m.focus.end()

	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	go async.Guard(func() { cancelOnInterrupt(ctx, cancel, interrupts, &m.state.TerminalReleased) })

	saver := &frameSaver{model: m}
	program := tea.NewProgram(saver, append(programOptions(options), tea.WithFilter(saver.filter))...)
	// Bubble Tea restores the terminal only after a panic in one of its own goroutines.
	unsetPanicHook := async.OnPanic(sync.OnceFunc(func() { _ = program.ReleaseTerminal() }))
	defer unsetPanicHook()

	_, err := program.Run()
	if ctx.Err() != nil && !errors.Is(err, tea.ErrProgramPanic) {
		err = nil
	}
	cancel() // aborts a run that is under way
	if m.state.Running() {
		return m.state.Run.Wait(), err
	}
	return nil, err
}

func programOptions(options Options) []tea.ProgramOption {
	// Signals reach the dashboard through its context, so that a run can stop in order. The model then quits by itself:
	// with tea.WithContext, Bubble Tea would close its input while that is still being read.
	settings := []tea.ProgramOption{tea.WithAltScreen(), tea.WithoutSignalHandler(), tea.WithFPS(framesPerSecond)}
	if !options.NoMouse {
		settings = append(settings, tea.WithMouseCellMotion())
	}
	return settings
}

// cancelOnInterrupt calls cancel when an interrupt arrives, and returns when ctx ends.
// It ignores an interrupt while another program has the terminal, since it is meant for that program.
func cancelOnInterrupt(ctx context.Context, cancel func(), interrupts <-chan os.Signal, terminalReleased *atomic.Bool) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-interrupts:
			if !terminalReleased.Load() {
				cancel()
			}
		}
	}
}
