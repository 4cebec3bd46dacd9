package report

import (
	"maps"
	"regexp"
	"slices"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/roster"
)

var minorVersion = regexp.MustCompile(`^v?\d+\.\d+`)

// MinorVersion gives "v1.34" for a member of version v1.34.3-eks-1. It is empty if the version is not known.
func MinorVersion(m *fleet.Member) string { return minorVersion.FindString(m.Version) }

// Roster returns a roster that describes sets of these members by their versions, labels and names.
func Roster(members []*fleet.Member) *roster.Roster {
	entries := make([]roster.Entry, len(members))
	for i, member := range members {
		entries[i].Name = member.Name
		if version := MinorVersion(member); version != "" {
			entries[i].Traits = append(entries[i].Traits, roster.Trait{Key: "version", Text: version})
		}
		for _, key := range slices.Sorted(maps.Keys(member.Labels)) {
			entries[i].Traits = append(entries[i].Traits, roster.Trait{Key: key + "=", Text: key + "=" + member.Labels[key]})
		}
	}
	return roster.New(entries)
}
