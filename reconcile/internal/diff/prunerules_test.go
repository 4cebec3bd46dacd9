package diff

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/fleet"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// A fact sets a candidate apart from the one that newCandidate starts with.
type fact func(*pruneCandidate)

// newCandidate starts with a ConfigMap of the bundle shop that has left the manifests, and to which no rule applies.
func newCandidate(facts []fact) pruneCandidate {
	key := object.Key{Kind: "ConfigMap", Namespace: "shop", Name: "settings"}
	live := &unstructured.Unstructured{}
	live.SetUID("first")
	live.SetLabels(map[string]string{object.BundleLabel: "shop"})
	candidate := pruneCandidate{
		Object: &desired.Object{Address: object.Address{Key: key}, Removal: desired.LeftManifests},
		live:   live,
		target: &desired.Target{
			Bundle:  &desired.Bundle{Name: "shop", StateNamespace: "state"},
			Aliases: []*fleet.Member{{Name: "eu"}},
		},
		inventory: &store.Inventory{Member: "eu"},
	}
	candidate.inventory.Entries.Set(key, store.Entry{UID: "first"})
	for _, apply := range facts {
		apply(&candidate)
	}
	return candidate
}

func removedBecause(why desired.Removal) fact {
	return func(c *pruneCandidate) { c.Removal = why }
}

func withMetadata(field, name, value string) fact {
	return func(c *pruneCandidate) {
		_ = unstructured.SetNestedField(c.live.Object, value, "metadata", field, name) // metadata holds only maps
	}
}

func labelled(name, value string) fact { return withMetadata("labels", name, value) }

func annotated(name, value string) fact { return withMetadata("annotations", name, value) }

func recreated(c *pruneCandidate) { c.live.SetUID("second") }

func recordedAsPending(c *pruneCandidate) { c.inventory.Entries.Set(c.Key, store.Entry{Pending: true}) }

func appliedByUs(c *pruneCandidate) {
	c.live.SetManagedFields([]metav1.ManagedFieldsEntry{{
		Manager:   object.FieldManager,
		Operation: metav1.ManagedFieldsOperationApply,
		FieldsV1:  &metav1.FieldsV1{Raw: []byte(`{"f:data":{}}`)},
	}})
}

func controlled(c *pruneCandidate) {
	c.live.SetOwnerReferences([]metav1.OwnerReference{{Kind: "Widget", Name: "one", Controller: new(true)}})
}

func aNamespace(name string) fact {
	return func(c *pruneCandidate) { c.Key = object.Key{Kind: "Namespace", Name: name} }
}

func withUnreadableNeighbour(c *pruneCandidate) {
	c.target.Neighbours = func() *desired.Neighbours { return &desired.Neighbours{Unreadable: []string{"base"}} }
}

func withoutBundleName(c *pruneCandidate) { c.target.Bundle.Name = "" }

func ofEmptyBundle(c *pruneCandidate) {
	c.target.Whole = true
	c.target.Render = &desired.Render{}
}

func appliedThrough(member string) fact {
	return func(c *pruneCandidate) { c.inventory.Member = member }
}

// ruleTest wants a reason, or "" if no rule applies.
type ruleTest struct {
	facts []fact
	want  string
}

func checkRules(t *testing.T, rules pruneRule, tests map[string]ruleTest) {
	t.Helper()
	for name, test := range tests {
		reason, applies := rules(newCandidate(test.facts))
		if reason != test.want || applies != (test.want != "") {
			t.Errorf("%s: got %q and %t, want %q", name, reason, applies, test.want)
		}
	}
}

var (
	markedAbsent = removedBecause(desired.MarkedAbsent)
	selected     = removedBecause(desired.MatchesSelector)
)

func TestAnObjectThatSomeoneElseCreatedIsKept(t *testing.T) {
	const reason = "was created again by someone else"
	checkRules(t, whyKept, map[string]ruleTest{
		"the recorded object":             {},
		"another UID":                     {[]fact{recreated}, reason},
		"another UID, applied by us":      {[]fact{recreated, appliedByUs}, reason},
		"created by a run that was cut":   {[]fact{recordedAsPending, appliedByUs}, ""},
		"pending, with only a copy of it": {[]fact{recordedAsPending}, reason},
		"marked absent":                   {[]fact{recreated, markedAbsent}, ""},
		"selected":                        {[]fact{recreated, selected}, ""},
	})
}

func TestAnObjectOfAnotherBundleIsKept(t *testing.T) {
	ofBase := labelled(object.BundleLabel, "base")
	checkRules(t, whyKept, map[string]ruleTest{
		"labelled for another": {[]fact{ofBase}, "now belongs to bundle base"},
		"selected":             {[]fact{ofBase, selected}, "now belongs to bundle base"},
		"marked absent":        {[]fact{ofBase, markedAbsent}, ""},
		"label removed":        {[]fact{labelled(object.BundleLabel, "")}, ""},
	})
}

func TestAMarkedObjectIsKept(t *testing.T) {
	const (
		argo = "argocd.argoproj.io/sync-options"
		flux = "kustomize.toolkit.fluxcd.io/prune"
	)
	helmKeep := annotated("helm.sh/resource-policy", "keep")
	checkRules(t, whyKept, map[string]ruleTest{
		"ours":                   {[]fact{annotated("fleetdeck/prune", "false")}, "is marked fleetdeck/prune=false"},
		"Helm's":                 {[]fact{helmKeep}, "is marked helm.sh/resource-policy=keep"},
		"Argo CD's, in a list":   {[]fact{annotated(argo, "Validate=false, Prune=false")}, "is marked " + argo + "=Prune=false"},
		"Argo CD's other option": {[]fact{annotated(argo, "Validate=false")}, ""},
		"Flux's, as a label":     {[]fact{labelled(flux, "Disabled")}, "is marked " + flux + "=disabled"},
		"overruled":              {[]fact{helmKeep, annotated("fleetdeck/prune", "true")}, ""},
		"marked absent":          {[]fact{helmKeep, markedAbsent}, ""},
	})
}

func TestPruneSelectorKeepsOffWhatControllersMakeAndOffRecords(t *testing.T) {
	checkRules(t, whyKept, map[string]ruleTest{
		"controlled":                 {[]fact{selected, controlled}, "has a controller"},
		"a record":                   {[]fact{selected, labelled(object.StateLabel, "inventory")}, "has a controller"},
		"neither":                    {[]fact{selected}, ""},
		"controlled, and the bundle": {[]fact{controlled}, ""},
	})
}

func TestADeleteIsBlockedWhileTheObjectMayHaveMoved(t *testing.T) {
	checkRules(t, whyNotDeletable, map[string]ruleTest{
		"no other bundle": {},
		"marked absent":   {[]fact{withUnreadableNeighbour, markedAbsent}, ""},
		"an unreadable bundle": {
			[]fact{withUnreadableNeighbour},
			"has left the manifests, but is not deleted while bundle base cannot be read: it may have moved there",
		},
	})
}

func TestTheStateNamespaceIsNotDeleted(t *testing.T) {
	checkRules(t, whyNotDeletable, map[string]ruleTest{
		"another namespace":    {[]fact{aNamespace("shop")}, ""},
		"without an inventory": {[]fact{aNamespace("state"), withoutBundleName, markedAbsent}, ""},
		"the state namespace": {
			[]fact{aNamespace("state")},
			"has left the manifests, but holds the bundle's inventory; delete it by hand once the bundle is empty",
		},
	})
}

func TestTheSignsOfEmptyingAMemberByMistake(t *testing.T) {
	const otherName = `it was applied through context "eu-admin", which may be another name for this cluster`
	throughOther := appliedThrough("eu-admin")
	for name, test := range map[string]struct {
		facts []fact
		want  []string
	}{
		"one object has left":     {},
		"the bundle is empty":     {[]fact{ofEmptyBundle}, []string{"the bundle is empty"}},
		"the member has left":     {[]fact{removedBecause(desired.MemberLeft)}, nil},
		"left under another name": {[]fact{removedBecause(desired.MemberLeft), throughOther}, []string{otherName}},
		"placed by another name":  {[]fact{removedBecause(desired.PlacedElsewhere), throughOther}, []string{otherName}},
		"the name is irrelevant":  {[]fact{throughOther}, nil},
	} {
		if got := whyEmptying(newCandidate(test.facts)); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
