// Package lifecycle says in which release of Kubernetes a built-in API is deprecated and removed, and what replaces it.
package lifecycle

import (
	"fmt"
	"iter"
	"maps"
	"reflect"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes/scheme"
)

// KnownUpTo is the release of Kubernetes whose types the dates come from. A later one may remove more, or move a date.
const KnownUpTo = "1.37"

// Lifecycle says when one version of a kind is deprecated and removed. Those releases may lie in the future, since every
// beta API has dates from the start.
type Lifecycle struct {
	// DeprecatedIn is a release, such as "1.21".
	DeprecatedIn string
	// RemovedIn is the first release that does not serve the version. It is empty if no removal is planned, as for Endpoints.
	RemovedIn string
	// Replacement is the apiVersion to use instead, such as "batch/v1". It is empty if there is none.
	Replacement string
}

// isRemovedIn reports whether a release, such as "1.32", no longer serves the version. It is false if no removal is planned.
func (l Lifecycle) isRemovedIn(release string) bool {
	have, err := version.ParseMajorMinor(release)
	if err != nil {
		return false
	}
	removal, err := version.ParseMajorMinor(l.RemovedIn)
	return err == nil && have.AtLeast(removal)
}

// IsBuiltIn reports whether an API group is part of Kubernetes itself. client-go's scheme lacks two of those.
func IsBuiltIn(group string) bool {
	return scheme.Scheme.IsGroupRegistered(group) || group == "apiextensions.k8s.io" || group == "apiregistration.k8s.io"
}

// Of returns the lifecycle of a version of a kind. It returns false for one with no known end, as for every custom resource.
func Of(gvk schema.GroupVersionKind) (Lifecycle, bool) {
	lifecycle, isKnown := table()[gvk]
	return lifecycle, isKnown
}

// All yields every version of a kind that Of knows, in no order.
func All() iter.Seq2[schema.GroupVersionKind, Lifecycle] { return maps.All(table()) }

// ReplacementIn returns the apiVersion that takes the place of gvk in a release, which may have removed the
// first replacement too. It is empty if there is none.
func ReplacementIn(gvk schema.GroupVersionKind, release string) string {
	replacement := table()[gvk].Replacement
	next := schema.FromAPIVersionAndKind(replacement, gvk.Kind)
	if replacement != "" && table()[next].isRemovedIn(release) {
		return ReplacementIn(next, release)
	}
	return replacement
}

// table is built on first use, from types that the binary holds anyway.
var table = sync.OnceValue(func() map[schema.GroupVersionKind]Lifecycle {
	lifecycles := map[schema.GroupVersionKind]Lifecycle{}
	for gvk, goType := range scheme.Scheme.AllKnownTypes() {
		dated, isDated := reflect.New(goType).Interface().(datedType)
		if isDated && !strings.HasSuffix(gvk.Kind, "List") {
			lifecycles[gvk] = fromType(gvk, dated)
		}
	}
	for _, api := range undated {
		for _, kind := range api.kinds {
			lifecycles[schema.FromAPIVersionAndKind(api.apiVersion, kind)] = api.lifecycle
		}
	}
	return lifecycles
})

// datedType has the methods that Kubernetes generates for its alpha and beta types.
type datedType interface {
	APILifecycleDeprecated() (major, minor int)
	APILifecycleRemoved() (major, minor int)
}

// replacedType is a datedType that names its successor.
type replacedType interface {
	APILifecycleReplacement() schema.GroupVersionKind
}

func fromType(gvk schema.GroupVersionKind, dated datedType) Lifecycle {
	lifecycle := Lifecycle{
		DeprecatedIn: releaseName(dated.APILifecycleDeprecated()),
		RemovedIn:    releaseName(dated.APILifecycleRemoved()),
	}
	stable := schema.GroupVersionKind{Group: gvk.Group, Version: "v1", Kind: gvk.Kind}
	if replaced, isReplaced := dated.(replacedType); isReplaced {
		lifecycle.Replacement = replaced.APILifecycleReplacement().GroupVersion().String()
	} else if scheme.Scheme.Recognizes(stable) { // some types, such as RuntimeClass, do not name theirs
		lifecycle.Replacement = stable.GroupVersion().String()
	}
	return lifecycle
}

func releaseName(major, minor int) string { return fmt.Sprintf("%d.%d", major, minor) }
