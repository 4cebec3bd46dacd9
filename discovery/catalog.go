// Package discovery knows which kinds each member serves.
package discovery

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Support is a member's answer for one group, version and kind.
type Support string

// The four answers. Unknown is never to be read as Absent.
const (
	Served       Support = "served"
	OtherVersion Support = "other-version"
	Absent       Support = "absent"
	Unknown      Support = "unknown"
)

// Kind is one kind in one version, as a member serves it.
type Kind struct {
	schema.GroupVersionKind
	Resource   schema.GroupVersionResource
	Namespaced bool
	Verbs      []string
}

// Can reports whether the kind has a verb, such as "watch".
func (k Kind) Can(verb string) bool { return slices.Contains(k.Verbs, verb) }

// Catalog is what one member serves. It never changes, and members that serve
// the same APIs share one. A nil Catalog answers Unknown for everything.
type Catalog struct {
	kinds  map[schema.GroupKind][]Kind // the preferred version first
	failed map[schema.GroupVersion]string
	etag   string
}

// everyGroup stands for the named groups when their list could not be read.
var everyGroup = schema.GroupVersion{Group: "*", Version: "*"}

// Support answers for one kind.
func (c *Catalog) Support(gvk schema.GroupVersionKind) Support {
	if _, ok := c.Kind(gvk); ok {
		return Served
	}
	switch {
	case c == nil, c.failed[gvk.GroupVersion()] != "":
		return Unknown
	case len(c.kinds[gvk.GroupKind()]) > 0:
		return OtherVersion
	}
	for failed := range c.failed {
		if failed.Group == gvk.Group || failed == everyGroup && gvk.Group != "" {
			return Unknown
		}
	}
	return Absent
}

// Kind describes a kind that is served in that version.
func (c *Catalog) Kind(gvk schema.GroupVersionKind) (Kind, bool) {
	if c != nil {
		for _, kind := range c.kinds[gvk.GroupKind()] {
			if kind.Version == gvk.Version {
				return kind, true
			}
		}
	}
	return Kind{}, false
}

// Versions lists each served version of a kind, the preferred one first.
func (c *Catalog) Versions(gk schema.GroupKind) []Kind {
	if c == nil {
		return nil
	}
	return slices.Clone(c.kinds[gk])
}

// Kinds lists every served kind in every version, sorted.
func (c *Catalog) Kinds() []Kind {
	if c == nil {
		return nil
	}
	kinds := slices.Concat(slices.Collect(maps.Values(c.kinds))...)
	slices.SortFunc(kinds, func(a, b Kind) int { return compareKinds(a.GroupVersionKind, b.GroupVersionKind) })
	return kinds
}

// Failures says, one sorted line each, which API groups are unknown and why.
func (c *Catalog) Failures() []string {
	if c == nil {
		return nil
	}
	var lines []string
	for gv, cause := range c.failed {
		lines = append(lines, "API group "+gv.String()+" is unknown: "+cause)
	}
	slices.Sort(lines)
	return lines
}

func compareKinds(a, b schema.GroupVersionKind) int {
	return cmp.Or(strings.Compare(a.Group, b.Group), strings.Compare(a.Version, b.Version), strings.Compare(a.Kind, b.Kind))
}

// Name writes a kind as "apps/v1/Deployment" or "v1/Pod".
func Name(gvk schema.GroupVersionKind) string {
	return gvk.GroupVersion().String() + "/" + gvk.Kind
}
