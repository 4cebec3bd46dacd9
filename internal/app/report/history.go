package report

import (
	"fmt"
	"strings"
	"time"

	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/history"
)

// maxMembersInCell is how many members a row of the history names.
const maxMembersInCell = 3

// RunHeadings are the headings of the columns of RunCells.
var RunHeadings = []string{"RUN", "OUTCOME", "BUNDLES", "CLUSTERS", "USER", "STARTED", "UNDOES"}

// RunCells gives a recorded run as a row of a table.
func RunCells(run history.Run) []string {
	return []string{
		run.ID,
		run.Outcome,
		strings.Join(run.Bundles, ","),
		printable.FirstFew(run.Members, maxMembersInCell),
		run.User,
		startTime(run),
		run.Undoes,
	}
}

// RunDetails gives all that is recorded of a run: who started it, its errors, its diffs and its results.
func RunDetails(run history.Run) []fields.Line {
	lines := []fields.Line{
		linef("Run %s: %s", run.ID, run.Outcome),
		linef("Started %s by %s", startTime(run), run.User),
	}
	if run.Commit != "" {
		lines = append(lines, linef("Commit %s", run.Commit))
	}
	if run.Undoes != "" {
		lines = append(lines, linef("Undoes run %s", run.Undoes))
	}
	for _, problem := range run.Errors {
		lines = append(lines, linef("error: %s", problem))
	}
	for _, change := range run.Changes {
		lines = append(lines, fields.Line{})
		lines = append(lines, recordedChange(change)...)
	}
	lines = append(lines, fields.Line{})
	if len(run.Changes) == 0 {
		lines = append(lines, linef("Its diffs are in the journal of the machine that it ran on."))
	}
	for _, result := range run.Results {
		lines = append(lines, recordedResult(result))
	}
	return lines
}

func recordedChange(change history.Change) []fields.Line {
	mark := Mark(reconcile.Action(change.Action))
	members := strings.Join(change.Members, ", ")
	lines := []fields.Line{linef("%s %s: %s on %s", mark, reconcile.Ref(change.Object), change.Action, members)}
	lines = append(lines, fields.Marked('+', change.Manifest)...)
	var differing []fields.Shown
	for _, field := range change.Fields {
		differing = append(differing, fields.Shown(field))
	}
	return append(lines, fields.Diff(differing)...)
}

func recordedResult(result history.Result) fields.Line {
	return linef("%s", reconcile.Result{
		Member:  result.Member,
		Action:  reconcile.Action(result.Action),
		Ref:     reconcile.Ref(result.Object),
		Outcome: reconcile.Outcome(result.Outcome),
		Message: result.Message,
	})
}

func startTime(run history.Run) string { return run.Started.Local().Format(time.DateTime) }

// linef formats a line that is no part of a diff, and makes it printable.
func linef(format string, args ...any) fields.Line {
	return fields.Line{Text: printable.Line(fmt.Sprintf(format, args...))}
}
