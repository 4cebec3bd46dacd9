package changes

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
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
	if s.ReadOnly { // the engine would say so too, but only once all is confirmed
		return screen.Effect{Say: "This cannot be approved: " + reconcile.ErrReadOnly.Error() + "."}
	}
	if plan.Suspended != "" {
		return screen.Effect{Say: "Approvals are suspended: " + plan.Suspended}
	}
	approval := reconcile.Approval{Plan: plan}
	var blocked []*reconcile.Change
	for _, c := range changes {
		if c.Action != reconcile.Blocked || c.Needs != 0 && separately {
			approval.Changes = append(approval.Changes, c)
		} else {
			blocked = append(blocked, c)
		}
	}
	var spared []string
	if approval.Changes, spared = withoutDeletesBehind(blocked, approval.Changes); len(approval.Changes) == 0 {
		return screen.Effect{Say: "Blocked: " + blocked[0].Reason}
	}
	for _, c := range approval.Changes {
		approval.Allow |= c.Needs
	}
	if len(report.Protected(plan, approval.Changes)) > 0 {
		approval.Allow |= reconcile.AllowProtected
	}
	page := screen.NewPage("Write this? "+report.Total(asConfirmed(approval.Changes)), summaryLines(approval, len(blocked), spared))
	return screen.Effect{Open: &summary{Page: page, view: v, approval: approval}}
}

// withoutDeletesBehind takes out the deletes on members where a blocked apply was chosen with them, and names those
// members. The engine would hold them back too if it were given the blocked change, which may be the object's new name.
func withoutDeletesBehind(blocked, changes []*reconcile.Change) (rest []*reconcile.Change, spared []string) {
	troubled, held := sets.New[string](), sets.New[string]()
	for _, c := range blocked {
		if c.Held != reconcile.Delete {
			troubled.Insert(c.Members...)
		}
	}
	for _, c := range changes {
		if cmp.Or(c.Held, c.Action) == reconcile.Delete && troubled.HasAny(c.Members...) {
			members := sets.New(c.Members...)
			held, c = held.Union(members.Intersection(troubled)), c.Only(members.Difference(troubled).UnsortedList()...)
		}
		if len(c.Members) > 0 {
			rest = append(rest, c)
		}
	}
	return rest, sets.List(held)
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

func summaryLines(approval reconcile.Approval, leftOut int, spared []string) []screen.Text {
	const mostInFull = 200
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
	if len(spared) > 0 {
		lines = append(lines, screen.Warn.Say("Left out: the deletes on "+printable.Some(spared, 5)+", since a change is blocked there. To delete all the same, approve them without it."))
	}
	if len(approval.Changes) > mostInFull {
		lines = append(lines, screen.Warn.Say("These are too many to repeat their diffs here; the list has them."))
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
