package ui

import (
	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/ui/internal/screen"
)

// frameSaver is the model as Bubble Tea sees it. It hands over no frame that equals the one before, since Bubble Tea
// would copy and compare that one 120 times a second until the next, which makes most of an idle dashboard's garbage.
type frameSaver struct {
	*model
	// lastFrame is the newest that was drawn. isPending is true if Bubble Tea has yet to ask for it.
	lastFrame string
	isPending bool
}

// handled takes the place of a message that filter has already given to the model.
type handled struct{ cmd tea.Cmd }

// filter is for tea.WithFilter. It leaves alone the messages on which Bubble Tea itself acts.
func (f *frameSaver) filter(_ tea.Model, msg tea.Msg) tea.Msg {
	switch msg.(type) {
	case tick, screen.Event, tea.KeyMsg, tea.MouseMsg:
	default:
		return msg
	}
	_, cmd := f.model.Update(msg)
	before := f.lastFrame
	if f.View() == before {
		return tea.BatchMsg{cmd} // after which Bubble Tea asks for no frame
	}
	f.isPending = true
	return handled{cmd: cmd}
}

// Update implements tea.Model.
func (f *frameSaver) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	if done, isHandled := msg.(handled); isHandled {
		return f, done.cmd
	}
	_, cmd := f.model.Update(msg)
	return f, cmd
}

// View implements tea.Model.
func (f *frameSaver) View() string {
	if !f.isPending {
		f.lastFrame = f.model.View()
	}
	f.isPending = false
	return f.lastFrame
}
