package changes

import (
	"slices"
	"strings"

	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

// approver turns changes into a summary, and a confirmed summary into a run.
type approver struct {
	start Starter
	marks *marks
}

// summarise opens the summary of some changes, or says why they cannot be approved.
// It includes a change that needs consent only if that was picked separately, not with all the rest.
func (a *approver) summarise(s *screen.State, plan *reconcile.Plan, changes []*reconcile.Change, separately bool) screen.Effect {
	if s.Running() {
		return screen.Effect{Message: "A run is under way. " + s.KeyHint(keymap.GoRun, "see it")}
	}
	if s.ReadOnly { // the engine would say so too, but only once all is confirmed
		return screen.Effect{Message: "This cannot be approved: " + reconcile.ErrReadOnly.Error() + "."}
	}
	if plan.Suspended != "" {
		return screen.Effect{Message: "Approvals are suspended: " + plan.Suspended}
	}
	proposal := plan.Propose(changes, separately)
	approval := proposal.Approval
	if len(approval.Changes) == 0 {
		return screen.Effect{Message: "Blocked: " + proposal.Blocked[0].Reason}
	}
	title := "Write this? " + report.Total(asConfirmed(approval.Changes))
	page := screen.NewPage(title, summaryLines(proposal))
	return screen.Effect{Open: &summary{Page: page, approver: a, approval: approval}}
}

// confirm closes the summary and starts its run.
func (a *approver) confirm(s *screen.State, approval reconcile.Approval) screen.Effect {
	clear(a.marks.selected)
	clear(a.marks.removals)
	effect := a.start(s, approval)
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

// Limits on the length of a summary.
const (
	maxDiffs          = 200
	maxMemberNames    = 30
	maxHeldBackNames  = 5
	maxNamesPerChange = 2
)

// summaryLines returns the text of a summary: where it writes, what is left out, a line for each change, and the diffs.
func summaryLines(proposal reconcile.Proposal) []screen.Text {
	approval := proposal.Approval
	lines := screen.Bad.Texts(approval.Plan.Sweeps(approval.Changes))
	lines = append(lines, describeTargets(approval)...)
	lines = append(lines, screen.Plain.Texts(report.Order(approval.Plan.Order(approval.Changes)))...)
	if len(proposal.Blocked) > 0 {
		lines = append(lines, screen.Warn.Textf("Left out: %s. One that only needs confirming can be approved by itself.",
			printable.Count(len(proposal.Blocked), "blocked change")))
	}
	if len(proposal.DeletesHeldBack) > 0 {
		lines = append(lines, screen.Warn.Textf(
			"Left out: the deletes on %s, since a change is blocked there. To delete all the same, approve them without it.",
			printable.FirstFew(proposal.DeletesHeldBack, maxHeldBackNames)))
	}
	showsDiffs := len(approval.Changes) <= maxDiffs
	if !showsDiffs {
		lines = append(lines, screen.Warn.Text("These are too many to repeat their diffs here; the list has them."))
	}
	lines = append(lines, screen.Text{})
	changes := asConfirmed(approval.Changes)
	for _, c := range changes {
		members := printable.FirstFew(c.Members, maxNamesPerChange)
		lines = append(lines, screen.ActionTone(c.Action).Text(report.Mark(c.Action)+" "+report.Heading(c)+" ("+members+")"))
		if c.Needs != 0 {
			lines = append(lines, screen.Bad.Text(c.Reason))
		}
	}
	if showsDiffs {
		for _, c := range changes {
			lines = append(lines, screen.Text{})
			lines = append(lines, describeChange(c, len(c.Members))...)
		}
	}
	return lines
}

// describeTargets names the members that an approval writes to, the protected ones among them, and their waves.
func describeTargets(approval reconcile.Approval) []screen.Text {
	var lines []screen.Text
	if protected := report.Protected(approval.Plan, approval.Changes); len(protected) > 0 {
		lines = append(lines, screen.Bad.Text("Protected: "+strings.Join(protected, ", ")))
	}
	stops := approval.Plan.Waves(approval.Changes)
	names := make([]string, len(stops))
	for i, stop := range stops {
		names[i] = stop.Member
	}
	lines = append(lines, screen.Plain.Text("Clusters: "+printable.FirstFew(names, maxMemberNames)))
	return append(lines, screen.Plain.Texts(report.WaveMembers(stops))...)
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
