package reconcile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/reconcile/internal/store"
)

// revisionTrust decides which revisions an undo may use. Anyone who may create a Secret in some namespace could forge a
// revision there, so only those in a bundle's state namespace count.
type revisionTrust struct {
	// journalledBundles and journalledNamespaces are the run's, if the journal has it.
	journalledBundles, journalledNamespaces []string
	// configured is Options.StateNamespaces.
	configured map[string]string
	// given are the namespaces that the caller named.
	given []string
}

// namespaces returns all that are known to hold records.
func (t revisionTrust) namespaces() []string {
	return slices.Concat(t.given, t.journalledNamespaces, slices.Sorted(maps.Values(t.configured)))
}

// choose returns the trusted ones among the locations that hold revisions of one run. It returns an error if it cannot
// tell a bundle's state namespace.
func (t revisionTrust) choose(found []store.Location) ([]store.Location, error) {
	isJournalled := len(t.journalledNamespaces) > 0
	namespacesOf := map[string][]string{}
	all := sets.New[string]()
	for _, location := range found {
		isInJournal := slices.Contains(t.journalledBundles, location.Bundle) &&
			slices.Contains(t.journalledNamespaces, location.Namespace)
		if isInJournal || !isJournalled {
			namespacesOf[location.Bundle] = append(namespacesOf[location.Bundle], location.Namespace)
			all.Insert(location.Namespace)
		}
	}
	var trusted []store.Location
	for _, bundle := range slices.Sorted(maps.Keys(namespacesOf)) {
		candidates := namespacesOf[bundle]
		configured := cmp.Or(t.configured[bundle], t.configured[""])
		given := sets.List(sets.New(candidates...).Intersection(sets.New(t.given...)))
		location := store.Location{Bundle: bundle}
		switch {
		case isJournalled && len(candidates) == 1:
			location.Namespace = candidates[0]
		case configured != "":
			location.Namespace = configured
		case len(given) == 1:
			location.Namespace = given[0]
		case all.Len() == 1:
			location.Namespace = candidates[0]
		default:
			return nil, fmt.Errorf("it has revisions in the namespaces %s; say with --state-namespace which is that of bundle %s",
				strings.Join(sets.List(all), ", "), bundle)
		}
		trusted = append(trusted, location)
	}
	return trusted, nil
}
