package deprecations

import (
	"slices"

	"fleetdeck/internal/app/upgrade"
	"fleetdeck/ui/internal/screen"
)

// The marks of members and rows.
const (
	blockedMark = "✗"
	unknownMark = "?"
	hintMark    = "~"
	readyMark   = "✓"
	pendingMark = "…"
)

// verdict is the members that have the same result, such as blocked or ready.
type verdict struct {
	mark, word string
	tone       screen.Tone
	members    []string
}

// verdictsOf returns those that any member has, the worst first.
func verdictsOf(assessment *upgrade.Assessment) []verdict {
	return slices.DeleteFunc([]verdict{
		{mark: blockedMark, word: "blocked", tone: screen.Bad, members: assessment.Blocked},
		{mark: unknownMark, word: "not fully read", tone: screen.Warn, members: assessment.Unknown},
		{mark: readyMark, word: "ready", tone: screen.Good, members: assessment.Ready},
		{mark: pendingMark, word: "being read", tone: screen.Faint, members: assessment.Pending},
	}, func(group verdict) bool { return len(group.members) == 0 })
}

// headerLines count the members, and name those that are not ready.
func headerLines(s *screen.State, survey *upgrade.Survey, assessment *upgrade.Assessment) []screen.Text {
	totals := []screen.Text{screen.Accent.Text("Upgrade to " + assessment.Target.String())}
	var lines []screen.Text
	for _, group := range verdictsOf(assessment) {
		totals = append(totals, group.tone.Textf("  %s %d %s", group.mark, len(group.members), group.word))
		if group.mark == blockedMark || group.mark == unknownMark {
			names := screen.Plain.Text(s.Roster().Describe(group.members))
			lines = append(lines, screen.Join(group.tone.Text(group.mark+" "+group.word+": "), names))
		}
	}
	for _, notice := range assessment.Notices {
		lines = append(lines, screen.Warn.Text("Note: "+notice+"."))
	}
	if !survey.HasBundles {
		lines = append(lines, screen.Faint.Text("There are no bundles, so only the clusters are read."))
	}
	return slices.Concat([]screen.Text{screen.Join(totals...)}, lines, []screen.Text{{}})
}
