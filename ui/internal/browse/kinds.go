// Package browse has the screens that look inside members: the kinds of a member, the objects of a kind,
// one object, and its comparison across members.
package browse

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/ui/internal/screen"
)

// Kinds returns a screen on which the operator picks a kind of one member, to list its objects.
// It offers the preferred version of each kind that can be listed.
func Kinds(member string) screen.Screen {
	kindsByName := map[string]schema.GroupVersionKind{}
	return &screen.Picker{
		Title:        "Kinds on " + member,
		Headings:     []string{"KIND", "RESOURCE", "APIVERSION"},
		EmptyMessage: member + " is not ready, so its kinds are unknown.",
		Rows: func(s *screen.State) []screen.Row {
			var rows []screen.Row
			catalog := s.Fleet.Catalogs()[member]
			for _, kind := range catalog.Kinds() {
				if kind.Can("list") && isPreferredVersion(catalog, kind) {
					row := kindRow(kind)
					kindsByName[row.ID] = kind.GroupVersionKind
					rows = append(rows, row)
				}
			}
			return rows
		},
		OnPick: func(_ *screen.State, name string) screen.Effect {
			return screen.Effect{Open: Objects(kindsByName[name], member, false)}
		},
	}
}

func isPreferredVersion(catalog *discovery.Catalog, kind discovery.Kind) bool {
	return catalog.Versions(kind.GroupKind())[0].Version == kind.Version
}

func kindRow(kind discovery.Kind) screen.Row {
	return screen.Row{ID: discovery.Name(kind.GroupVersionKind), Cells: []screen.Text{
		screen.Plain.Text(kind.Kind),
		screen.Faint.Text(kind.Resource.Resource),
		screen.Faint.Text(kind.GroupVersion().String()),
	}}
}
