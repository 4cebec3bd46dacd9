package cli

import (
	"fmt"
	"slices"
	"strings"

	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile"
)

// The limits of a plan as Markdown.
const (
	// A comment on GitHub holds 65,536 characters. This leaves room for a few words around the plan.
	maxMarkdownBytes   = 60_000
	maxOverviewLines   = 100
	maxLinesPerChange  = 120
	maxRunesPerLine    = 400
	maxMembersInHeader = 10
)

// planMarkdown gives a plan as a comment for a pull request.
// All text from files and members is inside fences, where it can be no link, mention or HTML.
func planMarkdown(plan *reconcile.Plan) string {
	var comment markdownComment
	comment.text.WriteString("### fleetdeck\n\n" + planConclusion(plan) + "\n\n")
	if overview := overviewLines(plan); len(overview) > 0 {
		comment.addBlock("text", overview, maxOverviewLines)
	}
	for _, change := range plan.Changes {
		comment.addBlock("diff", changeLines(report.Heading(change), change, report.Diff(change)), maxLinesPerChange)
	}
	for _, edit := range plan.HandEdits {
		comment.addBlock("diff", changeLines(report.HandHeading(edit), edit, report.HandDiff(edit)), maxLinesPerChange)
	}
	return comment.text.String() + comment.cutNotice()
}

func overviewLines(plan *reconcile.Plan) []string {
	var lines []string
	for _, problem := range plan.Errors {
		lines = append(lines, "error: "+problem.String())
	}
	for _, problem := range plan.Notices {
		lines = append(lines, "warning: "+problem.String())
	}
	lines = append(lines, rolloutLines(plan)...)
	for _, change := range plan.Changes {
		lines = append(lines, report.Mark(change.Action)+" "+report.Heading(change))
	}
	for _, edit := range plan.HandEdits {
		lines = append(lines, report.HandMark+" "+report.HandHeading(edit))
	}
	return lines
}

func changeLines(heading string, change *reconcile.Change, diff []fields.Line) []string {
	lines := []string{"@@ " + heading + " @@", "# " + printable.FirstFew(change.Members, maxMembersInHeader)}
	for _, note := range report.Notes(change) {
		lines = append(lines, "# "+note)
	}
	for _, line := range diff {
		lines = append(lines, line.String())
	}
	return lines
}

// markdownComment collects code blocks within the limits, and notes what it had to cut.
type markdownComment struct {
	text strings.Builder
	// omittedBlocks counts those for which there was no room.
	omittedBlocks int
	// shortened is true if a block lost lines, or a line lost its end.
	shortened bool
}

func (c *markdownComment) addBlock(language string, lines []string, maxLines int) {
	body := strings.Join(c.shorten(lines, maxLines), "\n")
	fence := "```"
	for strings.Contains(body, fence) {
		fence += "`"
	}
	block := fence + language + "\n" + body + "\n" + fence + "\n\n"
	if c.text.Len()+len(block) > maxMarkdownBytes {
		c.omittedBlocks++
		return
	}
	c.text.WriteString(block)
}

// shorten returns the lines made printable, and cut to the limits.
func (c *markdownComment) shorten(lines []string, maxLines int) []string {
	if len(lines) > maxLines {
		c.shortened = true
		lines = slices.Concat(lines[:maxLines], []string{fmt.Sprintf("… %d more lines", len(lines)-maxLines)})
	}
	var kept []string
	for _, line := range lines {
		runes := []rune(printable.Line(line))
		if len(runes) > maxRunesPerLine {
			c.shortened = true
			runes = append(runes[:maxRunesPerLine], '…')
		}
		kept = append(kept, string(runes))
	}
	return kept
}

// cutNotice tells the reader that the comment is not the whole plan. It is empty if nothing was cut.
func (c *markdownComment) cutNotice() string {
	if c.omittedBlocks == 0 && !c.shortened {
		return ""
	}
	notice := "This was cut to fit a comment"
	if c.omittedBlocks > 0 {
		notice += ": the diff is missing for " + printable.Count(c.omittedBlocks, "change")
	}
	return "**" + notice + ".** `fleetdeck plan` prints all of it.\n"
}
