package diff

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// A leftover is a field that the server filled in because of another field, which the manifest
// has changed or dropped. An apply never removes it, since no manager holds it; a takeover does.

// A leftoverRule names a field that would be a leftover if the live object has it.
type leftoverRule func(wanted *desired.Object, content map[string]any, live *unstructured.Unstructured) (fields.Path, bool)

var leftoverRules = []leftoverRule{leftoverRollingUpdate, leftoverServiceAccount}

// leftovers returns the fields that applying content to live would leave behind.
func leftovers(wanted *desired.Object, content map[string]any, live *unstructured.Unstructured) []fields.Path {
	var paths []fields.Path
	for _, rule := range leftoverRules {
		path, applies := rule(wanted, content, live)
		if !applies {
			continue
		}
		_, inManifest := path.Get(content)
		_, inLive := path.Get(live.Object)
		if inLive && !inManifest {
			paths = append(paths, path)
		}
	}
	return paths
}

var strategyFields = map[string]string{"Deployment.apps": "strategy", "StatefulSet.apps": "updateStrategy"}

// leftoverRollingUpdate would have the server refuse any other strategy.
func leftoverRollingUpdate(wanted *desired.Object, content map[string]any, _ *unstructured.Unstructured) (fields.Path, bool) {
	strategy := strategyFields[wanted.GroupKind().String()]
	chosen, _ := fields.Named("spec", strategy, "type").Get(content)
	return fields.Named("spec", strategy, "rollingUpdate"), chosen == "Recreate" || chosen == "OnDelete"
}

// leftoverServiceAccount is the old name of serviceAccountName. The server would copy it back, and the pods keep their rights.
func leftoverServiceAccount(wanted *desired.Object, content map[string]any, live *unstructured.Unstructured) (fields.Path, bool) {
	if wanted.Group != "apps" && wanted.Group != "batch" {
		return nil, false
	}
	podSpec := fields.Named("spec", "template", "spec")
	if wanted.Kind == "CronJob" {
		podSpec = fields.Named("spec", "jobTemplate", "spec", "template", "spec")
	}
	accountName := slices.Concat(podSpec, fields.Named("serviceAccountName"))
	if _, inManifest := accountName.Get(content); inManifest {
		return nil, false
	}
	wasApplied := slices.ContainsFunc(fields.Managers(live.Object), func(manager fields.Manager) bool {
		applies := manager.Name == object.FieldManager || object.IsClientSideApply(manager) && object.AppliedByKubectl(live)
		return applies && manager.Set.Holds(live.Object, accountName)
	})
	return slices.Concat(podSpec, fields.Named("serviceAccount")), wasApplied
}
