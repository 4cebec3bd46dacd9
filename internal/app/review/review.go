// Package review groups the changes of a plan for a person to read: one row for each object and action, on which
// what most members share is said once. A group is only a view. What is approved and written are its exact changes.
package review

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/report"
	"fleetdeck/reconcile"
)

// Review is a plan in groups. It is not changed once it is made, and is safe for concurrent use.
type Review struct {
	Plan *reconcile.Plan
	// Groups and HandEdits are in the order of the plan.
	Groups, HandEdits []*Group
}

// New groups a plan. members supply the variables. earlier may be nil; its work is reused for the changes that are the same.
func New(plan *reconcile.Plan, members *fleet.Snapshot, earlier *Review) *Review {
	g := grouper{members: map[string]*fleet.Member{}, earlier: map[string]*Group{}}
	for _, member := range members.Members {
		g.members[member.Name] = member
	}
	if earlier != nil {
		for _, group := range earlier.All() {
			g.earlier[group.ID] = group
		}
	}
	return &Review{Plan: plan, Groups: g.group(plan.Changes, false), HandEdits: g.group(plan.HandEdits, true)}
}

// All returns the groups of changes, and then those of hand edits.
func (r *Review) All() []*Group { return slices.Concat(r.Groups, r.HandEdits) }

// Prepare works out every diff now, so that showing one takes no time later. It returns the review.
func (r *Review) Prepare() *Review {
	for _, group := range r.All() {
		group.Size()
		group.MainVariants()
		group.HasOddValues()
	}
	return r
}

// Of returns the groups of some changes, which may have been narrowed, or given the action that they were held from.
func (r *Review) Of(changes []*reconcile.Change) []*Group {
	byID := map[string][]*reconcile.Change{}
	for _, change := range changes {
		byID[change.ID] = append(byID[change.ID], change)
	}
	var groups []*Group
	for _, group := range r.All() {
		var actions []reconcile.Action
		byAction := map[reconcile.Action][]*reconcile.Change{}
		for _, planned := range group.Changes {
			for _, change := range byID[planned.ID] {
				if byAction[change.Action] == nil {
					actions = append(actions, change.Action)
				}
				byAction[change.Action] = append(byAction[change.Action], change)
			}
		}
		for _, action := range actions {
			groups = append(groups, group.withChanges(byAction[action]))
		}
	}
	return groups
}

// Find returns a group of an earlier review as this one has it, on the same members.
// It is nil if the change on any of them has been edited or has gone.
func (r *Review) Find(earlier *Group) *Group {
	all := r.All()
	at := slices.IndexFunc(all, func(group *Group) bool { return group.ID == earlier.ID })
	if at < 0 {
		return nil
	}
	group := all[at].Only(sets.New(earlier.Members...).Has)
	if group == nil || !maps.Equal(group.changeIDsByMember(), earlier.changeIDsByMember()) {
		return nil
	}
	return group
}

// Changes returns the exact changes of some groups.
func Changes(groups []*Group) []*reconcile.Change {
	var changes []*reconcile.Change
	for _, group := range groups {
		changes = append(changes, group.Changes...)
	}
	return changes
}

// Only returns groups for the members that isChosen accepts, without those that have none of them.
func Only(groups []*Group, isChosen func(member string) bool) []*Group {
	var narrowed []*Group
	for _, group := range groups {
		if part := group.Only(isChosen); part != nil {
			narrowed = append(narrowed, part)
		}
	}
	return narrowed
}

// ByRisk returns groups with the deletes first, then the blocked changes, the replaces and the workloads.
// Those that change only labels and annotations are last.
func ByRisk(groups []*Group) []*Group {
	byRank := func(a, b *Group) int { return cmp.Compare(a.riskRank(), b.riskRank()) }
	return slices.SortedStableFunc(slices.Values(groups), byRank)
}

type grouper struct {
	members map[string]*fleet.Member
	earlier map[string]*Group
}

func (g grouper) group(changes []*reconcile.Change, areHandEdits bool) []*Group {
	var ids []string
	byID := map[string][]*reconcile.Change{}
	for _, change := range changes {
		id := groupID(change, areHandEdits)
		if byID[id] == nil {
			ids = append(ids, id)
		}
		byID[id] = append(byID[id], change)
	}
	groups := make([]*Group, len(ids))
	for i, id := range ids {
		groups[i] = newGroup(id, byID[id], areHandEdits)
		groups[i].ObjectID = objectID(byID[id][0], areHandEdits)
		groups[i].content = g.contentOf(groups[i])
	}
	return groups
}

// groupID names an object and an action.
func groupID(change *reconcile.Change, isHandEdit bool) string {
	if isHandEdit {
		return objectID(change, isHandEdit)
	}
	return objectID(change, isHandEdit) + "\x00" + string(change.Action)
}

// objectID names an object, or its hand edits.
func objectID(change *reconcile.Change, isHandEdit bool) string {
	object := report.ObjectOf(change)
	parts := []string{object.APIVersion, object.Kind, object.Namespace, object.Name}
	if isHandEdit {
		parts = append(parts, "hand edit")
	}
	return strings.Join(parts, "\x00")
}

func (g grouper) contentOf(group *Group) *content {
	if earlier := g.earlier[group.ID]; earlier != nil && g.showsTheSame(earlier, group) {
		return earlier.content
	}
	return newContent(group.Changes, g.variablesOf)
}

// showsTheSame reports whether the content of an earlier group is right for a group.
func (g grouper) showsTheSame(earlier, group *Group) bool {
	isSame := func(a, b *reconcile.Change) bool {
		hasSameOwners := slices.EqualFunc(a.Fields, b.Fields, func(x, y reconcile.Field) bool { return x.Owner == y.Owner })
		hasSameMembers := len(group.Changes) == 1 || slices.Equal(a.Members, b.Members)
		return a.ID == b.ID && a.Reason == b.Reason && hasSameOwners && hasSameMembers
	}
	return slices.EqualFunc(earlier.Changes, group.Changes, isSame) && g.hasValues(group, earlier.content.values)
}

// hasValues reports whether the members of a group still have the values for which its variables stand.
func (g grouper) hasValues(group *Group, values map[string]variableSet) bool {
	if len(values) == 0 {
		return true
	}
	for _, change := range group.Changes {
		for _, member := range change.Members {
			now := g.variablesOf(change, member)
			for name, value := range values[member] {
				if now[name] != value {
					return false
				}
			}
		}
	}
	return true
}

func (g grouper) variablesOf(change *reconcile.Change, name string) variableSet {
	values := variableSet{}
	if member := g.members[name]; member != nil {
		values = member.Variables()
	}
	maps.Copy(values, change.OverrideVars(name))
	return values
}
