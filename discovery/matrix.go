package discovery

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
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
