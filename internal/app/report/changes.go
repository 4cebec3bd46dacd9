// Package report puts members, plans and runs into words, so that the dashboard and the commands say the same.
package report

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/internal/base/printable"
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

// Total counts the objects of changes by action, as in "2 to create, 1 to update, on 3 clusters".
func Total(changes []*reconcile.Change) string {
	byAction := map[reconcile.Action][]*reconcile.Change{}
	for _, c := range changes {
		byAction[c.Action] = append(byAction[c.Action], c)
	}
	var parts []string
	for _, action := range []reconcile.Action{reconcile.Create, reconcile.Update, reconcile.Replace, reconcile.Delete} {
		if count := CountObjects(byAction[action]); count > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", count, action))
		}
	}
	if count := CountObjects(byAction[reconcile.Blocked]); count > 0 {
		parts = append(parts, fmt.Sprintf("%d blocked", count))
	}
	return strings.Join(parts, ", ") + ", on " + printable.Count(len(MembersOf(changes)), "cluster")
}

// HandMark is the symbol of a hand edit: fields that someone added to an object, and that the manifests do not have.
const HandMark = "h"

// HandTotal counts the objects with hand edits, as in "2 hand edits on 3 clusters".
func HandTotal(edits []*reconcile.Change) string {
	return printable.Count(CountObjects(edits), "hand edit") + " on " + printable.Count(len(MembersOf(edits)), "cluster")
}

// CountObjects counts the different objects that changes are about.
func CountObjects(changes []*reconcile.Change) int {
	objects := sets.New[reconcile.Ref]()
	for _, change := range changes {
		objects.Insert(ObjectOf(change))
	}
	return objects.Len()
}

// ObjectOf names the object of a change with its API group in place of its version, which does not make another object.
func ObjectOf(c *reconcile.Change) reconcile.Ref {
	object := c.Ref
	object.APIVersion = schema.FromAPIVersionAndKind(c.APIVersion, c.Kind).Group
	return object
}

// MembersOf returns those of some changes, sorted. The list must not be changed.
func MembersOf(changes []*reconcile.Change) []string {
	if len(changes) == 1 {
		return changes[0].Members
	}
	var members []string
	for i, change := range changes {
		if i == 0 || !slices.Equal(change.Members, changes[i-1].Members) { // most changes of a plan have the same
			members = append(members, change.Members...)
		}
	}
	slices.Sort(members)
	return slices.Compact(members)
}
