package changes

import (
	"strings"

	"fleetdeck/internal/app/report"
	"fleetdeck/internal/app/review"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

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
