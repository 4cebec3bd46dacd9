package clusters

import (
	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/app/report"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

// condition is the most urgent thing that is true of a member. The most urgent condition is the lowest.
type condition int

const (
	down condition = iota
	unhealthy
	warned
	pending
	handEdited
	connecting
	unread
	fine
	conditionCount
)

// conditionStyles has each condition's cell in a strip, and its words.
var conditionStyles = [conditionCount]struct {
	cell  screen.Text
	words string
}{
	down:       {screen.Bad.Text("✗"), "down"},
	unhealthy:  {screen.Bad.Text("!"), "unhealthy"},
	warned:     {screen.Warn.Text("!"), "with a warning"},
	pending:    {screen.Warn.Text("~"), "pending"},
	handEdited: {screen.Warn.Text("~"), "edited by hand"},
	connecting: {screen.Faint.Text("…"), "connecting"},
	unread:     {screen.Faint.Text("?"), "not fully read"},
	fine:       {screen.Good.Text("✓"), "healthy"},
}

// entry is a member with all that the view knows of it.
type entry struct {
	*fleet.Member
	minorVersion string
	standing     reconcile.Standing
	// health is nil until the member has been read.
	health    *inspect.MemberHealth
	condition condition
	// row is empty until a rowMaker has made it.
	row screen.Row
}

// newEntries returns one for each member of the fleet.
func newEntries(s *screen.State, health *inspect.FleetHealth) []*entry {
	entries := make([]*entry, len(s.Fleet.Members))
	minorVersions := map[string]string{} // parsing one is slow, and a fleet has few
	for i, member := range s.Fleet.Members {
		if minorVersions[member.Version] == "" {
			minorVersions[member.Version] = report.MinorVersion(member)
		}
		e := &entry{Member: member, standing: s.Plan.Members[member.Name], health: health.Of(member)}
		e.minorVersion = minorVersions[member.Version]
		e.condition = conditionOf(member, e.standing, e.health)
		entries[i] = e
	}
	return entries
}

// conditionOf calls a member fine only if all of it has been read.
func conditionOf(member *fleet.Member, standing reconcile.Standing, health *inspect.MemberHealth) condition {
	switch {
	case member.State == fleet.Connecting:
		return connecting
	case member.State != fleet.Ready:
		return down
	case health != nil && health.HasTrouble():
		return unhealthy
	case standing.Failed, member.Stale, report.Expiry(member) != "", len(member.Catalog.UnknownGroups()) > 0:
		return warned
	case standing.Changes > 0:
		return pending
	case standing.HandEdits > 0:
		return handEdited
	case standing.Planning, health == nil, !health.IsComplete():
		return unread
	}
	return fine
}

// needsAttention is true for a member that stands out, however many others are like it.
func (e *entry) needsAttention() bool { return e.condition <= warned }

// hasFailedReading is true once some of a member's nodes or workloads have turned out to be unreadable.
func (e *entry) hasFailedReading() bool { return e.health != nil && !e.health.IsComplete() }

func namesOf(entries []*entry) []string {
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name
	}
	return names
}
