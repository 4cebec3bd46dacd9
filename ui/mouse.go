package ui

import (
	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/keymap"
	"fleetdeck/ui/internal/screen"
)

// point lets the mouse move about. It approves nothing.
func (m *model) point(msg tea.MouseMsg) tea.Cmd {
	if m.prompt != nil || msg.Action != tea.MouseActionPress {
		return nil
	}
	wheel := map[tea.MouseButton]keymap.Action{
		tea.MouseButtonWheelUp: keymap.Up, tea.MouseButtonWheelDown: keymap.Down, tea.MouseButtonWheelLeft: keymap.Left, tea.MouseButtonWheelRight: keymap.Right,
	}
	clicker, clickable := m.focus().(screen.Clicker)
	switch {
	case wheel[msg.Button] != "":
		return m.apply(m.perform(wheel[msg.Button]))
	case msg.Button != tea.MouseButtonLeft || m.focus().Scope() == keymap.Summary:
	case msg.Y == 0:
		return m.apply(m.clickTab(msg.X))
	case clickable && m.cursorLine > 0:
		clicker.Click(msg.X, msg.Y-m.cursorLine)
	}
	return nil
}

func (m *model) clickTab(x int) screen.Effect {
	name, titles := m.tabTitles()
	x -= len(name)
	for i, title := range titles {
		width := screen.Width(title) + 2
		if 0 <= x && x < width {
			return m.goTo(i)
		}
		x -= width
	}
	return screen.Effect{}
}
