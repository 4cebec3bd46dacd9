// Package report puts members, plans and runs into words, so that the dashboard and the commands say the same.
package report

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile"
)

var marks = map[reconcile.Action]string{
	reconcile.Create:  "+",
	reconcile.Update:  "~",
	reconcile.Replace: "*",
	reconcile.Delete:  "-",
	reconcile.Blocked: "!",
}

// Mark is the symbol of an action.
func Mark(action reconcile.Action) string { return marks[action] }

// Heading names a change, as in "Deployment shop/web: update on 9 clusters".
func Heading(c *reconcile.Change) string {
	heading := fmt.Sprintf("%s: %s on %s", c.Ref, c.Action, printable.Count(len(c.Members), "cluster"))
	if c.Bundle != "" {
		heading += ", bundle " + c.Bundle
	}
	return printable.Line(heading)
}

// Notes gives a change's reason, what it takes along, and the server's warnings.
func Notes(c *reconcile.Change) []string {
	var notes []string
	if c.Reason != "" {
		notes = printable.Lines(c.Reason)
	}
	notes = append(notes, takesLines(c.Takes)...)
	for _, warning := range c.Warnings {
		notes = append(notes, "warning: "+printable.Line(warning))
	}
	return notes
}

// NewManifest returns the YAML of an object that does not exist yet, or "". A replace has one where it takes another's place.
func NewManifest(c *reconcile.Change) string {
	if c.Action != reconcile.Create && c.Action != reconcile.Replace {
		return ""
	}
	before, after := c.YAML(c.Members[0])
	if before != "" {
		return ""
	}
	return after
}

// Diff gives a change field by field, or a new object as its manifest.
func Diff(c *reconcile.Change) []fields.Line {
	if manifest := NewManifest(c); manifest != "" {
		return fields.Marked('+', manifest)
	}
	var differing []fields.Shown
	for _, field := range c.Fields {
		differing = append(differing, fields.Shown(field))
	}
	return fields.Diff(differing)
}

// Total counts changes by action, as in "2 to create, 1 to update, on 3 clusters".
func Total(changes []*reconcile.Change) string {
	counts := map[reconcile.Action]int{}
	members := map[string]bool{}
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

// HandMark is the symbol of a hand edit: fields that someone added to an object, and that the manifests do not have.
const HandMark = "h"

// HandHeading names a hand edit, as Heading names a change.
func HandHeading(c *reconcile.Change) string {
	clusters := printable.Count(len(c.Members), "cluster")
	return printable.Line(fmt.Sprintf("%s: added by hand on %s, not pending", c.Ref, clusters))
}

// HandTotal counts hand edits, as in "2 hand edits on 3 clusters".
func HandTotal(edits []*reconcile.Change) string {
	members := sets.New[string]()
	for _, edit := range edits {
		members.Insert(edit.Members...)
	}
	return printable.Count(len(edits), "hand edit") + " on " + printable.Count(members.Len(), "cluster")
}

// HandDiff shows the fields of a hand edit as they are. Diff would show them as being removed.
func HandDiff(c *reconcile.Change) []fields.Line {
	var lines []fields.Line
	for _, field := range c.Fields {
		removal := fields.Shown{Path: field.Path, From: field.From}
		for _, line := range fields.Diff([]fields.Shown{removal}) {
			if line.Mark != 0 { // the line of the path has no mark
				line.Mark = ' '
			}
			lines = append(lines, line)
		}
	}
	return lines
}
