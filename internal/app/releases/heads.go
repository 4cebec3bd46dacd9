package releases

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/kube"
)

var secrets = kube.Core("secrets")

// recordWatch describes the metadata of the records in one namespace, or in all. The caller adds the functions to call.
func recordWatch(namespace string) kube.Watch {
	return kube.Watch{Path: kube.Path(secrets, namespace, ""), Query: kube.Labelled(helm.Selector), MetadataOnly: true}
}

// headSet holds the heads of one member's records, by the namespace and name of their Secrets.
type headSet map[string]helm.Head

func (s headSet) addAll(items []json.RawMessage) {
	for _, item := range items {
		s.update(item, false)
	}
}

// update keeps only the metadata that finds a Secret and tells its version, as an annotation may hold a copy of the record.
// A Secret that names no release is not a record.
func (s headSet) update(item json.RawMessage, deleted bool) {
	var secret metav1.PartialObjectMetadata
	if err := json.Unmarshal(item, &secret); err != nil {
		return
	}
	key := secret.Namespace + "/" + secret.Name
	head := helm.HeadOf(secret.ObjectMeta)
	if deleted || head.Release.Name == "" {
		delete(s, key)
		return
	}
	head.Metadata = metav1.ObjectMeta{Name: secret.Name, UID: secret.UID, ResourceVersion: secret.ResourceVersion}
	s[key] = head
}

// newest returns the newest head of each release, sorted.
func (s headSet) newest() []helm.Head {
	byRelease := map[helm.ID]helm.Head{}
	for _, head := range s {
		other, isKnown := byRelease[head.Release]
		order := cmp.Or(cmp.Compare(head.Revision, other.Revision), cmp.Compare(head.Metadata.Name, other.Metadata.Name))
		if !isKnown || order > 0 {
			byRelease[head.Release] = head
		}
	}
	return slices.SortedFunc(maps.Values(byRelease), func(a, b helm.Head) int { return compareIDs(a.Release, b.Release) })
}
