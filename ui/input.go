package ui

import (
	"time"

	"github.com/charmbracelet/bubbles/cursor"
	"github.com/charmbracelet/bubbles/textinput"
	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/keymap"
	"fleetdeck/ui/internal/screen"
)

// typing tells keys that a person pressed from text that was pasted into a
// terminal which does not mark pastes. Such text arrives with no pause at all.
type typing struct {
	idleSince time.Time
	idle      time.Duration // since the last key, not counting our own work
}

const shortestPause = 8 * time.Millisecond

func (t *typing) rest() { t.idleSince = time.Now() }

func (t *typing) wake() {
	if !t.idleSince.IsZero() {
		t.idle, t.idleSince = t.idle+time.Since(t.idleSince), time.Time{}
	}
}

func (t *typing) pressedAlone() bool {
	alone := t.idle >= shortestPause
	t.idle = 0
	return alone
}

func (m *model) press(msg tea.KeyMsg) tea.Cmd {
	alone := m.typing.pressedAlone()
	switch {
	case msg.Paste && m.prompt != nil && !m.prompt.Typed:
		return m.edit(msg)
	case msg.Paste:
		return m.apply(screen.Effect{Say: "Pasted text is ignored here."})
	case msg.Type != tea.KeyRunes || len(msg.Runes) == 1:
		return m.key(msg, alone)
	}
	var commands []tea.Cmd
	for _, r := range msg.Runes { // fast typing arrives as one message
		commands = append(commands, m.key(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{r}}, false))
	}
	return tea.Batch(commands...)
}

func (m *model) key(msg tea.KeyMsg, alone bool) tea.Cmd {
	if m.prompt != nil {
		return m.edit(msg)
	}
	name := msg.String()
	if name == " " {
		name = "space"
	}
	binding, bound := m.state.Keys.Resolve(m.focus().Scope(), name)
	switch {
	case !bound, binding.Deliberate && !m.fits(): // what it would confirm is not shown
		return nil
	case binding.Deliberate && !alone:
		return m.apply(screen.Effect{Say: "That " + name + " came with other text, as in a paste. Press it by itself."})
	}
	return m.apply(m.perform(binding.Action))
}

// prompt is a question that is being answered on the status line.
type prompt struct {
	screen.Question
	input textinput.Model
}

func newPrompt(question screen.Question) *prompt {
	p := &prompt{Question: question, input: textinput.New()}
	p.input.Prompt = ""
	p.input.KeyMap.Paste.SetEnabled(false)
	p.input.Cursor.SetMode(cursor.CursorStatic)
	p.input.SetValue(question.Text)
	p.input.Focus()
	return p
}

func (m *model) edit(msg tea.KeyMsg) tea.Cmd {
	p := m.prompt
	switch msg.Type {
	case tea.KeyEnter:
		if m.prompt = nil; p.Answered != nil {
			return m.apply(p.Answered(&m.state, p.input.Value()))
		}
	case tea.KeyEsc, tea.KeyCtrlC:
		m.prompt = nil
		if p.input.Reset(); p.Dropped != nil {
			p.Dropped()
		}
	case tea.KeyUp:
		return m.apply(m.focus().Perform(&m.state, keymap.Up))
	case tea.KeyDown:
		return m.apply(m.focus().Perform(&m.state, keymap.Down))
	default:
		p.input, _ = p.input.Update(msg) // its commands only blink and paste
	}
	if p.Changed != nil {
		p.Changed(p.input.Value())
	}
	return nil
}
