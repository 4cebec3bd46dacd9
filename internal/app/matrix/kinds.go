package matrix

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
)

// Kinds lists the kinds that some members serve, with the answers of each distinct catalog. It never changes.
type Kinds struct {
	rows []discovery.Row
	// answers has one for each row.
	answers map[*discovery.Catalog][]Answer
	// wanted are the kinds that have a row even if no member serves them.
	wanted []schema.GroupVersionKind
}

// ListKinds returns the kinds that any member serves, and the wanted ones, such as those that the bundles use.
// It returns previous, which may be nil, if neither the catalogs nor the wanted kinds have changed.
func ListKinds(members []*fleet.Member, wanted []schema.GroupVersionKind, previous *Kinds) *Kinds {
	kinds := &Kinds{answers: map[*discovery.Catalog][]Answer{}, wanted: wanted}
	byFirstMember := discovery.Catalogs{}
	for _, member := range members {
		if _, isListed := kinds.answers[member.Catalog]; !isListed {
			kinds.answers[member.Catalog] = nil
			byFirstMember[member.Name] = member.Catalog
		}
	}
	if previous != nil && previous.hasSameInputs(kinds) {
		return previous
	}
	kinds.rows = byFirstMember.Matrix(slices.Concat(wanted, previous.unreadableIn(byFirstMember))...)
	for _, catalog := range byFirstMember {
		answers := make([]Answer, len(kinds.rows))
		for i, row := range kinds.rows {
			answers[i] = answerBySupport[catalog.Support(row.GroupVersionKind)]
		}
		kinds.answers[catalog] = answers
	}
	return kinds
}

func (k *Kinds) hasSameInputs(other *Kinds) bool {
	for catalog := range other.answers {
		if _, isListed := k.answers[catalog]; !isListed {
			return false
		}
	}
	return len(k.answers) == len(other.answers) && slices.Equal(k.wanted, other.wanted)
}

// unreadableIn returns the kinds whose API group cannot be read in one of the catalogs.
// They keep their rows, since they may still be served.
func (k *Kinds) unreadableIn(catalogs discovery.Catalogs) []schema.GroupVersionKind {
	if k == nil {
		return nil
	}
	var unreadable []schema.GroupVersionKind
	for _, catalog := range catalogs {
		if len(catalog.Failures()) == 0 {
			continue
		}
		for _, row := range k.rows {
			if catalog.Support(row.GroupVersionKind) == discovery.Unknown {
				unreadable = append(unreadable, row.GroupVersionKind)
			}
		}
	}
	return unreadable
}
