package changes

import (
	"slices"

	"fleetdeck/internal/app/report"
	"fleetdeck/internal/app/review"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

// approver turns changes into a summary, and a confirmed summary into a run.
type approver struct {
	start Starter
	marks *marks
	// repeatsProblems puts the plan's errors and notices into the summary, for a plan whose problems the status line lacks.
	repeatsProblems bool
	// approvesOnce makes the review expire when its first run starts.
	approvesOnce, hasExpired bool
}

// summarise opens the summary of some changes without those that are skipped, or says why they cannot be approved.
// It includes a change that needs consent only if that was picked separately, not with all the rest.
// A part of a Helm release brings the rest of that along.
func (a *approver) summarise(s *screen.State, grouped *review.Review, groups []*review.Group, separately bool) screen.Effect {
	plan := grouped.Plan
	if s.Running() {
		return screen.Effect{Message: "A run is under way. " + s.KeyHint(keymap.GoRun, "see it")}
	}
	if s.ReadOnly { // the engine would say so too, but only once all is confirmed
		return screen.Effect{Message: "This cannot be approved: " + reconcile.ErrReadOnly.Error() + "."}
	}
	if plan.Suspended != "" {
		return screen.Effect{Message: "Approvals are suspended: " + plan.Suspended}
	}
	if len(a.marks.withoutSkipped(groups)) == 0 {
		return screen.Effect{Message: "That is skipped. " + s.KeyHint(keymap.Skip, "take it in again")}
	}
	groups = review.WithWholeReleases(grouped, groups)
	skipped := a.marks.countSkipped(groups)
	groups = a.marks.withoutSkipped(groups)
	proposal := plan.Propose(review.Changes(groups), separately)
	approval := proposal.Approval
	if len(approval.Changes) == 0 {
		return screen.Effect{Message: "Blocked: " + proposal.Blocked[0].Reason}
	}
	confirmed := asConfirmed(approval.Changes)
	lines := describeProposal(s, proposal)
	if a.repeatsProblems {
		lines = append(lines, describeProblems(s, plan.Errors, plan.Notices)...)
	}
	if skipped > 0 {
		lines = append(lines, screen.Warn.Textf("Left out: what you skipped of %s.", printable.Count(skipped, "change")))
	}
	lines = append(lines, a.describeGroups(s, grouped.Of(confirmed))...)
	page := screen.NewPage("Write this? "+report.Total(confirmed), lines)
	return screen.Effect{Open: &summary{Page: page, approver: a, approval: approval}}
}

// describeGroups says how many groups were not seen, and gives a line for each, and then their diffs.
func (a *approver) describeGroups(s *screen.State, groups []*review.Group) []screen.Text {
	for i, group := range groups {
		groups[i] = a.marks.asListed(group)
	}
	groups = review.ByRisk(groups)
	var lines []screen.Text
	if unseen := len(groups) - a.marks.countSeen(groups); unseen > 0 {
		total := printable.Count(len(groups), "change")
		lines = append(lines, screen.Warn.Textf("Not seen in the list: %d of %s.", unseen, total))
	}
	wording := newWording(s)
	diffs := describeDiffs(s, wording, groups)
	if diffs == nil {
		lines = append(lines, screen.Warn.Text("The diffs are too long to repeat here; the list has them."))
	}
	lines = append(lines, screen.Text{})
	for _, group := range groups {
		lines = append(lines, describeInSummary(wording, group, a.marks.seen.hasAll(group.Changes))...)
	}
	return append(lines, diffs...)
}

// confirm closes the summary and starts its run.
func (a *approver) confirm(s *screen.State, approval reconcile.Approval) screen.Effect {
	clear(a.marks.selected)
	clear(a.marks.removals)
	earlier := s.Run
	effect := a.start(s, approval)
	a.hasExpired = a.approvesOnce && s.Run != earlier
	effect.Close = true
	return effect
}

// asConfirmed returns the changes with the action that each will have once consent is given.
func asConfirmed(changes []*reconcile.Change) []*reconcile.Change {
	changes = slices.Clone(changes)
	for i, c := range changes {
		if c.Needs != 0 {
			confirmed := *c
			confirmed.Action = c.Held
			changes[i] = &confirmed
		}
	}
	return changes
}
