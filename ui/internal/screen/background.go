package screen

import (
	"context"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/internal/base/async"
)

// Event is a message that carries the result of background work. The root calls it on its own goroutine.
type Event func(*State) Effect

// Load returns a command that calls read in the background, and then show on the root's goroutine.
// If ctx has ended by then, the result is dropped.
func Load[T any](ctx context.Context, read func() (T, error), show func(*State, T, error) Effect) tea.Cmd {
	return func() tea.Msg {
		result, err := read()
		return Event(func(s *State) Effect {
			if ctx.Err() != nil {
				return Effect{}
			}
			return show(s, result, err)
		})
	}
}

// pullInterval limits each source to ten snapshots a second.
const pullInterval = 100 * time.Millisecond

// StopPulling is what the store function of Pull returns, in place of a revision, after the last snapshot.
const StopPulling uint64 = 0

// Pull returns a command that follows a source of snapshots until ctx ends, or store returns StopPulling.
// It waits in next for a snapshot that is newer than the last. Then it calls store on the root's goroutine,
// which keeps the snapshot and returns its revision.
func Pull[T any](ctx context.Context, next func(context.Context, uint64) (T, error), store func(*State, T) uint64) tea.Cmd {
	return (&puller[T]{ctx: ctx, next: next, store: store}).after(0)
}

// puller holds the arguments of Pull.
type puller[T any] struct {
	ctx   context.Context
	next  func(ctx context.Context, after uint64) (T, error)
	store func(*State, T) (revision uint64)
}

// after returns a command that waits for one snapshot that is newer than revision.
func (p *puller[T]) after(revision uint64) tea.Cmd {
	return func() tea.Msg {
		if revision > 0 {
			async.Sleep(p.ctx, pullInterval)
		}
		snapshot, err := p.next(p.ctx, revision)
		if err != nil {
			return nil
		}
		return Event(func(s *State) Effect { return p.receive(s, snapshot) })
	}
}

func (p *puller[T]) receive(s *State, snapshot T) Effect {
	if p.ctx.Err() != nil {
		return Effect{}
	}
	s.Version++
	revision := p.store(s, snapshot)
	if revision == StopPulling {
		return Effect{}
	}
	return Effect{Cmd: p.after(revision)}
}

// Loading owns the context of a screen's background work. A Loader embeds it, and adds StartLoading.
type Loading struct{ cancel context.CancelFunc }

// NewContext cancels the previous load, and returns the context for the next one.
func (l *Loading) NewContext(s *State) context.Context {
	l.StopLoading()
	ctx, cancel := context.WithCancel(s.Context)
	l.cancel = cancel
	return ctx
}

// StopLoading implements Loader.
func (l *Loading) StopLoading() {
	if l.cancel != nil {
		l.cancel()
	}
}
