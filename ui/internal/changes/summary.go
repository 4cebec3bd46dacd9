package changes

import (
	"slices"
	"strings"

	"fleetdeck/internal/printable"
	"fleetdeck/internal/report"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

// summary holds an approval as it was when it was opened. Nothing that happens later joins it.
type summary struct {
	*screen.Page
	view     *View
	approval reconcile.Approval
}

// summarise takes in a change that needs consent only if it was picked separately, not with all the rest.
func (v *View) summarise(s *screen.State, plan *reconcile.Plan, changes []*reconcile.Change, separately bool) screen.Effect {
	if s.Running() {
		return screen.Effect{Say: "A run is under way. Press " + s.Keys.Key(keymap.GoRun) + " to see it."}
	}
	if plan.Suspended != "" {
		return screen.Effect{Say: "Approvals are suspended: " + plan.Suspended}
	}
	approval := reconcile.Approval{Plan: plan}
	for _, c := range changes {
		if c.Action != reconcile.Blocked || c.Needs != 0 && separately {
			approval.Changes, approval.Allow = append(approval.Changes, c), approval.Allow|c.Needs
		}
	}
	if len(approval.Changes) == 0 {
		return screen.Effect{Say: "Blocked: " + changes[0].Reason}
	}
	if len(report.Protected(plan, approval.Changes)) > 0 {
		approval.Allow |= reconcile.AllowProtected
	}
	page := screen.NewPage("Write this? "+report.Total(asConfirmed(approval.Changes)), summaryLines(approval, len(changes)-len(approval.Changes)))
	return screen.Effect{Open: &summary{Page: page, view: v, approval: approval}}
}

// asConfirmed shows held changes as what they would do.
func asConfirmed(changes []*reconcile.Change) []*reconcile.Change {
	changes = slices.Clone(changes)
	for i, c := range changes {
		if c.Needs != 0 {
			confirmed := *c
			confirmed.Action, changes[i] = c.Held, &confirmed
		}
	}
	return changes
}

func summaryLines(approval reconcile.Approval, leftOut int) []screen.Text {
	const mostInFull = 20
	var lines []screen.Text
	if protected := report.Protected(approval.Plan, approval.Changes); len(protected) > 0 {
		lines = append(lines, screen.Bad.Say("Protected: "+strings.Join(protected, ", ")))
	}
	stops := approval.Plan.Waves(approval.Changes)
	names := make([]string, len(stops))
	for i, stop := range stops {
		names[i] = stop.Member
	}
	lines = append(lines, screen.Plain.Say("Clusters: "+printable.Some(names, 30)))
	for _, line := range report.Route(stops) {
		lines = append(lines, screen.Plain.Say(line))
	}
	if leftOut > 0 {
		lines = append(lines, screen.Warn.Say("Left out: "+printable.Count(leftOut, "blocked change")+". One that only needs confirming can be approved by itself."))
	}
	lines = append(lines, screen.Text{})
	changes := asConfirmed(approval.Changes)
	for _, c := range changes {
		lines = append(lines, screen.ActionTone(c.Action).Say(report.Mark(c.Action)+" "+report.Heading(c)+" ("+printable.Some(c.Members, 2)+")"))
		if c.Needs != 0 {
			lines = append(lines, screen.Bad.Say(c.Reason))
		}
	}
	if len(changes) <= mostInFull {
		for _, c := range changes {
			lines = append(append(lines, screen.Text{}), describe(c, len(c.Members))...)
		}
	}
	return lines
}

func (m *summary) Scope() keymap.Scope { return keymap.Summary }

func (m *summary) Perform(s *screen.State, action keymap.Action) screen.Effect {
	if action != keymap.Confirm {
		return m.Page.Perform(s, action)
	}
	word := confirmingWord(m.approval.Allow)
	if word == "" {
		return m.start(s)
	}
	return screen.Effect{Ask: &screen.Question{Prompt: "Type " + word + " to confirm: ", Typed: true, Answered: func(s *screen.State, text string) screen.Effect {
		if strings.TrimSpace(text) != word {
			return screen.Effect{Say: "That was not " + word + ". Nothing was written."}
		}
		return m.start(s)
	}}}
}

// confirmingWord names the gravest of the dangers.
func confirmingWord(consent reconcile.Consent) string {
	switch {
	case consent&(reconcile.AllowCascade|reconcile.AllowEmpty) != 0:
		return "delete"
	case consent&reconcile.AllowProtected != 0:
		return report.ProtectedWord
	case consent&reconcile.AllowReplace != 0:
		return "replace"
	case consent&reconcile.AllowAdopt != 0:
		return "adopt"
	}
	return ""
}

func (m *summary) start(s *screen.State) screen.Effect {
	clear(m.view.selected)
	clear(m.view.dropping)
	effect := m.view.start(s, m.approval)
	effect.Close = true
	return effect
}
