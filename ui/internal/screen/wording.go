package screen

import (
	"maps"
	"slices"
	"strings"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/roster"
)

// maxWordings is how many sets a Wordings remembers.
const maxWordings = 500

// Wordings remembers how the roster has worded sets of members, since that takes time in a large fleet.
type Wordings struct {
	// fleet is the newest snapshot for which the wordings are known to hold.
	fleet   *fleet.Snapshot
	byNames map[string]string
}

// Describer returns the roster's Describe for the fleet of the State.
func (w *Wordings) Describer(s *State) report.Describer {
	return func(names []string) string {
		if len(names) <= roster.MaxListed {
			return strings.Join(names, ", ")
		}
		if !w.holdFor(s.Fleet) || len(w.byNames) >= maxWordings {
			w.byNames = map[string]string{}
		}
		w.fleet = s.Fleet
		key := strings.Join(names, "\x00")
		if w.byNames[key] == "" {
			w.byNames[key] = s.Roster().Describe(names)
		}
		return w.byNames[key]
	}
}

// holdFor reports whether the members are worded as before. Most snapshots bring only new states and latencies.
func (w *Wordings) holdFor(snapshot *fleet.Snapshot) bool {
	isWordedAlike := func(a, b *fleet.Member) bool {
		return a == b || a.Name == b.Name && a.Version == b.Version && maps.Equal(a.Labels, b.Labels)
	}
	return w.fleet == snapshot || w.fleet != nil && slices.EqualFunc(w.fleet.Members, snapshot.Members, isWordedAlike)
}

// MergedSets returns the members of each problem that stands for several, under its message.
func MergedSets(problems []report.SharedProblem) []NamedSet {
	var sets []NamedSet
	for _, problem := range problems {
		if problem.IsMerged() {
			sets = append(sets, NamedSet{Title: problem.Message, Names: problem.Members})
		}
	}
	return sets
}

// PageWithNames is a Page whose text words some sets of members.
type PageWithNames struct {
	*Page
	Sets []NamedSet
}

// NamedSets implements Namer.
func (p *PageWithNames) NamedSets(*State) []NamedSet { return p.Sets }
