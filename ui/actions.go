package ui

import (
	"io"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/screen"
)

// perform answers the actions that mean the same everywhere, and passes on the rest.
func (m *model) perform(action keymap.Action) screen.Effect {
	warned := m.said == quitWarning
	m.said = ""
	for i, tab := range m.tabs {
		if tab.action == action {
			return m.goTo(i)
		}
	}
	filter := m.focus().Filter()
	switch action {
	case keymap.NextView:
		return m.goTo(m.active + 1)
	case keymap.LastView:
		return m.goTo(m.active + len(m.tabs) - 1)
	case keymap.Back:
		if *filter != "" || len(m.stack) > 0 {
			cleared := *filter != ""
			*filter = ""
			return screen.Effect{Close: !cleared}
		}
	case keymap.Filter:
		return screen.Effect{Ask: &screen.Question{
			Prompt: "/", Text: *filter, Changed: func(text string) { *filter = text },
			Answered: func(s *screen.State, _ string) screen.Effect { return m.focus().Perform(s, action) },
		}}
	case keymap.Palette:
		return m.openPalette()
	case keymap.Copy:
		return m.copy()
	case keymap.Suspend:
		if m.state.Running() { // its locks would expire
			return screen.Effect{Say: "A run is under way, and cannot be suspended."}
		}
		return screen.Effect{Cmd: tea.Suspend}
	case keymap.Help:
		return screen.Effect{Open: m.help()}
	case keymap.Problems:
		return screen.Effect{Open: m.problemPage()}
	case keymap.GoRun:
		if m.state.Run == nil {
			return screen.Effect{Say: "Nothing has been approved yet."}
		}
		return screen.Effect{Close: m.focus().Scope() == keymap.Run, Open: m.runView()}
	case keymap.Refresh:
		return screen.Effect{Say: "Reading files and clusters again.", Cmd: tea.Batch(m.refresh, m.focus().Perform(&m.state, action).Cmd)}
	case keymap.Quit:
		if m.state.Running() && !warned {
			return screen.Effect{Say: quitWarning}
		}
		return screen.Effect{Cmd: tea.Quit}
	}
	return m.focus().Perform(&m.state, action)
}

const quitWarning = "A run is under way. Quit once more to cancel it and leave."

// copy goes through the terminal (OSC 52), and so works over SSH too.
func (m *model) copy() screen.Effect {
	copier, ok := m.focus().(screen.Copier)
	if !ok || copier.Copy() == "" {
		return screen.Effect{Say: "There is nothing to copy here."}
	}
	text := strings.Join(printable.Lines(copier.Copy()), "\n")
	return screen.Effect{Say: "Sent " + printable.Count(strings.Count(text, "\n")+1, "line") + " to the terminal's clipboard.", Cmd: func() tea.Msg {
		_, _ = io.WriteString(m.terminal, ansi.SetSystemClipboard(text)) // a terminal that is gone ends the program anyway
		return nil
	}}
}

func (m *model) refresh() tea.Msg {
	m.options.Fleet.Refresh()
	if m.options.Plan != nil {
		m.options.Plan.Refresh()
	} else if m.options.Saved != nil {
		return m.resume()()
	}
	return nil
}

func (m *model) goTo(tab int) screen.Effect {
	for len(m.stack) > 0 {
		m.closeTop()
	}
	if tab %= len(m.tabs); tab == m.active {
		return screen.Effect{}
	}
	leave(m.focus())
	m.active = tab
	return screen.Effect{Cmd: m.enter(m.focus())}
}

func (m *model) help() screen.Screen {
	var lines []screen.Text
	for _, b := range m.state.Keys.In(m.focus().Scope()) {
		lines = append(lines, screen.Plain.Say(screen.Fit(strings.Join(b.Keys, " "), 16)+b.Help))
	}
	return screen.NewPage("Keys in "+m.focus().Scope().String(), lines)
}
