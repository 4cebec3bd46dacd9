package report

import (
	"strings"
	"time"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile"
)

const (
	// expiryNotice is how long before a credential expires the warning starts.
	expiryNotice = 7 * 24 * time.Hour
	// maxAliasesNamed is how many other contexts of the same cluster a note names.
	maxAliasesNamed = 2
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
	if expiry := Expiry(m); expiry != "" {
		notes = append(notes, expiry)
	}
	if m.Stale {
		notes = append(notes, "from a stale source")
	}
	if m.Protected {
		notes = append(notes, "protected")
	}
	if m.Hub {
		notes = append(notes, "hub")
	}
	if names := SameAs(snapshot, m); len(names) > 0 {
		notes = append(notes, "same cluster as "+printable.FirstFew(names, maxAliasesNamed))
	}
	return strings.Join(notes, "; ")
}

// Expiry warns of a credential that has expired or will within a week. For any other it is empty.
func Expiry(m *fleet.Member) string {
	if m.Expires.IsZero() {
		return ""
	}
	switch left := time.Until(m.Expires); {
	case left > expiryNotice:
		return ""
	case left > 0:
		return "its credential expires in " + printable.Age(left)
	default:
		return "its credential expired " + printable.Age(-left) + " ago"
	}
}

// SourceProblems gives the errors of kubeconfigs and hubs.
func SourceProblems(snapshot *fleet.Snapshot) []reconcile.Problem {
	return ProblemsOf("", snapshot.Problems)
}

// RuleWarnings gives the entries of the setting "clusters" that match no cluster.
func RuleWarnings(snapshot *fleet.Snapshot) []reconcile.Problem {
	return ProblemsOf("", snapshot.Warnings)
}

// ProblemsOf makes a problem of each message. member is empty for messages that concern no single member.
func ProblemsOf(member string, messages []string) []reconcile.Problem {
	var problems []reconcile.Problem
	for _, message := range messages {
		problems = append(problems, reconcile.Problem{Member: member, Message: message})
	}
	return problems
}
