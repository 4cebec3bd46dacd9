package desired

import (
	"maps"
	"slices"

	"fleetdeck/fleet"
	"fleetdeck/internal/protection"
	"fleetdeck/reconcile/internal/object"
)

// Cluster is a ready member with all the names that its cluster has, or may have.
type Cluster struct {
	Member *fleet.Member
	// Aliases are the members that reach the same cluster, this one included.
	Aliases []*fleet.Member
	// Absent are the names that may lead to it too, and are not among the aliases just now.
	Absent []fleet.AbsentAlias
	// Former are the recorded names that are known to lead to it no longer.
	Former []string
}

// NewCluster sorts out the names that a member's inventories have recorded.
func NewCluster(snapshot *fleet.Snapshot, member *fleet.Member, recorded []object.ClusterName) Cluster {
	labelsByName := make(map[string]map[string]string, len(recorded))
	for _, name := range recorded {
		labelsByName[name.Name] = name.Labels
	}
	cluster := Cluster{Member: member, Aliases: snapshot.Aliases(member), Absent: snapshot.AbsentAliases(member, labelsByName)}
	for _, alias := range cluster.Aliases {
		delete(labelsByName, alias.Name)
	}
	for _, absent := range cluster.Absent {
		delete(labelsByName, absent.Member.Name)
	}
	cluster.Former = slices.Sorted(maps.Keys(labelsByName))
	return cluster
}

// AwaitsAlias reports whether a name that the cluster may have is still connecting.
func (c Cluster) AwaitsAlias() bool {
	return slices.ContainsFunc(c.Absent, func(absent fleet.AbsentAlias) bool { return absent.Absence == fleet.AliasConnecting })
}

// IsProtected reports whether any name that the cluster has, or may have, is protected.
func (c Cluster) IsProtected() bool {
	protector, _ := protection.Protector(c.Aliases, c.Absent)
	return protector != nil
}

// equal reports whether other gives the same targets.
func (c Cluster) equal(other Cluster) bool {
	sameAlias := func(a, b *fleet.Member) bool {
		return a.Name == b.Name && a.Protected == b.Protected && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Vars, b.Vars)
	}
	sameAbsent := func(a, b fleet.AbsentAlias) bool { return a.Absence == b.Absence && sameAlias(a.Member, b.Member) }
	return c.Member.Catalog == other.Member.Catalog && slices.EqualFunc(c.Aliases, other.Aliases, sameAlias) &&
		slices.EqualFunc(c.Absent, other.Absent, sameAbsent) && slices.Equal(c.Former, other.Former)
}

// names returns what a run of a target with these doubts has to record.
func (c Cluster) names(doubts []Doubt) object.ClusterNames {
	names := object.ClusterNames{Former: c.Former}
	for _, alias := range c.Aliases {
		names.Current = append(names.Current, object.ClusterName{Name: alias.Name, Labels: alias.Labels})
	}
	for _, doubt := range doubts {
		if doubt.GoneName != "" {
			names.Doubted = append(names.Doubted, doubt.GoneName)
		}
	}
	return names
}
