package ui

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"

	"fleetdeck/discovery"
	"fleetdeck/internal/app/review"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/changes"
	"fleetdeck/ui/internal/clusters"
	"fleetdeck/ui/internal/deprecations"
	"fleetdeck/ui/internal/helmreleases"
	"fleetdeck/ui/internal/kinds"
	"fleetdeck/ui/internal/runs"
	"fleetdeck/ui/internal/screen"
	"fleetdeck/ui/internal/workloads"
)

// model is the root Bubble Tea model. It routes each message to the part that handles it, and applies the resulting effect.
type model struct {
	state       *screen.State
	backend     *backend
	navigation  *navigation
	status      *statusLine
	actions     *dispatcher
	frame       *frame
	focus       focus
	keyTimer    keyTimer
	cutSequence cutSequence
	usesMouse   bool
}

func newModel(ctx context.Context, options Options, renderer *lipgloss.Renderer, terminal io.Writer) *model {
	options.Registry = cmp.Or(options.Registry, discovery.NewRegistry())
	hasPlan := options.Plan != nil || options.Saved != nil
	state := &screen.State{
		Context:  ctx,
		Fleet:    options.Fleet.Snapshot(),
		Now:      time.Now(),
		Theme:    screen.NewTheme(renderer, screen.ThemeColours[cmp.Or(options.Theme, screen.DefaultTheme)]),
		Keys:     options.Keys,
		ReadOnly: options.Engine.ReadOnly(),
	}
	state.SetPlan(&review.Review{Plan: &reconcile.Plan{Settled: !hasPlan}})
	m := &model{state: state, focus: focus{fleet: options.Fleet}, usesMouse: !options.NoMouse}
	m.backend = &backend{ctx: ctx, options: options}
	clustersView := clusters.New(options.Fleet, options.Registry, options.Namespace)
	m.navigation = &navigation{state: state, tabs: newTabs(options, clustersView, m.backend)}
	m.status = &statusLine{state: state, hasPlan: hasPlan}
	m.frame = newFrame(state, m.navigation, m.status, options.ASCII)
	m.actions = &dispatcher{
		state:        state,
		backend:      m.backend,
		navigation:   m.navigation,
		status:       m.status,
		clusters:     clustersView,
		deprecations: deprecations.New(options.Fleet, options.Plan),
		terminal:     terminal,
	}
	if options.Saved != nil {
		m.actions.perform(keymap.GoChanges)
	}
	return m
}

// newTabs returns the views in the order of the tab bar.
func newTabs(options Options, clustersView *clusters.View, b *backend) []tab {
	return []tab{
		{action: keymap.GoClusters, view: clustersView},
		{action: keymap.GoKinds, view: &kinds.View{}},
		{action: keymap.GoChanges, view: changes.New(b.startRun)},
		{action: keymap.GoWorkloads, view: workloads.New(b.forPods(), options.Namespace)},
		{action: keymap.GoHistory, view: runs.New(options.Engine, options.StateNamespaces, b.openUndo)},
		{action: keymap.GoReleases, view: helmreleases.New(options.Fleet, options.Engine, options.Namespace)},
	}
}

// tick is the message that advances the clock of the State.
type tick time.Time

func nextTick() tea.Cmd {
	return tea.Tick(time.Second, func(now time.Time) tea.Msg { return tick(now) })
}

// Init implements tea.Model.
func (m *model) Init() tea.Cmd {
	commands := []tea.Cmd{m.quitWhenContextEnds, nextTick(), m.navigation.startLoading()}
	return tea.Batch(append(commands, m.backend.initialCommands()...)...)
}

func (m *model) quitWhenContextEnds() tea.Msg {
	<-m.backend.ctx.Done()
	return tea.Quit()
}

// Update implements tea.Model. It only routes messages.
func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	m.keyTimer.stopIdling()
	switch msg := msg.(type) {
	case tea.KeyMsg:
		return m, m.handleInput(msg)
	case tea.MouseMsg:
		m.cutSequence.end()
		return m, m.apply(m.handleMouse(msg))
	case tea.WindowSizeMsg:
		m.frame.resize(msg.Width, msg.Height)
	case tea.ResumeMsg: // Bubble Tea restores everything but the mouse
		if m.usesMouse {
			return m, tea.EnableMouseCellMotion
		}
	case screen.Event:
		return m, m.apply(msg(m.state))
	case tick:
		m.state.Now = time.Time(msg)
		m.focus.follow(m.state, m.navigation.top())
		return m, nextTick()
	case fmt.Stringer:
		m.keyTimer.reset() // a pause counts from the start of the sequence
		m.cutSequence.noteUnknown(msg)
	}
	return m, nil
}

// View implements tea.Model.
func (m *model) View() string {
	defer m.keyTimer.startIdling()
	return m.frame.draw()
}

// apply does what an effect asks for, and returns the command to run in the background.
func (m *model) apply(effect screen.Effect) tea.Cmd {
	cmd := effect.Cmd
	if effect.Close {
		m.navigation.closeTop()
	}
	if effect.Open != nil {
		load := m.navigation.open(effect.Open)
		cmd = tea.Batch(cmd, load)
	}
	if effect.Message != "" {
		m.status.showMessage(effect.Message)
	}
	if effect.Ask != nil {
		m.status.prompt = newPrompt(*effect.Ask)
	}
	return cmd
}

// handleInput handles what Bubble Tea has taken for keys, which may be the pieces of a mouse event.
func (m *model) handleInput(msg tea.KeyMsg) tea.Cmd {
	afterPause := m.keyTimer.hasPaused()
	m.keyTimer.reset()
	mouse, keys := m.cutSequence.filter(msg, afterPause)
	var commands []tea.Cmd
	if mouse != nil {
		commands = append(commands, m.apply(m.handleMouse(*mouse)))
	}
	if keys != nil {
		isAlone := afterPause && len(keys.Runes) == len(msg.Runes)
		commands = append(commands, m.handleKeys(*keys, isAlone))
	}
	return tea.Batch(commands...)
}

// handleKeys handles a message from the keyboard, which holds one key, several keys, or a paste.
func (m *model) handleKeys(msg tea.KeyMsg, afterPause bool) tea.Cmd {
	if msg.Paste {
		return m.apply(m.handlePaste(msg))
	}
	if msg.Type != tea.KeyRunes || len(msg.Runes) == 1 {
		return m.apply(m.handleKey(msg, afterPause))
	}
	// Fast typing arrives as one message.
	var commands []tea.Cmd
	for _, character := range msg.Runes {
		effect := m.handleKey(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{character}}, false)
		commands = append(commands, m.apply(effect))
	}
	return tea.Batch(commands...)
}

func (m *model) handlePaste(msg tea.KeyMsg) screen.Effect {
	if m.status.prompt == nil || m.status.prompt.RefusePaste {
		return screen.Effect{Message: "Pasted text is ignored here."}
	}
	return m.handlePromptKey(msg)
}

// handleKey performs the action that one key is bound to, or passes the key to the prompt if one is open.
// A deliberate action, such as confirming a write, needs a pause before its key.
func (m *model) handleKey(msg tea.KeyMsg, afterPause bool) screen.Effect {
	if m.status.prompt != nil {
		return m.handlePromptKey(msg)
	}
	name := msg.String()
	if name == " " {
		name = "space"
	}
	binding, isBound := m.state.Keys.Resolve(m.navigation.top().Scope(), name)
	switch {
	case !isBound:
		return screen.Effect{}
	case binding.Deliberate && !m.frame.isLargeEnough(): // the operator cannot see what it would confirm
		return screen.Effect{}
	case binding.Deliberate && !afterPause:
		return screen.Effect{Message: "That " + name + " came with other text, as in a paste. Press it by itself."}
	}
	return m.actions.perform(binding.Action)
}

// handlePromptKey edits, answers or cancels the prompt. The up and down keys still move the cursor of the screen.
func (m *model) handlePromptKey(msg tea.KeyMsg) screen.Effect {
	current := m.status.prompt
	switch msg.Type {
	case tea.KeyEnter:
		m.status.prompt = nil
		return current.answer(m.state)
	case tea.KeyEsc, tea.KeyCtrlC:
		m.status.prompt = nil
		current.cancel()
	case tea.KeyUp:
		return m.navigation.top().Perform(m.state, keymap.Up)
	case tea.KeyDown:
		return m.navigation.top().Perform(m.state, keymap.Down)
	default:
		current.edit(msg)
	}
	return screen.Effect{}
}

var wheelActions = map[tea.MouseButton]keymap.Action{
	tea.MouseButtonWheelUp:    keymap.Up,
	tea.MouseButtonWheelDown:  keymap.Down,
	tea.MouseButtonWheelLeft:  keymap.Left,
	tea.MouseButtonWheelRight: keymap.Right,
}

// handleMouse scrolls, moves the cursor or switches tabs. The mouse never approves anything, and cannot leave a summary.
func (m *model) handleMouse(msg tea.MouseMsg) screen.Effect {
	if m.status.prompt != nil || msg.Action != tea.MouseActionPress {
		return screen.Effect{}
	}
	if action, isWheel := wheelActions[msg.Button]; isWheel {
		return m.actions.perform(action)
	}
	if msg.Button != tea.MouseButtonLeft || m.navigation.top().Scope() == keymap.Summary {
		return screen.Effect{}
	}
	return m.frame.click(msg.X, msg.Y)
}
