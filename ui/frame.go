package ui

import (
	"slices"
	"strings"

	"fleetdeck/keymap"
	"fleetdeck/ui/internal/screen"
)

const (
	// linesAboveBody are the tab bar and a rule.
	linesAboveBody = 2
	// linesBelowBody are a rule, the status line and the footer.
	linesBelowBody = 3
	minWidth       = 20

	// The default size applies until the terminal has reported its own.
	defaultWidth  = 80
	defaultHeight = 24
)

// frame lays out the whole terminal: the tab bar, the top screen, the status line and the footer.
type frame struct {
	state      *screen.State
	navigation *navigation
	status     *statusLine
	asciiOnly  bool

	width, height int
	// cursorLine is the line on which the last frame had its cursor, or 0 if it had none.
	cursorLine int
}

func newFrame(state *screen.State, n *navigation, status *statusLine, asciiOnly bool) *frame {
	return &frame{state: state, navigation: n, status: status, asciiOnly: asciiOnly, width: defaultWidth, height: defaultHeight}
}

func (f *frame) resize(width, height int) {
	f.width = width
	f.height = height
}

func (f *frame) bodyHeight() int { return f.height - linesAboveBody - linesBelowBody }

// isLargeEnough reports whether the terminal has room for a screen.
func (f *frame) isLargeEnough() bool { return f.bodyHeight() > 0 && f.width >= minWidth }

func (f *frame) draw() string {
	lines := f.drawLines()
	f.cursorLine = max(0, slices.IndexFunc(lines, startsWithCursor))
	for i, line := range lines {
		if screen.Width(line) > f.width {
			lines[i] = screen.Fit(line, f.width)
		}
	}
	text := strings.Join(lines, "\n")
	if f.asciiOnly {
		return screen.ASCII(text)
	}
	return text
}

// startsWithCursor reports whether nothing but colour codes comes before the cursor mark in a line.
func startsWithCursor(line string) bool {
	before, _, found := strings.Cut(line, screen.CursorMark)
	return found && screen.Width(before) == 0
}

func (f *frame) drawLines() []string {
	if !f.isLargeEnough() {
		return []string{"fleetdeck needs a larger window."}
	}
	top := f.navigation.top()
	height := f.bodyHeight()
	body := screen.Pad(top.Draw(f.state, f.width, height), height)[:height]
	rule := f.state.Theme.Rule(f.width)
	above := []string{f.tabBar().draw(f.state.Theme), rule}
	below := []string{rule, f.status.draw(top, f.width), f.drawFooter()}
	return slices.Concat(above, body, below)
}

func (f *frame) tabBar() tabBar { return newTabBar(f.state, f.navigation, f.width) }

// drawFooter lists as many of the top screen's keys as fit. It always has the keys for going back and for help.
func (f *frame) drawFooter() string {
	if f.status.prompt != nil {
		return f.drawHint("enter", "accept") + f.drawHint("esc", "cancel")
	}
	keys := f.state.Keys
	top := f.navigation.top()
	var fixedHints string
	if f.navigation.canGoBack() {
		fixedHints = f.drawHint(keys.Key(keymap.Back), "back")
	}
	if top.Scope() != keymap.Summary {
		fixedHints += f.drawHint(keys.Key(keymap.Help), "help")
	}
	var hints string
	for _, binding := range keys.In(top.Scope()) {
		if !f.isInFooter(binding) {
			continue
		}
		hint := f.drawHint(binding.Keys[0], binding.Short)
		if screen.Width(hints+hint+fixedHints) <= f.width {
			hints += hint
		}
	}
	return hints + fixedHints
}

func (f *frame) isInFooter(binding keymap.Binding) bool {
	if binding.Short == "" || len(binding.Keys) == 0 {
		return false
	}
	limiter, ok := f.navigation.top().(screen.ActionLimiter)
	return !ok || limiter.IsAvailable(f.state, binding.Action)
}

func (f *frame) drawHint(key, label string) string {
	return " " + f.state.Theme.Paint(screen.Strong, key) + " " + label + " "
}

// click switches to the tab at a position of the terminal, or moves the cursor of the top screen there.
func (f *frame) click(x, y int) screen.Effect {
	if y == 0 {
		if index, found := f.tabBar().tabAt(x); found {
			return f.navigation.switchTo(index)
		}
		return screen.Effect{}
	}
	if clicker, ok := f.navigation.top().(screen.Clicker); ok && f.cursorLine > 0 {
		clicker.Click(x, y-f.cursorLine)
	}
	return screen.Effect{}
}
