package screen

import (
	"strings"

	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/roster"
)

// maxWordings is how many sets a Wordings remembers.
const maxWordings = 500

// Wordings remembers how the roster has worded sets of members, since that takes time in a large fleet.
type Wordings struct {
	roster  *roster.Roster
	byNames map[string]string
}

// Describer returns the roster's Describe for the fleet of the State.
func (w *Wordings) Describer(s *State) report.Describer {
	return func(names []string) string {
		if len(names) <= roster.MaxListed {
			return strings.Join(names, ", ")
		}
		if w.roster != s.Roster() || len(w.byNames) >= maxWordings {
			w.roster = s.Roster()
			w.byNames = map[string]string{}
		}
		key := strings.Join(names, "\x00")
		if w.byNames[key] == "" {
			w.byNames[key] = w.roster.Describe(names)
		}
		return w.byNames[key]
	}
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
