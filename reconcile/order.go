package reconcile

// A stage's writes all end before those of the next begin.
const (
	stageFoundation = iota
	stageConfiguration
	stageBindings
	stageRest
	stageAdmission
	stageHandEdits
)

var stages = map[string]int{
	"Namespace": stageFoundation, "CustomResourceDefinition.apiextensions.k8s.io": stageFoundation,

	"ServiceAccount": stageConfiguration, "ConfigMap": stageConfiguration, "Secret": stageConfiguration,
	"ResourceQuota": stageConfiguration, "LimitRange": stageConfiguration, "PersistentVolume": stageConfiguration,
	"Role.rbac.authorization.k8s.io": stageConfiguration, "ClusterRole.rbac.authorization.k8s.io": stageConfiguration,
	"PriorityClass.scheduling.k8s.io": stageConfiguration, "StorageClass.storage.k8s.io": stageConfiguration,
	"RuntimeClass.node.k8s.io": stageConfiguration, "IngressClass.networking.k8s.io": stageConfiguration,

	// Anyone but an admin may bind only a role that exists.
	"RoleBinding.rbac.authorization.k8s.io": stageBindings, "ClusterRoleBinding.rbac.authorization.k8s.io": stageBindings,

	// These would intercept the other writes before their servers run.
	"MutatingWebhookConfiguration.admissionregistration.k8s.io":     stageAdmission,
	"ValidatingWebhookConfiguration.admissionregistration.k8s.io":   stageAdmission,
	"ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io": stageAdmission,
	"MutatingAdmissionPolicyBinding.admissionregistration.k8s.io":   stageAdmission,
	"APIService.apiregistration.k8s.io":                             stageAdmission,
}

func (k key) stage() int {
	if stage, ok := stages[k.groupKind().String()]; ok {
		return stage
	}
	return stageRest
}

// foundationsOf lists the objects without which the server may refuse others.
func foundationsOf(wants []*want) (keys []key) {
	for _, w := range wants {
		if w.stage() < stageRest && w.removal == "" && w.groupKind() != secretKind && w.Kind != "ConfigMap" {
			keys = append(keys, w.key)
		}
	}
	return keys
}
