package diff

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// pruneCandidate is a live object that should not exist.
type pruneCandidate struct {
	*desired.Object
	live   *unstructured.Unstructured
	target *desired.Target
	// inventory is nil for a bundle without a name.
	inventory *store.Inventory
	// release is the bundle's Helm release, or nil.
	release *desired.Release
}

// A pruneRule stops the deletion of an object, with a reason that the operator can read. It sends no request.
type pruneRule func(candidate pruneCandidate) (reason string, applies bool)

// keepRules spare an object for good: the plan has no change for it, and the bundle forgets it.
var keepRules = []pruneRule{keepIfRecreated, keepIfHandedOver, keepIfMarked, keepIfNotSelectable, keepIfCreateNamespace}

// blockRules hold a deletion back for now: the plan shows it as blocked, and the bundle still owns the object.
var blockRules = []pruneRule{blockIfItMayHaveMoved, blockIfItHoldsTheInventory}

func whyKept(candidate pruneCandidate) (reason string, keep bool) {
	return firstRule(keepRules, candidate)
}

func whyNotDeletable(candidate pruneCandidate) (reason string, block bool) {
	return firstRule(blockRules, candidate)
}

func firstRule(rules []pruneRule, candidate pruneCandidate) (reason string, applies bool) {
	for _, rule := range rules {
		if reason, applies := rule(candidate); applies {
			return reason, true
		}
	}
	return "", false
}

// keepIfRecreated spares an object that someone else created under a name that the bundle once used.
func keepIfRecreated(c pruneCandidate) (string, bool) {
	owned := c.inventory.Entry(c.Key).Owns(c.live, c.target.Bundle.Name) || c.release != nil && isPartOf(c.live, c.release.ID)
	return "was created again by someone else", c.Removal.RestsOnInventory() && !owned
}

// keepIfHandedOver spares an object that another bundle has taken.
func keepIfHandedOver(c pruneCandidate) (string, bool) {
	other := otherBundle(c.live, c.target.Bundle)
	return "now belongs to bundle " + other, c.Removal != desired.MarkedAbsent && other != ""
}

// keepIfMarked spares an object that asks for it. An uninstall has releaseIfMarked in its place.
func keepIfMarked(c pruneCandidate) (string, bool) {
	keptBy := deletionMarksOf(c.live).keptBy(c.target)
	return "is marked " + keptBy, keptBy != "" && c.Removal != desired.MarkedAbsent && !c.Removal.IsUninstall()
}

// whyToConfirm names the mark with which an object asks not to be deleted without consent.
func whyToConfirm(c pruneCandidate) (string, bool) {
	confirmedBy := deletionMarksOf(c.live).confirmedBy(asksForNothing(c.target))
	return "is marked " + confirmedBy, confirmedBy != "" && c.Removal != desired.MarkedAbsent
}

// keepIfNotSelectable keeps pruneSelector from what a controller makes, and from the records of any bundle.
func keepIfNotSelectable(c pruneCandidate) (string, bool) {
	isRecord := c.live.GetLabels()[object.StateLabel] != ""
	hasController := metav1.GetControllerOf(c.live) != nil
	isManagedElsewhere := hasController || isRecord
	return "has a controller", c.Removal == desired.MatchesSelector && isManagedElsewhere
}

// neighboursOf returns none where other bundles have no say: the manifests mark the object absent, or the plan is an undo.
func neighboursOf(c pruneCandidate) *desired.Neighbours {
	if c.Removal == desired.MarkedAbsent || c.target.Neighbours == nil {
		return &desired.Neighbours{}
	}
	return c.target.Neighbours()
}

// awaitsHandover reports whether another bundle wants the object. It stays in this one's inventory until that one takes it.
func awaitsHandover(c pruneCandidate) bool { return neighboursOf(c).SurelyWants(c.Key) }

// blockIfItMayHaveMoved holds a deletion back while it is not known what another bundle wants.
func blockIfItMayHaveMoved(c pruneCandidate) (string, bool) {
	unreadable := neighboursOf(c).Unreadable
	reason := fmt.Sprintf("%s, but is not deleted while bundle %s cannot be read: it may have moved there",
		c.Removal, strings.Join(unreadable, ", "))
	return reason, len(unreadable) > 0
}

// blockIfItHoldsTheInventory holds back the deletion of the bundle's state namespace.
func blockIfItHoldsTheInventory(c pruneCandidate) (string, bool) {
	const reason = ", but holds the bundle's inventory; delete it by hand once the bundle is empty"
	return string(c.Removal) + reason, isStateNamespace(c)
}

func isStateNamespace(c pruneCandidate) bool {
	bundle := c.target.Bundle
	return bundle.Name != "" && c.GroupKind() == object.NamespaceKind && c.Name == bundle.RecordNamespace()
}

// whyEmptying lists the signs that a deletion is part of emptying a member by mistake. Any of them takes AllowEmpty.
func whyEmptying(c pruneCandidate) []string {
	var reasons []string
	switch {
	case c.Removal.IsUninstall():
		// The operator has asked for just that.
	case c.target.IsEmptied() && c.target.Render.Absent:
		reasons = append(reasons, "none of the bundle's paths exists for the cluster")
	case c.target.IsEmptied():
		reasons = append(reasons, "the bundle is empty")
	}
	restsOnName := c.Removal == desired.MemberLeft || c.Removal == desired.PlacedElsewhere
	if restsOnName && c.inventory != nil && c.inventory.Member != "" && !c.target.HasAlias(c.inventory.Member) {
		reasons = append(reasons,
			fmt.Sprintf("it was applied through context %q, which may be another name for this cluster", c.inventory.Member))
	}
	return reasons
}
