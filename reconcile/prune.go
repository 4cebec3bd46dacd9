package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/internal/k8s/kube"
)

// removal is why an object should not exist, in the operator's words.
type removal string

const (
	markedAbsent    removal = "is marked " + absentAnnotation
	leftManifests   removal = "has left the manifests"
	leftTarget      removal = "the cluster has left the bundle's target"
	placedElsewhere removal = "is now placed on other clusters"
	selected        removal = "matches pruneSelector and is not in the manifests"
)

// inventoried reports whether the removal rests on the inventory, and so on the object being ours.
func (r removal) inventoried() bool { return r != markedAbsent && r != selected }

// removalOf addresses an object in whichever version is served. It returns nil
// if the kind is absent, since its objects have gone with it.
func removalOf(k key, catalog *discovery.Catalog, why removal) *want {
	w := &want{key: k, removal: why, form: form{digest: digestOf(why)}}
	if versions := catalog.Versions(k.groupKind()); len(versions) > 0 {
		w.resource = versions[0].Resource
		return w
	}
	if catalog.Support(k.groupKind().WithVersion("")) != discovery.Unknown {
		return nil
	}
	w.resource.Group = k.Group
	w.obstacle = fmt.Sprintf("%s, but is not deleted while API group %s is unknown there", why, cmp.Or(k.Group, "v1"))
	return w
}

// leavers are the objects of the inventory that the member is no longer to have.
func (u *unit) leavers() []*want {
	wanted := make(map[key]bool, len(u.wants))
	for _, w := range u.wants {
		wanted[w.key] = true
		if w.obstacle != "" { // without its kind, its scope is a guess
			wanted[key{w.Group, w.Kind, "", w.Name}] = true
		}
	}
	var leavers []*want
	for _, k := range slices.SortedFunc(maps.Keys(u.inventory.entries), compareKeys) {
		why := leftManifests
		if !u.targeted {
			why = leftTarget
		} else if u.elsewhere[k] {
			why = placedElsewhere
		}
		if !wanted[k] {
			if w := removalOf(k, u.member.Catalog, why); w != nil {
				leavers = append(leavers, w)
			}
		}
	}
	return leavers
}

// selectorAreas are where pruneSelector looks: the bundle's kinds, in its namespace.
func (u *unit) selectorAreas() []area {
	if u.bundle.PruneSelector == "" || !u.targeted {
		return nil
	}
	kinds := map[schema.GroupKind]bool{}
	for _, w := range u.wants {
		kinds[w.groupKind()] = true
	}
	for k := range u.elsewhere {
		kinds[k.groupKind()] = true
	}
	var areas []area
	for gk := range kinds {
		if versions := u.member.Catalog.Versions(gk); len(versions) > 0 && versions[0].Namespaced && versions[0].Can("list") {
			areas = append(areas, area{resource: versions[0].Resource, kind: gk.Kind, namespace: u.bundle.namespace(), selector: u.bundle.PruneSelector})
		}
	}
	return areas
}

// strays are what pruneSelector matches, besides the objects that are dealt with already.
func (u *unit) strays(ctx context.Context, client kube.Client) ([]*want, error) {
	known := map[key]bool{}
	for _, w := range u.wants {
		known[w.key] = true
	}
	var strays []*want
	for _, a := range u.selectorAreas() {
		page, err := client.ListMetadata(ctx, a.path(), kube.Labelled(a.selector))
		if err != nil {
			return nil, fmt.Errorf("bundle %s: pruneSelector: %w", u.name(), err)
		}
		for _, object := range page.Items {
			if k := (key{a.resource.Group, a.kind, object.Namespace, object.Name}); !known[k] && metav1.GetControllerOf(&object) == nil {
				strays = append(strays, removalOf(k, u.member.Catalog, selected))
			}
		}
	}
	return strays, nil
}

// A keepRule spares an object that would otherwise be deleted, and says why.
type keepRule func(c *comparer, w *want, live *unstructured.Unstructured) (reason string, keep bool)

var keepRules = []keepRule{keepIfRecreated, keepIfHandedOver, keepIfMarked, keepIfNotOursToSelect}

// keepIfRecreated spares an object that someone else created under a name we once used.
func keepIfRecreated(c *comparer, w *want, live *unstructured.Unstructured) (string, bool) {
	return "was created again by someone else", w.removal.inventoried() && !c.unit.entry(w.key).owns(live, c.unit.name())
}

// keepIfHandedOver spares an object that another bundle has taken.
func keepIfHandedOver(c *comparer, w *want, live *unstructured.Unstructured) (string, bool) {
	label := live.GetLabels()[bundleLabel]
	return "now belongs to bundle " + label, w.removal != markedAbsent && label != "" && label != c.unit.name()
}

// keepMarks are ours and those of Helm, Argo CD and Flux: a repository that was written for them counts on theirs.
var keepMarks = []struct{ name, value string }{
	{pruneAnnotation, "false"}, {"helm.sh/resource-policy", "keep"},
	{"argocd.argoproj.io/sync-options", "Prune=false"}, {"kustomize.toolkit.fluxcd.io/prune", "disabled"},
}

// keepIfMarked spares an object that asks for it. fleetdeck/prune=true overrules the marks of others.
func keepIfMarked(_ *comparer, w *want, live *unstructured.Unstructured) (string, bool) {
	annotations := live.GetAnnotations()
	if w.removal == markedAbsent || annotations[pruneAnnotation] == "true" {
		return "", false
	}
	for _, mark := range keepMarks {
		for value := range strings.SplitSeq(cmp.Or(annotations[mark.name], live.GetLabels()[mark.name]), ",") {
			if strings.EqualFold(strings.TrimSpace(value), mark.value) {
				return "is marked " + mark.name + "=" + mark.value, true
			}
		}
	}
	return "", false
}

// keepIfNotOursToSelect keeps pruneSelector from what a controller makes, and from our own records.
func keepIfNotOursToSelect(_ *comparer, w *want, live *unstructured.Unstructured) (string, bool) {
	return "has a controller", w.removal == selected && (metav1.GetControllerOf(live) != nil || live.GetLabels()[stateLabel] != "")
}

// kept says why an object that should not exist stays all the same.
func (c *comparer) kept(w *want, live *unstructured.Unstructured) (reason string, keep bool) {
	for _, rule := range keepRules {
		if reason, keep := rule(c, w, live); keep {
			return reason, true
		}
	}
	return "", false
}

func (c *comparer) planRemoval(ctx context.Context, w *want, live *unstructured.Unstructured) (*operation, error) {
	if live == nil {
		return nil, nil
	}
	if _, keep := c.kept(w, live); keep {
		return nil, nil
	}
	u := c.unit
	if w.removal != markedAbsent && u.neighbours != nil {
		if u.neighbours().wanted(w.key) {
			return nil, nil // it waits to be handed over
		}
		if broken := u.neighbours().broken; len(broken) > 0 {
			return blocked(w, fmt.Sprintf("%s, but is not deleted while bundle %s cannot be read: it may have moved there", w.removal, strings.Join(broken, ", "))), nil
		}
	}
	if w.groupKind() == namespaceKind && u.name() != "" && w.Name == u.bundle.stateNamespace() {
		return blocked(w, string(w.removal)+", but holds the bundle's inventory; delete it by hand once the bundle is empty"), nil
	}
	op := &operation{want: w, action: Delete, reason: string(w.removal), guard: guardOf(w, live), before: masked(live.Object)}
	if c.remember(op, live, nil); live.GetDeletionTimestamp() != nil {
		op.reason += "; is already being deleted" + heldBy(live)
		return op, nil
	}
	if u.empty && u.targeted {
		op.require(AllowEmpty, "the bundle is empty")
	}
	if last := u.lastName(); (w.removal == leftTarget || w.removal == placedElsewhere) && last != "" {
		op.require(AllowEmpty, fmt.Sprintf("it was applied through context %q, which may be another name for this cluster", last))
	}
	c.checkOwner(op, live)
	return op, c.checkCascade(ctx, op, live)
}

// lastName is the name under which the inventory was written, if that is none of the member's.
func (u *unit) lastName() string {
	if u.inventory == nil {
		return ""
	}
	for _, alias := range u.aliases {
		if alias.Name == u.inventory.member {
			return ""
		}
	}
	return u.inventory.member
}

func (u *unit) entry(k key) entry {
	if u.inventory == nil {
		return entry{}
	}
	return u.inventory.entries[k]
}
