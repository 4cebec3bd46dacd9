package rollout

import (
	"strconv"

	"fleetdeck/internal/app/report"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

var (
	memberHeadings = []string{"WAVE", screen.ClusterColumn, "PHASE", "CHANGES"}
	resultHeadings = []string{screen.ClusterColumn, "OUTCOME", "CHANGE", "MESSAGE"}
)

// memberRows returns a row for each member of a run, in the order of the waves. A row's ID is the member's name.
func memberRows(progress *reconcile.Progress) []screen.Row {
	resultsByMember := map[string][]reconcile.Result{}
	for _, result := range progress.Results {
		resultsByMember[result.Member] = append(resultsByMember[result.Member], result)
	}
	rows := make([]screen.Row, len(progress.Stops))
	for i, stop := range progress.Stops {
		rows[i] = screen.Row{ID: stop.Member, Cells: []screen.Text{
			screen.Plain.Text(stop.Wave),
			screen.Plain.Text(stop.Member),
			phaseCell(stop.Phase),
			screen.Plain.Text(report.Tally(resultsByMember[stop.Member])),
		}}
	}
	return rows
}

// allMembers is passed to resultRows in place of a member's name.
const allMembers = ""

// resultRows returns a row for each result on a member. A row's ID is the index of its result.
func resultRows(progress *reconcile.Progress, member string) []screen.Row {
	var rows []screen.Row
	for i, result := range progress.Results {
		if member != allMembers && result.Member != member {
			continue
		}
		rows = append(rows, screen.Row{ID: strconv.Itoa(i), Cells: []screen.Text{
			screen.Plain.Text(result.Member),
			outcomeCell(result.Outcome),
			screen.Plain.Text(report.Mark(result.Action) + " " + result.Ref.String()),
			screen.Plain.Text(result.Message),
		}})
	}
	return rows
}

func outcomeCell(outcome reconcile.Outcome) screen.Text {
	switch outcome {
	case "":
		return screen.Faint.Text("… waiting")
	case reconcile.Done:
		return screen.Good.Text("✓ done")
	case reconcile.Skipped:
		return screen.Faint.Text("- skipped")
	case reconcile.Unknown:
		return screen.Warn.Text("? unknown")
	}
	return screen.Bad.Text("✗ " + string(outcome))
}

func phaseCell(phase reconcile.Phase) screen.Text {
	switch phase {
	case reconcile.Queued, reconcile.Untouched:
		return screen.Faint.Text("- " + string(phase))
	case reconcile.Healthy, reconcile.Written:
		return screen.Good.Text("✓ " + string(phase))
	case reconcile.Troubled:
		return screen.Bad.Text("✗ " + string(phase))
	}
	return screen.Warn.Text("… " + string(phase))
}
