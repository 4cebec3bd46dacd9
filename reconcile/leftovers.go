package reconcile

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
)

// A leftover is a field that the server filled in because of another. An apply
// never removes it, since it is nobody's, so it is removed by the patch of a takeover.
type leftover func(w *want, send map[string]any, live *unstructured.Unstructured) (path fields.Path, left bool)

func leftovers(w *want, send map[string]any, live *unstructured.Unstructured) (paths []fields.Path) {
	for _, rule := range []leftover{leftRollingUpdate, leftServiceAccount} {
		if path, left := rule(w, send, live); left {
			_, sent := path.Get(send)
			if _, there := path.Get(live.Object); there && !sent {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// withLeftovers adds them, as they are live, to a record of what was applied before.
func withLeftovers(applied map[string]any, w *want, send map[string]any, live *unstructured.Unstructured) map[string]any {
	for _, path := range leftovers(w, send, live) {
		value, _ := path.Get(live.Object)
		applied = path.With(applied, value)
	}
	return applied
}

// leftRollingUpdate would have the server refuse any other strategy.
func leftRollingUpdate(w *want, send map[string]any, _ *unstructured.Unstructured) (fields.Path, bool) {
	strategy := map[string]string{"Deployment.apps": "strategy", "StatefulSet.apps": "updateStrategy"}[w.groupKind().String()]
	chosen, _ := fields.Named("spec", strategy, "type").Get(send)
	return fields.Named("spec", strategy, "rollingUpdate"), chosen == "Recreate" || chosen == "OnDelete"
}

// leftServiceAccount is the old name of serviceAccountName. The server would copy it back, and the pods keep their rights.
func leftServiceAccount(w *want, send map[string]any, live *unstructured.Unstructured) (fields.Path, bool) {
	if w.Group != "apps" && w.Group != "batch" {
		return nil, false
	}
	pod := []string{"spec", "template", "spec"}
	if w.Kind == "CronJob" {
		pod = []string{"spec", "jobTemplate", "spec", "template", "spec"}
	}
	name := fields.Named(append(slices.Clip(pod), "serviceAccountName")...)
	_, sent := name.Get(send)
	dropped := !sent && slices.ContainsFunc(fields.Managers(live.Object), func(m fields.Manager) bool {
		return (m.Name == fieldManager || clientSide(m) && appliedByKubectl(live)) && m.Set.Holds(live.Object, name)
	})
	return fields.Named(append(pod, "serviceAccount")...), dropped
}
