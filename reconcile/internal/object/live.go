package object

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
)

// OurFields returns the fields that fleetdeck has applied, or nil for an object that it has never applied.
func OurFields(live *unstructured.Unstructured) fields.Set {
	for _, manager := range fields.Managers(live.Object) {
		if manager.Name == FieldManager && manager.Applies && manager.Subresource == "" {
			return manager.Set
		}
	}
	return nil
}

// ContentManagers returns the entries of managedFields, less those for status.
func ContentManagers(live *unstructured.Unstructured) []map[string]any {
	var entries []map[string]any
	for _, manager := range fields.Managers(live.Object) {
		if manager.Subresource != "status" {
			entries = append(entries, manager.Entry)
		}
	}
	return entries
}

var clientSideManagers = []string{"kubectl-client-side-apply", "before-first-apply", "kubectl"}

// IsClientSideApply reports whether a field manager stands for plain `kubectl apply`.
func IsClientSideApply(manager fields.Manager) bool {
	return !manager.Applies && manager.Subresource == "" && slices.Contains(clientSideManagers, manager.Name)
}

// IsOurPatch reports whether a field manager stands for a patch of fleetdeck's, as opposed to its apply.
// Such an entry lasts only until the ownership of the patched fields has been put in order.
func IsOurPatch(manager fields.Manager) bool { return manager.Name == FieldManager && !manager.Applies }

// IsOnlyClientSideApply is IsClientSideApply less the managers that also stand for other writes.
func IsOnlyClientSideApply(manager fields.Manager) bool {
	return IsClientSideApply(manager) && manager.Name == clientSideManagers[0]
}

// WasWrittenByUs reports whether fleetdeck holds any field, also after a takeover that was cut short.
func WasWrittenByUs(live *unstructured.Unstructured) bool {
	return slices.ContainsFunc(fields.Managers(live.Object), func(manager fields.Manager) bool {
		return manager.Name == FieldManager
	})
}

// AppliedByKubectl reports whether plain `kubectl apply` manages an object.
func AppliedByKubectl(live *unstructured.Unstructured) bool {
	if _, annotated := LastAppliedPath.Get(live.Object); !annotated {
		return false
	}
	managers := fields.Managers(live.Object)
	return len(managers) == 0 || slices.ContainsFunc(managers, IsClientSideApply)
}

// FinalizerClause gives ", held up by finalizer NAME" to end a sentence about a deletion, or "" if there is no finalizer.
func FinalizerClause(live *unstructured.Unstructured) string {
	inSpec, _, _ := unstructured.NestedStringSlice(live.Object, "spec", "finalizers") // a Namespace keeps its own there
	finalizers := slices.Concat(live.GetFinalizers(), inSpec)
	if len(finalizers) == 0 {
		return ""
	}
	return ", held up by finalizer " + strings.Join(finalizers, ", ")
}

// StringAt returns the text at a path of an object, or "" if there is none.
func StringAt(content map[string]any, path ...string) string {
	text, _, _ := unstructured.NestedString(content, path...) // a value of another type is no text
	return text
}
