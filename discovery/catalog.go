// Package discovery knows which kinds each member serves.
package discovery

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	apidiscovery "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientdiscovery "k8s.io/client-go/discovery"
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
	// OtherNames are what kubectl takes beside the kind and the resource: the singular, if there is one, and the short names.
	OtherNames []string
	// Categories are the names, such as "all", that stand for this kind together with others.
	Categories []string
}

// Can reports whether the kind has a verb, such as "watch".
func (k Kind) Can(verb string) bool { return slices.Contains(k.Verbs, verb) }

// Catalog is what one member serves. It never changes, and members that serve
// the same APIs share one. A nil Catalog answers Unknown for everything.
type Catalog struct {
	kinds  map[schema.GroupKind][]Kind    // the preferred version first
	failed map[schema.GroupVersion]string // why each could not be read
	etag   string
}

var (
	coreGroup = schema.GroupVersion{Version: "v1"}
	// everyGroup stands for the named groups when their list could not be read.
	everyGroup = schema.GroupVersion{Group: "*", Version: "*"}

	errUnreadable = errors.New("its discovery document cannot be read")
)

func newCatalog(documents []document) *Catalog {
	catalog := &Catalog{kinds: map[schema.GroupKind][]Kind{}, failed: map[schema.GroupVersion]string{}}
	for _, d := range documents {
		catalog.etag = d.etag // that of /apis, which comes last
		err := catalog.addDocument(d)
		switch {
		case err == nil:
		case d.version.Empty(): // an aggregated answer, which could have held any group
			catalog.failed[coreGroup] = err.Error()
			catalog.failed[everyGroup] = err.Error()
		default:
			catalog.failed[d.version] = err.Error()
		}
	}
	return catalog
}

func (c *Catalog) addDocument(d document) error {
	if d.err != nil {
		return d.err
	}
	if d.version.Empty() {
		return c.addAggregated(d.body)
	}
	var list metav1.APIResourceList
	if err := json.Unmarshal(d.body, &list); err != nil {
		return errUnreadable
	}
	c.addResources(d.version, &list)
	return nil
}

func (c *Catalog) addAggregated(body []byte) error {
	var all apidiscovery.APIGroupDiscoveryList
	if err := json.Unmarshal(body, &all); err != nil {
		return errUnreadable
	}
	groups, lists, stale := clientdiscovery.SplitGroupsAndResources(all)
	for gv := range stale {
		c.failed[gv] = "the server behind it does not answer"
	}
	for _, group := range groups.Groups {
		for _, version := range group.Versions {
			gv := schema.GroupVersion{Group: group.Name, Version: version.Version}
			if list := lists[gv]; list != nil {
				c.addResources(gv, list)
			}
		}
	}
	return nil
}

func (c *Catalog) addResources(gv schema.GroupVersion, list *metav1.APIResourceList) {
	for _, resource := range list.APIResources {
		gvk := gv.WithKind(resource.Kind)
		isSubresource := strings.Contains(resource.Name, "/")
		if _, known := c.Kind(gvk); known || isSubresource {
			continue
		}
		c.kinds[gvk.GroupKind()] = append(c.kinds[gvk.GroupKind()], Kind{
			GroupVersionKind: gvk,
			Resource:         gv.WithResource(resource.Name),
			Namespaced:       resource.Namespaced,
			Verbs:            resource.Verbs,
			OtherNames:       append(strings.Fields(resource.SingularName), resource.ShortNames...),
			Categories:       resource.Categories,
		})
	}
}

// Support says whether the member serves a kind in that version.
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
		coversNamedGroup := failed == everyGroup && gvk.Group != ""
		if failed.Group == gvk.Group || coversNamedGroup {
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

// UnknownGroups lists, sorted, the group versions that could not be read. "*/*" stands for all but the core group.
func (c *Catalog) UnknownGroups() []schema.GroupVersion {
	if c == nil {
		return []schema.GroupVersion{everyGroup, coreGroup}
	}
	if len(c.failed) == 0 { // asked of every member, for each snapshot
		return nil
	}
	return slices.SortedFunc(maps.Keys(c.failed), func(a, b schema.GroupVersion) int {
		return strings.Compare(a.String(), b.String())
	})
}

func compareKinds(a, b schema.GroupVersionKind) int {
	return cmp.Or(strings.Compare(a.Group, b.Group), strings.Compare(a.Version, b.Version), strings.Compare(a.Kind, b.Kind))
}

// Name writes a kind as "apps/v1/Deployment" or "v1/Pod".
func Name(gvk schema.GroupVersionKind) string {
	return gvk.GroupVersion().String() + "/" + gvk.Kind
}
