package cli

import (
	"fmt"
	"slices"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/app/review"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/base/roster"
	"fleetdeck/reconcile"
)

const (
	summaryUsage = "print one line for each object and action, without diffs"
	// longPlanLines is the length from which a printed plan points to --summary.
	longPlanLines = 2000
	// blockedAdvice follows a plan that has blocked changes.
	blockedAdvice = "For what to do about a blocked change, see docs/blocked.md in the manual."
)

// shownPlan is a plan with what it takes to put it into words.
type shownPlan struct {
	*review.Review
	roster *roster.Roster
	// onlySummary leaves the diffs out.
	onlySummary bool
}

func newShownPlan(plan *reconcile.Plan, members *fleet.Snapshot, onlySummary bool) shownPlan {
	return shownPlan{Review: review.New(plan, members, nil), roster: report.Roster(members.Members), onlySummary: onlySummary}
}

// errors gives one for a problem that many members have, and notices does the same.
func (p shownPlan) errors() []reconcile.Problem {
	return report.ProblemsToPrint(p.roster, p.Plan.Errors)
}

func (p shownPlan) notices() []reconcile.Problem {
	return report.ProblemsToPrint(p.roster, p.Plan.Notices)
}

func (p shownPlan) hasBlocked() bool { return slices.ContainsFunc(p.Plan.Changes, isBlocked) }

// printText prints the plan for a person to read, without its errors and notices, which the caller prints to stderr.
// If that is another place, the plan opens with its warnings of mass deletes, so that no reader misses them.
func (p shownPlan) printText(o, stderr *output) {
	if !o.leadsToSamePlace(stderr) {
		for _, warning := range p.Plan.Sweeps(p.Plan.Changes) {
			o.line("warning: " + warning)
			o.line("")
		}
	}
	diffLines := 0
	for _, group := range slices.Concat(p.HandEdits, p.Groups) {
		if p.onlySummary {
			o.line(p.summaryLine(group, p.roster.DescribeExactly))
		} else {
			diffLines += p.printGroup(o, group)
		}
	}
	if diffLines > longPlanLines {
		o.line(fmt.Sprintf("That was %d lines of diffs. With --summary, each object takes one line.", diffLines))
	}
	for _, line := range p.rolloutLines(p.roster.DescribeExactly) {
		o.line(line)
	}
	o.line(p.conclusion())
}

// printGroup returns the length of the diff.
func (p shownPlan) printGroup(o *output, group *review.Group) int {
	wording := review.Wording(p.roster.DescribeExactly)
	o.line(group.Mark() + " " + group.Heading())
	for _, line := range wording.Preface(group) {
		o.line("  " + line)
	}
	diff := wording.Diff(group)
	o.diff("    ", diff)
	o.line("")
	return len(diff)
}

// summaryLine also names the members of a group that is not on all of the plan's.
func (p shownPlan) summaryLine(group *review.Group, wording review.Wording) string {
	line := wording.OneLine(group)
	if len(group.Members) < len(p.Plan.Members) {
		line += " · on " + wording(group.Members)
	}
	return line
}

// rolloutLines gives the order of bundles and the waves of a run of the whole plan, its protected members, and its hooks.
func (p shownPlan) rolloutLines(describe func(members []string) string) []string {
	writable := writableChanges(p.Plan)
	lines := append(report.Order(p.Plan.Order(writable)), report.WaveMembers(p.Plan.Waves(writable), describe)...)
	if protected := report.Protected(p.Plan, writable); len(protected) > 0 {
		lines = append(lines, "protected: "+describe(protected))
	}
	return append(lines, report.Hooks(p.Plan.Hooks(p.Plan.Changes), describe)...)
}

// conclusion sums the plan up in one line.
func (p shownPlan) conclusion() string {
	plan := p.Plan
	inSyncCount := report.CountInSync(plan)
	inSync := printable.Count(inSyncCount, "cluster")
	handEdits := ""
	if len(plan.HandEdits) > 0 {
		handEdits = ", apart from " + report.HandTotal(plan.HandEdits)
	}
	switch {
	case len(plan.Changes) > 0 && len(plan.HandEdits) > 0:
		return "Plan: " + report.Total(plan.Changes) + ". Not pending: " + report.HandTotal(plan.HandEdits) + "."
	case len(plan.Changes) > 0:
		return "Plan: " + report.Total(plan.Changes) + "."
	case len(plan.Errors) > 0 && inSyncCount == 0:
		return "The plan is incomplete. No cluster is known to be in sync."
	case inSyncCount == 0:
		return "No changes."
	case len(plan.Errors) > 0:
		return "The plan is incomplete. " + inSync + " known to be in sync" + handEdits + "."
	}
	return "No changes. " + inSync + " in sync" + handEdits + "."
}
