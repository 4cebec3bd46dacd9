package desired

import (
	"fmt"
	"slices"

	"fleetdeck/fleet"
	"fleetdeck/reconcile/internal/object"
)

// This file relates the targets of one member by dependsOn.

// Dependency is what one bundle asks of a member, for the sake of the bundles that depend on it.
type Dependency struct {
	Bundle *Bundle
	Order  object.BundleOrder
	// Objects have to exist and be healthy.
	Objects []*Object
	// Err says why they are not known.
	Err error
}

// linkDependencies gives each target those of its dependencies that ask anything of the member.
func linkDependencies(targets []*Target, in *Inputs, kinds *Kinds, orders *Orders) {
	byName := map[string]*Dependency{}
	for _, target := range targets {
		if len(target.Objects) == 0 && target.Release == nil {
			continue // it has nothing to write, and so waits for nothing
		}
		for _, name := range target.Order.After {
			if byName[name] == nil {
				byName[name] = newDependency(targetOf(orders.byName[name], targets, in, kinds), orders)
			}
			if dependency := byName[name]; dependency.Err != nil || len(dependency.Objects) > 0 {
				target.Dependencies = append(target.Dependencies, dependency)
			}
		}
	}
}

// targetOf returns a bundle's target with its objects. It makes one for a bundle that is not planned on the member.
func targetOf(bundle *Bundle, planned []*Target, in *Inputs, kinds *Kinds) *Target {
	for _, target := range planned {
		if target.Bundle == bundle && target.Through == "" && !target.MemberLeft {
			return target
		}
	}
	renderers := in.Bundles.All()
	i := slices.IndexFunc(renderers, func(renderer *Renderer) bool { return renderer.Bundle == bundle })
	target := in.wholeTarget(renderers[i], aliasesToAwait(bundle, in.Cluster))
	if !target.MemberLeft && target.Err == nil {
		resolveObjects(target, kinds)
	}
	return target
}

// aliasesToAwait returns the names that decide what a dependency asks of a cluster. If it selects none of those at hand,
// they include the names that are only absent for now, since the dependency may be applied through one of them.
func aliasesToAwait(bundle *Bundle, cluster Cluster) []*fleet.Member {
	aliases := slices.Clip(cluster.Aliases)
	if slices.ContainsFunc(aliases, bundle.Members.Matches) {
		return aliases
	}
	for _, absent := range cluster.Absent {
		if !mayBeGone(absent) {
			aliases = append(aliases, absent.Member)
		}
	}
	return aliases
}

func newDependency(target *Target, orders *Orders) *Dependency {
	dependency := &Dependency{Bundle: target.Bundle, Order: orders.found[target.Bundle], Err: target.Err}
	for _, wanted := range target.Objects {
		if wanted.Removal == "" && !wanted.Unowned {
			dependency.Objects = append(dependency.Objects, wanted)
		}
	}
	return dependency
}

// blockKindsOfLaterTiers puts an obstacle on each object whose CRD is written only after it.
func blockKindsOfLaterTiers(targets []*Target) {
	definedBy := map[object.Key]*Target{}
	for _, target := range targets {
		for _, wanted := range target.Objects {
			if target.Order.Tier > 0 && wanted.GroupKind() == object.CRDKind {
				definedBy[wanted.Key] = target
			}
		}
	}
	for _, target := range targets {
		for _, wanted := range target.Objects {
			if !wanted.AwaitsCRD {
				continue
			}
			if other := definedBy[wanted.CRD()]; other != nil && other.Order.Tier > target.Order.Tier {
				wanted.Obstacle = whyCRDIsTooLate(target, other)
			}
		}
	}
}

func whyCRDIsTooLate(user, definer *Target) string {
	advice := "add that bundle to dependsOn"
	if definer.Order.Follows(user.Bundle.Name) {
		advice = "move the CRD to a bundle that comes first"
	}
	return fmt.Sprintf("its CRD comes with bundle %s, which is written later; %s", definer.Bundle.Name, advice)
}

// SharePrerequisites gives each of a member's targets the prerequisites that are written in time for it.
// Those are all of its own tier and of earlier ones, and each Namespace, since a run brings that forward.
// The hooks of its own release count too.
func SharePrerequisites(targets []*Target) {
	byTier := map[int][]*Object{}
	for _, target := range targets {
		tier := target.Order.Tier
		if _, known := byTier[tier]; !known {
			byTier[tier] = prerequisitesUpTo(tier, targets)
		}
		target.Prerequisites = byTier[tier]
		for _, hook := range target.Release.Hooks() {
			target.Prerequisites = append(slices.Clip(target.Prerequisites), prerequisitesAmong([]*Object{hook.Object})...)
		}
	}
}

func prerequisitesUpTo(tier int, targets []*Target) []*Object {
	var inTime []*Object
	for _, target := range targets {
		for _, prerequisite := range prerequisitesAmong(target.Objects) {
			if target.Order.Tier <= tier || prerequisite.GroupKind() == object.NamespaceKind {
				inTime = append(inTime, prerequisite)
			}
		}
	}
	return inTime
}
