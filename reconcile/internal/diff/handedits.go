package diff

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// handTools are the field managers of tools that people edit with. What controllers add is left alone.
var handTools = []string{
	"kubectl", "kubectl-edit", "kubectl-set", "kubectl-patch", "kubectl-label", "kubectl-annotate", "kubectl-replace",
	"k9s", "dashboard", "headlamp", "node-fetch", "Mozilla",
}

func isHandTool(manager fields.Manager) bool { return slices.Contains(handTools, manager.Name) }

// addition is a field that no manifest has, with a note on how it got there.
type addition struct {
	path fields.Path
	note string
}

// handEditsOf returns the fields that people added to a live object.
func handEditsOf(wanted *desired.Object, live *unstructured.Unstructured) []addition {
	var additions []addition
	for _, manager := range fields.Managers(live.Object) {
		if manager.Subresource != "" || !isHandTool(manager) {
			continue
		}
		added := manager.Set.Additions(fields.Content(live.Object), func(path fields.Path) bool {
			return isAccountedFor(wanted, live, path)
		})
		for _, path := range added {
			additions = append(additions, addition{path, fmt.Sprintf("added by hand with %s at %s", manager.Name, manager.Time)})
		}
	}
	return additions
}

// additionsTo adds to the hand edits what the server stored in a write, though its dry-run had not shown it.
func additionsTo(wanted *desired.Object, live *unstructured.Unstructured, entry store.Entry) []addition {
	additions := handEditsOf(wanted, live)
	for _, path := range unplannedIn(entry, live) {
		if !isAccountedFor(wanted, live, path) {
			const origin = "added by the server, or its webhooks, to a write whose dry-run did not show it"
			additions = append(additions, addition{path, origin})
		}
	}
	return additions
}

// isAccountedFor reports whether a field is in the manifest, is fleetdeck's, or lies above or below an ignored one.
func isAccountedFor(wanted *desired.Object, live *unstructured.Unstructured, path fields.Path) bool {
	if _, inManifest := path.Get(wanted.Content); inManifest || object.OurFields(live).Holds(live.Object, path) {
		return true
	}
	return slices.ContainsFunc(append(wanted.IgnoredIn(live.Object), object.LastAppliedPath), func(ignored fields.Path) bool {
		shared := min(len(ignored), len(path))
		return ignored[:shared].String() == path[:shared].String()
	})
}
