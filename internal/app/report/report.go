// Package report words plans and runs once, for the dashboard and the commands alike.
package report

import (
	"cmp"
	"fmt"
	"strings"

	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile"
)

var marks = map[reconcile.Action]string{
	reconcile.Create: "+", reconcile.Update: "~", reconcile.Replace: "*", reconcile.Delete: "-", reconcile.Blocked: "!",
}

// Mark is the symbol of an action.
func Mark(action reconcile.Action) string { return marks[action] }

// Heading gives "Deployment shop/web: update on 9 clusters".
func Heading(c *reconcile.Change) string {
	heading := fmt.Sprintf("%s: %s on %s", c.Ref, c.Action, printable.Count(len(c.Members), "cluster"))
	if c.Bundle != "" {
		heading += ", bundle " + c.Bundle
	}
	return printable.Line(heading)
}

// Notes gives a change's reason and the server's warnings.
func Notes(c *reconcile.Change) []string {
	var notes []string
	if c.Reason != "" {
		notes = printable.Lines(c.Reason)
	}
	for _, warning := range c.Warnings {
		notes = append(notes, "warning: "+printable.Line(warning))
	}
	return notes
}

// Diff gives a change field by field, or a create as its manifest.
func Diff(c *reconcile.Change) []fields.Line {
	if c.Action == reconcile.Create {
		_, manifest := c.YAML(c.Members[0])
		return fields.Marked('+', manifest)
	}
	var lines []fields.Line
	for _, field := range c.Fields {
		lines = append(lines, fields.Shown(field).Lines()...)
	}
	return lines
}

// Total gives "2 to create, 1 to update, on 3 clusters".
func Total(changes []*reconcile.Change) string {
	counts, members := map[reconcile.Action]int{}, map[string]bool{}
	for _, c := range changes {
		counts[c.Action]++
		for _, name := range c.Members {
			members[name] = true
		}
	}
	var parts []string
	for _, action := range []reconcile.Action{reconcile.Create, reconcile.Update, reconcile.Replace, reconcile.Delete} {
		if counts[action] > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", counts[action], action))
		}
	}
	if counts[reconcile.Blocked] > 0 {
		parts = append(parts, fmt.Sprintf("%d blocked", counts[reconcile.Blocked]))
	}
	return strings.Join(parts, ", ") + ", on " + printable.Count(len(members), "cluster")
}

// Tally gives "2 done, 1 stale".
func Tally(results []reconcile.Result) string {
	counts := map[reconcile.Outcome]int{}
	for _, result := range results {
		counts[result.Outcome]++
	}
	var parts []string
	for _, outcome := range []reconcile.Outcome{reconcile.Done, reconcile.Stale, reconcile.Failed, reconcile.Unknown, reconcile.Skipped} {
		if counts[outcome] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[outcome], outcome))
		}
	}
	if counts[""] > 0 {
		parts = append(parts, fmt.Sprintf("%d to go", counts[""]))
	}
	return cmp.Or(strings.Join(parts, ", "), "no changes")
}

// HandMark is the symbol of fields that were added by hand.
const HandMark = "h"

// HandHeading is Heading for them.
func HandHeading(c *reconcile.Change) string {
	return printable.Line(fmt.Sprintf("%s: added by hand on %s, not pending", c.Ref, printable.Count(len(c.Members), "cluster")))
}

// HandDiff shows what is there, where Diff would show its removal.
func HandDiff(c *reconcile.Change) []fields.Line {
	var lines []fields.Line
	for _, field := range c.Fields {
		for _, line := range (fields.Shown{Path: field.Path, From: field.From}).Lines() {
			if line.Mark != 0 {
				line.Mark = ' '
			}
			lines = append(lines, line)
		}
	}
	return lines
}
