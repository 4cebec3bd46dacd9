package ui

import (
	"slices"
	"strings"
	"time"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

const messageDuration = 8 * time.Second

// statusLine is the line above the footer. It shows the first of these that exists:
// a prompt, a recent message, a run that is under way, or a problem.
type statusLine struct {
	state *screen.State
	// hasPlan is true if the dashboard was started with a live or a saved plan.
	hasPlan bool

	// prompt is nil unless a question is open.
	prompt        *prompt
	message       string
	messageExpiry time.Time
	wordings      screen.Wordings

	found   problems
	foundIn screen.Memo[problemInputs]
}

// problemInputs are what the problems are found in.
type problemInputs struct {
	fleet *fleet.Snapshot
	plan  *reconcile.Plan
	now   time.Time
}

func (l *statusLine) showMessage(message string) {
	l.message = message
	l.messageExpiry = l.state.Now.Add(messageDuration)
}

// problems looks through all members, and so not again for each key.
func (l *statusLine) problems() problems {
	if inputs := (problemInputs{fleet: l.state.Fleet, plan: l.state.Plan, now: l.state.Now}); !l.foundIn.Is(inputs) {
		l.foundIn.Set(inputs)
		l.found = findProblems(l.state, l.hasPlan)
	}
	return l.found
}

// draw returns the line as it is below the screen top.
func (l *statusLine) draw(top screen.Screen, width int) string {
	s := l.state
	if l.prompt != nil {
		return l.prompt.draw(s.Theme, width)
	}
	var left screen.Text
	var problemsHint string
	switch {
	case l.message != "" && s.Now.Before(l.messageExpiry):
		left = screen.Warn.Text(l.message)
	case s.Running() && top.Scope() != keymap.Run:
		left = l.describeRun()
	default:
		left, problemsHint = l.describeProblems(width)
	}
	right := problemsHint + l.describeModes(*top.Filter(), width)
	return " " + s.Theme.Cell(left, width-1-screen.Width(right)) + right
}

func (l *statusLine) describeRun() screen.Text {
	hint := l.state.KeyHint(keymap.GoRun, "see it")
	if l.state.Progress.Halted != "" {
		return screen.Bad.Text("The run has halted, and waits for you. " + hint)
	}
	return screen.Warn.Text("Run under way: " + report.Tally(l.state.Progress.Results) + ". " + hint)
}

// describeProblems returns the first problem. If there are more, or it is too long, or it is that of many members,
// the hint names the key that lists all.
func (l *statusLine) describeProblems(width int) (first screen.Text, hint string) {
	found := l.problems()
	all := slices.Concat(found.errors, found.notices)
	if len(all) == 0 {
		return screen.Text{}, ""
	}
	first = screen.Warn.Text(all[0].Worded(l.wordings.Describer(l.state)).String())
	if len(found.errors) > 0 {
		first.Tone = screen.Bad
	}
	if len(all) > 1 || all[0].IsMerged() || screen.Width(first.Text) >= width {
		hint = "  " + l.state.ProblemsHint(len(all)) + " "
	}
	return first, hint
}

// describeModes returns reminders of what limits the operator: a filter, a selection of members, and read-only mode.
func (l *statusLine) describeModes(filter string, width int) string {
	var modes string
	if filter != "" {
		fitted := screen.Fit("  /"+printable.Line(filter), width/3)
		modes = strings.TrimRight(fitted, " ") + " "
	}
	if count := len(l.state.SelectedMembers); count > 0 {
		modes += "  only " + printable.Count(count, "cluster") + " "
	}
	if l.state.ReadOnly {
		modes += "  read-only "
	}
	return modes
}
