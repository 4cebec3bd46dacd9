// Package object holds the plain values that all parts of the engine share: the identity of an object,
// digests, actions, outcomes, consent, and what the metadata of a live object says. It sends no request.
package object

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/kube"
)

// Key is an object's identity. It has no version, since one object is served in several.
// Inventories, revisions and saved plans store it in this form.
type Key struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// GroupKind returns the object's kind.
func (k Key) GroupKind() schema.GroupKind { return schema.GroupKind{Group: k.Group, Kind: k.Kind} }

// String gives "Deployment shop/web".
func (k Key) String() string { return printable.Object(k.Kind, k.Namespace, k.Name) }

// CompareKeys orders objects as plans and inventories list them.
func CompareKeys(a, b Key) int {
	return cmp.Or(
		strings.Compare(a.Namespace, b.Namespace),
		strings.Compare(a.Kind, b.Kind),
		strings.Compare(a.Name, b.Name),
		strings.Compare(a.Group, b.Group),
	)
}

// Address is where one member serves an object.
type Address struct {
	Key
	Resource schema.GroupVersionResource
}

// Path returns the path of the object's URL.
func (a Address) Path() string { return kube.Path(a.Resource, a.Namespace, a.Name) }

// GroupVersionKind returns the object's kind, in the version that it is addressed in.
func (a Address) GroupVersionKind() schema.GroupVersionKind {
	return a.GroupKind().WithVersion(a.Resource.Version)
}

// The kinds that have rules of their own.
var (
	NamespaceKind   = schema.GroupKind{Kind: "Namespace"}
	ServiceKind     = schema.GroupKind{Kind: "Service"}
	SecretKind      = schema.GroupKind{Kind: "Secret"}
	AccountKind     = schema.GroupKind{Kind: "ServiceAccount"}
	PodKind         = schema.GroupKind{Kind: "Pod"}
	ClaimKind       = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	VolumeKind      = schema.GroupKind{Kind: "PersistentVolume"}
	ClusterRoleKind = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}
	JobKind         = schema.GroupKind{Group: "batch", Kind: "Job"}
	RolloutKind     = schema.GroupKind{Group: "argoproj.io", Kind: "Rollout"}
	CRDKind         = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// AtOnce is how many objects of one member are worked on at once. It matches the requests that a member has in flight.
const AtOnce = 32

// CRD returns the key of the CustomResourceDefinition that would define the object's kind.
func (a Address) CRD() Key {
	return Key{Group: CRDKind.Group, Kind: CRDKind.Kind, Name: a.Resource.GroupResource().String()}
}
