package object

import "k8s.io/apimachinery/pkg/runtime/schema"

// Stage is a kind's place in the order of writes. Deletes go in the reverse order.
type Stage int

// The stages, in order.
const (
	StageDefinitions Stage = iota
	StageConfiguration
	StageBindings
	StageRest
	StageAdmission
)

var stages = map[string]Stage{
	"Namespace": StageDefinitions,
	"CustomResourceDefinition.apiextensions.k8s.io": StageDefinitions,

	"ServiceAccount":                        StageConfiguration,
	"ConfigMap":                             StageConfiguration,
	"Secret":                                StageConfiguration,
	"ResourceQuota":                         StageConfiguration,
	"LimitRange":                            StageConfiguration,
	"PersistentVolume":                      StageConfiguration,
	"Role.rbac.authorization.k8s.io":        StageConfiguration,
	"ClusterRole.rbac.authorization.k8s.io": StageConfiguration,
	"PriorityClass.scheduling.k8s.io":       StageConfiguration,
	"StorageClass.storage.k8s.io":           StageConfiguration,
	"RuntimeClass.node.k8s.io":              StageConfiguration,
	"IngressClass.networking.k8s.io":        StageConfiguration,

	// Anyone but an admin may bind only a role that exists.
	"RoleBinding.rbac.authorization.k8s.io":        StageBindings,
	"ClusterRoleBinding.rbac.authorization.k8s.io": StageBindings,

	// These would intercept the other writes before their servers run.
	"MutatingWebhookConfiguration.admissionregistration.k8s.io":     StageAdmission,
	"ValidatingWebhookConfiguration.admissionregistration.k8s.io":   StageAdmission,
	"ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io": StageAdmission,
	"MutatingAdmissionPolicyBinding.admissionregistration.k8s.io":   StageAdmission,
	"APIService.apiregistration.k8s.io":                             StageAdmission,
}

// StageOf returns the stage in which objects of a kind are written.
func StageOf(kind schema.GroupKind) Stage {
	if stage, listed := stages[kind.String()]; listed {
		return stage
	}
	return StageRest
}
