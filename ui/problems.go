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

// problems are the current errors and notices of the fleet and the plan.
type problems struct {
	errors, notices []reconcile.Problem
}

// findProblems collects the problems. Errors in files come before those of members, since the operator can fix them.
func findProblems(s *screen.State, hasPlan bool) problems {
	var found problems
	if s.Plan.Suspended != "" {
		found.errors = append(found.errors, reconcile.Problem{Message: "approvals are suspended: " + s.Plan.Suspended})
	}
	if hasPlan {
		found.addFromPlan(s)
	} else {
		found.errors = append(found.errors, report.SourceProblems(s.Fleet)...)
		found.notices = report.RuleWarnings(s.Fleet)
	}
	found.addFromMembers(s)
	return found
}

// addFromPlan leaves out the errors of members that are not ready, whose cause addFromMembers reports.
func (p *problems) addFromPlan(s *screen.State) {
	for _, problem := range s.Plan.Errors {
		if member := s.Fleet.Member(problem.Member); member == nil || member.State == fleet.Ready {
			p.errors = append(p.errors, problem)
		}
	}
	p.notices = slices.Clip(s.Plan.Notices) // so that appending never writes into the plan
}

func (p *problems) addFromMembers(s *screen.State) {
	for _, member := range s.Fleet.Members {
		if expiry := report.Expiry(member); expiry != "" {
			p.notices = append(p.notices, reconcile.Problem{Member: member.Name, Message: expiry})
		}
		if member.Cause != "" {
			age := printable.Age(s.Now.Sub(member.Since))
			message := member.Name + " " + string(member.State) + " for " + age + ": " + member.Cause
			p.errors = append(p.errors, reconcile.Problem{Message: message})
		}
	}
}

// page returns a screen that lists all the problems in full.
func (p *problems) page(s *screen.State) screen.Screen {
	var lines []screen.Text
	for _, problem := range p.errors {
		lines = append(lines, screen.Bad.Lines("error: "+problem.String())...)
	}
	for _, problem := range p.notices {
		lines = append(lines, screen.Warn.Lines("notice: "+problem.String())...)
	}
	if len(lines) == 0 {
		lines = screen.Plain.Lines("None. " + s.KeyHint(keymap.Back, "go back"))
	}
	return screen.NewPage("Errors and notices", lines)
}
