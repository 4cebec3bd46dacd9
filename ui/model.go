package ui

import (
	"cmp"
	"context"
	"io"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/changes"
	"fleetdeck/ui/internal/clusters"
	"fleetdeck/ui/internal/kinds"
	"fleetdeck/ui/internal/runs"
	"fleetdeck/ui/internal/screen"
	"fleetdeck/ui/internal/workloads"
)

// view is a screen with a place in the top line.
type view interface {
	screen.Screen
	Title(*screen.State) string
}

type tab struct {
	view
	action keymap.Action
}

type model struct {
	ctx     context.Context
	options Options
	state   screen.State

	terminal io.Writer

	clusters *clusters.View
	tabs     []tab
	active   int
	// stack holds the screens that were opened from the active view.
	stack []screen.Screen

	prompt    *prompt
	said      string
	saidUntil time.Time
	typing    typing

	width, height int
	// cursorLine is where the last frame had its cursor, or 0.
	cursorLine int
}

func newModel(ctx context.Context, options Options, renderer *lipgloss.Renderer, terminal io.Writer) *model {
	m := &model{ctx: ctx, options: options, terminal: terminal, clusters: &clusters.View{}, width: 80, height: 24}
	m.state = screen.State{Context: ctx, Fleet: options.Fleet.Snapshot(), Now: time.Now(), Theme: screen.NewTheme(renderer, screen.Palettes[cmp.Or(options.Theme, "terminal")]), Keys: options.Keys}
	m.state.ReadOnly = options.Engine.ReadOnly()
	m.state.Plan = &reconcile.Plan{Settled: options.Plan == nil && options.Saved == nil}
	apply := m.applyReviewed
	if options.Plan != nil {
		apply = options.Plan.Apply
	}
	m.tabs = []tab{
		{m.clusters, keymap.GoClusters},
		{&kinds.View{}, keymap.GoKinds},
		{changes.New(m.starter(apply)), keymap.GoChanges},
		{workloads.New(options.Fleet, cmp.Or(options.Registry, discovery.NewRegistry()), options.Namespace), keymap.GoWorkloads},
		{runs.New(options.Engine, options.StateNamespaces, m.undo), keymap.GoHistory},
	}
	if options.Saved != nil {
		m.perform(keymap.GoChanges)
	}
	return m
}

type tick time.Time

func everySecond() tea.Cmd {
	return tea.Tick(time.Second, func(now time.Time) tea.Msg { return tick(now) })
}

func (m *model) quitWhenDone() tea.Msg {
	<-m.ctx.Done()
	return tea.Quit()
}

func (m *model) Init() tea.Cmd {
	commands := []tea.Cmd{m.quitWhenDone, everySecond(), screen.Pull(m.ctx, m.options.Fleet.Next, func(s *screen.State, snapshot *fleet.Snapshot) uint64 {
		s.Fleet = snapshot
		return snapshot.Revision
	})}
	if m.options.Plan != nil {
		commands = append(commands, screen.Pull(m.ctx, m.options.Plan.Next, func(s *screen.State, plan *reconcile.Plan) uint64 {
			s.Plan = plan
			return plan.Revision
		}))
	}
	if m.options.Saved != nil {
		commands = append(commands, m.resume())
	}
	return tea.Batch(commands...)
}

// Update routes, and does nothing else.
func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	m.typing.wake()
	switch msg := msg.(type) {
	case tea.KeyMsg:
		return m, m.press(msg)
	case tea.MouseMsg:
		return m, m.point(msg)
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case tea.ResumeMsg: // Bubble Tea restores all but the mouse
		if !m.options.NoMouse {
			return m, tea.EnableMouseCellMotion
		}
	case screen.Event:
		return m, m.apply(msg(&m.state))
	case tick:
		m.state.Now = time.Time(msg)
		return m, everySecond()
	}
	return m, nil
}

func (m *model) focus() screen.Screen {
	if len(m.stack) > 0 {
		return m.stack[len(m.stack)-1]
	}
	return m.tabs[m.active].view
}

func (m *model) apply(effect screen.Effect) tea.Cmd {
	if effect.Close {
		m.closeTop()
	}
	if effect.Open != nil {
		m.stack = append(m.stack, effect.Open)
		effect.Cmd = tea.Batch(effect.Cmd, m.enter(effect.Open))
	}
	if effect.Say != "" {
		m.said, m.saidUntil = effect.Say, m.state.Now.Add(8*time.Second)
	}
	if effect.Ask != nil {
		m.prompt = newPrompt(*effect.Ask)
	}
	return effect.Cmd
}

func (m *model) closeTop() {
	if len(m.stack) > 0 {
		leave(m.focus())
		m.stack = m.stack[:len(m.stack)-1]
	}
}

func (m *model) enter(s screen.Screen) tea.Cmd {
	if visitor, ok := s.(screen.Visitor); ok {
		return visitor.Enter(&m.state)
	}
	return nil
}

func leave(s screen.Screen) {
	if visitor, ok := s.(screen.Visitor); ok {
		visitor.Leave()
	}
}
