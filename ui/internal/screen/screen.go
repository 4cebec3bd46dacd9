// Package screen holds what all views share: the interfaces that they implement, the state that they draw,
// and widgets such as tables and pages of text.
//
// "The root" is the Bubble Tea model of package ui. It calls every method of a screen from one goroutine.
package screen

import (
	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/keymap"
	"fleetdeck/reconcile"
)

// Screen is the content between the tab bar and the status line. It responds to actions, never to keys.
type Screen interface {
	// Scope selects the key bindings that work on this screen.
	Scope() keymap.Scope
	// Draw returns at most height lines, none wider than width.
	Draw(s *State, width, height int) []string
	// Perform carries out an action, and ignores one that it does not know. It must not block.
	Perform(s *State, action keymap.Action) Effect
	// Filter returns the text that narrows the rows, or is searched for. The root edits it through the pointer.
	Filter() *string
}

// Loader is a screen that reads data in the background while it is open.
type Loader interface {
	// StartLoading is called when the screen opens, or its tab becomes the active one.
	StartLoading(*State) tea.Cmd
	// StopLoading is called when the screen closes, or another tab becomes the active one.
	StopLoading()
}

// Expirer is a screen that can come to be of no more use. Going back then passes over it.
type Expirer interface {
	HasExpired() bool
}

// ActionLimiter is a screen on which some actions are not always available. The footer lists only those that are.
type ActionLimiter interface {
	IsAvailable(*State, keymap.Action) bool
}

// Clicker is a screen whose cursor follows mouse clicks.
type Clicker interface {
	// Click receives the column of a click, and its distance below the cursor, which is negative above it.
	Click(x, linesBelowCursor int)
}

// Copier is a screen that has text for the clipboard.
type Copier interface {
	// Copy returns the text, which is empty if there is nothing to copy.
	Copy() string
}

// Reporter is a screen with problems of its own, which the list of all errors and notices includes while it is open.
type Reporter interface {
	Problems() (errors, notices []reconcile.Problem)
}

// Effect is what a screen asks the root to do. The zero value asks for nothing.
type Effect struct {
	// Close removes the top screen. It takes place before Open.
	Close bool
	// Open puts a screen on top of the current one.
	Open Screen
	// Message is shown on the status line for a few seconds.
	Message string
	// Ask prompts for a line of text on the status line.
	Ask *Question
	// Cmd runs in the background.
	Cmd tea.Cmd
}

// Question is a prompt for a line of text. Each of its functions may be nil.
type Question struct {
	Prompt string
	// InitialText is in the input field when the prompt opens.
	InitialText string
	// RefusePaste requires the answer to be typed.
	RefusePaste bool
	// OnChange is called after each edit, and with an empty text when the prompt is cancelled.
	OnChange func(text string)
	// OnCancel is called when the prompt is closed without an answer.
	OnCancel func()
	// OnAnswer is called when the operator presses enter.
	OnAnswer func(s *State, text string) Effect
}
