package upgrade

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/lifecycle"
)

// helmManagers are the field managers that write what a release record holds: Helm's own, and that of Flux.
var helmManagers = []string{"helm", "helm-controller"}

// deployedReleases is what the release records of one member say. They know better than Helm's entries in managedFields,
// which stay as they were after an upgrade that changes only an apiVersion.
type deployedReleases struct {
	names sets.Set[types.NamespacedName]
	// objects has the uses in the records, each with only its API, namespace and name.
	objects sets.Set[Use]
}

func newDeployedReleases(reading Reading) deployedReleases {
	deployed := deployedReleases{names: sets.New(reading.releases...), objects: sets.New[Use]()}
	for _, use := range reading.Uses {
		if use.Evidence == InRelease {
			deployed.objects.Insert(objectOf(use))
		}
	}
	return deployed
}

func objectOf(use Use) Use { return Use{API: use.API, Namespace: use.Namespace, Name: use.Name} }

// accountsFor reports whether the release records make a use in an object's managedFields redundant or outdated. They do if a
// record has the same use, or if the object's release no longer has that API version.
func (d deployedReleases) accountsFor(use Use, annotations map[string]string) bool {
	if !slices.Contains(helmManagers, use.By) {
		return false
	}
	release := types.NamespacedName{
		Namespace: annotations["meta.helm.sh/release-namespace"],
		Name:      annotations["meta.helm.sh/release-name"],
	}
	ending, _ := lifecycle.Of(use.API)
	hasSuccessor := ending.Replacement != ""         // without one, an object that its release has left behind is lost
	isHook := annotations[helm.HookAnnotation] != "" // it names no release, and Helm sends only its copy in a record again
	return d.objects.Has(objectOf(use)) || hasSuccessor && (isHook || d.names.Has(release))
}
