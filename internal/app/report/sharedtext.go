package report

import (
	"slices"
	"strings"

	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/base/roster"
	"fleetdeck/reconcile"
)

// Describer words a set of members, as roster.Roster's Describe does.
type Describer func(names []string) string

// MergeAlike groups items by key, for printing one line a group. Items with the same key form one group, at the position of
// the first, only if there are more than roster.MaxListed of them. Every other item is a group of its own.
func MergeAlike[T any, K comparable](items []T, keyOf func(T) K) [][]T {
	return mergeAlike(items, keyOf, func(K) bool { return false })
}

func mergeAlike[T any, K comparable](items []T, keyOf func(T) K, isAlwaysMerged func(K) bool) [][]T {
	keys := make([]K, len(items))
	byKey := map[K][]T{}
	for i, item := range items {
		keys[i] = keyOf(item)
		byKey[keys[i]] = append(byKey[keys[i]], item)
	}
	var sets [][]T
	for i, key := range keys {
		switch alike := byKey[key]; {
		case len(alike) > roster.MaxListed, alike != nil && isAlwaysMerged(key):
			sets = append(sets, alike)
			delete(byKey, key)
		case alike != nil:
			sets = append(sets, items[i:i+1:i+1])
		}
	}
	return sets
}

// SharedProblem is a message that holds for some members, or for none in particular.
type SharedProblem struct {
	// Members are sorted.
	Members []string
	Message string
}

// IsMerged reports whether it stands for the problems of several members.
func (p SharedProblem) IsMerged() bool { return len(p.Members) > 1 }

// Worded returns the problem with a description of all its members in place of one member's name.
func (p SharedProblem) Worded(describe Describer) reconcile.Problem {
	return reconcile.Problem{Member: describe(p.Members), Message: p.Message}
}

// InspectedProblems converts the problems of reading members into those that a plan has.
func InspectedProblems(problems []inspect.Problem) []reconcile.Problem {
	converted := make([]reconcile.Problem, len(problems))
	for i, problem := range problems {
		converted[i] = reconcile.Problem(problem)
	}
	return converted
}

// ShareProblems merges the problems that have the same message on more than roster.MaxListed members. An error of a chart is
// merged however few members have it.
func ShareProblems(problems []reconcile.Problem) []SharedProblem {
	return shareProblems(problems, func(message string) bool { return strings.HasPrefix(message, "chart ") })
}

// ShareAllProblems merges all problems that have the same message, for screens with little room.
func ShareAllProblems(problems []reconcile.Problem) []SharedProblem {
	return shareProblems(problems, func(string) bool { return true })
}

func shareProblems(problems []reconcile.Problem, isAlwaysShared func(message string) bool) []SharedProblem {
	type key struct {
		message   string
		hasMember bool
	}
	keyOf := func(problem reconcile.Problem) key {
		return key{message: problem.Message, hasMember: problem.Member != ""}
	}
	var shared []SharedProblem
	for _, alike := range mergeAlike(problems, keyOf, func(alike key) bool { return isAlwaysShared(alike.message) }) {
		var names []string
		for _, problem := range alike {
			if problem.Member != "" {
				names = append(names, problem.Member)
			}
		}
		slices.Sort(names)
		shared = append(shared, SharedProblem{Members: slices.Compact(names), Message: alike[0].Message})
	}
	return shared
}

// ProblemsToPrint is ShareProblems for a command's output. It describes each set of members exactly, since the
// reader cannot ask for their names.
func ProblemsToPrint(members *roster.Roster, problems []reconcile.Problem) []reconcile.Problem {
	var worded []reconcile.Problem
	for _, problem := range ShareProblems(problems) {
		worded = append(worded, problem.Worded(members.DescribeExactly))
	}
	return worded
}
