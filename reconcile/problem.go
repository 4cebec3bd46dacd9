package reconcile

import (
	"slices"
	"strings"

	"fleetdeck/fleet"
)

// Problem is a fault of a member, or with no Member of a bundle or a source.
type Problem struct {
	Member  string `json:"cluster"`
	Message string `json:"message"`
}

// String puts the member before the message.
func (p Problem) String() string {
	if p.Member == "" {
		return p.Message
	}
	return p.Member + ": " + p.Message
}

// problems makes one Problem of each error that err joins.
func problems(member string, err error) []Problem {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		if err == nil {
			return nil
		}
		return []Problem{{member, err.Error()}}
	}
	var all []Problem
	for _, part := range joined.Unwrap() {
		all = append(all, problems(member, part)...)
	}
	return all
}

func sortProblems(all []Problem) []Problem {
	seen := map[Problem]bool{}
	all = slices.DeleteFunc(all, func(p Problem) bool {
		twice := seen[p]
		seen[p] = true
		return twice
	})
	slices.SortStableFunc(all, func(a, b Problem) int { return strings.Compare(a.Member, b.Member) })
	return all
}

func sourceProblems(snapshot *fleet.Snapshot) (all []Problem) {
	for _, message := range snapshot.Problems {
		all = append(all, Problem{Message: message})
	}
	return all
}
