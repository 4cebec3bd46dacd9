package diff

import (
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// handTools are the field managers of tools that people edit with. What controllers add is left alone.
var handTools = []string{
	"kubectl", "kubectl.exe", "kubectl-edit", "kubectl-set", "kubectl-patch", "kubectl-label", "kubectl-annotate",
	"kubectl-replace", "kubectl-rollout", "kubectl-create", "kubectl-expose", "kubectl-run", "kubectl-autoscale",
	"oc", "k9s", "dashboard", "headlamp", "node-fetch", "Mozilla", "curl",
}

func isHandTool(manager fields.Manager) bool { return slices.Contains(handTools, manager.Name) }

// restartedAtPath is what `kubectl rollout restart` leaves. It sets nothing, and removing it would restart the pods again.
var restartedAtPath = fields.Named("spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt")

// addition is a field that no manifest has, with a note on how it got there.
type addition struct {
	path fields.Path
	note string
}

// handEditsOf returns the fields that people added to a live object.
func handEditsOf(wanted *desired.Object, live *unstructured.Unstructured) []addition {
	var additions []addition
	for _, manager := range fields.Managers(live.Object) {
		isOtherSubresource := manager.Subresource != "" && manager.Subresource != "scale"
		if isOtherSubresource || !isHandTool(manager) {
			continue
		}
		isClaimed := func(path fields.Path) bool { return isAccountedFor(wanted, live, path) }
		added := manager.Set.Additions(fields.Content(live.Object), isClaimed)
		added = append(added, slices.DeleteFunc(keysAppliedAsText(manager, live), isClaimed)...)
		for _, path := range added {
			origin := fmt.Sprintf("added by hand with %s at %s", manager.Name, manager.Time)
			additions = append(additions, addition{wholeAddition(wanted, live, path), origin})
		}
	}
	return additions
}

// keysAppliedAsText returns the keys of a Secret's data that a manager has applied as stringData, and so holds under that name.
func keysAppliedAsText(manager fields.Manager, live *unstructured.Unstructured) []fields.Path {
	if !secret.Is(live.Object) {
		return nil
	}
	asApplied := map[string]any{"stringData": live.Object["data"]}
	var keys []fields.Path
	for _, path := range manager.Set.Additions(asApplied, func(path fields.Path) bool { return len(path) < 2 }) {
		keys = append(keys, fields.Named("data", path[1].Name))
	}
	return keys
}

// wholeAddition widens a field to the outermost mapping that is there only for what people have added, such as a probe.
// What the server has filled in around the field would otherwise outlast it.
func wholeAddition(wanted *desired.Object, live *unstructured.Unstructured, path fields.Path) fields.Path {
	for len(path) > 1 && !path[len(path)-1].InList {
		outer := path[:len(path)-1]
		isHeldByProgram := slices.ContainsFunc(fields.Managers(live.Object), func(manager fields.Manager) bool {
			return !isHandTool(manager) && manager.Name != object.FieldManager && manager.Set.Holds(live.Object, outer)
		})
		if outer.IsCollection() || outer[len(outer)-1].InList || isHeldByProgram || isAccountedFor(wanted, live, outer) {
			break
		}
		path = outer
	}
	return path
}

// notRemovedBy returns the additions that an update, which may be nil, leaves as they are.
func notRemovedBy(additions []addition, update *Operation) []addition {
	if update == nil || len(additions) == 0 {
		return additions
	}
	before, _ := kube.Decode(update.Before) // both were encoded here
	after, _ := kube.Decode(update.After)
	kept := fields.WithoutAll(before.Object, update.takenBack)
	return slices.DeleteFunc(additions, func(added addition) bool {
		was, isKept := added.path.Get(kept)
		is, _ := added.path.Get(after.Object)
		return !isKept || !reflect.DeepEqual(was, is)
	})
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

// withoutAdditions returns a live object without them, and without what the server has derived from them.
func withoutAdditions(wanted *desired.Object, live *unstructured.Unstructured, additions []addition) map[string]any {
	var paths []fields.Path
	for _, added := range additions {
		paths = append(paths, added.path)
	}
	state := fields.WithoutAll(live.Object, paths)
	// The leftovers are those that there would be if fleetdeck had applied the additions, and its manifest had dropped them.
	asIfApplied := live.DeepCopy()
	for _, manager := range fields.Managers(asIfApplied.Object) {
		if isHandTool(manager) {
			manager.Entry["manager"] = object.FieldManager
		}
	}
	for _, left := range leftovers(wanted, object.OurFields(live).Extract(live.Object), asIfApplied) {
		state = left.mend(state)
	}
	return state
}

// isAccountedFor reports whether a field is in the manifest, is fleetdeck's, is ignored, or is kubectl's bookkeeping.
func isAccountedFor(wanted *desired.Object, live *unstructured.Unstructured, path fields.Path) bool {
	_, inManifest := path.Get(wanted.Content)
	isOurs := object.OurFields(live).Holds(live.Object, path) && !liesInBlank(wanted.Content, path)
	if inManifest || isOurs {
		return true
	}
	return isIgnored(wanted, live, path) || path.Overlaps(object.LastAppliedPath) || path.String() == restartedAtPath.String()
}

// liesInBlank reports whether a path leads into a {} or [] of the manifest.
// In managedFields, such a value reads as if all that is in it were held.
func liesInBlank(content map[string]any, path fields.Path) bool {
	for length := len(path) - 1; length > 0; length-- {
		if value, inManifest := path[:length].Get(content); inManifest {
			return isBlank(value)
		}
	}
	return false
}

// isIgnored reports whether a field is ignored, or lies above or below one that is.
func isIgnored(wanted *desired.Object, live *unstructured.Unstructured, path fields.Path) bool {
	return slices.ContainsFunc(wanted.IgnoredIn(live.Object), path.Overlaps)
}
