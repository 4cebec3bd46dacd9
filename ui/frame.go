package ui

import (
	"fmt"
	"slices"
	"strings"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

// The frame has the tabs and a rule above the body; a rule, the status and the footer below it.
const above, below = 2, 3

func (m *model) fits() bool { return m.height > above+below && m.width >= 20 }

func (m *model) View() string {
	defer m.typing.rest()
	theme, room := m.state.Theme, m.height-above-below
	lines := []string{"fleetdeck needs a larger window."}
	if m.fits() {
		body := screen.Pad(m.focus().Draw(&m.state, m.width, room), room)[:room]
		lines = slices.Concat([]string{m.header(), theme.Rule(m.width)}, body, []string{theme.Rule(m.width), m.status(), m.footer()})
	}
	m.cursorLine = 0
	for i, line := range lines {
		if at := strings.Index(line, screen.CursorMark); m.cursorLine == 0 && at >= 0 && screen.Width(line[:at]) == 0 {
			m.cursorLine = i
		}
		if screen.Width(line) > m.width {
			lines[i] = screen.Fit(line, m.width)
		}
	}
	if m.options.ASCII {
		return screen.ASCII(strings.Join(lines, "\n"))
	}
	return strings.Join(lines, "\n")
}

// tabTitles gives up the program's name, then the counts, to fit.
func (m *model) tabTitles() (name string, titles []string) {
	for _, tab := range m.tabs {
		titles = append(titles, m.state.Keys.Key(tab.action)+" "+tab.Title(&m.state))
	}
	need := screen.Width(strings.Join(titles, "  ")) + 2
	if name = " fleetdeck "; need+len(name) > m.width {
		name = ""
	}
	for i, title := range titles {
		if words := strings.Fields(title); need > m.width && i != m.active {
			titles[i] = words[0] + " " + words[1]
		}
	}
	return name, titles
}

func (m *model) header() string {
	name, titles := m.tabTitles()
	line := m.state.Theme.Paint(screen.Strong, name)
	for i, title := range titles {
		if i == m.active {
			line += m.state.Theme.Paint(screen.Accent, "["+title+"]")
		} else {
			line += " " + title + " "
		}
	}
	return line
}

func (m *model) status() string {
	s := &m.state
	if m.prompt != nil {
		m.prompt.input.Width = max(1, m.width-screen.Width(m.prompt.Prompt)-3)
		return " " + s.Theme.Paint(screen.Accent, printable.Line(m.prompt.Prompt)) + m.prompt.input.View()
	}
	var right string
	if filter := *m.focus().Filter(); filter != "" {
		right = strings.TrimRight(screen.Fit("  /"+printable.Line(filter), m.width/3), " ") + " "
	}
	if len(s.Chosen) > 0 {
		right += "  only " + printable.Count(len(s.Chosen), "cluster") + " "
	}
	if s.ReadOnly {
		right += "  read-only "
	}
	var line screen.Text
	switch errors, notices := m.problems(); {
	case m.said != "" && s.Now.Before(m.saidUntil):
		line = screen.Warn.Say(m.said)
	case s.Running() && s.Progress.Halted != "" && m.focus().Scope() != keymap.Run:
		line = screen.Bad.Sayf("The run has halted, and waits for you. Press %s to see it.", s.Keys.Key(keymap.GoRun))
	case s.Running() && m.focus().Scope() != keymap.Run:
		line = screen.Warn.Sayf("Run under way: %s. Press %s to see it.", report.Tally(s.Progress.Results), s.Keys.Key(keymap.GoRun))
	case len(errors)+len(notices) > 0:
		if line = screen.Warn.Say(slices.Concat(errors, notices)[0].String()); len(errors) > 0 {
			line.Tone = screen.Bad
		}
		if more := len(errors) + len(notices) - 1; more > 0 || screen.Width(line.Text) >= m.width {
			right = fmt.Sprintf("  %s all %d ", s.Keys.Key(keymap.Problems), more+1) + right
		}
	}
	return " " + s.Theme.Cell(line, m.width-1-screen.Width(right)) + right
}

// problems puts the faults of files first, since those are the operator's to mend.
func (m *model) problems() (errors, notices []reconcile.Problem) {
	s := &m.state
	if s.Plan.Suspended != "" {
		errors = append(errors, reconcile.Problem{Message: "approvals are suspended: " + s.Plan.Suspended})
	}
	if m.options.Plan == nil && m.options.Saved == nil {
		errors = append(errors, report.SourceProblems(s.Fleet)...)
	} else {
		for _, problem := range s.Plan.Errors {
			if member := s.Fleet.Member(problem.Member); member == nil || member.State == fleet.Ready {
				errors = append(errors, problem)
			}
		}
		notices = s.Plan.Notices
	}
	for _, member := range s.Fleet.Members {
		if expiry := report.Expiry(member); expiry != "" {
			notices = append(slices.Clip(notices), reconcile.Problem{Member: member.Name, Message: expiry})
		}
		if member.Cause != "" {
			errors = append(errors, reconcile.Problem{Message: member.Name + " " + string(member.State) + " for " + printable.Age(s.Now.Sub(member.Since)) + ": " + member.Cause})
		}
	}
	return errors, notices
}

func (m *model) problemPage() screen.Screen {
	errors, notices := m.problems()
	var lines []screen.Text
	for _, problem := range errors {
		lines = append(lines, screen.Bad.Lines("error: "+problem.String())...)
	}
	for _, problem := range notices {
		lines = append(lines, screen.Warn.Lines("notice: "+problem.String())...)
	}
	if len(lines) == 0 {
		lines = screen.Plain.Lines("None. Press " + m.state.Keys.Key(keymap.Back) + " to go back.")
	}
	return screen.NewPage("Errors and notices", lines)
}

// footer lists as many of the screen's keys as fit, and always the way out and the way to the rest.
func (m *model) footer() string {
	s, scope := &m.state, m.focus().Scope()
	hint := func(key, word string) string { return " " + s.Theme.Paint(screen.Strong, key) + " " + word + " " }
	if m.prompt != nil {
		return hint("enter", "accept") + hint("esc", "cancel")
	}
	var line, end string
	if len(m.stack) > 0 {
		end = hint(s.Keys.Key(keymap.Back), "back")
	}
	if scope != keymap.Summary {
		end += hint(s.Keys.Key(keymap.Help), "help")
	}
	offerer, picky := m.focus().(screen.Offerer)
	for _, b := range s.Keys.In(scope) {
		if b.Short == "" || len(b.Keys) == 0 || picky && !offerer.Offers(s, b.Action) {
			continue
		}
		if next := hint(b.Keys[0], b.Short); screen.Width(line+next+end) <= m.width {
			line += next
		}
	}
	return line + end
}
