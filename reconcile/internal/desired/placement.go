package desired

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"fleetdeck/fleet"
	"fleetdeck/reconcile/internal/object"
)

// BundleSet is one reading of the settings and the files. It is replaced, never changed.
type BundleSet struct {
	Planned []*Renderer
	// Others are rendered only to find out whether an object has moved to one of them.
	Others []*Renderer
	// PruneLeftMembers also gives targets to the members that a named bundle does not select.
	PruneLeftMembers bool
}

// All returns the renderers of the planned bundles, and then the others.
func (s *BundleSet) All() []*Renderer { return slices.Concat(s.Planned, s.Others) }

// Orders follows dependsOn through all the bundles.
func (s *BundleSet) Orders() *Orders {
	var bundles []*Bundle
	for _, renderer := range s.All() {
		bundles = append(bundles, renderer.Bundle)
	}
	return OrderBundles(bundles)
}

// Concerns reports whether any bundle has to be planned on a member.
func (s *BundleSet) Concerns(member *fleet.Member) bool {
	return slices.ContainsFunc(s.Planned, func(renderer *Renderer) bool {
		return renderer.Bundle.Members.Matches(member) || s.prunesLeftMembers(renderer.Bundle)
	})
}

func (s *BundleSet) prunesLeftMembers(bundle *Bundle) bool {
	return s.PruneLeftMembers && bundle.Name != ""
}

// Inputs are all that a member's targets depend on.
type Inputs struct {
	Bundles *BundleSet
	Cluster
	// Charts are the member's. They tell by themselves when what they have read has changed.
	Charts *Charts
}

// Equal reports whether other gives the same targets.
func (in *Inputs) Equal(other *Inputs) bool {
	return other != nil && in.Bundles == other.Bundles && in.equal(other.Cluster)
}

// Targets returns one for each bundle that concerns the member. It waits for their renders.
// A bundle that is broken for all members has none.
func (in *Inputs) Targets() []*Target {
	var targets []*Target
	kinds := NewKinds(in.Member.Catalog)
	orders := in.Bundles.Orders()
	for _, renderer := range in.Bundles.Planned {
		target := in.newTarget(renderer)
		order, orderErr := orders.Of(renderer.Bundle)
		isBroken := renderer.Base().Err != nil || orderErr != nil
		if isBroken || target.MemberLeft && !in.Bundles.prunesLeftMembers(renderer.Bundle) {
			continue
		}
		target.Order = order
		targets = append(targets, target)
		if !target.MemberLeft {
			target.Render.defineKinds(kinds, in.Aliases)
		}
	}
	// One bundle's CRDs may define the kinds of another, so objects are resolved only now.
	for _, target := range targets {
		if target.Through == "" && target.Err == nil {
			resolveObjects(target, kinds)
			target.Doubts = doubtsAbout(target, in, kinds)
			target.Names = in.names(target.Doubts)
		}
	}
	blockKindsOfLaterTiers(targets)
	dropSharedUnowned(targets)
	blockSharedObjects(targets)
	addNamespaces(targets)
	shareObjects(targets)
	SharePrerequisites(targets)
	linkDependencies(targets, in, kinds, orders)
	neighbours := sync.OnceValue(func() *Neighbours { return in.neighbours(kinds) })
	for _, target := range targets {
		target.Neighbours = neighbours
	}
	return targets
}

// newTarget has no objects yet. A cluster with several names is planned under the first that the bundle selects.
func (in *Inputs) newTarget(renderer *Renderer) *Target {
	selected := slices.IndexFunc(in.Aliases, renderer.Bundle.Members.Matches)
	name := in.Aliases[max(selected, 0)].Name
	if name == in.Member.Name {
		return in.wholeTarget(renderer, in.Aliases)
	}
	target := in.unrenderedTarget(renderer, in.Aliases)
	target.Through = name
	return target
}

// wholeTarget has the render for a cluster with these names, and no objects yet.
func (in *Inputs) wholeTarget(renderer *Renderer, aliases []*fleet.Member) *Target {
	target := in.unrenderedTarget(renderer, aliases)
	if target.MemberLeft {
		target.Err = nil // it wants nothing here, whatever its files are like
		return target
	}
	target.Render = renderer.ForMember(in.Charts, in.Member, aliases)
	target.Err = target.Render.Err
	return target
}

// unrenderedTarget has only the base render.
func (in *Inputs) unrenderedTarget(renderer *Renderer, aliases []*fleet.Member) *Target {
	return &Target{
		Member:     in.Member,
		Aliases:    aliases,
		Absent:     in.Absent,
		Bundle:     renderer.Bundle,
		Charts:     in.Charts,
		Whole:      true,
		MemberLeft: !slices.ContainsFunc(aliases, renderer.Bundle.Members.Matches),
		Err:        renderer.Base().Err,
		Source:     in.Bundles,
		Render:     renderer.Base(),
		renderer:   renderer,
	}
}

// resolveObjects gives a target that is being made the objects of its render.
func resolveObjects(target *Target, kinds *Kinds) {
	target.Elsewhere = map[object.Key]bool{}
	places := make(map[object.Key]string, len(target.Render.Items))
	for _, item := range target.Render.Items {
		wanted := kinds.Resolve(item)
		if target.MemberLeft || !item.placedOn(target.Aliases) {
			target.Elsewhere[wanted.Key] = true
			continue
		}
		if other, twice := places[wanted.Key]; twice {
			target.Objects = nil
			target.Err = fmt.Errorf("%s: %s is already defined at %s", wanted.Place, wanted.Key, other)
			return
		}
		places[wanted.Key] = wanted.Place
		if item.absent {
			wanted = NewRemoval(wanted.Key, target.Member.Catalog, MarkedAbsent)
		}
		if wanted == nil {
			continue
		}
		wanted.Ignore = append(target.Bundle.ignoredPaths(wanted.Key), alwaysIgnored(wanted)...)
		wanted.Ignore = append(wanted.Ignore, target.Render.carriedOverIn(item)...)
		wanted.Ignore = append(wanted.Ignore, generatedOnce(wanted, target.Render.ChartState)...)
		wanted.Hook = hookPlaceOf(wanted, target.Render.ChartState)
		if isOnlyForInstall(wanted, target.Render.ChartState) {
			target.Spared = append(target.Spared, wanted.Key)
		} else {
			target.Objects = append(target.Objects, wanted)
		}
	}
	resolveChart(target, kinds)
}

// resolveChart gives a target what its render has beside the objects.
func resolveChart(target *Target, kinds *Kinds) {
	render := target.Render
	target.Basis = render.Basis
	target.ChartState = render.ChartState
	if render.Release == nil {
		target.Spared = append(target.Spared, render.lookedUp...)
		return
	}
	target.Release = render.Release.resolved(kinds)
	for _, item := range render.crds {
		crd := kinds.Resolve(item)
		crd.Unowned = true
		if !hasObject(target, crd.Key) {
			target.Objects = append(target.Objects, crd)
		}
	}
}

// dropSharedUnowned leaves an object of a crds folder to the bundle that defines it, or else to the first in order that has it.
func dropSharedUnowned(targets []*Target) {
	if !slices.ContainsFunc(targets, func(target *Target) bool { return target.Release != nil }) {
		return
	}
	isTaken := map[object.Key]bool{}
	for _, target := range targets {
		for _, wanted := range target.Objects {
			isTaken[wanted.Key] = isTaken[wanted.Key] || !wanted.Unowned
		}
	}
	for _, target := range slices.SortedStableFunc(slices.Values(targets), compareTiers) {
		isShared := func(wanted *Object) bool { return wanted.Unowned && isTaken[wanted.Key] }
		target.Objects = slices.DeleteFunc(target.Objects, isShared)
		for _, wanted := range target.Objects {
			isTaken[wanted.Key] = true
		}
	}
}

func compareTiers(a, b *Target) int { return cmp.Compare(a.Order.Tier, b.Order.Tier) }

// alwaysIgnored lists the paths that are ignored without being asked for. Kubernetes fills in the rules
// of an aggregated role, and its manifest's usual `rules: []` would take them all away with each apply.
func alwaysIgnored(wanted *Object) []string {
	if wanted.GroupKind() == object.ClusterRoleKind && wanted.Content["aggregationRule"] != nil {
		return []string{"rules"}
	}
	return nil
}

// blockSharedObjects puts an obstacle on each object that two bundles define.
func blockSharedObjects(targets []*Target) {
	const definedTwice = "another bundle defines it too, at "
	seen := map[object.Key]*Object{}
	for _, target := range targets {
		for _, wanted := range target.Objects {
			if other := seen[wanted.Key]; other != nil {
				wanted.Obstacle = definedTwice + other.Place
				other.Obstacle = definedTwice + wanted.Place
				wanted.KindMissing = false
				other.KindMissing = false
			}
			seen[wanted.Key] = wanted
		}
	}
}

// shareObjects has members hold equal objects once. No object is changed after it.
func shareObjects(targets []*Target) {
	for _, target := range targets {
		for i, wanted := range target.Objects {
			target.Objects[i] = wanted.shared()
		}
	}
}

// neighbours renders every known bundle for the member, also those that another alias plans.
func (in *Inputs) neighbours(kinds *Kinds) *Neighbours {
	neighbours := &Neighbours{Wanted: map[string]map[object.Key]bool{}, CreatedNamespaces: map[string]bool{}}
	for _, renderer := range in.Bundles.All() {
		target := in.wholeTarget(renderer, in.Aliases)
		if !target.MemberLeft && target.Err == nil {
			resolveObjects(target, kinds)
		}
		if target.Err != nil {
			neighbours.Unreadable = append(neighbours.Unreadable, renderer.Bundle.Name)
			continue
		}
		neighbours.Wanted[renderer.Bundle.Name] = keysToExist(target.Objects)
		if target.Release != nil {
			neighbours.Wanted[renderer.Bundle.Name][object.ReleaseAddress(target.Release.ID).Key] = true
		}
		if asksForNamespace(target) {
			neighbours.CreatedNamespaces[target.Render.Namespace] = true
		}
		neighbours.Doubts = append(neighbours.Doubts, doubtsAbout(target, in, kinds)...)
	}
	return neighbours
}

func keysToExist(objects []*Object) map[object.Key]bool {
	keys := make(map[object.Key]bool, len(objects))
	for _, wanted := range objects {
		keys[wanted.Key] = wanted.Removal == ""
	}
	return keys
}
