// Package upgrade finds what on each member uses an API that a later version of Kubernetes removes.
//
// A Scan reads the evidence and publishes a Survey, which holds for any version. Survey.Assess judges it for one.
package upgrade

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/lifecycle"
)

// Evidence is where a use of an API was found.
type Evidence string

// The kinds of evidence. Requested is only a hint: the server's metric does not say who asked, or when.
const (
	InBundle        Evidence = "bundle"
	InRelease       Evidence = "release"
	InManagedFields Evidence = "managedFields"
	Requested       Evidence = "requested"
)

// Use is one use of an API version that Kubernetes removes. It names no member, so that equal uses can be grouped.
type Use struct {
	API schema.GroupVersionKind
	// Namespace and Name are empty where the evidence names no single object.
	Namespace, Name string
	RemovedIn       Version
	Evidence        Evidence
	// By names the bundle, the Helm release or the field manager.
	By string
	// ReleaseNamespace is where a Helm release keeps its record.
	ReleaseNamespace string
}

// removalOf returns the version that removes an API, or never.
func removalOf(api schema.GroupVersionKind) Version {
	ending, _ := lifecycle.Of(api)
	return versionOr(ending.RemovedIn, never)
}

// IsHint reports whether the use is too uncertain to block an upgrade.
func (u Use) IsHint() bool { return u.Evidence == Requested }

// APIVersion is as in a manifest.
func (u Use) APIVersion() string { return u.API.GroupVersion().String() }

// Object gives the kind, and the object if there is one.
func (u Use) Object() string {
	if u.Name == "" {
		return u.API.Kind
	}
	return printable.Object(u.API.Kind, u.Namespace, u.Name)
}

// Replacement returns the apiVersion to use with a version of Kubernetes. It is empty if there is none.
func (u Use) Replacement(target Version) string {
	return lifecycle.ReplacementIn(u.API, target.String())
}

// User says in a few words who uses the API.
func (u Use) User() string {
	switch {
	case u.Evidence == InBundle:
		return bundleTitle(u.By)
	case u.Evidence == InRelease:
		return "release " + u.ReleaseNamespace + "/" + u.By
	case u.Evidence == Requested:
		return "a client (hint)"
	case u.By == "":
		return "a live object"
	}
	return "manager " + u.By
}

func bundleTitle(name string) string {
	if name == "" {
		return "the manifests"
	}
	return "bundle " + name
}

// Advice says what the evidence means, and what to do about it.
func (u Use) Advice() string {
	switch {
	case u.Evidence == InBundle:
		return "A manifest has this version. Change it, or the chart that renders it, and apply."
	case u.Evidence == InRelease:
		return "The deployed record of this Helm release has this version. Upgrade the release first: " +
			"Helm cannot upgrade it on a cluster that lacks the API."
	case u.Evidence == Requested:
		return "Some client has asked for this version since the API server started. Its audit log says which. " +
			"This does not block the upgrade."
	case u.By == "":
		return "The object's kind goes away, and the object with it."
	case slices.Contains(helmManagers, u.By):
		return "Helm last wrote the object with this version, and no deployed release accounts for it. " +
			"Delete the object if it was left behind, or else patch the version in its managedFields."
	}
	return "This field manager last wrote with this version. Update that client or its manifests. " +
		"If the finding stays, patch the version in managedFields."
}

// evidenceOrder puts first what the operator can change most directly.
var evidenceOrder = []Evidence{InBundle, InRelease, InManagedFields, Requested}

// compareUses puts the earliest removals first, and the uses of one object together.
func compareUses(a, b Use) int {
	return cmp.Or(
		cmp.Compare(a.RemovedIn, b.RemovedIn),
		strings.Compare(a.API.Kind, b.API.Kind),
		strings.Compare(a.Namespace, b.Namespace),
		strings.Compare(a.Name, b.Name),
		strings.Compare(a.API.Group, b.API.Group),
		strings.Compare(a.API.Version, b.API.Version),
		cmp.Compare(slices.Index(evidenceOrder, a.Evidence), slices.Index(evidenceOrder, b.Evidence)),
		strings.Compare(a.By, b.By),
		strings.Compare(a.ReleaseNamespace, b.ReleaseNamespace),
	)
}
