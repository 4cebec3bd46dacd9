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

// MergeAlike returns the items in sets. Where more members than a list would name have items with one key, those items
// are one set, in the place of the first. Every other item is a set of its own.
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

// Worded returns it as a problem whose member is the wording of all its members.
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

// ShareProblems makes one problem of those that many members have alike. A fault of a chart is one however few have it.
func ShareProblems(problems []reconcile.Problem) []SharedProblem {
	return shareProblems(problems, func(message string) bool { return strings.HasPrefix(message, "chart ") })
}

// ShareAllProblems makes one problem of those that any members have alike, for where there is little room.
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

// ProblemsToPrint gives one line for a problem that many members have, from which their names can be worked out.
func ProblemsToPrint(members *roster.Roster, problems []reconcile.Problem) []reconcile.Problem {
	var worded []reconcile.Problem
	for _, problem := range ShareProblems(problems) {
		worded = append(worded, problem.Worded(members.DescribeExactly))
	}
	return worded
}
