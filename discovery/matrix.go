package discovery

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/base/distinct"
)

// Catalogs holds the catalog of each member by its name; nil for one that has not answered.
type Catalogs map[string]*Catalog

// Row sums up one kind across members. Each cell is that member's Catalog.Support.
type Row struct {
	schema.GroupVersionKind
	Namespaced bool
	// Everywhere is true when every member serves the kind.
	Everywhere bool
	// Watchable is true when every member serves the kind and can watch it.
	Watchable bool
	// Differs is true when the members that answered do not agree. A member that
	// is down is not counted, or it would make every row differ.
	Differs bool
}

// Matrix returns a sorted row for each kind that any member serves, and for each of extra.
func (c Catalogs) Matrix(extra ...schema.GroupVersionKind) []Row {
	unique := map[*Catalog]bool{}
	for _, catalog := range c {
		unique[catalog] = true
	}
	namespaced := map[schema.GroupVersionKind]bool{}
	for _, gvk := range extra {
		namespaced[gvk] = false
	}
	for catalog := range unique {
		if catalog == nil {
			continue
		}
		for _, versions := range catalog.kinds {
			for _, kind := range versions {
				namespaced[kind.GroupVersionKind] = namespaced[kind.GroupVersionKind] || kind.Namespaced
			}
		}
	}
	rows := make([]Row, 0, len(namespaced))
	for _, gvk := range slices.SortedFunc(maps.Keys(namespaced), compareKinds) {
		row := summarize(gvk, unique)
		row.Namespaced = namespaced[gvk]
		rows = append(rows, row)
	}
	return rows
}

// Kinds lists, sorted, each kind in each version that any member serves. It has the verbs, names and categories
// that the kind has on any member, and is namespaced if it is on any. It is listed once for each plural that it has.
func (c Catalogs) Kinds() []Kind {
	type key struct {
		schema.GroupVersionKind
		plural string
	}
	merged := map[key]*Kind{}
	isRead := map[*Catalog]bool{nil: true}
	for _, catalog := range c {
		if isRead[catalog] {
			continue
		}
		isRead[catalog] = true
		for _, versions := range catalog.kinds {
			for _, kind := range versions {
				id := key{GroupVersionKind: kind.GroupVersionKind, plural: kind.Resource.Resource}
				if known := merged[id]; known != nil {
					*known = mergeKinds(*known, kind)
				} else {
					merged[id] = new(kind)
				}
			}
		}
	}
	kinds := make([]Kind, 0, len(merged))
	for _, kind := range merged {
		kinds = append(kinds, *kind)
	}
	slices.SortFunc(kinds, func(a, b Kind) int {
		return cmp.Or(compareKinds(a.GroupVersionKind, b.GroupVersionKind), cmp.Compare(a.Resource.Resource, b.Resource.Resource))
	})
	return kinds
}

func mergeKinds(kind, other Kind) Kind {
	kind.Namespaced = kind.Namespaced || other.Namespaced
	kind.Verbs = union(kind.Verbs, other.Verbs)
	kind.OtherNames = union(kind.OtherNames, other.OtherNames)
	kind.Categories = union(kind.Categories, other.Categories)
	return kind
}

// union changes neither list, since they belong to catalogs.
func union(words, more []string) []string { return distinct.Append(slices.Clip(words), more...) }

// summarize says how far some catalogs agree about a kind. A nil one stands for the members that have not answered.
func summarize(gvk schema.GroupVersionKind, catalogs map[*Catalog]bool) Row {
	row := Row{GroupVersionKind: gvk, Everywhere: len(catalogs) > 0, Watchable: len(catalogs) > 0}
	var first Support
	for catalog := range catalogs {
		kind, served := catalog.Kind(gvk)
		row.Everywhere = row.Everywhere && served
		row.Watchable = row.Watchable && kind.Can("watch")
		if catalog == nil {
			continue
		}
		if first == "" {
			first = catalog.Support(gvk)
		}
		row.Differs = row.Differs || catalog.Support(gvk) != first
	}
	return row
}
