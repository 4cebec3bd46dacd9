package inspect

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/lifecycle"
)

// ResolvedKind is what a name such as "deploy" stands for. Its version is empty unless the name had one.
type ResolvedKind struct {
	schema.GroupVersionKind
	// Namespaced is true if its objects are in namespaces on any member.
	Namespaced bool
}

// Ref names one object of the kind. It leaves out the namespace if the kind has none.
func (k ResolvedKind) Ref(namespace, name string) Ref {
	if !k.Namespaced {
		namespace = ""
	}
	return Ref{GroupVersionKind: k.GroupVersionKind, Namespace: namespace, Name: name}
}

// ResolveKind finds, among the kinds that any member serves, the one that kubectl would take a name for:
// "deploy", "deployments", "Deployment", "deployments.apps" or "deployments.v1.apps".
// Kubernetes' own kinds win over others of the same name. Where kubectl would go by the order of discovery, it is an error.
func ResolveKind(members []*fleet.Member, name string) (ResolvedKind, error) {
	typed := parseKindName(name)
	found := slices.DeleteFunc(ServedKinds(members), func(kind discovery.Kind) bool { return !typed.matches(kind) })
	if len(found) == 0 {
		return ResolvedKind{}, unknownKindError(members, name)
	}
	// Each preference narrows the choice, unless it would leave none.
	for _, isPreferred := range []func(discovery.Kind) bool{typed.hasWholeGroup, typed.isFullName, isCore, isBuiltIn} {
		if slices.ContainsFunc(found, isPreferred) {
			found = slices.DeleteFunc(found, func(kind discovery.Kind) bool { return !isPreferred(kind) })
		}
	}
	var resolved ResolvedKind
	fullNames := map[schema.GroupKind]string{}
	for _, kind := range found {
		fullNames[kind.GroupKind()] = kind.Resource.GroupResource().String()
		resolved.GroupVersionKind = kind.GroupKind().WithVersion(typed.versionIn(kind))
		resolved.Namespaced = resolved.Namespaced || kind.Namespaced
	}
	if len(fullNames) > 1 {
		choices := strings.Join(slices.Sorted(maps.Values(fullNames)), " or ")
		return ResolvedKind{}, fmt.Errorf("the kind %q is ambiguous; write %s", name, choices)
	}
	return resolved, nil
}

// ServedKinds lists the kinds of each distinct catalog of the members, so a kind may be listed several times.
func ServedKinds(members []*fleet.Member) []discovery.Kind {
	var kinds []discovery.Kind
	isListed := map[*discovery.Catalog]bool{}
	for _, member := range members {
		if !isListed[member.Catalog] {
			kinds = append(kinds, member.Catalog.Kinds()...)
		}
		isListed[member.Catalog] = true
	}
	return kinds
}

// unknownKindError does not claim that a kind is absent from members whose kinds are not all known.
func unknownKindError(members []*fleet.Member, name string) error {
	const maxNamed = 3
	var unsure []string
	for _, member := range members {
		if len(member.Catalog.UnknownGroups()) > 0 {
			unsure = append(unsure, member.Name)
		}
	}
	if len(unsure) > 0 {
		return fmt.Errorf("no kind %q was found, but the kinds of %s are not all known",
			name, printable.FirstFew(unsure, maxNamed))
	}
	return fmt.Errorf("no cluster serves a kind %q; `fleetdeck kinds` lists those that they do", name)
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
	return n.word == kind.Resource.Resource || n.word == strings.ToLower(kind.Kind)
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
