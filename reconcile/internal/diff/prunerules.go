package diff

import (
	"cmp"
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
}

// A pruneRule stops the deletion of an object, with a reason that the operator can read. It sends no request.
type pruneRule func(candidate pruneCandidate) (reason string, applies bool)

// keepRules spare an object for good: the plan has no change for it, and the bundle forgets it.
var keepRules = []pruneRule{keepIfRecreated, keepIfHandedOver, keepIfMarked, keepIfNotSelectable}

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
	owned := c.inventory.Entry(c.Key).Owns(c.live, c.target.Bundle.Name)
	return "was created again by someone else", c.Removal.RestsOnInventory() && !owned
}

// keepIfHandedOver spares an object that another bundle has taken.
func keepIfHandedOver(c pruneCandidate) (string, bool) {
	other := otherBundle(c.live, c.target.Bundle.Name)
	return "now belongs to bundle " + other, c.Removal != desired.MarkedAbsent && other != ""
}

// keepMarks are ours and those of Helm, Argo CD and Flux: a repository that was written for them counts on theirs.
var keepMarks = []struct{ name, value string }{
	{object.PruneAnnotation, "false"},
	{"helm.sh/resource-policy", "keep"},
	{"argocd.argoproj.io/sync-options", "Prune=false"},
	{"kustomize.toolkit.fluxcd.io/prune", "disabled"},
}

// keepIfMarked spares an object that asks for it. fleetdeck/prune=true overrules the marks of others.
func keepIfMarked(c pruneCandidate) (string, bool) {
	annotations := c.live.GetAnnotations()
	if c.Removal == desired.MarkedAbsent || annotations[object.PruneAnnotation] == "true" {
		return "", false
	}
	for _, mark := range keepMarks {
		values := cmp.Or(annotations[mark.name], c.live.GetLabels()[mark.name])
		for value := range strings.SplitSeq(values, ",") {
			if strings.EqualFold(strings.TrimSpace(value), mark.value) {
				return "is marked " + mark.name + "=" + mark.value, true
			}
		}
	}
	return "", false
}

// keepIfNotSelectable keeps pruneSelector from what a controller makes, and from the records of any bundle.
func keepIfNotSelectable(c pruneCandidate) (string, bool) {
	isRecord := c.live.GetLabels()[object.StateLabel] != ""
	hasController := metav1.GetControllerOf(c.live) != nil
	return "has a controller", c.Removal == desired.MatchesSelector && (hasController || isRecord)
}

// neighboursOf returns none where other bundles have no say: the manifests mark the object absent, or the plan is an undo.
func neighboursOf(c pruneCandidate) *desired.Neighbours {
	if c.Removal == desired.MarkedAbsent || c.target.Neighbours == nil {
		return &desired.Neighbours{}
	}
	return c.target.Neighbours()
}

// awaitsHandover reports whether another bundle wants the object. It stays in this one's inventory until that one takes it.
func awaitsHandover(c pruneCandidate) bool { return neighboursOf(c).AnyWants(c.Key) }

// blockIfItMayHaveMoved holds a deletion back while it is not known what another bundle wants.
func blockIfItMayHaveMoved(c pruneCandidate) (string, bool) {
	unreadable := neighboursOf(c).Unreadable
	reason := fmt.Sprintf("%s, but is not deleted while bundle %s cannot be read: it may have moved there",
		c.Removal, strings.Join(unreadable, ", "))
	return reason, len(unreadable) > 0
}

// blockIfItHoldsTheInventory holds back the deletion of the bundle's state namespace.
func blockIfItHoldsTheInventory(c pruneCandidate) (string, bool) {
	bundle := c.target.Bundle
	holdsIt := bundle.Name != "" && c.GroupKind() == object.NamespaceKind && c.Name == bundle.RecordNamespace()
	return string(c.Removal) + ", but holds the bundle's inventory; delete it by hand once the bundle is empty", holdsIt
}

// whyEmptying lists the signs that a deletion is part of emptying a member by mistake. Any of them takes AllowEmpty.
func whyEmptying(c pruneCandidate) []string {
	var reasons []string
	if c.target.IsEmptied() {
		reasons = append(reasons, "the bundle is empty")
	}
	restsOnName := c.Removal == desired.MemberLeft || c.Removal == desired.PlacedElsewhere
	if restsOnName && c.inventory != nil && c.inventory.Member != "" && !c.target.HasAlias(c.inventory.Member) {
		reasons = append(reasons,
			fmt.Sprintf("it was applied through context %q, which may be another name for this cluster", c.inventory.Member))
	}
	return reasons
}
