package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/base/roster"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/history"
)

// RunHeadings are the headings of the columns of RunCells.
var RunHeadings = []string{"RUN", "OUTCOME", "BUNDLES", "CLUSTERS", "USER", "STARTED", "UNDOES"}

// RunCells gives a recorded run as a row of a table.
func RunCells(run history.Run, describe Describer) []string {
	return []string{
		run.ID,
		run.Outcome,
		cmp.Or(workloadAction(run), strings.Join(run.Bundles, ",")),
		describe(run.Members),
		run.User,
		startTime(run),
		run.Undoes,
	}
}

// workloadAction gives "restart web", or "" for a run that is no restart and no scale.
func workloadAction(run history.Run) string {
	if run.Workload == nil {
		return ""
	}
	return run.Workload.Verb + " " + run.Workload.Name
}

// RunDetails gives all that is recorded of a run: who started it, its errors, its diffs and its results.
// It words large sets of members among those of the run, which it then names once at the end.
func RunDetails(run history.Run) []fields.Line {
	describe := rosterOfNames(run.Members).DescribeExactly
	lines := []fields.Line{
		linef("Run %s: %s", run.ID, run.Outcome),
		linef("Started %s by %s", startTime(run), run.User),
	}
	if run.Workload != nil {
		lines = append(lines, linef("Command: %s %s", run.Workload.Verb, reconcile.Ref(run.Workload.Object)))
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
		lines = append(lines, recordedChange(change, describe)...)
	}
	lines = append(lines, fields.Line{})
	if len(run.Changes) == 0 {
		lines = append(lines, linef("Its diffs are in the journal of the machine that it ran on, unless that has been trimmed."))
	}
	for _, alike := range MergeAlike(run.Results, withoutMember) {
		lines = append(lines, recordedResult(alike, describe))
	}
	if len(run.Members) > roster.MaxListed {
		lines = append(lines, fields.Line{}, linef("Its %d clusters: %s", len(run.Members), strings.Join(run.Members, ", ")))
	}
	return lines
}

// rosterOfNames knows no labels or versions, which a run does not record.
func rosterOfNames(names []string) *roster.Roster {
	entries := make([]roster.Entry, len(names))
	for i, name := range names {
		entries[i].Name = name
	}
	return roster.New(entries)
}

func withoutMember(result history.Result) history.Result {
	result.Member = ""
	return result
}

func recordedChange(change history.Change, describe Describer) []fields.Line {
	mark := Mark(reconcile.Action(change.Action))
	members := describe(change.Members)
	lines := []fields.Line{linef("%s %s: %s on %s", mark, reconcile.Ref(change.Object), change.Action, members)}
	lines = append(lines, fields.Marked('+', change.Manifest)...)
	var differing []fields.Shown
	for _, field := range change.Fields {
		differing = append(differing, fields.Shown(field))
	}
	return append(lines, fields.Diff(differing)...)
}

// recordedResult gives one line for results that differ only in their member.
func recordedResult(alike []history.Result, describe Describer) fields.Line {
	names := make([]string, len(alike))
	for i, result := range alike {
		names[i] = result.Member
	}
	result := alike[0]
	return linef("%s", reconcile.Result{
		Member:  describe(names),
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
