package fleet

import (
	"fmt"
	"slices"
	"strings"

	"fleetdeck/discovery"
)

// Snapshot is the fleet at one moment. It must not be changed.
type Snapshot struct {
	Revision uint64
	// Members are those that Options.Select chooses, by name.
	Members []*Member
	// Hubs are the hubs, by name, whether they are members or not.
	Hubs []*Member
	// Problems are faults of sources, and patterns of Options.Select that match nothing.
	Problems []string
	// Complete is true once every source has reported.
	Complete bool

	candidates []*candidate // selected or not
	byIdentity map[string][]*Member
}

// Member returns the member of a name, or nil if the fleet has none.
func (s *Snapshot) Member(name string) *Member { return findByName(s.Members, name) }

// Aliases returns the ready members that reach the same cluster as a member, itself included, by name.
func (s *Snapshot) Aliases(member *Member) []*Member {
	if member.State != Ready {
		return []*Member{member}
	}
	return s.byIdentity[member.Identity]
}

// Settled reports whether every member has answered or failed.
func (s *Snapshot) Settled() bool {
	for _, member := range s.Members {
		if member.State == Connecting {
			return false
		}
	}
	return s.Complete
}

// Catalogs returns what each member serves.
func (s *Snapshot) Catalogs() discovery.Catalogs { return catalogsOf(s.Members) }

// HubCatalogs returns what each hub serves.
func (s *Snapshot) HubCatalogs() discovery.Catalogs { return catalogsOf(s.Hubs) }

func catalogsOf(members []*Member) discovery.Catalogs {
	catalogs := make(discovery.Catalogs, len(members))
	for _, member := range members {
		catalogs[member.Name] = member.Catalog
	}
	return catalogs
}

// Unmatched says which parts of a selector match no member of any source,
// whether Options.Select chose that member or not.
func (s *Snapshot) Unmatched(selector Selector) []string {
	if !s.Complete {
		return nil
	}
	var lines []string
	for _, g := range selector.globs {
		matchesGlob := func(c *candidate) bool { return !c.outside && g.pattern.MatchString(c.name) }
		if !slices.ContainsFunc(s.candidates, matchesGlob) {
			lines = append(lines, fmt.Sprintf("%q matches no cluster", g.text))
		}
	}
	if len(lines) > 0 || selector.labels == nil {
		return lines
	}
	if !slices.ContainsFunc(s.candidates, func(c *candidate) bool { return selector.matches(c.name, c.labels) }) {
		return []string{fmt.Sprintf("selector %q matches no cluster", selector.labels)}
	}
	return nil
}

// findByName searches members that are sorted by name. It returns nil if none has the name.
func findByName(members []*Member, name string) *Member {
	i, found := slices.BinarySearchFunc(members, name, func(m *Member, name string) int { return strings.Compare(m.Name, name) })
	if !found {
		return nil
	}
	return members[i]
}
