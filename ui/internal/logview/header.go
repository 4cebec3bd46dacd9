package logview

import (
	"fmt"
	"slices"
	"strings"

	"fleetdeck/internal/app/logs"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/base/roster"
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

// header words the state of a view, for the lines above its log and in place of an empty one.
type header struct {
	view  *view
	state *screen.State
}

func (h header) drawHeadline(width int) string {
	title := "Logs of "
	if h.view.source.Previous {
		title = "Previous logs of "
	}
	state := screen.Good.Text("following")
	if h.view.window.isPaused {
		key := h.state.Keys.Key(keymap.FollowLog)
		state = screen.Warn.Textf("paused, %d new%s%s follows", h.view.snapshot.Newer, separator, key)
	}
	const margins = 4
	room := width - margins - screen.Width(title+state.Text)
	title += screen.Shorten([]string{h.view.source.Object.String()}, max(room, 1))[0]
	return note{left: screen.Accent.Text(title), right: state}.draw(h.state.Theme, width)
}

// notes are the lines below the headline, the most important first.
func (h header) notes() []note {
	notes := []note{{left: screen.Faint.Text(h.scope()), right: screen.Plain.Text(h.searchState())}}
	status := h.view.snapshot.Status
	describe := h.describer()

	errors, _ := h.view.Problems()
	shared := report.ShareProblems(errors)
	for _, problem := range shared[:min(len(shared), maxProblemLines)] {
		notes = append(notes, note{left: screen.Bad.Text("✗ " + problem.Worded(describe).String())})
	}
	if len(shared) > 0 {
		notes[len(notes)-1].right = screen.Plain.Text(h.state.ProblemsHint(len(shared)))
	}
	if len(status.Awaited) > 0 && len(h.view.window.lines) > 0 {
		notes = append(notes, note{left: screen.Warn.Text("… waiting for " + describe(status.Awaited))})
	}
	if omissions := omissionsOf(h.view.snapshot); len(omissions) > 0 {
		notes = append(notes, note{left: screen.Warn.Text("! " + strings.Join(omissions, separator))})
	}
	return notes
}

// describer shortens the names that it lists, so that there is room for what is said of them.
func (h header) describer() report.Describer {
	const maxNameWidth = 24
	return func(names []string) string {
		if len(names) <= roster.MaxListed {
			names = screen.Shorten(names, maxNameWidth)
		}
		return h.view.wordings.Describer(h.state)(names)
	}
}

// scope says whose lines these are.
func (h header) scope() string {
	status := h.view.snapshot.Status
	parts := []string{printable.Count(status.Pods, "pod") + " on " + printable.Count(status.Members, "cluster")}
	if h.view.container != "" {
		parts = append(parts, "container "+h.view.container)
	}
	parts = append(parts, printable.Count(len(h.view.snapshot.Lines), "line"))
	if h.view.layout.showsTimes {
		parts = append(parts, "times in UTC")
	}
	return strings.Join(parts, separator)
}

// searchState says what the search has found. Without one, it points to the previous log if there is any.
func (h header) searchState() string {
	count := len(h.view.snapshot.Matches)
	restarted := h.view.snapshot.Status.Restarted
	switch {
	case h.view.FilterText == "" && restarted > 0 && !h.view.source.Previous:
		key := h.state.Keys.Key(keymap.TogglePreviousLog)
		return fmt.Sprintf("%d restarted%s%s shows the log before", restarted, separator, key)
	case h.view.FilterText == "":
		return ""
	case h.view.snapshot.Search != h.view.FilterText:
		return "searching…"
	case h.view.matchIndex() >= 0:
		return fmt.Sprintf("match %d of %d", h.view.matchIndex()+1, count)
	case h.view.onlyMatches:
		return fmt.Sprintf("only the %d matching", count)
	}
	return fmt.Sprintf("%d matching", count)
}

// omissionsOf says what is not among the lines, the gravest first.
func omissionsOf(snapshot *logs.Snapshot) []string {
	status := snapshot.Status
	var limited, dropped, tailed, withoutLog string
	if status.NotFollowed > 0 {
		limited = fmt.Sprintf("%d of %d logs not followed, over the limit of %d, or %d a cluster",
			status.NotFollowed, status.Logs, status.Query.MaxStreams, logs.MaxStreamsPerMember)
	}
	switch {
	case snapshot.Dropped > 0:
		dropped = printable.Count(snapshot.Dropped, "older line") + " dropped"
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
func (h header) whyEmpty() (message, hint string) {
	status := h.view.snapshot.Status
	goBack := h.state.KeyHint(keymap.Back, "go back")
	switch mistake := status.Mistake(); {
	case len(h.view.snapshot.Lines) > 0:
		return fmt.Sprintf("Nothing matches %q.", h.view.FilterText), h.state.KeyHint(keymap.OnlyMatches, "show all lines")
	case h.view.snapshot.Newer > 0:
		return "Lines have come during the pause.", h.state.KeyHint(keymap.FollowLog, "follow them")
	case mistake != "":
		return strings.ToUpper(mistake[:1]) + mistake[1:] + ".", goBack
	case len(status.Awaited) > 0:
		return "Waiting for " + h.describer()(status.Awaited) + "…", h.otherLogHint()
	case status.Loading:
		return "Looking for pods…", ""
	case len(status.Problems) > 0:
		return "No line has been read.", h.state.KeyHint(keymap.Problems, "list the errors")
	case status.Pods == 0:
		return "There are no pods. New ones will show here.", goBack
	case status.Logs == 0 && h.view.source.Previous:
		return "No container has been restarted, so there is no previous log.", h.otherLogHint()
	case status.Logs == 0:
		return "No container has started yet.", ""
	}
	return "Nothing has been logged.", h.otherLogHint()
}

func (h header) otherLogHint() string {
	switch {
	case h.view.source.Previous:
		return h.state.KeyHint(keymap.TogglePreviousLog, "show the current log")
	case h.view.snapshot.Status.Restarted > 0:
		return h.state.KeyHint(keymap.TogglePreviousLog, "show what was logged before the last restart")
	}
	return ""
}
