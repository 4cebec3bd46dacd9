package lifecycle

// undated lists the APIs whose dates client-go's scheme does not give: their types have been deleted from it,
// live in other modules, or are stable and so carry no dates.
var undated = []struct {
	apiVersion string
	kinds      []string
	lifecycle  Lifecycle
}{
	{"v1", []string{"ComponentStatus"}, Lifecycle{DeprecatedIn: "1.19"}},
	{"v1", []string{"Endpoints"}, Lifecycle{DeprecatedIn: "1.33", Replacement: "discovery.k8s.io/v1"}},

	{"apiextensions.k8s.io/v1beta1", []string{"CustomResourceDefinition"}, Lifecycle{"1.16", "1.22", "apiextensions.k8s.io/v1"}},
	{"apiregistration.k8s.io/v1beta1", []string{"APIService"}, Lifecycle{"1.19", "1.22", "apiregistration.k8s.io/v1"}},
	{"autoscaling/v2beta1", []string{"HorizontalPodAutoscaler"}, Lifecycle{"1.22", "1.25", "autoscaling/v2"}},
	{"autoscaling/v2beta2", []string{"HorizontalPodAutoscaler"}, Lifecycle{"1.23", "1.26", "autoscaling/v2"}},
	{"extensions/v1beta1", []string{"PodSecurityPolicy"}, Lifecycle{"1.11", "1.16", "policy/v1beta1"}},
	{"policy/v1beta1", []string{"PodSecurityPolicy"}, Lifecycle{"1.21", "1.25", ""}},
}
