package ui

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/keymap"
	"fleetdeck/ui/internal/screen"
)

// view is a screen that has a tab.
type view interface {
	screen.Screen
	// Title returns the text of the tab. A narrow tab bar keeps only its first word.
	Title(*screen.State) string
}

// tab is a view and the action that switches to it.
type tab struct {
	action keymap.Action
	view   view
}

// navigation tracks which screen is shown. It starts and stops the background work of screens as they come and go.
type navigation struct {
	state  *screen.State
	tabs   []tab
	active int
	// stack holds the screens that were opened from the active view. The last one is shown.
	stack []screen.Screen
}

// top returns the screen that is shown, and that receives actions.
func (n *navigation) top() screen.Screen {
	if n.canGoBack() {
		return n.stack[len(n.stack)-1]
	}
	return n.tabs[n.active].view
}

// reporter returns the uppermost screen that has problems of its own, or nil.
func (n *navigation) reporter() screen.Reporter {
	for _, opened := range slices.Backward(n.stack) {
		if reporter, ok := opened.(screen.Reporter); ok {
			return reporter
		}
	}
	reporter, _ := n.tabs[n.active].view.(screen.Reporter)
	return reporter
}

func (n *navigation) canGoBack() bool { return len(n.stack) > 0 }

// open shows a screen on top of the current one, and returns the command that loads its data.
func (n *navigation) open(s screen.Screen) tea.Cmd {
	n.stack = append(n.stack, s)
	return n.startLoading()
}

// closeTop goes back by one screen, and further past those that have expired. It never closes the active view.
func (n *navigation) closeTop() {
	for n.canGoBack() {
		n.stopLoading()
		n.stack = n.stack[:len(n.stack)-1]
		if expirer, ok := n.top().(screen.Expirer); !ok || !expirer.HasExpired() {
			return
		}
	}
}

// tabFor returns the index of the tab that an action switches to.
func (n *navigation) tabFor(action keymap.Action) (index int, found bool) {
	index = slices.IndexFunc(n.tabs, func(t tab) bool { return t.action == action })
	return index, index >= 0
}

// switchTo closes all opened screens, and makes a tab the active one.
func (n *navigation) switchTo(index int) screen.Effect {
	for n.canGoBack() {
		n.closeTop()
	}
	if index == n.active {
		return screen.Effect{}
	}
	n.stopLoading()
	n.active = index
	return screen.Effect{Cmd: n.startLoading()}
}

// switchBy switches to the next tab for 1, and to the previous one for -1. It wraps around at the ends.
func (n *navigation) switchBy(offset int) screen.Effect {
	return n.switchTo((n.active + offset + len(n.tabs)) % len(n.tabs))
}

func (n *navigation) startLoading() tea.Cmd {
	if loader, ok := n.top().(screen.Loader); ok {
		return loader.StartLoading(n.state)
	}
	return nil
}

func (n *navigation) stopLoading() {
	if loader, ok := n.top().(screen.Loader); ok {
		loader.StopLoading()
	}
}
