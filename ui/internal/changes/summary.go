package changes

import (
	"maps"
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

func (v *View) summarise(s *screen.State, plan *reconcile.Plan, changes []*reconcile.Change) screen.Effect {
	if s.Running() {
		return screen.Effect{Say: "A run is under way. Press " + s.Keys.Key(keymap.GoRun) + " to see it."}
	}
	approval := reconcile.Approval{Plan: plan}
	for _, c := range changes {
		if c.Action != reconcile.Blocked {
			approval.Changes = append(approval.Changes, c)
		}
	}
	if len(approval.Changes) == 0 {
		return screen.Effect{Say: "Blocked: " + changes[0].Reason}
	}
	page := screen.NewPage("Write this? "+report.Total(approval.Changes), summaryLines(approval, len(changes)-len(approval.Changes)))
	return screen.Effect{Open: &summary{Page: page, view: v, approval: approval}}
}

func summaryLines(approval reconcile.Approval, leftOut int) []screen.Text {
	const mostInFull = 20
	names := map[string]bool{}
	for _, c := range approval.Changes {
		for _, name := range c.Members {
			names[name] = true
		}
	}
	lines := []screen.Text{screen.Plain.Say("Clusters: " + strings.Join(slices.Sorted(maps.Keys(names)), ", "))}
	if leftOut > 0 {
		lines = append(lines, screen.Warn.Say("Left out: "+printable.Count(leftOut, "blocked change")+"."))
	}
	lines = append(lines, screen.Text{})
	for _, c := range approval.Changes {
		lines = append(lines, screen.ActionTone(c.Action).Say(report.Mark(c.Action)+" "+report.Heading(c)))
	}
	if len(approval.Changes) <= mostInFull {
		for _, c := range approval.Changes {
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
	clear(m.view.selected)
	effect := m.view.start(s, m.approval)
	effect.Close = true
	return effect
}
