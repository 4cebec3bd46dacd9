package ui

import (
	"github.com/charmbracelet/bubbles/cursor"
	"github.com/charmbracelet/bubbles/textinput"
	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/internal/base/printable"
	"fleetdeck/ui/internal/screen"
)

// prompt is a question on the status line, with the field in which the operator types the answer.
type prompt struct {
	screen.Question
	input textinput.Model
}

func newPrompt(question screen.Question) *prompt {
	p := &prompt{Question: question, input: textinput.New()}
	p.input.Prompt = ""
	p.input.KeyMap.Paste.SetEnabled(false)
	p.input.Cursor.SetMode(cursor.CursorStatic)
	p.input.SetValue(question.InitialText)
	p.input.Focus()
	return p
}

func (p *prompt) edit(msg tea.KeyMsg) {
	p.input, _ = p.input.Update(msg) // its commands only blink and paste, and both are turned off
	p.reportChange()
}

func (p *prompt) answer(s *screen.State) screen.Effect {
	if p.OnAnswer != nil {
		return p.OnAnswer(s, p.input.Value())
	}
	p.reportChange()
	return screen.Effect{}
}

func (p *prompt) cancel() {
	p.input.Reset()
	if p.OnCancel != nil {
		p.OnCancel()
	}
	p.reportChange()
}

func (p *prompt) reportChange() {
	if p.OnChange != nil {
		p.OnChange(p.input.Value())
	}
}

func (p *prompt) draw(theme *screen.Theme, width int) string {
	const marginsAndCursor = 3
	p.input.Width = max(1, width-screen.Width(p.Prompt)-marginsAndCursor)
	return " " + theme.Paint(screen.Accent, printable.Line(p.Prompt)) + p.input.View()
}
