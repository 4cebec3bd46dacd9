// Package screen is what all views share: their shape, the snapshots that they draw, and a few widgets.
package screen

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
)

// Screen owns its state and answers to actions, not to keys.
type Screen interface {
	Scope() keymap.Scope
	// Draw returns at most height lines, none wider than width.
	Draw(s *State, width, height int) []string
	Perform(s *State, action keymap.Action) Effect
	// Filter is the text that narrows the rows, or is searched for. The root edits it.
	Filter() *string
}

// Visitor is a screen that does work in the background between being opened and being closed.
type Visitor interface {
	Enter(*State) tea.Cmd
	Leave()
}

// Offerer is a screen on which some actions make sense only at times. The footer leaves out the others.
type Offerer interface {
	Offers(*State, keymap.Action) bool
}

// Clicker is a screen with rows. A click is told as its column, and its distance in lines from the cursor.
type Clicker interface{ Click(x, lines int) }

// Copier is a screen with something to copy.
type Copier interface{ Copy() string }

// Filtered gives a Screen its Filter.
type Filtered struct{ Text string }

// Filter implements Screen.
func (f *Filtered) Filter() *string { return &f.Text }

// State is the newest of what the engine has published.
type State struct {
	// Context ends with the dashboard.
	Context context.Context
	Fleet   *fleet.Snapshot
	// Chosen are the members that are selected in the Clusters view. The map is replaced, never changed.
	Chosen map[string]bool
	// Away is true while another program has the terminal.
	Away atomic.Bool
	// Plan has no bundles when there are no manifests.
	Plan *reconcile.Plan
	// Run is the latest run, if there was one.
	Run      *reconcile.Run
	Progress *reconcile.Progress
	Now      time.Time
	Theme    *Theme
	Keys     keymap.Map
	ReadOnly bool
	// Version grows whenever a snapshot does, so that a view knows when to rebuild its rows.
	Version uint64
}

// Members returns those that the views are narrowed to.
func (s *State) Members() []*fleet.Member {
	if len(s.Chosen) == 0 {
		return s.Fleet.Members
	}
	return slices.DeleteFunc(slices.Clone(s.Fleet.Members), func(m *fleet.Member) bool { return !s.Chosen[m.Name] })
}

// Running reports whether a run is under way.
func (s *State) Running() bool { return s.Progress != nil && !s.Progress.Finished }

// Effect is what a screen asks of the root. The zero value asks nothing.
type Effect struct {
	// Close takes the top screen away, before Open puts another on.
	Close bool
	Open  Screen
	Say   string
	Ask   *Question
	Cmd   tea.Cmd
}

// Question asks for a line of text.
type Question struct {
	Prompt string
	Text   string
	// Typed refuses pasted text.
	Typed bool
	// Changed, if set, follows each edit. Answered, if set, gets the text on enter.
	Changed func(text string)
	// Dropped, if set, is told that there will be no answer.
	Dropped  func()
	Answered func(s *State, text string) Effect
}

// Event is how the result of work in the background gets back to the root's goroutine.
type Event func(*State) Effect

// Later does slow work in the background, and hands its result to then unless ctx has ended. An error is said.
func Later[T any](ctx context.Context, work func() (T, error), then func(*State, T) Effect) tea.Cmd {
	return func() tea.Msg {
		result, err := work()
		return Event(func(s *State) Effect {
			switch {
			case ctx.Err() != nil:
				return Effect{}
			case err != nil:
				return Effect{Say: err.Error()}
			}
			return then(s, result)
		})
	}
}

// framePause keeps each source of snapshots to ten a second.
const framePause = 100 * time.Millisecond

// Pull takes one snapshot after another from next, until ctx ends or take returns 0 for the revision.
func Pull[T any](ctx context.Context, next func(context.Context, uint64) (T, error), take func(*State, T) (revision uint64)) tea.Cmd {
	var pull func(uint64) tea.Cmd
	pull = func(revision uint64) tea.Cmd {
		return func() tea.Msg {
			if revision > 0 {
				async.Sleep(ctx, framePause)
			}
			snapshot, err := next(ctx, revision)
			if err != nil {
				return nil
			}
			return Event(func(s *State) Effect {
				if ctx.Err() != nil {
					return Effect{}
				}
				s.Version++
				if revision := take(s, snapshot); revision > 0 {
					return Effect{Cmd: pull(revision)}
				}
				return Effect{}
			})
		}
	}
	return pull(0)
}

// Memo tells a view whether what it built its rows from has changed.
type Memo[T comparable] struct {
	last T
	set  bool
}

// Changed also remembers now.
func (m *Memo[T]) Changed(now T) bool {
	changed := !m.set || m.last != now
	m.last, m.set = now, true
	return changed
}

// Is reports whether now is what was remembered.
func (m *Memo[T]) Is(now T) bool { return m.set && m.last == now }

// Inputs are what most views build their rows from.
type Inputs struct {
	Version uint64
	Filter  string
}
