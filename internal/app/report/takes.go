package report

import (
	"slices"

	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile"
)

// numerousKinds have other names on every member, so a line names only the first few of each.
var numerousKinds = []string{"ReplicaSet", "ControllerRevision", "Pod", "EndpointSlice"}

const maxNumerousNamed = 5

// Takes returns lines that name the objects which a change also deletes: claims first, then each other object, and last one
// line for each of numerousKinds.
func Takes(takes []reconcile.Ref) []string {
	var claims, others []string
	numerous := map[string][]string{}
	for _, ref := range takes {
		switch {
		case slices.Contains(numerousKinds, ref.Kind):
			numerous[ref.Kind] = append(numerous[ref.Kind], ref.Name)
		case ref.Kind == "PersistentVolumeClaim":
			claims = append(claims, printable.Line("takes "+ref.String()))
		default:
			others = append(others, printable.Line("takes "+ref.String()))
		}
	}
	for _, kind := range numerousKinds {
		if names := numerous[kind]; len(names) > 0 {
			line := "takes " + printable.Count(len(names), kind) + ": " + printable.FirstFew(names, maxNumerousNamed)
			others = append(others, printable.Line(line))
		}
	}
	return append(claims, others...)
}
