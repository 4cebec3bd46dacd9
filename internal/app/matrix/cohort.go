package matrix

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/base/roster"
)

// Cohort is one or more members that share a column.
type Cohort []*fleet.Member

// Merge returns the members of several cohorts, by name.
func Merge(cohorts []Cohort) Cohort {
	members := slices.Concat(cohorts...)
	slices.SortFunc(members, func(a, b *fleet.Member) int { return strings.Compare(a.Name, b.Name) })
	return members
}

// Names lists the members.
func (c Cohort) Names() []string {
	names := make([]string, len(c))
	for i, member := range c {
		names[i] = member.Name
	}
	return names
}

var keySeed = maphash.MakeSeed()

// key tells the cohorts of one matrix apart. It reads no member, since it is needed for each frame.
func (c Cohort) key() uint64 {
	var hash maphash.Hash
	hash.SetSeed(keySeed)
	for _, member := range c {
		maphash.WriteComparable(&hash, member)
	}
	return hash.Sum64()
}

func (c Cohort) heading(all *roster.Roster) string {
	if len(c) == 1 {
		return MemberHeading(c[0])
	}
	shared := c.sharedFailure()
	if shared == "" {
		shared = all.Shared(c.Names())
	}
	if shared == "" {
		return printable.Count(len(c), "cluster")
	}
	return fmt.Sprintf("%d · %s", len(c), shared)
}

// Example is a word on a cohort that takes little time to find: the version of a large one, or else its first name.
func (c Cohort) Example() string {
	version := report.MinorVersion(c[0])
	hasOtherVersion := func(member *fleet.Member) bool {
		return member.Version != c[0].Version && report.MinorVersion(member) != version
	}
	if len(c) > roster.MaxListed && version != "" && !slices.ContainsFunc(c, hasOtherVersion) {
		return version
	}
	return c[0].Name + ", …"
}

// sharedFailure words the state of members of which none is ready. It is empty if one is.
func (c Cohort) sharedFailure() string {
	isReady := func(member *fleet.Member) bool { return member.State == fleet.Ready }
	hasOtherState := func(member *fleet.Member) bool { return member.State != c[0].State }
	switch {
	case slices.ContainsFunc(c, isReady):
		return ""
	case slices.ContainsFunc(c, hasOtherState):
		return "not ready"
	}
	return string(c[0].State)
}

// MemberHeading is the heading of a column that has one member.
func MemberHeading(member *fleet.Member) string {
	if member.Hub {
		return member.Name + " (hub)"
	}
	return member.Name
}

// OthersHeading is the heading of the column that takes the cohorts for which there is no room.
func OthersHeading(members Cohort) string { return printable.Count(len(members), "other") }
