package desired

import (
	"maps"
	"slices"

	"fleetdeck/fleet"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/observe"
)

// Target is what one bundle asks of one member. The manifests, a saved plan and an undo each
// make targets, and all are planned in the same way. A target is not changed once it is made.
type Target struct {
	Member *fleet.Member
	// Aliases are the members that reach the same cluster, this one included.
	Aliases []*fleet.Member
	// Absent are the names that the cluster may have beside those. Only a whole target knows them.
	Absent []fleet.AbsentAlias
	// Names is what a run records of the cluster's names.
	Names   object.ClusterNames
	Bundle  *Bundle
	Objects []*Object
	// Order is the bundle's place among those that depend on each other.
	Order object.BundleOrder
	// Dependencies are those of Order.After that ask anything of the member. An undo has none, and waits only for its own writes.
	Dependencies []*Dependency
	// Prerequisites are those of all the member's targets. See SharePrerequisites.
	Prerequisites []*Object
	// Neighbours tells what the other bundles ask of the member. It is nil where that does not matter.
	Neighbours func() *Neighbours

	// Charts reads the member's Helm releases.
	Charts *Charts
	// Release is set if the bundle asks anything of a Helm release. The inventory may name one that has to go.
	Release *Release
	// Basis is what the target has read of the member. A run writes only while that holds.
	Basis []observe.Reading
	// ChartState is what a run records of a chart that is no release.
	ChartState object.ChartState

	// Whole is true if Objects are all that the bundle asks for, so that any other object of the bundle
	// has to go. A saved plan and an undo name some objects only, and leave the rest alone.
	Whole bool
	// MemberLeft is true if the bundle does not select the member, which may still hold objects of it.
	MemberLeft bool
	// Uninstall is set if the operator has asked for the bundle to go, and is the removal of each of its objects.
	Uninstall Removal
	// WasProtected keeps the protection of a saved plan or a revision where the settings are not at hand.
	WasProtected bool
	// Through names the alias under which the bundle is planned instead.
	Through string
	// Err says why there is nothing to plan.
	Err error

	// The rest is set only in a whole target.

	// Source is the reading of the files that the target comes from, and Render the member's render of them.
	Source *BundleSet
	Render *Render
	// Elsewhere are the bundle's objects that are placed on other members only.
	Elsewhere map[object.Key]bool
	// Spared are those that are neither written nor pruned, of a chart without a release: the Jobs of its install, once
	// that is over, and what it looks up, since it may make that only where it is missing.
	Spared []object.Key
	// Doubts hold back the changes that rest on an absent alias, or on an API group that is unknown.
	Doubts []Doubt

	renderer *Renderer
}

// Commit returns the git commit of the files as they were rendered, with "-dirty" if they differed from it.
// It is empty if they are in no repository, and for a target that is not whole.
func (t *Target) Commit() string {
	if t.renderer == nil {
		return ""
	}
	return t.renderer.commit()
}

// NoteCommit asks git for the commit of a whole target's files. Call it soon after the render, before they can change.
func (t *Target) NoteCommit() { t.renderer.notedCommit() }

// Origin says where the objects of a whole target come from.
func (t *Target) Origin() Origin { return originOf(t.renderer, t.Aliases) }

// OverrideVars returns the variables that the bundle's overrides give the cluster.
func (t *Target) OverrideVars() map[string]fleet.Variable {
	given := map[string]fleet.Variable{}
	for _, override := range t.Bundle.overridesFor(t.Aliases) {
		maps.Copy(given, override.Vars)
	}
	return given
}

// Protected reports whether writing to the cluster needs consent, under any name that it has or may have.
func (t *Target) Protected() bool {
	return t.WasProtected || Cluster{Aliases: t.Aliases, Absent: t.Absent}.IsProtected()
}

// IsEmptied reports whether the member is selected by a bundle that has no manifests.
func (t *Target) IsEmptied() bool { return t.Whole && !t.MemberLeft && len(t.Render.Items) == 0 }

// HasAlias reports whether the cluster goes by a name.
func (t *Target) HasAlias(name string) bool {
	return slices.ContainsFunc(t.Aliases, func(alias *fleet.Member) bool { return alias.Name == name })
}

// CreatesNamespace reports whether a Namespace is that of the bundle's createNamespace on the cluster.
// It goes by the settings, so it also answers for a cluster that has no render of the bundle.
func (t *Target) CreatesNamespace(name string) bool {
	return t.Bundle.CreateNamespace && slices.Contains(namespacesOf(t.Bundle, t.Aliases), name)
}

// Dependency returns the one of a bundle, or nil.
func (t *Target) Dependency(bundle string) *Dependency {
	for _, dependency := range t.Dependencies {
		if dependency.Bundle.Name == bundle {
			return dependency
		}
	}
	return nil
}

// Prerequisite returns the one that has a key, or nil.
func (t *Target) Prerequisite(key object.Key) *Object {
	for _, prerequisite := range t.Prerequisites {
		if prerequisite.Key == key {
			return prerequisite
		}
	}
	return nil
}

// prerequisitesAmong picks the objects without which the server may refuse others, such as Namespaces, CRDs and roles.
func prerequisitesAmong(objects []*Object) []*Object {
	var prerequisites []*Object
	for _, wanted := range objects {
		writtenEarly := object.StageOf(wanted.GroupKind()) < object.StageRest
		onlyData := wanted.GroupKind() == object.SecretKind || wanted.Kind == "ConfigMap"
		if writtenEarly && !onlyData && wanted.Removal == "" {
			prerequisites = append(prerequisites, wanted)
		}
	}
	return prerequisites
}

// Neighbours is what each known bundle asks of one member. It tells an object that has moved from one that has gone.
type Neighbours struct {
	// Wanted has, for each bundle that could be read, the objects that should exist.
	Wanted map[string]map[object.Key]bool
	// CreatedNamespaces are those that some bundle asks for with createNamespace.
	CreatedNamespaces map[string]bool
	// Unreadable names the other bundles.
	Unreadable []string
	// Doubts are those of all the bundles that could be read.
	Doubts []Doubt
}

// GaveUp reports whether a bundle is known, and known not to want an object.
func (n *Neighbours) GaveUp(bundle string, key object.Key) bool {
	wanted, known := n.Wanted[bundle]
	return known && !wanted[key] && !n.isDoubted(key)
}

// AnyWants reports whether some bundle wants an object, or may want it.
func (n *Neighbours) AnyWants(key object.Key) bool { return n.SurelyWants(key) || n.isDoubted(key) }

func (n *Neighbours) isDoubted(key object.Key) bool {
	return slices.ContainsFunc(n.Doubts, func(doubt Doubt) bool { return doubt.Covers(key) })
}

// SurelyWants reports whether some bundle is known to want an object.
func (n *Neighbours) SurelyWants(key object.Key) bool {
	for _, wanted := range n.Wanted {
		if wanted[key] {
			return true
		}
	}
	return false
}
