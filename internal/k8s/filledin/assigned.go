package filledin

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
)

// nonChoosers are the field managers whose fields no person or manifest has set: those of the control plane, and the one to
// which a server gives all the fields of an object that had no managers.
var nonChoosers = []string{"kube-controller-manager", "kube-scheduler", "k3s", "before-first-apply"}

// liveObject tells the fields of a live object that someone chose from those that its cluster assigned.
type liveObject struct {
	// kind reads as "Job.batch".
	kind  string
	state map[string]any
	// choosers are the managers that stand for a manifest, a person or an operator.
	choosers []fields.Manager
}

func newLiveObject(live *unstructured.Unstructured) liveObject {
	choosers := slices.DeleteFunc(fields.Managers(live.Object), func(manager fields.Manager) bool {
		return manager.Subresource == "status" || slices.Contains(nonChoosers, manager.Name)
	})
	return liveObject{kind: live.GroupVersionKind().GroupKind().String(), state: live.Object, choosers: choosers}
}

func (o liveObject) chosenFields() map[string]any { return fields.UnionOf(o.choosers).Extract(o.state) }

// holders returns the choosers that hold a field.
func (o liveObject) holders(path fields.Path) []fields.Manager {
	return slices.DeleteFunc(slices.Clone(o.choosers), func(manager fields.Manager) bool {
		return !manager.Set.Holds(o.state, path)
	})
}

// unlessChosen returns those of the paths that no chooser holds.
func (o liveObject) unlessChosen(paths ...fields.Path) []fields.Path {
	return slices.DeleteFunc(paths, func(path fields.Path) bool { return len(o.holders(path)) > 0 })
}

// assignedFields returns where the object may hold what its cluster has bound, issued or gathered for it.
func (o liveObject) assignedFields() []fields.Path {
	switch o.kind {
	case "Service":
		return o.unlessChosen(fields.Named("spec", "ipFamilies"))
	case "Pod":
		return o.unlessChosen(label(corev1.LabelTopologyZone), label(corev1.LabelTopologyRegion))
	case "PersistentVolumeClaim":
		return o.unlessChosen(fields.Named("spec", "volumeName"))
	case "PersistentVolume":
		return append(o.unlessChosen(fields.Named("spec", "claimRef")),
			fields.Named("spec", "claimRef", "uid"), fields.Named("spec", "claimRef", "resourceVersion"))
	case "ServiceAccount":
		return slices.Concat(o.issuedSecrets("secrets"), o.issuedSecrets("imagePullSecrets"))
	case "Secret":
		if o.state["type"] == string(corev1.SecretTypeServiceAccountToken) {
			return []fields.Path{fields.Named("data", "token"), fields.Named("data", "ca.crt"), fields.Named("data", "namespace")}
		}
	}
	if o.isAggregatedRole() {
		return []fields.Path{fields.Named("rules")}
	}
	return o.unchosenAuthorities()
}

func (o liveObject) isAggregatedRole() bool {
	return o.kind == "ClusterRole.rbac.authorization.k8s.io" && o.state["aggregationRule"] != nil
}

// injectedAuthorities returns where a CA has been injected, and is no longer blank or a placeholder.
func (o liveObject) injectedAuthorities() []fields.Path {
	return slices.DeleteFunc(o.unchosenAuthorities(), func(path fields.Path) bool {
		value, _ := path.Get(o.state)
		return value == nil || value == "" || value == placeholderAuthority
	})
}

func (o liveObject) unchosenAuthorities() []fields.Path {
	if pattern, hasAuthority := AuthorityPaths[o.kind]; hasAuthority {
		return slices.DeleteFunc(pattern.Expand(o.state), o.isChosenAuthority)
	}
	return nil
}

// issuedSuffix follows the name of a ServiceAccount in that of a Secret which a cluster has made for it.
var issuedSuffix = regexp.MustCompile(`^-(token|dockercfg)-[bcdfghjklmnpqrstvwxz2456789]{5}$`)

// issuedSecrets returns the items of one of a ServiceAccount's lists that name such a Secret, or the list if all do.
func (o liveObject) issuedSecrets(list string) []fields.Path {
	items, _ := o.state[list].([]any)
	var issued []fields.Path
	for i, item := range items {
		reference, _ := item.(map[string]any)
		suffix, isNamedAfter := strings.CutPrefix(textAt(reference, "name"), textAt(o.state, "metadata", "name"))
		if isNamedAfter && issuedSuffix.MatchString(suffix) {
			issued = append(issued, fields.Path{{Name: list}, {InList: true, Index: i}})
		}
	}
	if len(issued) == len(items) {
		return []fields.Path{fields.Named(list)}
	}
	return issued
}

// AuthorityPaths has, by kind, the field for the CA of a server that the API server calls.
var AuthorityPaths = map[string]fields.Path{
	"MutatingWebhookConfiguration.admissionregistration.k8s.io":   fields.MustParse("webhooks[*].clientConfig.caBundle"),
	"ValidatingWebhookConfiguration.admissionregistration.k8s.io": fields.MustParse("webhooks[*].clientConfig.caBundle"),

	"CustomResourceDefinition.apiextensions.k8s.io": fields.MustParse("spec.conversion.webhook.clientConfig.caBundle"),
	"APIService.apiregistration.k8s.io":             fields.MustParse("spec.caBundle"),
}

// placeholderAuthority is the line break that manifests have where a CA is to be injected.
const placeholderAuthority = "Cg=="

// isChosenAuthority reports whether a CA was set with kubectl, or by whoever set the address of its server.
// Any other was injected.
func (o liveObject) isChosenAuthority(path fields.Path) bool {
	if value, _ := path.Get(o.state); value == placeholderAuthority {
		return false
	}
	beside := func(name string) fields.Path { return slices.Concat(path[:len(path)-1], fields.Named(name)) }
	return slices.ContainsFunc(o.holders(path), func(manager fields.Manager) bool {
		setsAddress := manager.Set.Holds(o.state, beside("service")) || manager.Set.Holds(o.state, beside("url"))
		return setsAddress || strings.HasPrefix(manager.Name, "kubectl")
	})
}
