package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/history"
)

// Route says in which order a run reaches members; it is empty without waves.
func Route(stops []reconcile.Stop) []string {
	var lines []string
	for _, wave := range byWave(stops) {
		var names []string
		for _, stop := range wave {
			names = append(names, stop.Member)
		}
		lines = append(lines, waveName(wave[0])+": "+printable.Some(names, 12))
	}
	return lines
}

// Waves gives "wave canary: 1 healthy, 2 checking" for each; nothing without waves.
func Waves(stops []reconcile.Stop) []string {
	var lines []string
	for _, wave := range byWave(stops) {
		var phases []reconcile.Phase
		counts := map[reconcile.Phase]int{}
		for _, stop := range wave {
			if counts[stop.Phase]++; counts[stop.Phase] == 1 {
				phases = append(phases, stop.Phase)
			}
		}
		parts := make([]string, len(phases))
		for i, phase := range phases {
			parts[i] = fmt.Sprintf("%d %s", counts[phase], phase)
		}
		lines = append(lines, waveName(wave[0])+": "+strings.Join(parts, ", "))
	}
	return lines
}

// HasWaves reports whether any member is in one.
func HasWaves(stops []reconcile.Stop) bool {
	return slices.ContainsFunc(stops, func(stop reconcile.Stop) bool { return stop.Wave != "" })
}

func byWave(stops []reconcile.Stop) (waves [][]reconcile.Stop) {
	if !HasWaves(stops) {
		return nil
	}
	for i, stop := range stops {
		if i == 0 || stop.Wave != stops[i-1].Wave {
			waves = append(waves, nil)
		}
		waves[len(waves)-1] = append(waves[len(waves)-1], stop)
	}
	return waves
}

func waveName(stop reconcile.Stop) string {
	if stop.Wave == "" {
		return "in no wave"
	}
	return "wave " + stop.Wave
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

// ProtectedWord is what an operator types to write to them.
const ProtectedWord = "protected"

// RunHeadings go with RunCells.
var RunHeadings = []string{"RUN", "OUTCOME", "BUNDLES", "CLUSTERS", "USER", "STARTED", "UNDOES"}

// RunCells gives a run as a row of a table.
func RunCells(run history.Run) []string {
	return []string{run.ID, run.Outcome, strings.Join(run.Bundles, ","), printable.Some(run.Members, 3), run.User, run.Started.Local().Format(time.DateTime), run.Undoes}
}

// Past gives all that is known of a run.
func Past(run history.Run) []fields.Line {
	var lines []fields.Line
	say := func(format string, args ...any) {
		lines = append(lines, fields.Line{Text: printable.Line(fmt.Sprintf(format, args...))})
	}
	say("Run %s: %s", run.ID, run.Outcome)
	say("Started %s by %s", run.Started.Local().Format(time.DateTime), run.User)
	if run.Commit != "" {
		say("Commit %s", run.Commit)
	}
	if run.Undoes != "" {
		say("Undoes run %s", run.Undoes)
	}
	for _, problem := range run.Errors {
		say("error: %s", problem)
	}
	for _, c := range run.Changes {
		say("")
		say("%s %s: %s on %s", Mark(reconcile.Action(c.Action)), reconcile.Ref(c.Object), c.Action, strings.Join(c.Members, ", "))
		lines = append(lines, fields.Marked('+', c.Manifest)...)
		for _, field := range c.Fields {
			lines = append(lines, fields.Shown(field).Lines()...)
		}
	}
	if say(""); len(run.Changes) == 0 {
		say("Its diffs are in the journal of the machine that it ran on.")
	}
	for _, r := range run.Results {
		say("%s", reconcile.Result{Member: r.Member, Action: reconcile.Action(r.Action), Ref: reconcile.Ref(r.Object), Outcome: reconcile.Outcome(r.Outcome), Message: r.Message})
	}
	return lines
}
