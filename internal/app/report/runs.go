package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"fleetdeck/reconcile"
)

// outcomeOrder is the order in which Tally counts.
var outcomeOrder = []reconcile.Outcome{reconcile.Done, reconcile.Stale, reconcile.Failed, reconcile.Unknown, reconcile.Skipped}

// WaveMembers gives a line for each wave with its members, as in "wave canary: eu, us". Without waves it gives none.
func WaveMembers(stops []reconcile.Stop, describe func(members []string) string) []string {
	var lines []string
	for _, wave := range groupByWave(stops) {
		var names []string
		for _, stop := range wave {
			names = append(names, stop.Member)
		}
		lines = append(lines, waveName(wave[0])+": "+describe(names))
	}
	return lines
}

// WaveProgress gives a line for each wave with its progress, as in "wave canary: 1 healthy, 2 checking".
// Without waves it gives none.
func WaveProgress(stops []reconcile.Stop) []string {
	var lines []string
	for _, wave := range groupByWave(stops) {
		var phases []reconcile.Phase
		counts := map[reconcile.Phase]int{}
		for _, stop := range wave {
			if counts[stop.Phase] == 0 {
				phases = append(phases, stop.Phase)
			}
			counts[stop.Phase]++
		}
		parts := make([]string, len(phases))
		for i, phase := range phases {
			parts[i] = fmt.Sprintf("%d %s", counts[phase], phase)
		}
		lines = append(lines, waveName(wave[0])+": "+strings.Join(parts, ", "))
	}
	return lines
}

// HasWaves reports whether any member is in a wave.
func HasWaves(stops []reconcile.Stop) bool {
	return slices.ContainsFunc(stops, func(stop reconcile.Stop) bool { return stop.Wave != "" })
}

// groupByWave cuts the stops, which are in the order of the run, where the wave changes. Without waves it returns nil.
func groupByWave(stops []reconcile.Stop) [][]reconcile.Stop {
	if !HasWaves(stops) {
		return nil
	}
	var waves [][]reconcile.Stop
	for i, stop := range stops {
		if i == 0 || stop.Wave != stops[i-1].Wave {
			waves = append(waves, nil)
		}
		last := len(waves) - 1
		waves[last] = append(waves[last], stop)
	}
	return waves
}

func waveName(stop reconcile.Stop) string {
	if stop.Wave == "" {
		return "in no wave"
	}
	return "wave " + stop.Wave
}

// CountInSync counts the members of a plan that are in sync.
func CountInSync(plan *reconcile.Plan) int {
	inSync := 0
	for _, standing := range plan.Members {
		if standing.InSync() {
			inSync++
		}
	}
	return inSync
}

// Protected names the protected members that changes would write to.
func Protected(plan *reconcile.Plan, changes []*reconcile.Change) []string {
	var names []string
	for _, stop := range plan.Waves(changes) {
		if plan.Members[stop.Member].Protected {
			names = append(names, stop.Member)
		}
	}
	return names
}

// ProtectedWord is what an operator types to confirm a write to protected members.
const ProtectedWord = "protected"

// DeleteWord is what an operator types to confirm the loss of data, or of most of a bundle.
const DeleteWord = "delete"

// Tally counts results by outcome, as in "2 done, 1 stale".
func Tally(results []reconcile.Result) string {
	counts := map[reconcile.Outcome]int{}
	for _, result := range results {
		counts[result.Outcome]++
	}
	var parts []string
	for _, outcome := range outcomeOrder {
		if counts[outcome] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[outcome], outcome))
		}
	}
	if pending := counts[""]; pending > 0 { // a result has no outcome until its write has ended
		parts = append(parts, fmt.Sprintf("%d to go", pending))
	}
	return cmp.Or(strings.Join(parts, ", "), "no changes")
}
