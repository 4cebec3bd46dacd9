package diff

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// This file turns a server's refusal into a blocked operation whose reason says what to do.

// isRefusal reports whether the server has refused one request, as opposed to being out of reach for all.
func isRefusal(err error) bool { return kube.Answered(err) && !apierrors.IsUnauthorized(err) }

// blockedByServer turns a refusal into a blocked operation, and passes on any other error.
func blockedByServer(wanted *desired.Object, live *unstructured.Unstructured, err error) (*Operation, error) {
	if !isRefusal(err) {
		return nil, err
	}
	op := Blocked(wanted, kube.WithoutPatchPreamble(wanted.Scrub(err.Error(), live)))
	op.transient = kube.IsTransient(err)
	op.addReason(adviceOn(err))
	isManifestAtFault := kube.IsUnreadableManifest(err) || len(kube.Causes(err)) > 0
	if isManifestAtFault && wanted.Undo == nil && wanted.Place != "" {
		op.Notes = []string{placeNote + wanted.Place} // in the reason, it would part members that have different folders
	}
	return op, nil
}

// adviceOn returns what the server's own words leave out, or "".
func adviceOn(refusal error) string {
	switch {
	case kube.IsUndeclaredField(refusal) && kube.IsUnreadableManifest(refusal):
		return "check the field's spelling and indentation"
	case kube.LacksRightToWrite(refusal):
		return "a plan needs that right too, since its dry-run is authorised as a write"
	}
	return ""
}

// adviceOnNamespace says how a create gets its namespace, if that is what it was refused for.
func adviceOnNamespace(target *desired.Target, wanted *desired.Object, refusal error) string {
	const addIt = "add the Namespace to the manifests"
	isMissing := wanted.Namespace != "" && kube.IsMissingDependency(refusal, object.NamespaceKind.Kind, wanted.Namespace)
	switch {
	case !isMissing, wanted.Undo != nil:
		return ""
	case target.Render == nil, target.Render.Namespace != wanted.Namespace: // createNamespace makes only the bundle's own
		return addIt
	}
	return addIt + ", or set createNamespace: true (with -f or -k, pass --create-namespace)"
}
