package diff

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/reconcile/internal/object"
)

// dependents follows one delete as Kubernetes would: into a Namespace or a CRD, along owner
// references, from a StatefulSet to its claims, from a claim to its volume, and to what is tied to the object by name.
type dependents struct {
	survey *Survey
	key    object.Key
	live   *unstructured.Unstructured
	// alsoRemoved are the objects that the same plan removes. One of them spares no dependent that it shares.
	alsoRemoved removals

	// scope holds all that the object can own, and contents all that it can contain.
	scope, contents *scope
}

func findDependents(
	ctx context.Context, survey *Survey, key object.Key, live *unstructured.Unstructured, alsoRemoved removals,
) (*dependents, error) {
	d := &dependents{survey: survey, key: key, live: live, alsoRemoved: alsoRemoved}
	var err error
	d.scope, err = survey.in(ctx, key.Namespace)
	d.contents = d.scope
	if err == nil && d.scope.incomplete && key.GroupKind() == object.NamespaceKind { // more may be allowed in there
		d.contents, err = survey.in(ctx, key.Name)
	}
	if err == nil && d.contents.claimsErr != nil {
		err = fmt.Errorf("whether claims would go with it is not known: %w", d.contents.claimsErr)
	}
	return d, err
}

// isContainer reports whether objects lie in one of a kind, and so cannot outlive it.
func isContainer(kind schema.GroupKind) bool {
	return kind == object.NamespaceKind || kind == object.CRDKind
}

// contains reports whether an object, whether or not it exists, lies in the Namespace or is of the CRD's kind.
func (d *dependents) contains(key object.Key) bool {
	switch d.key.GroupKind() {
	case object.NamespaceKind:
		return key.Namespace == d.key.Name
	case object.CRDKind:
		crd := d.live.Object
		return key.Group == object.StringAt(crd, "spec", "group") && key.Kind == object.StringAt(crd, "spec", "names", "kind")
	}
	return false
}

// direct returns the objects that go because this very object does.
func (d *dependents) direct() []*surveyed {
	var found []*surveyed
	takesClaims := retentionOf(d.key, d.live.Object, "whenDeleted") == "Delete"
	if isContainer(d.key.GroupKind()) || takesClaims {
		for _, candidate := range d.contents.objects {
			_, isItsClaim := claimOrdinal(d.live, candidate.Key)
			isTakenClaim := takesClaims && isItsClaim
			if d.contains(candidate.Key) || isTakenClaim {
				found = append(found, candidate)
			}
		}
	}
	return append(found, d.ownedBy(d.live.GetUID())...)
}

// tiedByName returns what Kubernetes deletes with the object though no owner reference says so, and so cannot be orphaned:
// the Endpoints that someone has written for a Service without a selector, and the tokens of a ServiceAccount.
func (d *dependents) tiedByName() []*surveyed {
	return slices.DeleteFunc(slices.Clone(d.scope.objects), func(candidate *surveyed) bool { return !d.isTiedByName(candidate) })
}

func (d *dependents) isTiedByName(candidate *surveyed) bool {
	switch d.key.GroupKind() {
	case object.ServiceKind:
		selector, _, _ := unstructured.NestedStringMap(d.live.Object, "spec", "selector")
		return len(selector) == 0 && candidate.GroupKind() == endpointsKind && candidate.Name == d.key.Name
	case object.AccountKind:
		return candidate.GroupKind() == object.SecretKind && candidate.tokenOf == d.key.Name
	}
	return false
}

var endpointsKind = schema.GroupKind{Kind: "Endpoints"}

// ownedBy returns what the garbage collector deletes after an object.
func (d *dependents) ownedBy(owner types.UID) []*surveyed {
	return slices.DeleteFunc(slices.Clone(d.scope.byOwner[owner]), func(dependent *surveyed) bool {
		return d.hasOwnerThatStays(dependent, map[types.UID]bool{owner: true, d.live.GetUID(): true})
	})
}

// hasOwnerThatStays adds the owners that it has looked at to seen. One that was not listed may be gone already.
func (d *dependents) hasOwnerThatStays(dependent *surveyed, seen map[types.UID]bool) bool {
	for _, reference := range dependent.owners {
		owner := d.scope.byUID[reference.UID]
		if owner == nil || seen[owner.uid] || owner.terminating || d.alsoRemoved.has(owner.Key) || d.contains(owner.Key) {
			continue
		}
		seen[owner.uid] = true
		if len(owner.owners) == 0 || d.hasOwnerThatStays(owner, seen) {
			return true
		}
	}
	return false
}

// follow returns some objects and all that goes after them, in the order of their keys.
func (d *dependents) follow(ctx context.Context, first []*surveyed) []taken {
	var all []taken
	seen := map[types.UID]bool{d.live.GetUID(): true}
	var visit func(found *surveyed, routine bool)
	visit = func(found *surveyed, routine bool) {
		if found == nil || seen[found.uid] {
			return
		}
		seen[found.uid] = true
		all = append(all, taken{surveyed: found, routine: routine})
		for _, dependent := range d.ownedBy(found.uid) {
			visit(dependent, isRoutine(dependent))
		}
		if found.GroupKind() == object.ClaimKind {
			visit(d.survey.volumeOf(ctx, found.uid), routine)
		}
	}
	for _, found := range first {
		visit(found, isRoutine(found) && !d.isTiedByName(found))
	}
	if d.key.GroupKind() == object.ClaimKind {
		visit(d.survey.volumeOf(ctx, d.live.GetUID()), false)
	}
	slices.SortFunc(all, func(a, b taken) int { return object.CompareKeys(a.Key, b.Key) })
	return all
}

// claimsOutside returns the claims of a StatefulSet's pods that have other ordinals than these.
func (d *dependents) claimsOutside(staying ordinals) []*surveyed {
	return slices.DeleteFunc(slices.Clone(d.scope.objects), func(candidate *surveyed) bool {
		ordinal, isItsClaim := claimOrdinal(d.live, candidate.Key)
		return !isItsClaim || staying.has(ordinal)
	})
}

// routineKinds are made and deleted by their controllers all the time.
var routineKinds = []string{"Pod", "ReplicaSet", "ControllerRevision", "EndpointSlice"}

// isRoutine reports whether Kubernetes makes an object by itself, so that a new one is no news to whoever approved a delete.
func isRoutine(found *surveyed) bool {
	switch found.Kind {
	case "Endpoints":
		return found.bundle == ""
	case "ServiceAccount":
		return found.Name == "default"
	case "ConfigMap":
		if found.Name == "kube-root-ca.crt" {
			return true
		}
	}
	for _, owner := range found.owners {
		isController := owner.Controller != nil && *owner.Controller
		isScheduled := found.Kind == "Job" && owner.Kind == "CronJob"
		isControlledRoutine := isController && slices.Contains(routineKinds, found.Kind)
		if owner.Kind == "Pod" || isScheduled || isControlledRoutine {
			return found.bundle == ""
		}
	}
	return false
}
