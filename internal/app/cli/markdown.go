package cli

import (
	"fmt"
	"strings"

	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile"
)

// A comment on GitHub holds 65,536 characters. This leaves room for a few words around it.
const (
	markdownLimit  = 60_000
	linesPerChange = 120
	longestLine    = 400
)

// markdown puts all text from files and clusters inside fences, where it can be no link, mention or HTML.
func markdown(plan *reconcile.Plan) string {
	var text strings.Builder
	text.WriteString("### fleetdeck\n\n" + conclusion(plan) + "\n\n")
	leftOut, shortened := 0, false
	add := func(language string, lines []string, most int) {
		if len(lines) > most {
			lines, shortened = append(lines[:most:most], fmt.Sprintf("… %d more lines", len(lines)-most)), true
		}
		for i, line := range lines {
			if runes := []rune(printable.Line(line)); len(runes) > longestLine {
				lines[i], shortened = string(runes[:longestLine])+"…", true
			} else {
				lines[i] = string(runes)
			}
		}
		body, fence := strings.Join(lines, "\n"), "```"
		for strings.Contains(body, fence) {
			fence += "`"
		}
		if block := fence + language + "\n" + body + "\n" + fence + "\n\n"; text.Len()+len(block) <= markdownLimit {
			text.WriteString(block)
		} else {
			leftOut++
		}
	}
	var overview []string
	for _, problem := range plan.Errors {
		overview = append(overview, "error: "+problem.String())
	}
	for _, problem := range plan.Notices {
		overview = append(overview, "warning: "+problem.String())
	}
	overview = append(overview, overviewOf(plan)...)
	for _, c := range plan.Changes {
		overview = append(overview, report.Mark(c.Action)+" "+report.Heading(c))
	}
	if len(overview) > 0 {
		add("text", overview, 100)
	}
	for _, c := range plan.Changes {
		lines := []string{"@@ " + report.Heading(c) + " @@", "# " + printable.Some(c.Members, 10)}
		for _, note := range report.Notes(c) {
			lines = append(lines, "# "+note)
		}
		for _, line := range report.Diff(c) {
			lines = append(lines, line.String())
		}
		add("diff", lines, linesPerChange)
	}
	if leftOut > 0 || shortened {
		text.WriteString("**This was cut to fit a comment")
		if leftOut > 0 {
			text.WriteString(": the diff is missing for " + printable.Count(leftOut, "change"))
		}
		text.WriteString(".** `fleetdeck plan` prints all of it.\n")
	}
	return text.String()
}
