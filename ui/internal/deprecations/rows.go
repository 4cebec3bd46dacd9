package deprecations

import (
	"fmt"
	"slices"
	"strings"

	"fleetdeck/internal/app/upgrade"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/base/roster"
	"fleetdeck/ui/internal/screen"
)

// headings end with the column that a narrow screen can best do without.
var headings = []string{"OBJECT", "REMOVED", "ON", "USED BY", "API VERSION"}

// row is a finding, or evidence that could not be read.
type row struct {
	id    string
	cells []screen.Text
	// members is empty for the fault of a kubeconfig or a hub.
	members []string
	// title, facts and advice make the detail.
	title         screen.Text
	facts, advice string
	// lacking are the members that do not serve the replacement yet.
	lacking []string
}

// rowsOf lists what blocks the upgrade, then what is unknown, then the hints.
func rowsOf(survey *upgrade.Survey, assessment *upgrade.Assessment) []*row {
	var blocking, unknown, hints []*row
	for _, finding := range assessment.Findings {
		if finding.IsHint() {
			hints = append(hints, findingRow(finding, survey, assessment))
		} else {
			blocking = append(blocking, findingRow(finding, survey, assessment))
		}
	}
	for _, problem := range survey.SourceProblems {
		gap := upgrade.Gap{Subject: "the list of clusters", Cause: problem}
		unknown = append(unknown, gapRow(upgrade.SharedGap{Gap: gap}, assessment))
	}
	for _, gap := range assessment.Gaps {
		if gap.IsHint {
			hints = append(hints, gapRow(gap, assessment))
		} else {
			unknown = append(unknown, gapRow(gap, assessment))
		}
	}
	return slices.Concat(blocking, unknown, hints)
}

func findingRow(finding upgrade.Finding, survey *upgrade.Survey, assessment *upgrade.Assessment) *row {
	mark := screen.Bad.Text(blockedMark + " ")
	if finding.IsHint() {
		mark = screen.Warn.Text(hintMark + " ")
	}
	instead := "Nothing replaces it."
	if replacement := finding.Replacement(assessment.Target); replacement != "" {
		instead = "Use " + replacement + "."
	}
	object := finding.Object()
	user := finding.User()
	apiVersion := finding.APIVersion()
	removedIn := finding.RemovedIn.String()
	return &row{
		id: strings.Join([]string{object, apiVersion, user}, "\n"),
		cells: []screen.Text{
			screen.Join(mark, screen.Plain.Text(object)),
			screen.Plain.Text(removedIn),
			shareCell(finding.Members, assessment),
			screen.Plain.Text(user),
			screen.Plain.Text(apiVersion),
		},
		members: finding.Members,
		title:   screen.Strong.Text(object + ", by " + user),
		facts:   apiVersion + " is removed in " + removedIn + ". " + instead,
		advice:  finding.Advice(),
		lacking: survey.LackingReplacement(finding, assessment.Target),
	}
}

func gapRow(gap upgrade.SharedGap, assessment *upgrade.Assessment) *row {
	mark := screen.Warn.Text(unknownMark + " ")
	advice := "What is not read may use a removed API, so it never counts as ready."
	if gap.IsHint {
		mark = screen.Warn.Text(hintMark + " ")
		advice = "They would only have given hints, so the answer stands without them."
	}
	reason := gap.Cause
	if 1 < len(gap.Members) && len(gap.Members) <= roster.MaxListed { // shareCell only counts them
		reason = listAll(gap.Members) + ": " + reason
	}
	return &row{
		id: fmt.Sprint(gap.MattersFrom, gap.Gap),
		cells: []screen.Text{
			screen.Join(mark, screen.Plain.Text(gap.Subject)),
			screen.Warn.Text("not read"),
			shareCell(gap.Members, assessment),
			screen.Faint.Text(reason),
			{},
		},
		members: gap.Members,
		title:   screen.Strong.Text("Not read: " + gap.Subject),
		facts:   gap.Cause,
		advice:  advice,
	}
}

// shareCell names a member that is alone with a finding, and counts several.
func shareCell(members []string, assessment *upgrade.Assessment) screen.Text {
	switch len(members) {
	case 0:
		return screen.Text{}
	case 1:
		return screen.Plain.Text(members[0])
	}
	return screen.Plain.Textf("%d/%d", len(members), assessment.MemberCount())
}

// shortenUsers cuts the column USED BY to the room that the others leave, since a table would cut the objects' names first.
func shortenUsers(rows []screen.Row, width int) {
	const userColumn, minUserWidth, columnGap = 3, 14, 2
	widths := make([]int, len(headings))
	for _, listed := range rows {
		for column, cell := range listed.Cells {
			widths[column] = max(widths[column], len(headings[column]), screen.Width(cell.Text))
		}
	}
	room := width - screen.Width(screen.CursorMark)
	for column, taken := range widths {
		if column != userColumn && taken > 0 {
			room -= taken + columnGap
		}
	}
	room = max(room, minUserWidth)
	for _, listed := range rows {
		user := &listed.Cells[userColumn]
		if text := printable.Line(user.Text); screen.Width(text) > room {
			user.Text = screen.Fit(text, room)
		}
	}
}

// matches reports whether a filter is found in the row's texts, or in the names of its members.
func (r *row) matches(filter string) bool {
	return filter == "" || screen.Matches(filter, r.title.Text, r.facts, strings.Join(r.members, " "))
}

// detail returns the lines about the row. describe turns the names of members into a short text.
func (r *row) detail(describe func(names []string) string) []screen.Text {
	lines := []screen.Text{r.title}
	if len(r.members) > 0 {
		lines = append(lines, screen.Plain.Text("On "+describe(r.members)))
	}
	facts := r.facts
	if len(r.lacking) > 0 {
		facts += " That is not served yet by " + describe(r.lacking) + "."
	}
	return slices.Concat(lines, screen.Plain.Lines(facts), screen.Faint.Lines(r.advice))
}
