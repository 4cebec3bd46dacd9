package reconcile

import (
	"slices"
	"strings"

	"fleetdeck/fleet"
)

// Problem is a fault of a member or, if Member is empty, of a bundle or a source of members.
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

// problemsOf makes one Problem of each error that err joins, and none of nil.
func problemsOf(member string, err error) []Problem {
	if err == nil {
		return nil
	}
	joined, isJoined := err.(interface{ Unwrap() []error })
	if !isJoined {
		return []Problem{{Member: member, Message: err.Error()}}
	}
	var problems []Problem
	for _, part := range joined.Unwrap() {
		problems = append(problems, problemsOf(member, part)...)
	}
	return problems
}

// sortProblems returns each problem once, by member. Those of one member keep their order.
func sortProblems(problems []Problem) []Problem {
	var sorted []Problem
	seen := map[Problem]bool{}
	for _, problem := range problems {
		if !seen[problem] {
			seen[problem] = true
			sorted = append(sorted, problem)
		}
	}
	slices.SortStableFunc(sorted, func(a, b Problem) int { return strings.Compare(a.Member, b.Member) })
	return sorted
}

// sourceProblems gives the faults of kubeconfigs and hubs.
func sourceProblems(snapshot *fleet.Snapshot) []Problem {
	var problems []Problem
	for _, message := range snapshot.Problems {
		problems = append(problems, Problem{Message: message})
	}
	return problems
}

func notReadyProblem(member *fleet.Member) Problem {
	return Problem{Member: member.Name, Message: member.Problem()}
}
