// Package matrix works out which member serves which kind and with which schema, and which members can share a column.
// The Kinds view and the command kinds both show it.
package matrix

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/roster"
)

// Matrix has an answer for each kind and member. It is for one goroutine.
type Matrix struct {
	Members []*fleet.Member
	// Rows are sorted by group, version and kind.
	Rows []*Row

	kinds    *Kinds
	readings Readings
	profiles []profile
	// profileOf has an index into profiles for each of Members.
	profileOf map[*fleet.Member]int
	// roster is made when it is first needed.
	roster *roster.Roster
	// These are kept by the key of each cohort, as wording one is slow and most outlive a change of the row or the filter.
	headings, descriptions map[uint64]string
	catalogs               map[uint64][]HeldCatalog
}

// profile stands for the members that have the same catalog and the same schemas, so that they are looked at once.
type profile struct {
	source
	size int
}

type source struct {
	catalog *discovery.Catalog
	reading *Reading
}

// New returns the matrix of the members that kinds was listed for. Schemas are compared unless readings is nil.
func New(kinds *Kinds, members []*fleet.Member, readings Readings) *Matrix {
	m := &Matrix{Members: members, kinds: kinds, readings: readings}
	m.profileOf = make(map[*fleet.Member]int, len(members))
	m.headings = map[uint64]string{}
	m.descriptions = map[uint64]string{}
	m.catalogs = map[uint64][]HeldCatalog{}
	indexes := map[source]int{}
	for _, member := range members {
		key := source{catalog: member.Catalog, reading: readings[member.Name]}
		if _, isKnown := indexes[key]; !isKnown {
			indexes[key] = len(m.profiles)
			m.profiles = append(m.profiles, profile{source: key})
		}
		m.profiles[indexes[key]].size++
		m.profileOf[member] = indexes[key]
	}
	columns := make([][]Answer, len(m.profiles))
	for i, each := range m.profiles {
		columns[i] = kinds.answers[each.catalog]
	}
	for i, kind := range kinds.rows {
		row := newRow(kind, slices.Contains(kinds.wanted, kind.GroupVersionKind))
		for _, column := range columns {
			row.answers = append(row.answers, column[i])
		}
		row.compareScopes(m.profiles)
		if readings != nil {
			row.compareSchemas(m.profiles)
		}
		row.count(m.profiles)
		m.Rows = append(m.Rows, row)
	}
	return m
}

// IsCurrent reports whether New would give the same matrix for these arguments. A new latency changes nothing.
func (m *Matrix) IsCurrent(kinds *Kinds, members []*fleet.Member, readings Readings) bool {
	hasSameReadings := (readings == nil) == (m.readings == nil) && maps.Equal(readings, m.readings)
	return kinds == m.kinds && hasSameReadings && slices.EqualFunc(members, m.Members, areAlike)
}

func areAlike(a, b *fleet.Member) bool {
	hasSameState := a.State == b.State && a.Cause == b.Cause && a.Version == b.Version && a.Catalog == b.Catalog
	return a == b || hasSameState && a.Name == b.Name && a.Hub == b.Hub && maps.Equal(a.Labels, b.Labels)
}

// Roster returns what words sets of the members.
func (m *Matrix) Roster() *roster.Roster {
	if m.roster == nil {
		m.roster = report.Roster(m.Members)
	}
	return m.roster
}

// Heading gives the size of a cohort and what its members have in common, as in "120 · v1.34", or the name of its only member.
func (m *Matrix) Heading(cohort Cohort) string {
	key := cohort.key()
	if m.headings[key] == "" {
		m.headings[key] = cohort.heading(m.Roster())
	}
	return m.headings[key]
}

// Describe words some members of the matrix as its Roster does.
func (m *Matrix) Describe(cohort Cohort) string {
	key := cohort.key()
	if m.descriptions[key] == "" {
		m.descriptions[key] = m.Roster().Describe(cohort.Names())
	}
	return m.descriptions[key]
}

// HeldCatalog is a catalog, and how many members of a cohort have it.
type HeldCatalog struct {
	Catalog *discovery.Catalog
	Holders int
}

// Catalogs returns the distinct catalogs of a cohort, in the order of its members.
func (m *Matrix) Catalogs(cohort Cohort) []HeldCatalog {
	key := cohort.key()
	if m.catalogs[key] != nil {
		return m.catalogs[key]
	}
	var held []HeldCatalog
	indexes := map[*discovery.Catalog]int{}
	for _, member := range cohort {
		if _, isListed := indexes[member.Catalog]; !isListed {
			indexes[member.Catalog] = len(held)
			held = append(held, HeldCatalog{Catalog: member.Catalog})
		}
		held[indexes[member.Catalog]].Holders++
	}
	m.catalogs[key] = held
	return held
}

// Answer returns what one of Members says about a kind.
func (m *Matrix) Answer(row *Row, member *fleet.Member) Answer {
	return row.answers[m.profileOf[member]]
}

// Share is the members that give one answer about one kind.
type Share struct {
	Answer  Answer
	Members Cohort
}

// Shares divides some members by their answer about a kind, in the order of the answers.
func (m *Matrix) Shares(row *Row, members []*fleet.Member) []Share {
	differsFromFirst := func(answer Answer) bool { return answer != row.answers[0] }
	if len(members) > 0 && !slices.ContainsFunc(row.answers, differsFromFirst) {
		return []Share{{Answer: row.answers[0], Members: members}}
	}
	byAnswer := map[Answer]Cohort{}
	for _, member := range members {
		answer := m.Answer(row, member)
		byAnswer[answer] = append(byAnswer[answer], member)
	}
	var shares []Share
	for _, answer := range slices.Sorted(maps.Keys(byAnswer)) {
		shares = append(shares, Share{Answer: answer, Members: byAnswer[answer]})
	}
	return shares
}

// Exceptions is Shares for members that share a column although they differ. If they differ about this kind,
// it leaves out those that give the row's commonest answer, and isMixed is true.
func (m *Matrix) Exceptions(row *Row, members []*fleet.Member) (shares []Share, isMixed bool) {
	shares = m.Shares(row, members)
	if len(shares) == 1 {
		return shares, false
	}
	return slices.DeleteFunc(shares, func(share Share) bool { return share.Answer == row.Commonest }), true
}

// SchemaHolders returns the names of the members that have each of a row's schemas.
func (m *Matrix) SchemaHolders(row *Row) [][]string {
	if len(row.Schemas) == 0 {
		return nil
	}
	holders := make([][]string, len(row.Schemas))
	for _, member := range m.Members {
		found, _ := m.readings[member.Name].Schema(row.GroupVersionKind)
		if found != nil && m.Answer(row, member).serves() {
			index := m.Answer(row, member).SchemaIndex()
			holders[index] = append(holders[index], member.Name)
		}
	}
	return holders
}

// SchemaProblem says why a member's answer is SchemaUnknown.
func (m *Matrix) SchemaProblem(row *Row, member *fleet.Member) string {
	_, problem := m.readings[member.Name].Schema(row.GroupVersionKind)
	return cmp.Or(problem, "an extension API server serves it there, and a CRD elsewhere")
}

// Cohorts divides the members into those that give the same answers for some rows, the largest first.
// Cohorts of one size are in the order of their first members.
func (m *Matrix) Cohorts(rows []*Row) []Cohort {
	indexByAnswers := map[string]int{}
	cohortOfProfile := make([]int, len(m.profiles))
	var answers []byte
	for i := range m.profiles {
		answers = answers[:0]
		for _, row := range rows {
			answers = binary.AppendUvarint(answers, uint64(row.answers[i]))
		}
		if _, isKnown := indexByAnswers[string(answers)]; !isKnown {
			indexByAnswers[string(answers)] = len(indexByAnswers)
		}
		cohortOfProfile[i] = indexByAnswers[string(answers)]
	}
	cohorts := make([]Cohort, len(indexByAnswers))
	for _, member := range m.Members {
		index := cohortOfProfile[m.profileOf[member]]
		cohorts[index] = append(cohorts[index], member)
	}
	slices.SortStableFunc(cohorts, func(a, b Cohort) int { return len(b) - len(a) })
	return cohorts
}
