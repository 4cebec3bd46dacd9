package report

import (
	"strings"

	"fleetdeck/fleet"
	"fleetdeck/internal/printable"
)

// SameAs names the other contexts that reach a member's cluster.
func SameAs(snapshot *fleet.Snapshot, m *fleet.Member) []string {
	var names []string
	for _, alias := range snapshot.Aliases(m) {
		if alias != m {
			names = append(names, alias.Name)
		}
	}
	return names
}

// MemberNote gives the cause of a failure, and whatever else sets a member apart.
func MemberNote(snapshot *fleet.Snapshot, m *fleet.Member) string {
	var notes []string
	if m.Cause != "" {
		notes = append(notes, m.Cause)
	}
	if names := SameAs(snapshot, m); len(names) > 0 {
		notes = append(notes, "same cluster as "+printable.Some(names, 2))
	}
	return strings.Join(notes, "; ")
}
