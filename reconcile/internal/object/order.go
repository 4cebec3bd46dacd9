package object

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Stage is a kind's place in the order of writes. Most deletes go in the reverse order.
type Stage int

// The stages, in order.
const (
	stageDefinitions Stage = iota
	stageAccounts
	stageConfiguration
	stageBindings
	StageRest
	StageAdmission
)

var stages = map[string]Stage{
	"Namespace": stageDefinitions,
	"CustomResourceDefinition.apiextensions.k8s.io": stageDefinitions,

	// Kubernetes deletes a token Secret whose account does not exist.
	"ServiceAccount": stageAccounts,

	"ConfigMap":                             stageConfiguration,
	"Secret":                                stageConfiguration,
	"ResourceQuota":                         stageConfiguration,
	"LimitRange":                            stageConfiguration,
	"PersistentVolume":                      stageConfiguration,
	"Role.rbac.authorization.k8s.io":        stageConfiguration,
	"ClusterRole.rbac.authorization.k8s.io": stageConfiguration,
	"PriorityClass.scheduling.k8s.io":       stageConfiguration,
	"StorageClass.storage.k8s.io":           stageConfiguration,
	"RuntimeClass.node.k8s.io":              stageConfiguration,
	"IngressClass.networking.k8s.io":        stageConfiguration,

	// Anyone but an admin may bind only a role that exists.
	"RoleBinding.rbac.authorization.k8s.io":        stageBindings,
	"ClusterRoleBinding.rbac.authorization.k8s.io": stageBindings,

	// A claim binds to a volume or a class, and a workload needs it.
	"PersistentVolumeClaim": stageBindings,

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

// The kinds that have a place of their own in the order of deletes.
var (
	IngressKind    = schema.GroupKind{Group: "networking.k8s.io", Kind: "Ingress"}
	APIServiceKind = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
)

// builtInGroups are the API groups of Kubernetes itself that have a dot. The suffix does not tell: the Gateway API has it too.
var builtInGroups = sets.New(
	"admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "certificates.k8s.io",
	"coordination.k8s.io", "discovery.k8s.io", "events.k8s.io", "flowcontrol.apiserver.k8s.io", "internal.apiserver.k8s.io",
	"networking.k8s.io", "node.k8s.io", "rbac.authorization.k8s.io", "resource.k8s.io", "scheduling.k8s.io",
	"storage.k8s.io", "storagemigration.k8s.io",
)

// IsCustom reports whether a kind comes from a CRD or an aggregated API.
func IsCustom(kind schema.GroupKind) bool {
	return strings.Contains(kind.Group, ".") && !builtInGroups.Has(kind.Group)
}

// MayBeOperatorPart reports whether deleting an object of a kind could stop an operator:
// its pods, rights, credentials or address.
func MayBeOperatorPart(kind schema.GroupKind) bool {
	switch kind.String() {
	case "Namespace", "Pod", "ServiceAccount", "Secret", "Service":
		return true
	}
	return kind.Group == "apps" || kind.Group == ClusterRoleKind.Group || kind == APIServiceKind
}
