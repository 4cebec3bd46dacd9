package inspect

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/k8s/lifecycle"
)

// KindIndex lists the kinds of some members, and finds them by the names that kubectl takes, in any letter case.
// The time that a search takes does not depend on the number of members.
type KindIndex []discovery.Kind

// ServedKinds lists, sorted, each kind in each version that any of the members serves. It has the verbs, names and categories
// that the kind has on any member, and is namespaced if it is on any. It is listed once for each plural that it has.
func ServedKinds(members []*fleet.Member) KindIndex {
	var all []discovery.Kind
	isRead := map[*discovery.Catalog]bool{}
	for _, member := range members {
		if !isRead[member.Catalog] {
			isRead[member.Catalog] = true
			all = append(all, member.Catalog.Kinds()...)
		}
	}
	slices.SortStableFunc(all, compareKinds)
	var index KindIndex
	for _, kind := range all {
		if last := len(index) - 1; last >= 0 && compareKinds(index[last], kind) == 0 {
			index[last] = mergeKinds(index[last], kind)
		} else {
			index = append(index, kind)
		}
	}
	return index
}

func compareKinds(a, b discovery.Kind) int {
	return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Version, b.Version), cmp.Compare(a.Kind, b.Kind),
		cmp.Compare(a.Resource.Resource, b.Resource.Resource))
}

func mergeKinds(kind, other discovery.Kind) discovery.Kind {
	kind.Namespaced = kind.Namespaced || other.Namespaced
	kind.Verbs = union(kind.Verbs, other.Verbs)
	kind.OtherNames = union(kind.OtherNames, other.OtherNames)
	kind.Categories = union(kind.Categories, other.Categories)
	return kind
}

// union changes neither list, since they belong to catalogs.
func union(words, more []string) []string { return distinct.Append(slices.Clip(words), more...) }

// Named returns the kind that a name stands for, or several if the name is ambiguous.
func (x KindIndex) Named(name string) []ResolvedKind {
	typed := parseKindName(name)
	found := x.where(typed.matches)
	// Each preference narrows the choice, unless it would leave none.
	for _, isPreferred := range []func(discovery.Kind) bool{typed.hasWholeGroup, typed.isFullName, isCore, isBuiltIn} {
		if preferred := found.where(isPreferred); len(preferred) > 0 {
			found = preferred
		}
	}
	return found.resolve(typed)
}

// InCategory returns the kinds of a category whose objects can be listed.
func (x KindIndex) InCategory(name string) []ResolvedKind {
	name = strings.ToLower(name)
	return x.where(func(kind discovery.Kind) bool { return slices.Contains(kind.Categories, name) }).Listable()
}

// Listable returns the kinds whose objects can be listed.
func (x KindIndex) Listable() []ResolvedKind {
	return x.where(func(kind discovery.Kind) bool { return kind.Can("list") }).resolve(kindName{})
}

// Categories returns the names of all categories, sorted.
func (x KindIndex) Categories() []string {
	var names []string
	for _, kind := range x {
		names = append(names, kind.Categories...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (x KindIndex) where(keep func(discovery.Kind) bool) KindIndex {
	var kept KindIndex
	for _, kind := range x {
		if keep(kind) {
			kept = append(kept, kind)
		}
	}
	return kept
}

// resolve makes one kind of all its versions. It has a version only if that was typed.
func (x KindIndex) resolve(typed kindName) []ResolvedKind {
	var resolved []ResolvedKind
	positions := map[schema.GroupKind]int{}
	for _, kind := range x {
		if i, isListed := positions[kind.GroupKind()]; isListed {
			resolved[i].Namespaced = resolved[i].Namespaced || kind.Namespaced
			continue
		}
		positions[kind.GroupKind()] = len(resolved)
		resolved = append(resolved, ResolvedKind{
			GroupVersionKind: kind.GroupKind().WithVersion(typed.versionIn(kind)),
			Namespaced:       kind.Namespaced,
			FullName:         kind.Resource.GroupResource().String(),
		})
	}
	return resolved
}

func isCore(kind discovery.Kind) bool { return kind.Group == "" }

func isBuiltIn(kind discovery.Kind) bool { return lifecycle.IsBuiltIn(kind.Group) }

// kindName is a name of a kind as it was typed, in lower case.
type kindName struct {
	word string
	// qualifier follows the first dot. It is a group or the start of one, which a version and a dot may precede.
	qualifier string
}

func parseKindName(name string) kindName {
	word, qualifier, _ := strings.Cut(strings.ToLower(name), ".")
	return kindName{word: word, qualifier: qualifier}
}

func (n kindName) matches(kind discovery.Kind) bool {
	isNamed := n.isFullName(kind) || slices.Contains(kind.OtherNames, n.word)
	return isNamed && strings.HasPrefix(kind.Group, n.groupIn(kind))
}

func (n kindName) isFullName(kind discovery.Kind) bool {
	return n.word == kind.Resource.Resource || strings.EqualFold(n.word, kind.Kind)
}

func (n kindName) hasWholeGroup(kind discovery.Kind) bool {
	return n.qualifier != "" && n.groupIn(kind) == kind.Group
}

// versionIn returns the kind's version if the qualifier starts with it, and otherwise "".
func (n kindName) versionIn(kind discovery.Kind) string {
	if first, _, _ := strings.Cut(n.qualifier, "."); first == kind.Version {
		return first
	}
	return ""
}

// groupIn returns the qualifier without the kind's version.
func (n kindName) groupIn(kind discovery.Kind) string {
	if n.versionIn(kind) == "" {
		return n.qualifier
	}
	_, group, _ := strings.Cut(n.qualifier, ".")
	return group
}
