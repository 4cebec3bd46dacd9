package changes

import (
	"fmt"
	"slices"

	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

// sideBySide is the least width at which the diff stands beside the list, not under it.
const sideBySide = 100

// Draw implements screen.Screen.
func (v *View) Draw(s *screen.State, width, height int) []string {
	if v.fixed == nil {
		return v.draw(s, width, height)
	}
	// The status line tells only of the live plan.
	lines := []screen.Text{screen.Accent.Say(v.title)}
	for _, problem := range slices.Concat(v.fixed.Errors, v.fixed.Notices) {
		if len(v.fixed.Changes) > 0 {
			lines = append(lines, screen.Warn.Say(problem.String()))
		}
	}
	out := s.Theme.Block(lines, width, max(1, height/4))
	return append(out, v.draw(s, width, height-len(out))...)
}

func (v *View) draw(s *screen.State, width, height int) []string {
	if v.build(s); len(v.rows) == 0 {
		return v.drawEmpty(s, width, height)
	}
	if width < sideBySide {
		rows := max(1, min(len(v.rows), height*2/5))
		out := append(screen.Pad(v.drawList(s, width, rows), rows), s.Theme.Rule(width))
		return append(out, v.detailPage(s).Draw(s, width, height-rows-1)...)
	}
	left := min(width*9/20, 72)
	out := screen.Pad(v.drawList(s, left, height), height)
	detail := screen.Pad(v.detailPage(s).Draw(s, width-left-1, height), height)
	for i := range out {
		out[i] = screen.Fit(out[i], left) + s.Theme.Paint(screen.Faint, "│") + detail[i]
	}
	return out
}

func (v *View) drawList(s *screen.State, width, height int) []string {
	var out []string
	v.listWidth = width
	from, to := v.Window(height)
	for i := from; i < to; i++ {
		c := v.rows[i]
		flag, name, count := " ", screen.Plain.Say(c.String()), screen.Faint.Sayf(" %d of %d ", len(c.Members), len(v.plan(s).Members))
		mark := screen.ActionTone(c.Action).Say(report.Mark(c.Action))
		if len(v.plan(s).Bundles) > 1 {
			count.Text = " " + c.Bundle + " " + count.Text
		}
		switch {
		case v.onlyListed(c):
			mark, name.Tone = screen.Faint.Say(report.HandMark), screen.Faint
		case v.selected[c.ID]:
			flag = "●"
		case v.skipped[c.ID]:
			flag, name.Tone, count.Text = "x", screen.Faint, " skipped "
		}
		if i == v.Index() {
			mark.Tone, name.Tone, count.Tone = screen.Plain, screen.Plain, screen.Plain
		}
		line := v.Gutter(i) + flag + " " + s.Theme.Cell(mark, 2) + s.Theme.Cell(name, width-5-len(count.Text)) + s.Theme.Cell(count, len(count.Text))
		if i == v.Index() {
			line = s.Theme.Paint(screen.Cursor, line)
		}
		out = append(out, line)
	}
	return out
}

func (v *View) drawEmpty(s *screen.State, width, height int) []string {
	plan := v.plan(s)
	switch {
	case len(plan.Bundles) == 0 && plan.Settled:
		return s.Theme.Empty(width, height, "No manifests.", "Start again with -f FOLDER, or list bundles in fleetdeck.yaml, to see how each cluster differs from them.")
	case len(plan.Changes) > 0 && v.Text != "":
		return s.NoMatch(width, height, v.Text)
	case len(plan.Changes) > 0:
		return s.Theme.Empty(width, height, "No changes on the selected clusters.", "Press "+s.Keys.Key(keymap.GoClusters)+" and then "+s.Keys.Key(keymap.Back)+" to see all again.")
	case len(plan.Errors) > 0:
		lines := []screen.Text{{}, screen.Strong.Say(inSync(plan) + " What could not be planned shows here once this is mended:"), {}}
		for _, problem := range plan.Errors[:min(len(plan.Errors), max(height, 0))] {
			lines = append(lines, screen.Bad.Lines(problem.String())...)
		}
		return s.Theme.Block(lines, width, height)
	case !plan.Settled:
		return s.Theme.Empty(width, height, "Planning… "+inSync(plan), "Press "+s.Keys.Key(keymap.GoClusters)+" to see which have not answered yet.")
	}
	if v.fixed != nil {
		return s.Theme.Empty(width, height, "Nothing is left to change.", "Press "+s.Keys.Key(keymap.Back)+" to go back.")
	}
	return s.Theme.Empty(width, height, "No changes. "+inSync(plan), "Save a manifest, and what it would change appears here.")
}

func inSync(plan *reconcile.Plan) string {
	count := 0
	for _, standing := range plan.Members {
		if standing.InSync() {
			count++
		}
	}
	return fmt.Sprintf("%d of %s in sync.", count, printable.Count(len(plan.Members), "cluster"))
}

// Click implements screen.Clicker. A click on the diff beside the list moves nothing.
func (v *View) Click(x, lines int) {
	if x < v.listWidth {
		v.List.Click(x, lines)
	}
}

// Copy implements screen.Copier.
func (v *View) Copy() string {
	if len(v.rows) == 0 || v.detail == nil {
		return ""
	}
	return v.detail.Copy()
}
