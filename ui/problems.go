package ui

import (
	"slices"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

// problems are the current errors and notices of the fleet and the plan. What many members have alike is one of them.
type problems struct {
	errors, notices []report.SharedProblem
}

// findProblems collects the problems. Errors in files come before those of members, since the operator can fix them.
func findProblems(s *screen.State, hasPlan bool) problems {
	var errors, notices []reconcile.Problem
	if s.Plan.Suspended != "" {
		errors = append(errors, reconcile.Problem{Message: "approvals are suspended: " + s.Plan.Suspended})
	}
	if hasPlan {
		errors = append(errors, planErrors(s)...)
		notices = s.Plan.Notices
	} else {
		errors = append(errors, report.SourceProblems(s.Fleet)...)
		notices = report.RuleWarnings(s.Fleet)
	}
	return problems{
		errors:  append(report.ShareProblems(errors), connectionErrors(s)...),
		notices: report.ShareProblems(slices.Concat(notices, expiryNotices(s))),
	}
}

// planErrors leaves out the errors of members that are not ready, whose cause connectionErrors reports.
func planErrors(s *screen.State) []reconcile.Problem {
	var errors []reconcile.Problem
	for _, problem := range s.Plan.Errors {
		if member := s.Fleet.Member(problem.Member); member == nil || member.State == fleet.Ready {
			errors = append(errors, problem)
		}
	}
	return errors
}

func expiryNotices(s *screen.State) []reconcile.Problem {
	var notices []reconcile.Problem
	for _, member := range s.Fleet.Members {
		if expiry := report.Expiry(member); expiry != "" {
			notices = append(notices, reconcile.Problem{Member: member.Name, Message: expiry})
		}
	}
	return notices
}

// connectionErrors says why members are not ready, and for how long.
func connectionErrors(s *screen.State) []report.SharedProblem {
	failed := slices.DeleteFunc(slices.Clone(s.Fleet.Members), func(member *fleet.Member) bool { return member.Cause == "" })
	var errors []report.SharedProblem
	for _, alike := range report.MergeAlike(failed, (*fleet.Member).Problem) {
		earliest := slices.MinFunc(alike, func(a, b *fleet.Member) int { return a.Since.Compare(b.Since) })
		state := string(earliest.State)
		ageAndCause := printable.Age(s.Now.Sub(earliest.Since)) + ": " + earliest.Cause
		if len(alike) == 1 {
			errors = append(errors, report.SharedProblem{Message: earliest.Name + " " + state + " for " + ageAndCause})
			continue
		}
		merged := report.SharedProblem{Message: state + " for up to " + ageAndCause}
		for _, member := range alike {
			merged.Members = append(merged.Members, member.Name)
		}
		errors = append(errors, merged)
	}
	return errors
}

// page returns a screen that lists all the problems in full.
func (p *problems) page(s *screen.State) screen.Screen {
	describe := s.Roster().Describe
	var lines []screen.Text
	for _, problem := range p.errors {
		lines = append(lines, screen.Bad.Lines("error: "+problem.Worded(describe).String())...)
	}
	for _, problem := range p.notices {
		lines = append(lines, screen.Warn.Lines("notice: "+problem.Worded(describe).String())...)
	}
	if len(lines) == 0 {
		lines = screen.Plain.Lines("None. " + s.KeyHint(keymap.Back, "go back"))
	}
	sets := screen.MergedSets(slices.Concat(p.errors, p.notices))
	if len(sets) > 0 {
		lines = append(lines, screen.Text{}, screen.Faint.Text(s.KeyHint(keymap.Names, "list the clusters by name")))
	}
	return &screen.PageWithNames{Page: screen.NewPage("Errors and notices", lines), Sets: sets}
}
