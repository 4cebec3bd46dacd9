package cli

import (
	"fmt"
	"slices"
	"strings"

	"fleetdeck/internal/app/review"
	"fleetdeck/internal/base/printable"
)

// The limits of a plan as Markdown.
const (
	// A comment on GitHub holds 65,536 characters. This leaves room for a few words around the plan.
	maxMarkdownBytes  = 60_000
	maxOverviewBytes  = 8_000
	maxLinesPerChange = 120
	maxRunesPerLine   = 400
)

// planMarkdown gives a plan as a comment for a pull request. It names every change before it spends room on any diff.
// All text from files and members is inside fences, where it can be no link, mention or HTML.
func planMarkdown(plan shownPlan) string {
	var comment markdownComment
	comment.text.WriteString("### fleetdeck\n\n" + plan.conclusion() + "\n\n")
	comment.addWithin("text", comment.shorten(overviewLines(plan)), maxOverviewBytes)
	groups := append(review.ByRisk(plan.Groups), plan.HandEdits...)
	comment.addNames(plan, groups)
	if !plan.onlySummary {
		for _, group := range groups {
			comment.addDiff(plan, group)
		}
	}
	return comment.text.String() + comment.cutNotice()
}

func overviewLines(plan shownPlan) []string {
	var lines []string
	for _, problem := range plan.errors() {
		lines = append(lines, "error: "+problem.String())
	}
	for _, problem := range plan.notices() {
		lines = append(lines, "warning: "+problem.String())
	}
	return append(lines, plan.rolloutLines(plan.roster.Describe)...)
}

// packedNames gives no more than the names of groups, with one line for many that have the same action, kind and namespace.
func packedNames(groups []*review.Group) []string {
	const lineLength = 200
	var lines []string
	openLines := map[string]int{}
	for _, group := range groups {
		start := printable.Join(" ", group.Mark(), group.Kind, group.Namespace) + ": "
		if at, isOpen := openLines[start]; isOpen && len(lines[at]) < lineLength {
			lines[at] += ", " + printable.Line(group.Name)
		} else {
			openLines[start] = len(lines)
			lines = append(lines, printable.Line(start+group.Name))
		}
	}
	return lines
}

// markdownComment collects code blocks within the limits, and notes what it had to cut.
type markdownComment struct {
	text strings.Builder
	// omittedDiffs counts those for which there was no room.
	omittedDiffs int
	// omitsNames is true if even the names of the changes did not fit.
	omitsNames bool
	// shortened is true if a block lost lines, or a line lost its end.
	shortened bool
}

func (c *markdownComment) room() int { return maxMarkdownBytes - c.text.Len() }

// addNames gives each group a line if there is room for that, and else only its name.
func (c *markdownComment) addNames(plan shownPlan, groups []*review.Group) {
	lines := make([]string, len(groups))
	for i, group := range groups {
		lines[i] = printable.Line(plan.summaryLine(group, plan.roster.Describe))
	}
	if len(fenced("text", lines)) > c.room() {
		c.shortened = true
		lines = packedNames(groups)
	}
	isWhole := c.addWithin("text", lines, c.room())
	c.omitsNames = !isWhole
}

func (c *markdownComment) addDiff(plan shownPlan, group *review.Group) {
	wording := review.Wording(plan.roster.Describe)
	lines := []string{"@@ " + group.Heading() + " @@"}
	for _, line := range wording.Preface(group) {
		lines = append(lines, "# "+line)
	}
	lines = c.shorten(lines)
	for _, line := range wording.Diff(group) {
		line.Text = c.shortenLine(line.Text) // the comment stays, since it says for which members the line holds
		lines = append(lines, line.String())
	}
	block := fenced("diff", c.firstLines(lines, maxLinesPerChange))
	if len(block) > c.room() {
		c.omittedDiffs++
		return
	}
	c.text.WriteString(block)
}

// addWithin adds as many of some lines as fit into a number of bytes, and reports whether that was all.
func (c *markdownComment) addWithin(language string, lines []string, maxBytes int) (isWhole bool) {
	count := len(lines)
	for excess := len(fenced(language, lines)) - maxBytes; excess > 0 && count > 0; {
		count--
		excess -= len(lines[count])
	}
	c.text.WriteString(fenced(language, c.firstLines(lines, count)))
	return count == len(lines)
}

// firstLines returns at most count lines, and then one that counts the rest.
func (c *markdownComment) firstLines(lines []string, count int) []string {
	if len(lines) <= count {
		return lines
	}
	c.shortened = true
	return slices.Concat(lines[:count], []string{fmt.Sprintf("… %d more lines", len(lines)-count)})
}

func (c *markdownComment) shorten(lines []string) []string {
	var kept []string
	for _, line := range lines {
		kept = append(kept, c.shortenLine(line))
	}
	return kept
}

// shortenLine returns a line made printable, and cut to the longest that a line may be.
func (c *markdownComment) shortenLine(line string) string {
	runes := []rune(printable.Line(line))
	if len(runes) > maxRunesPerLine {
		c.shortened = true
		runes = append(runes[:maxRunesPerLine], '…')
	}
	return string(runes)
}

// cutNotice tells the reader that the comment is not the whole plan. It is empty if nothing was cut.
func (c *markdownComment) cutNotice() string {
	notice := "This was cut to fit a comment"
	switch {
	case c.omitsNames:
		notice += ": not every change is named"
	case c.omittedDiffs > 0:
		notice += ": the diff is missing for " + printable.Count(c.omittedDiffs, "change")
	case !c.shortened:
		return ""
	}
	return "**" + notice + ".** `fleetdeck plan` prints all of it.\n"
}

// fenced returns printable lines as a code block, or nothing if there are none.
func fenced(language string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	body := strings.Join(lines, "\n")
	fence := "```"
	for strings.Contains(body, fence) {
		fence += "`"
	}
	return fence + language + "\n" + body + "\n" + fence + "\n\n"
}
