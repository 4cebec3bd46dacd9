package changes

import (
	"slices"
	"strings"

	"fleetdeck/internal/app/report"
	"fleetdeck/internal/app/review"
	"fleetdeck/internal/base/distinct"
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

// maxDiffLines limits the diffs that a summary repeats.
const maxDiffLines = 5000

// describeProposal says where an approval writes, and what is left out of it.
func describeProposal(s *screen.State, proposal reconcile.Proposal) []screen.Text {
	approval := proposal.Approval
	describe := s.Roster().Describe
	lines := screen.Bad.Texts(approval.Plan.Sweeps(approval.Changes))
	if protected := report.Protected(approval.Plan, approval.Changes); len(protected) > 0 {
		lines = append(lines, screen.Bad.Text("Protected: "+s.Roster().DescribeExactly(protected)))
	}
	lines = append(lines, screen.Plain.Text("Clusters: "+describe(report.MembersOf(approval.Changes))))
	lines = append(lines, screen.Plain.Texts(report.WaveMembers(approval.Plan.Waves(approval.Changes), describe))...)
	lines = append(lines, screen.Plain.Texts(report.Order(approval.Plan.Order(approval.Changes)))...)
	lines = append(lines, screen.Warn.Texts(report.Hooks(approval.Plan.Hooks(approval.Changes), describe))...)
	if len(proposal.Blocked) > 0 {
		lines = append(lines, screen.Warn.Textf("Left out: %s. One that only needs confirming can be approved by itself.",
			printable.Count(report.CountObjects(proposal.Blocked), "blocked change")))
	}
	lines = append(lines, screen.Bad.Texts(proposal.StillUsed)...)
	if len(proposal.DeletesHeldBack) > 0 {
		lines = append(lines, screen.Warn.Textf(
			"Left out: the deletes on %s, since a change is blocked there. To delete all the same, approve them without it.",
			describe(proposal.DeletesHeldBack)))
	}
	return lines
}

// describeInSummary gives a group's line, and what has to be confirmed about it.
func describeInSummary(wording review.Wording, group *review.Group, isSeen bool) []screen.Text {
	heading := group.Mark() + " " + group.Heading()
	if members := wording.Members(group); members != "" {
		heading += " (" + members + ")"
	}
	if !isSeen {
		heading += " · not seen"
	}
	heading = printable.Join(" · ", heading, wording.Variants(group), wording.OddValues(group))
	lines := []screen.Text{screen.ActionTone(group.Action).Text(heading)}
	var reasons []string
	for _, change := range group.Changes {
		if change.Needs != 0 {
			reasons = distinct.Append(reasons, change.Reason)
		}
	}
	return append(lines, screen.Bad.Texts(reasons)...)
}

// describeDiffs returns nil if the diffs are too long to repeat.
func describeDiffs(s *screen.State, wording review.Wording, groups []*review.Group) []screen.Text {
	var lines []screen.Text
	for _, group := range groups {
		described := describeGroup(s, wording, group)
		if len(lines)+len(described.preface)+len(described.diff) > maxDiffLines {
			return nil
		}
		lines = append(lines, screen.Text{})
		lines = append(lines, described.lines()...)
	}
	return lines
}

// summary is the screen on which the operator confirms an approval.
// The approval is fixed when the screen opens, so a change that appears later is never part of it.
type summary struct {
	*screen.Page
	approver *approver
	approval reconcile.Approval
}

// Scope implements screen.Screen.
func (m *summary) Scope() keymap.Scope { return keymap.Summary }

// NamedSets implements screen.Namer.
func (m *summary) NamedSets(*screen.State) []screen.NamedSet {
	var sets []screen.NamedSet
	for _, stop := range m.approval.Plan.Waves(m.approval.Changes) {
		title := "Written to"
		if stop.Wave != "" {
			title += " in wave " + stop.Wave
		}
		if len(sets) == 0 || sets[len(sets)-1].Title != title {
			sets = append(sets, screen.NamedSet{Title: title})
		}
		last := &sets[len(sets)-1]
		last.Names = append(last.Names, stop.Member)
	}
	return sets
}

// Perform implements screen.Screen.
func (m *summary) Perform(s *screen.State, action keymap.Action) screen.Effect {
	if action != keymap.Confirm {
		return m.Page.Perform(s, action)
	}
	word := confirmingWord(m.approval)
	if word == "" {
		return m.approver.confirm(s, m.approval)
	}
	return screen.Effect{Ask: &screen.Question{
		Prompt:      "Type " + word + " to confirm: ",
		RefusePaste: true,
		OnAnswer: func(s *screen.State, text string) screen.Effect {
			if strings.TrimSpace(text) != word {
				return screen.Effect{Message: "That was not " + word + ". Nothing was written."}
			}
			return m.approver.confirm(s, m.approval)
		},
	}}
}

// confirmingWord returns the word that the operator must type, which names the greatest danger of an approval.
// It is empty if no word is needed.
func confirmingWord(approval reconcile.Approval) string {
	consent := approval.Allow
	switch {
	case consent&(reconcile.AllowCascade|reconcile.AllowEmpty) != 0, len(approval.Plan.Sweeps(approval.Changes)) > 0:
		return report.DeleteWord
	case consent&reconcile.AllowProtected != 0:
		return report.ProtectedWord
	case consent&reconcile.AllowReplace != 0:
		return "replace"
	case consent&reconcile.AllowAdopt != 0:
		return "adopt"
	}
	return ""
}
