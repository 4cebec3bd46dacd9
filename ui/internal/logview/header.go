package logview

import (
	"fmt"
	"slices"
	"strings"

	"fleetdeck/internal/app/logs"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/screen"
)

const (
	separator = " · "
	// maxProblemLines is how many problems are shown above the lines. The list of all errors has the rest.
	maxProblemLines = 2
)

// note is a line above the log. Its right part is always shown whole.
type note struct{ left, right screen.Text }

func (n note) draw(theme *screen.Theme, width int) string {
	var right string
	if n.right.Text != "" {
		right = "  " + theme.Cell(n.right, screen.Width(n.right.Text)) + " "
	}
	return screen.Fit(" "+theme.Cell(n.left, width-1-screen.Width(right))+right, width)
}

func (v *View) drawHeadline(s *screen.State, width int) string {
	title := "Logs of "
	if v.source.Previous {
		title = "Previous logs of "
	}
	state := screen.Good.Text("following")
	if v.window.isPaused {
		state = screen.Warn.Textf("paused, %d new%s%s follows", v.snapshot.Newer, separator, s.Keys.Key(keymap.FollowLog))
	}
	const margins = 4
	room := width - margins - screen.Width(title+state.Text)
	title += screen.Shorten([]string{v.source.Object.String()}, max(room, 1))[0]
	return note{left: screen.Accent.Text(title), right: state}.draw(s.Theme, width)
}

// notes are the lines below the headline, the most important first.
func (v *View) notes(s *screen.State) []note {
	notes := []note{{left: screen.Faint.Text(v.scope()), right: screen.Plain.Text(v.searchState(s))}}
	status := v.snapshot.Status
	describe := v.wordings.Describer(s)
	listAll := s.Keys.Key(keymap.Problems) + " all"

	errors, _ := v.Problems()
	shared := report.ShareProblems(errors)
	for _, problem := range shared[:min(len(shared), maxProblemLines)] {
		if len(problem.Members) == 1 {
			const maxNameWidth = 24
			problem.Members = screen.Shorten(problem.Members, maxNameWidth)
		}
		notes = append(notes, note{left: screen.Bad.Text("✗ " + problem.Worded(describe).String())})
	}
	if len(shared) > 0 {
		notes[len(notes)-1].right = screen.Plain.Textf("%s %d", listAll, len(shared))
	}
	if len(status.Awaited) > 0 && len(v.window.lines) > 0 {
		notes = append(notes, note{left: screen.Warn.Text("… waiting for " + describe(status.Awaited))})
	}
	if omissions := v.omissions(); len(omissions) > 0 {
		notes = append(notes, note{left: screen.Warn.Text("! " + strings.Join(omissions, separator))})
	}
	return notes
}

// scope says whose lines these are.
func (v *View) scope() string {
	status := v.snapshot.Status
	parts := []string{printable.Count(status.Pods, "pod") + " on " + printable.Count(status.Members, "cluster")}
	if v.container != "" {
		parts = append(parts, "container "+v.container)
	}
	parts = append(parts, printable.Count(len(v.snapshot.Lines), "line"))
	if v.layout.showsTimes {
		parts = append(parts, "times in UTC")
	}
	return strings.Join(parts, separator)
}

// searchState says what the search has found. Without one, it points to the previous log if there is any.
func (v *View) searchState(s *screen.State) string {
	count := len(v.snapshot.Matches)
	restarted := v.snapshot.Status.Restarted
	switch {
	case v.FilterText == "" && restarted > 0 && !v.source.Previous:
		return fmt.Sprintf("%d restarted%s%s shows the log before", restarted, separator, s.Keys.Key(keymap.PreviousLog))
	case v.FilterText == "":
		return ""
	case v.snapshot.Search != v.FilterText:
		return "searching…"
	case v.matchIndex() >= 0:
		return fmt.Sprintf("match %d of %d", v.matchIndex()+1, count)
	case v.onlyMatches:
		return fmt.Sprintf("only the %d matching", count)
	}
	return fmt.Sprintf("%d matching", count)
}

// omissions says what is not among the lines, the gravest first.
func (v *View) omissions() []string {
	status := v.snapshot.Status
	var limited, dropped, tailed, withoutLog string
	if status.NotFollowed > 0 {
		limited = fmt.Sprintf("%d of %d logs not followed, over the limit of %d, or %d a cluster",
			status.NotFollowed, status.Logs, status.Query.MaxStreams, logs.MaxStreamsPerMember)
	}
	switch {
	case v.snapshot.Dropped > 0:
		dropped = printable.Count(v.snapshot.Dropped, "older line") + " dropped"
	case status.Tailed > 0:
		tailed = fmt.Sprintf("%s read from the last %d lines on", printable.Count(status.Tailed, "log"), *status.Query.Tail)
	}
	if status.Logs > 0 {
		withoutLog = status.WithoutLogNote()
	}
	gaps, cuts := status.Losses()
	all := []string{limited, dropped, cuts, gaps, tailed, withoutLog}
	return slices.DeleteFunc(all, func(text string) bool { return text == "" })
}

// whyEmpty says why there is no line to show, and what to do.
func (v *View) whyEmpty(s *screen.State) (message, hint string) {
	status := v.snapshot.Status
	goBack := s.KeyHint(keymap.Back, "go back")
	switch mistake := status.Mistake(); {
	case len(v.snapshot.Lines) > 0:
		return fmt.Sprintf("Nothing matches %q.", v.FilterText), s.KeyHint(keymap.OnlyMatches, "show all lines")
	case v.snapshot.Newer > 0:
		return "Lines have come during the pause.", s.KeyHint(keymap.FollowLog, "follow them")
	case mistake != "":
		return strings.ToUpper(mistake[:1]) + mistake[1:] + ".", goBack
	case len(status.Awaited) > 0:
		return "Waiting for " + v.wordings.Describer(s)(status.Awaited) + "…", v.otherLogHint(s)
	case status.Loading:
		return "Looking for pods…", ""
	case len(status.Problems) > 0:
		return "No line has been read.", s.KeyHint(keymap.Problems, "list the errors")
	case status.Pods == 0:
		return "There are no pods. New ones will show here.", goBack
	case status.Logs == 0 && v.source.Previous:
		return "No container has been restarted, so there is no previous log.", v.otherLogHint(s)
	case status.Logs == 0:
		return "No container has started yet.", ""
	}
	return "Nothing has been logged.", v.otherLogHint(s)
}

func (v *View) otherLogHint(s *screen.State) string {
	switch {
	case v.source.Previous:
		return s.KeyHint(keymap.PreviousLog, "show the current log")
	case v.snapshot.Status.Restarted > 0:
		return s.KeyHint(keymap.PreviousLog, "show what was logged before the last restart")
	}
	return ""
}
