package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile"
)

// Group is all the changes to one object with one action, in whatever bundle and on whatever member.
type Group struct {
	// ID is the same for that object and action in any plan.
	ID string
	// ObjectID is the same for that object whatever the action. Its hand edits have another.
	ObjectID string
	// Ref has the version of the change with the most members.
	reconcile.Ref
	Action     reconcile.Action
	IsHandEdit bool
	// Bundles and Members are sorted.
	Bundles, Members []string
	Changes          []*reconcile.Change

	content *content
	// variables are those of the content, on Members.
	variables func() []variableValues
	// whole is nil unless the group is a part of another.
	whole *Group
}

// newGroup returns a group without content.
func newGroup(id string, changes []*reconcile.Change, isHandEdit bool) *Group {
	largest := slices.MaxFunc(changes, func(a, b *reconcile.Change) int { return len(a.Members) - len(b.Members) })
	g := &Group{ID: id, Ref: largest.Ref, Action: largest.Action, IsHandEdit: isHandEdit, Changes: changes}
	for _, change := range changes {
		g.Bundles = distinct.Append(g.Bundles, change.Bundle)
	}
	slices.Sort(g.Bundles)
	g.Members = report.MembersOf(changes)
	g.variables = sync.OnceValue(func() []variableValues { return g.content.variablesOn(g.Members) })
	return g
}

// withChanges returns the group for some of its changes, which may have been narrowed. There must be at least one.
func (g *Group) withChanges(changes []*reconcile.Change) *Group {
	part := newGroup(g.ID, changes, g.IsHandEdit)
	part.ObjectID = g.ObjectID
	part.whole = g.Whole()
	switch {
	case len(part.Members) == len(g.Members):
		part.content = g.content
	case len(part.Members) == 1 && len(changes) == 1 && len(g.content.values) > 0: // its values say more than its variables
		part.content = newContent(changes, nil)
	default:
		part.content = g.content.only(part.Members)
	}
	return part
}

// Whole returns the group of the plan from which this one was narrowed, or else the group itself.
func (g *Group) Whole() *Group { return cmp.Or(g.whole, g) }

// Only returns the group for the members that isChosen accepts, or nil if it accepts none.
func (g *Group) Only(isChosen func(member string) bool) *Group {
	isLeftOut := func(member string) bool { return !isChosen(member) }
	if !slices.ContainsFunc(g.Members, isLeftOut) {
		return g
	}
	var changes []*reconcile.Change
	for _, change := range g.Changes {
		if members := slices.DeleteFunc(slices.Clone(change.Members), isLeftOut); len(members) > 0 {
			changes = append(changes, change.Only(members...))
		}
	}
	if len(changes) == 0 {
		return nil
	}
	return g.withChanges(changes)
}

// VariantCount returns how many different diffs are left once each member's own variables are accounted for.
func (g *Group) VariantCount() int { return len(g.content.variants) }

// Variants returns those diffs, the largest first.
func (g *Group) Variants() []Variant {
	variants := slices.Clone(g.content.variants)
	if len(variants) == 1 {
		variants[0].Members = g.Members
	}
	return variants
}

// MainVariants returns the members of each variant, the largest first. Variants that differ only in fields
// in which nearly all members do, such as a checksum, are joined.
func (g *Group) MainVariants() [][]string {
	if g.VariantCount() == 1 {
		return [][]string{g.Members}
	}
	return g.content.mainVariants()
}

// HasOddValues reports whether a few members have another value for a variable of the diff than most.
func (g *Group) HasOddValues() bool {
	return slices.ContainsFunc(g.variables(), func(variable variableValues) bool { return len(variable.odd()) > 0 })
}

// ChangeOn returns the change of one of the group's members.
func (g *Group) ChangeOn(member string) *reconcile.Change {
	return g.Changes[slices.IndexFunc(g.Changes, func(c *reconcile.Change) bool { return slices.Contains(c.Members, member) })]
}

func (g *Group) changeIDsByMember() map[string]string {
	ids := map[string]string{}
	for _, change := range g.Changes {
		for _, member := range change.Members {
			ids[member] = change.ID
		}
	}
	return ids
}

// isCRD reports whether the object is a CustomResourceDefinition.
func (g *Group) isCRD() bool {
	return g.Kind == "CustomResourceDefinition" && strings.HasPrefix(g.APIVersion, "apiextensions.k8s.io/")
}

// ShortKind is the kind, or "CRD".
func (g *Group) ShortKind() string {
	if g.isCRD() {
		return "CRD"
	}
	return g.Kind
}

// ChangesOnlyLabels reports whether the group is the same update on all its members, of the object's own labels and
// annotations and nothing else. Those of a pod template do not count, since they restart the pods.
func (g *Group) ChangesOnlyLabels() bool {
	first := g.content.variants[0]
	if g.Action != reconcile.Update || g.IsHandEdit || g.VariantCount() > 1 || len(first.Fields) == 0 || g.HasOddValues() {
		return false
	}
	for _, field := range first.Fields {
		if !strings.HasPrefix(field.Path, "metadata.labels") && !strings.HasPrefix(field.Path, "metadata.annotations") {
			return false
		}
	}
	return !slices.ContainsFunc(g.Changes, func(c *reconcile.Change) bool { return c.Reason != "" || len(c.Warnings) > 0 })
}

var workloadKinds = []string{"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "CronJob", "Pod", "Rollout"}

func (g *Group) riskRank() int {
	ranks := []bool{
		g.Action == reconcile.Delete,
		g.Action == reconcile.Blocked,
		g.Action == reconcile.Replace,
		g.isWorkload() && !g.ChangesOnlyLabels(),
		len(g.warnedVersions()) > 0,
		!g.ChangesOnlyLabels(),
		true,
	}
	return slices.Index(ranks, true)
}

// isWorkload also knows a custom resource by a change to its pod template.
func (g *Group) isWorkload() bool {
	return slices.Contains(workloadKinds, g.Kind) || slices.ContainsFunc(g.content.variants[0].Fields, func(f fields.Shown) bool {
		return strings.HasPrefix(f.Path, "spec.template.spec.")
	})
}

// Mark is the symbol of the group's action.
func (g *Group) Mark() string {
	if g.IsHandEdit {
		return report.HandMark
	}
	return report.Mark(g.Action)
}

// Heading names the group, as in "Deployment shop/web: update on 9 clusters".
func (g *Group) Heading() string {
	clusters := printable.Count(len(g.Members), "cluster")
	if g.IsHandEdit {
		return printable.Line(fmt.Sprintf("%s: added by hand on %s, not pending", g.Ref, clusters))
	}
	heading := fmt.Sprintf("%s: %s on %s", g.Ref, g.Action, clusters)
	switch bundles := printable.Join(", ", g.Bundles...); {
	case len(g.Bundles) > 1:
		heading += ", bundles " + bundles
	case bundles != "":
		heading += ", bundle " + bundles
	}
	return printable.Line(heading)
}

// AsRemoval returns a hand edit as the change that removes what was added.
func (g *Group) AsRemoval() *Group {
	removal := *g
	removal.IsHandEdit = false
	return &removal
}

// Size gives the lines that the diff adds and removes, as in "+3 -1". For a CRD it counts the fields of the schema
// instead, if any come or go, and names after a "!" the versions that lose something or accept less.
func (g *Group) Size() string {
	size := g.content.size().String()
	var fieldCounts lineCounts
	for _, change := range g.schemaChanges() {
		switch change.effect {
		case fieldComes:
			fieldCounts.added++
		case fieldGoes:
			fieldCounts.removed++
		}
	}
	if fieldCounts != (lineCounts{}) {
		size = fieldCounts.String() + " fields"
	}
	if warned := g.warnedVersions(); len(warned) > 0 {
		size += " ! " + strings.Join(warned, " ")
	}
	return size
}

func (g *Group) schemaChanges() []schemaChange {
	if !g.isCRD() {
		return nil
	}
	return g.content.schemaChanges()
}

// warnedVersions returns the versions of a CRD that go, lose a field or accept less.
func (g *Group) warnedVersions() []string {
	var versions []string
	for _, change := range g.schemaChanges() {
		if change.effect <= fieldNarrows {
			versions = distinct.Append(versions, change.version)
		}
	}
	return versions
}
