package kinds

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
)

// matrix has a row for each kind that a member serves or a bundle uses.
type matrix struct {
	rows []discovery.Row
	// differing counts the rows on which the members differ.
	differing int

	// catalogs and usedKinds are what the rows were built from. Members often share a catalog, which is listed once.
	catalogs  []*discovery.Catalog
	usedKinds []schema.GroupVersionKind
}

// update rebuilds the rows if the catalogs or the used kinds have changed, which is rare.
func (m *matrix) update(members []*fleet.Member, usedKinds []schema.GroupVersionKind) {
	var catalogs []*discovery.Catalog
	byFirstMember := discovery.Catalogs{}
	for _, member := range members {
		if !slices.Contains(catalogs, member.Catalog) {
			catalogs = append(catalogs, member.Catalog)
			byFirstMember[member.Name] = member.Catalog
		}
	}
	if slices.Equal(catalogs, m.catalogs) && slices.Equal(usedKinds, m.usedKinds) {
		return
	}
	m.catalogs = catalogs
	m.usedKinds = usedKinds
	m.rows = byFirstMember.Matrix(slices.Concat(usedKinds, m.unreadableKinds())...)
	m.differing = 0
	for _, row := range m.rows {
		if row.Differs {
			m.differing++
		}
	}
}

// unreadableKinds returns the kinds of the rows whose API group cannot be read on some member.
// They keep their rows, since they may still be served.
func (m *matrix) unreadableKinds() []schema.GroupVersionKind {
	var kinds []schema.GroupVersionKind
	for _, row := range m.rows {
		isUnreadable := func(catalog *discovery.Catalog) bool {
			return catalog != nil && catalog.Support(row.GroupVersionKind) == discovery.Unknown
		}
		if slices.ContainsFunc(m.catalogs, isUnreadable) {
			kinds = append(kinds, row.GroupVersionKind)
		}
	}
	return kinds
}
