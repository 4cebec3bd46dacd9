package matrix

import (
	"cmp"
	"slices"

	"fleetdeck/discovery"
	"fleetdeck/internal/k8s/lifecycle"
)

// Row is one kind across the members. Differs is also true if they have different schemas or scopes for it.
type Row struct {
	discovery.Row
	// Name is as in "apps/v1/Deployment".
	Name string
	// IsWanted is true for a kind that was named to ListKinds.
	IsWanted bool
	// Lifecycle is empty unless Kubernetes has deprecated the kind in this version.
	Lifecycle lifecycle.Lifecycle
	// HasBothScopes is true for a custom resource whose objects are in namespaces on only some members.
	HasBothScopes bool

	// Serving counts the members that serve the kind.
	Serving int
	// Commonest is the answer that most members give.
	Commonest Answer
	// Schemas are the different ones that the members have, the commonest first. Only a custom resource has any.
	Schemas []*Schema

	// answers has one for each profile of the matrix.
	answers []Answer
	// odd counts the members that lack the kind, or have another schema than most.
	odd              int
	hasUnknownSchema bool
}

func newRow(kind discovery.Row, isWanted bool) *Row {
	row := &Row{Row: kind, Name: discovery.Name(kind.GroupVersionKind), IsWanted: isWanted}
	row.Lifecycle, _ = lifecycle.Of(kind.GroupVersionKind)
	return row
}

// MayDiffer reports whether the members differ, or the schema of one could not be read.
func (r *Row) MayDiffer() bool { return r.Differs || r.hasUnknownSchema }

// Note is "removed in 1.25", "deprecated in 1.33" or "scope differs". It is empty for most kinds.
func (r *Row) Note() string {
	switch {
	case r.Lifecycle.RemovedIn != "":
		return "removed in " + r.Lifecycle.RemovedIn
	case r.Lifecycle.DeprecatedIn != "":
		return "deprecated in " + r.Lifecycle.DeprecatedIn
	case r.HasBothScopes:
		return "scope differs"
	}
	return ""
}

func (r *Row) compareScopes(profiles []profile) {
	if lifecycle.IsBuiltIn(r.Group) {
		return
	}
	for _, each := range profiles {
		if kind, isServed := each.catalog.Kind(r.GroupVersionKind); isServed && kind.Namespaced != r.Namespaced {
			r.HasBothScopes = true
			r.Differs = true
		}
	}
}

// compareSchemas refines the answers of the members that serve a custom resource.
func (r *Row) compareSchemas(profiles []profile) {
	if lifecycle.IsBuiltIn(r.Group) { // its schema follows the server's version
		return
	}
	schemas := make([]*Schema, len(profiles))
	holders := map[*Schema]int{}
	for i, each := range profiles {
		if kind, isServed := each.catalog.Kind(r.GroupVersionKind); !isServed || !mayBeCustom(kind) {
			continue
		}
		found, problem := each.reading.Schema(r.GroupVersionKind)
		switch {
		case !each.reading.covers(r.GroupVersionKind):
			r.answers[i] = SchemaPending
		case problem != "":
			r.answers[i] = SchemaUnknown
			r.hasUnknownSchema = true
		case found != nil:
			if holders[found] == 0 {
				r.Schemas = append(r.Schemas, found)
			}
			schemas[i] = found
			holders[found] += each.size
		}
	}
	slices.SortStableFunc(r.Schemas, func(a, b *Schema) int { return holders[b] - holders[a] })
	for i, found := range schemas {
		if index := slices.Index(r.Schemas, found); index > 0 {
			r.answers[i] = SchemaAnswer(index)
			r.Differs = true
		}
		// A member that has the kind from no CRD cannot be said to have the schema of those that do.
		if found == nil && r.answers[i] == Served && len(r.Schemas) > 0 {
			r.answers[i] = SchemaUnknown
			r.hasUnknownSchema = true
		}
	}
}

func (r *Row) count(profiles []profile) {
	counts := make([]int, int(OtherSchema)+len(r.Schemas))
	for i, answer := range r.answers {
		size := profiles[i].size
		counts[answer] += size
		if answer.serves() {
			r.Serving += size
		}
		if answer.Lacks() || answer.HasOtherSchema() {
			r.odd += size
		}
	}
	r.Commonest = Answer(slices.Index(counts, slices.Max(counts)))
}

// urgency is lower for a row that should be seen sooner.
func (r *Row) urgency() int {
	switch {
	case r.odd > 0 && r.IsWanted:
		return 0
	case len(r.Schemas) > 1 || r.HasBothScopes:
		return 1
	case r.odd > 0 && r.odd <= r.Serving && !lifecycle.IsBuiltIn(r.Group):
		return 2
	case r.odd > 0 && r.Differs:
		return 3
	case r.MayDiffer():
		return 4
	}
	return 5
}

// SortDifferingFirst puts first the wanted kinds that some member lacks, then the kinds with several schemas,
// then the custom kinds that most members serve and some lack, and then the others that differ, which a member's
// version often explains. In each part, the fewer members are the exception, the earlier the row.
func SortDifferingFirst(rows []*Row) {
	slices.SortStableFunc(rows, func(a, b *Row) int {
		return cmp.Or(cmp.Compare(a.urgency(), b.urgency()), cmp.Compare(a.odd, b.odd))
	})
}
