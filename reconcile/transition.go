package reconcile

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/fleet"
	"fleetdeck/internal/k8s/fields"
)

// Transition sees each object that exists before its update is planned, so that its
// effect is in the diff. It may change desired, which is a copy, or skip the
// update. An error blocks it. It must not change live, and is called from many
// goroutines, and again when a write meets a conflict.
type Transition func(member *fleet.Member, live, desired *unstructured.Unstructured) (skip bool, err error)

func createOnly(_ *fleet.Member, _, desired *unstructured.Unstructured) (bool, error) {
	return desired.GetAnnotations()[createOnlyAnnotation] == "true", nil
}

// ignoring sends an ignored field's live value while we own it, since leaving it
// out would reset it, and lets go of it once someone else does.
func ignoring(w *want) Transition {
	return func(_ *fleet.Member, live, desired *unstructured.Unstructured) (bool, error) {
		for _, path := range w.ignoredIn(live.Object, desired.Object) {
			// An item of a list may be part of a value that is owned only as a whole.
			inList := slices.ContainsFunc(path, func(step fields.Step) bool { return step.InList })
			if value, present := path.Get(live.Object); present && (inList || ourFields(live).Holds(live.Object, path) || appliedByKubectl(live)) {
				desired.Object = path.With(desired.Object, value)
			} else {
				desired.Object = path.Without(desired.Object)
			}
		}
		return false, nil
	}
}

// filledIn lists the paths that are ignored without being asked for. Kubernetes fills in the rules
// of an aggregated role, and its manifest's usual `rules: []` would take them all away with each apply.
func (w *want) filledIn() []string {
	if w.object != nil && w.groupKind() == clusterRoleKind && w.object.Object["aggregationRule"] != nil {
		return []string{"rules"}
	}
	return nil
}

// ignoredIn resolves the ignored paths in some states of the object.
func (w *want) ignoredIn(objects ...map[string]any) []fields.Path {
	var paths []fields.Path
	for _, text := range w.ignore {
		pattern, _ := fields.Parse(text) // the bundle was validated
		for _, object := range objects {
			paths = append(paths, pattern.Expand(object)...)
		}
	}
	return paths
}

// transit returns the manifest to send to an object that exists, or nil to leave it alone.
func (c *comparer) transit(w *want, live *unstructured.Unstructured) (map[string]any, error) {
	desired := &unstructured.Unstructured{Object: w.object.Object} // our own transitions copy what they change
	transitions := []Transition{createOnly, ignoring(w)}
	if w.undoing != nil {
		transitions = transitions[1:]
	} else if own := c.options.Transition; own != nil {
		transitions = append(transitions, func(member *fleet.Member, live, desired *unstructured.Unstructured) (bool, error) {
			desired.Object = desired.DeepCopy().Object
			return own(member, live, desired)
		})
	}
	for _, transition := range transitions {
		if skip, err := transition(c.unit.member, live, desired); skip || err != nil {
			return nil, err
		}
	}
	if desired.GroupVersionKind() != w.gvk() || desired.GetName() != w.Name || desired.GetNamespace() != w.Namespace {
		return nil, errors.New("a transition may not change which object it is")
	}
	if name := c.unit.name(); name != "" && c.options.Transition != nil && w.undoing == nil {
		return labelPath.With(desired.Object, name), nil
	}
	return desired.Object, nil
}
