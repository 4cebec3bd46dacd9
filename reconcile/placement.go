package reconcile

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
)

// inputs are all that a member's plan depends on, other than its live objects.
type inputs struct {
	spec   *loaded
	member *fleet.Member
	// aliases are the members that reach the same cluster, this one included.
	aliases []*fleet.Member
}

func (a *inputs) equal(b *inputs) bool {
	return a != nil && a.spec == b.spec && a.member.Catalog == b.member.Catalog &&
		slices.EqualFunc(a.aliases, b.aliases, func(x, y *fleet.Member) bool {
			return x.Name == y.Name && x.Protected == y.Protected && maps.Equal(x.Labels, y.Labels)
		})
}

// unit is the plan of one bundle on one member.
type unit struct {
	member  *fleet.Member
	aliases []*fleet.Member
	bundle  *Bundle
	render  *render
	// spec is the reading of the files that it was planned from.
	spec *loaded
	// through names the alias under which the bundle is planned instead.
	through string
	// targeted is false on a member that has left the bundle.
	targeted bool
	empty    bool
	// wasProtected keeps the protection of a saved plan where it is applied without the settings.
	wasProtected bool
	wants        []*want
	// elsewhere are the bundle's objects that are placed on other members only.
	elsewhere   map[key]bool
	foundations []key
	neighbours  func() *neighbours

	inventory *inventory
	// forget are entries of the inventory that stand for nothing of ours any more.
	forget     []key
	operations []*operation
	handEdits  []*operation
	notices    []string
	// unwatched is true if some of its objects may change unseen.
	unwatched bool
	err       error
}

func (u *unit) name() string { return u.bundle.Name }

func (u *unit) protected() bool {
	return u.wasProtected || slices.ContainsFunc(u.aliases, func(alias *fleet.Member) bool { return alias.Protected })
}

// neighbours is what each known bundle wants on one member, to tell an object that has moved from one that has gone.
type neighbours struct {
	wants  map[string]map[key]bool
	broken []string
}

// prepare works out what the member should have, without asking it anything.
func (in *inputs) prepare() []*unit {
	var units []*unit
	defined := map[schema.GroupVersionKind]discovery.Kind{}
	known := sync.OnceValue(func() *neighbours { return in.neighbours(defined) })
	for _, r := range in.spec.planned() {
		u, render := in.place(r)
		if r.base().err != nil || !u.targeted && !in.spec.followsLeavers(r.bundle) {
			continue
		}
		u.neighbours, u.err, units = known, render.err, append(units, u)
		definedKinds(slices.DeleteFunc(slices.Clone(render.items), func(one *item) bool { return one.absent || !u.gets(one) }), defined)
	}
	var foundations []key
	first := map[key]*want{}
	for _, u := range units {
		if u.through == "" && u.err == nil {
			u.resolve(u.render, defined)
		}
		for _, w := range u.wants {
			if other := first[w.key]; other != nil {
				w.obstacle, other.obstacle = "another bundle defines it too, at "+other.place, "another bundle defines it too, at "+w.place
			}
			first[w.key] = w
		}
		foundations = append(foundations, foundationsOf(u.wants)...)
	}
	for _, u := range units {
		u.foundations = foundations
	}
	return units
}

// place plans a cluster that has several names under the first that the bundle targets.
func (in *inputs) place(r *renderer) (*unit, *render) {
	first := slices.IndexFunc(in.aliases, r.bundle.Target.Matches)
	u := &unit{spec: in.spec, member: in.member, aliases: in.aliases, bundle: r.bundle, targeted: first >= 0}
	if name := in.aliases[max(first, 0)].Name; name != in.member.Name {
		u.through = name
	}
	if u.render = r.base(); u.targeted && u.through == "" {
		u.render = r.forMember(in.member, in.aliases)
	}
	return u, u.render
}

func (u *unit) gets(one *item) bool {
	return u.targeted && (one.placement == nil || slices.ContainsFunc(u.aliases, one.placement.Matches))
}

func (u *unit) resolve(render *render, defined map[schema.GroupVersionKind]discovery.Kind) {
	u.empty, u.elsewhere = len(render.items) == 0, map[key]bool{}
	places := make(map[key]string, len(render.items))
	for _, one := range render.items {
		w := newWant(one, u.member.Catalog, defined)
		if !u.gets(one) {
			u.elsewhere[w.key] = true
			continue
		}
		if other, twice := places[w.key]; twice {
			u.wants, u.err = nil, fmt.Errorf("%s: %s is already defined at %s", w.place, w.key, other)
			return
		}
		if places[w.key] = w.place; one.absent {
			w = removalOf(w.key, u.member.Catalog, markedAbsent)
		}
		if w != nil {
			w.ignore, u.wants = append(u.bundle.ignored(w.key), w.filledIn()...), append(u.wants, w)
		}
	}
}

func (in *inputs) neighbours(defined map[schema.GroupVersionKind]discovery.Kind) *neighbours {
	n := &neighbours{wants: map[string]map[key]bool{}}
	for _, r := range in.spec.renderers {
		u, render := in.place(r)
		if u.targeted { // also where another alias plans it
			render = r.forMember(in.member, in.aliases)
		}
		if render.err == nil {
			u.resolve(render, defined)
		}
		if u.targeted && (render.err != nil || u.err != nil) {
			n.broken = append(n.broken, u.name())
			continue
		}
		n.wants[u.name()] = map[key]bool{}
		for _, w := range u.wants {
			n.wants[u.name()][w.key] = w.removal == ""
		}
	}
	return n
}

// gaveUp reports whether a bundle is known, and known not to want an object.
func (n *neighbours) gaveUp(bundle string, k key) bool {
	wants, known := n.wants[bundle]
	return known && !wants[k]
}

func (n *neighbours) wanted(k key) bool {
	for _, wants := range n.wants {
		if wants[k] {
			return true
		}
	}
	return false
}
