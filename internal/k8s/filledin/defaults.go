package filledin

import (
	"reflect"
	"slices"

	"fleetdeck/internal/k8s/fields"
)

// fieldDefault is a value that some versions of Kubernetes store in a field, while others act on it and store nothing.
type fieldDefault struct {
	// within is a mapping without which the default does not apply.
	within, field string
	value         any
}

var defaultsByKind = map[string][]fieldDefault{
	"StatefulSet.apps": {
		{"spec", "persistentVolumeClaimRetentionPolicy.whenDeleted", "Retain"},
		{"spec", "persistentVolumeClaimRetentionPolicy.whenScaled", "Retain"},
		{"spec.updateStrategy.rollingUpdate", "maxUnavailable", int64(1)},
	},
	"Job.batch": {
		{"spec", "manualSelector", false},
	},
	"CSIDriver.storage.k8s.io": {
		{"spec", "seLinuxMount", false},
	},
	"PriorityLevelConfiguration.flowcontrol.apiserver.k8s.io": {
		{"spec.limited", "lendablePercent", int64(0)},
	},
}

// withDefaults fills in what some versions leave out, so that a value that differs is shown beside the one that it replaces.
func withDefaults(kind string, content map[string]any) map[string]any {
	for _, known := range defaultsByKind[kind] {
		if _, applies := fields.MustParse(known.within).Get(content); applies {
			content = withDefault(content, fields.MustParse(known.within+"."+known.field), known.value)
		}
	}
	if kind == "Job.batch" {
		content = withDefault(content, fields.Named("spec", "podReplacementPolicy"), replacementPolicyOf(content))
	}
	for _, holder := range metadataHolders {
		content = withoutPodCopies(content, slices.Concat(holder, fields.Named("spec")))
	}
	return content
}

func replacementPolicyOf(job map[string]any) string {
	if SetsValue(job, fields.Named("spec", "podFailurePolicy")) {
		return "Failed"
	}
	return "TerminatingOrFailed"
}

func withDefault(content map[string]any, path fields.Path, value any) map[string]any {
	if _, isSet := path.Get(content); isSet {
		return content
	}
	return path.With(content, value)
}

var (
	containerPorts     = fields.MustParse("containers[*].ports[*]")
	initContainerPorts = fields.MustParse("initContainers[*].ports[*]")
)

// withoutPodCopies drops what a server copies from one field to another in the spec of a pod, if there is one at the path.
func withoutPodCopies(content map[string]any, path fields.Path) map[string]any {
	value, _ := path.Get(content)
	spec, _ := value.(map[string]any)
	if spec["containers"] == nil {
		return content
	}
	if textAt(spec, "serviceAccount") == textAt(spec, "serviceAccountName") {
		spec = fields.Named("serviceAccount").Without(spec)
	}
	if spec["hostNetwork"] == true { // only servers before 1.28 then copy each container port into a template's host port
		for _, portPath := range slices.Concat(containerPorts.Expand(spec), initContainerPorts.Expand(spec)) {
			value, _ := portPath.Get(spec)
			port, _ := value.(map[string]any)
			if reflect.DeepEqual(port["hostPort"], port["containerPort"]) {
				spec = slices.Concat(portPath, fields.Named("hostPort")).Without(spec)
			}
		}
	}
	return path.With(content, spec)
}
