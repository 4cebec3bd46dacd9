package diff

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/fleet"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// Transition is a library user's say in an update. It may change manifest, which is a copy, or skip the update.
type Transition func(member *fleet.Member, live, manifest *unstructured.Unstructured) (skip bool, err error)

// contentToApply returns the manifest to apply to an object that exists, or nil to leave the object alone.
// An undo restores what was there, so neither create-only nor the transition, which may be nil, has a say in it.
func contentToApply(
	target *desired.Target, transition Transition, wanted *desired.Object, live *unstructured.Unstructured,
) (map[string]any, error) {
	isUndo := wanted.Undo != nil
	if !isUndo && isCreateOnly(wanted) {
		return nil, nil
	}
	manifest := &unstructured.Unstructured{Object: withIgnoredAsLive(wanted, live)}
	manifest.Object = fields.WithoutAll(manifest.Object, injectedAuthorities(wanted, live))
	useTransition := transition != nil && !isUndo
	if useTransition {
		manifest = manifest.DeepCopy()
		if skip, err := transition(target.Member, live, manifest); skip || err != nil {
			return nil, err
		}
	}
	sameName := manifest.GetName() == wanted.Name && manifest.GetNamespace() == wanted.Namespace
	if !sameName || manifest.GroupVersionKind() != wanted.GroupVersionKind() {
		return nil, errors.New("a transition may not change which object it is")
	}
	if useTransition && target.Bundle.Name != "" { // it may have replaced the labels
		return object.BundleLabelPath.With(manifest.Object, target.Bundle.Name), nil
	}
	return manifest.Object, nil
}

func isCreateOnly(wanted *desired.Object) bool {
	return object.StringAt(wanted.Content, "metadata", "annotations", object.CreateOnlyAnnotation) == "true"
}

// withIgnoredAsLive returns the manifest with the live value of each ignored field that fleetdeck
// owns, since leaving that out would reset it. An ignored field that someone else owns is left out.
func withIgnoredAsLive(wanted *desired.Object, live *unstructured.Unstructured) map[string]any {
	content := wanted.Content
	for _, path := range wanted.IgnoredIn(live.Object, content) {
		// An item of a list may be part of a value that is owned only as a whole.
		inList := slices.ContainsFunc(path, func(step fields.Step) bool { return step.InList })
		value, present := path.Get(live.Object)
		needsLiveValue := present && (inList || object.OurFields(live).Holds(live.Object, path) || object.AppliedByKubectl(live))
		if needsLiveValue {
			content = path.With(content, value)
		} else {
			content = path.Without(content)
		}
	}
	return content
}
