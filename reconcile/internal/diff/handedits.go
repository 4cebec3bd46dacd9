package diff

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/write"
)

// handTools are the field managers of tools that people edit with. What controllers add is left alone.
var handTools = []string{
	"kubectl", "kubectl-edit", "kubectl-set", "kubectl-patch", "kubectl-label", "kubectl-annotate", "kubectl-replace",
	"k9s", "dashboard", "headlamp", "node-fetch", "Mozilla",
}

func isHandTool(manager fields.Manager) bool { return slices.Contains(handTools, manager.Name) }

// withoutHandEdits returns a live object without the fields that people added, and a note for each tool that added some.
func withoutHandEdits(wanted *desired.Object, live *unstructured.Unstructured) (stripped map[string]any, notes []string) {
	stripped = live.Object
	for _, manager := range fields.Managers(live.Object) {
		if manager.Subresource != "" || !isHandTool(manager) {
			continue
		}
		added := manager.Set.Additions(fields.Content(live.Object), func(path fields.Path) bool {
			return isAccountedFor(wanted, live, path)
		})
		for _, path := range slices.Backward(added) { // from the end, so that indexes hold
			stripped = path.Without(stripped)
		}
		if len(added) > 0 {
			notes = append(notes, fmt.Sprintf("added by hand with %s at %s", manager.Name, manager.Time))
		}
	}
	return stripped, notes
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

// mergePatchTo returns the merge patch that turns live into after.
func mergePatchTo(wanted *desired.Object, live *unstructured.Unstructured, after map[string]any) (write.Patch, error) {
	current := kube.JSON(live.Object)
	body, err := jsonmergepatch.CreateThreeWayJSONMergePatch(current, kube.JSON(after), current)
	if err != nil {
		return write.Patch{}, err
	}
	return decodePatch(wanted, types.MergePatchType, body)
}
