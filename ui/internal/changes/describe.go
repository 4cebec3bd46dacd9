package changes

import (
	"fmt"

	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

// describeChange returns the heading, the members, the notes and the diff of a change. It names at most maxNames members.
func describeChange(change *reconcile.Change, maxNames int) []screen.Text {
	lines := []screen.Text{
		screen.Accent.Text(report.Heading(change)),
		screen.Plain.Text(printable.FirstFew(change.Members, maxNames)),
	}
	lines = append(lines, screen.Warn.Texts(report.Notes(change))...)
	if diff := screen.DiffLines(report.Diff(change)); len(diff) > 0 {
		lines = append(lines, screen.Text{})
		lines = append(lines, diff...)
	}
	return lines
}

// describeHandEdit returns what was added to an object by hand, and says how to remove it.
func describeHandEdit(s *screen.State, change *reconcile.Change, maxNames int) []screen.Text {
	lines := []screen.Text{
		screen.Accent.Text(report.HandHeading(change)),
		screen.Plain.Text(printable.FirstFew(change.Members, maxNames)),
		screen.Warn.Text(change.Reason),
		screen.Plain.Text(removalHint(s)),
		{},
	}
	return append(lines, screen.DiffLines(report.HandDiff(change))...)
}

// removalHint says how to turn a hand edit into a removal.
func removalHint(s *screen.State) string {
	return "This is not pending. " + s.KeyHint(keymap.Drop, "turn it into a removal")
}

// describeErrors lists at most maxErrors of the errors of a plan.
func describeErrors(plan *reconcile.Plan, maxErrors int) []screen.Text {
	heading := describeSync(plan) + " What could not be planned shows here once this is mended:"
	lines := []screen.Text{{}, screen.Strong.Text(heading), {}}
	for _, problem := range plan.Errors[:min(len(plan.Errors), maxErrors)] {
		lines = append(lines, screen.Bad.Lines(problem.String())...)
	}
	return lines
}

// describeSync says how many members are in sync.
func describeSync(plan *reconcile.Plan) string {
	return fmt.Sprintf("%d of %s in sync.", report.CountInSync(plan), printable.Count(len(plan.Members), "cluster"))
}
