package fleet

import (
	"fmt"
	"maps"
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
	// Warnings tell of the parts of Options.Rules that match no member of any source, and so label or protect nothing.
	// They also tell of a hub whose Cluster objects may not be read for their labels.
	Warnings []string
	// Complete is true once every source has reported.
	Complete bool

	candidates []*candidate // selected or not
	rules      []Rule
	// index is nil in a snapshot that no fleet has made.
	index *aliasIndex
}

// aliasIndex builds the index when it is first needed, which for most snapshots is never.
func (s *Snapshot) aliasIndex() *aliasIndex {
	if s.index == nil {
		return &aliasIndex{}
	}
	s.index.built.Do(func() {
		s.index.byCluster = make(map[clusterKey][]*Member, len(s.Members))
		s.index.absentBySettings = map[settingsDigest][]string{}
		for _, c := range s.candidates {
			s.index.add(c, s.Member(c.name))
		}
	})
	return s.index
}

// Member returns the member of a name, or nil if the fleet has none.
func (s *Snapshot) Member(name string) *Member { return findByName(s.Members, name) }

// Aliases returns the ready members that are known to reach the same cluster as a member, itself included, by name.
// An equal address is not enough for that, since a gateway may choose the cluster by the credential.
func (s *Snapshot) Aliases(member *Member) []*Member {
	if member.State != Ready {
		return []*Member{member}
	}
	return s.aliasIndex().byCluster[clusterKeyOf(member)]
}

// AbsentAliases returns the names that may also lead to a ready member's cluster, but are not among its Aliases, sorted.
// They are the contexts with the very same settings, and the names in earlier. That has the names which the cluster
// is known to have had, each with its labels, which are used if no kubeconfig or hub lists the name any more.
func (s *Snapshot) AbsentAliases(member *Member, earlier map[string]map[string]string) []AbsentAlias {
	names := slices.Collect(maps.Keys(earlier))
	for _, alias := range s.Aliases(member) {
		names = append(names, s.aliasIndex().absentBySettings[alias.settings.digest]...)
	}
	slices.Sort(names)
	var absent []AbsentAlias
	for _, name := range slices.Compact(names) {
		listed := s.candidate(name)
		absence := s.absenceOf(listed, member)
		if absence == "" {
			continue
		}
		if listed == nil {
			listed = &candidate{name: name, context: name, labels: earlier[name]}
			listed.applyRules(s.rules)
		}
		described := &Member{Name: name, Labels: listed.labels, Vars: listed.vars, Protected: listed.protected}
		absent = append(absent, AbsentAlias{Member: described, Absence: absence})
	}
	return absent
}

// absenceOf returns "" for a candidate that is known to be an alias of a member, or known to be none.
func (s *Snapshot) absenceOf(listed *candidate, member *Member) Absence {
	if listed == nil && !s.Complete {
		return AliasConnecting
	}
	if listed == nil {
		return AliasUnlisted
	}
	other := s.Member(listed.name)
	switch {
	case listed.outside:
		return ""
	case other == nil:
		return AliasUnselected
	case other.State == Connecting:
		return AliasConnecting
	case other.State != Ready:
		return AliasDown
	case clusterKeyOf(other) == clusterKeyOf(member), other.hasUID && member.hasUID:
		return ""
	}
	return AliasUnproven
}

// candidate returns nil if no source lists the name.
func (s *Snapshot) candidate(name string) *candidate {
	i, found := slices.BinarySearchFunc(s.candidates, name, func(c *candidate, name string) int {
		return strings.Compare(c.name, name)
	})
	if !found {
		return nil
	}
	return s.candidates[i]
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
