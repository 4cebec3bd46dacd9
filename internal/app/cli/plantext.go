package cli

import (
	"strings"

	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile"
)

// printPlanText prints a plan for a person to read, without its errors and most notices.
func printPlanText(o *output, plan *reconcile.Plan) {
	for _, warning := range plan.Sweeps(plan.Changes) {
		o.line("warning: " + warning)
		o.line("")
	}
	for _, edit := range plan.HandEdits {
		printChange(o, report.HandMark+" "+report.HandHeading(edit), edit, report.HandDiff(edit))
	}
	for _, change := range plan.Changes {
		printChange(o, report.Mark(change.Action)+" "+report.Heading(change), change, report.Diff(change))
	}
	for _, line := range rolloutLines(plan) {
		o.line(line)
	}
	o.line(planConclusion(plan))
}

func printChange(o *output, heading string, change *reconcile.Change, diff []fields.Line) {
	o.line(heading)
	o.line("  " + strings.Join(change.Members, ", "))
	for _, note := range report.Notes(change) {
		o.line("  " + note)
	}
	o.diff("    ", diff)
	o.line("")
}

// rolloutLines gives the order of bundles and the waves of a run of the whole plan, and its protected members.
func rolloutLines(plan *reconcile.Plan) []string {
	writable := writableChanges(plan)
	lines := append(report.Order(plan.Order(writable)), report.WaveMembers(plan.Waves(writable))...)
	if protected := report.Protected(plan, writable); len(protected) > 0 {
		lines = append(lines, "protected: "+strings.Join(protected, ", "))
	}
	return lines
}

// planConclusion sums a plan up in one line.
func planConclusion(plan *reconcile.Plan) string {
	inSync := printable.Count(report.CountInSync(plan), "cluster")
	handEdits := ""
	if len(plan.HandEdits) > 0 {
		handEdits = ", apart from " + report.HandTotal(plan.HandEdits)
	}
	switch {
	case len(plan.Changes) > 0 && len(plan.HandEdits) > 0:
		return "Plan: " + report.Total(plan.Changes) + ". Not pending: " + report.HandTotal(plan.HandEdits) + "."
	case len(plan.Changes) > 0:
		return "Plan: " + report.Total(plan.Changes) + "."
	case len(plan.Errors) > 0:
		return "The plan is incomplete. " + inSync + " known to be in sync" + handEdits + "."
	}
	return "No changes. " + inSync + " in sync" + handEdits + "."
}
