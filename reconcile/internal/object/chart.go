package object

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/k8s/helm"
)

// ChartState is how a chart without a Helm release was rendered for a run. Inventories and saved plans store it.
type ChartState struct {
	Revision  int  `json:"revision"`
	IsUpgrade bool `json:"upgrade,omitempty"`
	// Digest is that of the objects, without their hidden values and without what differs in each render.
	// It is empty while a first install has not gone through.
	Digest string `json:"digest,omitempty"`
}

// HookPlace is where a hook that is applied as an ordinary object stands among its bundle's writes. Saved plans store it.
type HookPlace struct {
	// IsPre is true if it comes before the others, and false if after them.
	IsPre  bool `json:"pre,omitempty"`
	Weight int  `json:"weight,omitempty"`
}

// Intent is what is to become of a Helm release. Revisions and saved plans store it.
type Intent string

// The intents.
const (
	// Keep leaves a release as it is, and Adopt makes such a release the bundle's. LetGo is the reverse of Adopt.
	Keep  Intent = "keep"
	Adopt Intent = "adopt"
	LetGo Intent = "let go"
	// These four do as Helm's commands do, with their hooks.
	Install   Intent = "install"
	Upgrade   Intent = "upgrade"
	Rollback  Intent = "rollback"
	Uninstall Intent = "uninstall"
	// Retire deletes the records and leaves the objects. Restore brings the last record back.
	Retire  Intent = "retire"
	Restore Intent = "restore"
)

// AddsRevision reports whether the release gets a new record.
func (i Intent) AddsRevision() bool {
	return i == Install || i == Upgrade || i == Rollback || i == Restore
}

// DeletesRecords reports whether the release ceases to be.
func (i Intent) DeletesRecords() bool { return i == Uninstall || i == Retire }

// HelmAction returns what Helm calls it, or "" if it runs no hook.
func (i Intent) HelmAction() helm.Action {
	actions := map[Intent]helm.Action{
		Install: helm.Install, Upgrade: helm.Upgrade, Rollback: helm.Rollback, Uninstall: helm.Delete,
	}
	return actions[i]
}

// ReleaseAddress stands for a Helm release among the objects of a plan. No server has it.
func ReleaseAddress(id helm.ID) Address {
	return Address{
		Key:      Key{Group: releaseKind.Group, Kind: releaseKind.Kind, Namespace: id.Namespace, Name: id.Name},
		Resource: schema.GroupVersionResource{Group: releaseKind.Group, Version: "v1", Resource: "releases"},
	}
}

// releaseKind is that of ReleaseAddress.
var releaseKind = schema.GroupKind{Group: "helm.sh", Kind: "Release"}

// The marks by which Helm knows the objects of a release.
const (
	ManagedByLabel             = "app.kubernetes.io/managed-by"
	ReleaseNameAnnotation      = "meta.helm.sh/release-name"
	ReleaseNamespaceAnnotation = "meta.helm.sh/release-namespace"
)
