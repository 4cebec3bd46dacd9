package inspect

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/printable"
)

// ResolvedKind is what a name such as "deploy" stands for. Its version is empty unless the name had one.
type ResolvedKind struct {
	schema.GroupVersionKind
	// Namespaced is true if its objects are in namespaces on any member.
	Namespaced bool
	// FullName is its plural and its group, such as "deployments.apps".
	FullName string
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
	served := ServedKinds(members)
	found := served.Named(name)
	if len(found) == 0 && len(served.InCategory(name)) > 0 {
		return ResolvedKind{}, fmt.Errorf("%q is a category of kinds; name one kind", name)
	}
	return onlyKind(members, name, found)
}

// ResolveKinds is ResolveKind for a list such as "pods,svc", which may also name categories such as "all".
// As in kubectl, a category wins over a kind of the same name. Each kind is returned once, in the order of the list.
func ResolveKinds(members []*fleet.Member, names string) ([]ResolvedKind, error) {
	served := ServedKinds(members)
	var kinds []ResolvedKind
	for name := range strings.SplitSeq(names, ",") {
		found := served.InCategory(name)
		if len(found) == 0 {
			kind, err := onlyKind(members, name, served.Named(name))
			if err != nil {
				return nil, err
			}
			found = []ResolvedKind{kind}
		}
		for _, kind := range found {
			isListed := func(listed ResolvedKind) bool { return listed.GroupKind() == kind.GroupKind() }
			if !slices.ContainsFunc(kinds, isListed) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds, nil
}

// onlyKind returns an error unless exactly one kind was found for a name.
func onlyKind(members []*fleet.Member, name string, found []ResolvedKind) (ResolvedKind, error) {
	switch len(found) {
	case 0:
		return ResolvedKind{}, unknownKindError(members, name)
	case 1:
		return found[0], nil
	}
	var choices []string
	for _, kind := range found {
		choices = append(choices, kind.FullName)
	}
	slices.Sort(choices)
	return ResolvedKind{}, fmt.Errorf("the kind %q is ambiguous; write %s", name, strings.Join(choices, " or "))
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
