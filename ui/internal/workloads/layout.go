package workloads

import (
	"slices"
	"strconv"

	"fleetdeck/discovery"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/base/roster"
	"fleetdeck/ui/internal/screen"
)

// minFullWidth is from which width reasons have a column beside those of the images.
const minFullWidth = 160

// layout is the choice of columns.
type layout struct {
	// sharesLastColumn puts the reason of an unhealthy workload where a healthy one has its images.
	sharesLastColumn bool
}

func layoutFor(workloads []inspect.Row, isNarrow bool) layout {
	hasReason := func(workload inspect.Row) bool { return workload.Reason != "" }
	return layout{sharesLastColumn: isNarrow && slices.ContainsFunc(workloads, hasReason)}
}

func (l layout) headings() []string {
	if l.sharesLastColumn {
		return []string{"WORKLOAD", "ON", "READY", "HEALTH", "REASON, OR IMAGES"}
	}
	return []string{"WORKLOAD", "ON", "READY", "HEALTH", "IMAGES", "DIFFERS ON", "REASON"}
}

// row sums up a workload over all members.
func (l layout) row(workload *inspect.Row, describe report.Describer) screen.Row {
	cells := []screen.Text{
		screen.Plain.Text(workload.String()),
		screen.Plain.Textf("%d", len(workload.Instances)),
		readyCell(workload.Workload),
		healthCell(workload),
	}
	images := screen.Plain.Text(shortImages(workload.Images))
	differing := screen.Warn.Text(describe(workload.MembersWithOtherImages()))
	reason := screen.Warn.Text(locatedReason(workload, describe))
	switch {
	case !l.sharesLastColumn:
		cells = append(cells, images, differing, reason)
	case reason.Text != "":
		cells = append(cells, reason)
	case differing.Text != "":
		cells = append(cells, screen.Join(images, screen.Warn.Text("; differs on "), differing))
	default:
		cells = append(cells, images)
	}
	return screen.Row{ID: workload.Group + "/" + workload.String(), Cells: cells}
}

// locatedReason gives the reason of the worst member with all that have it, and counts the members that have another.
func locatedReason(workload *inspect.Row, describe report.Describer) string {
	if workload.Reason == "" {
		return ""
	}
	names, otherCount := workload.MembersByReason()
	return printable.Join("; ", workload.Reason+" on "+describe(names), inspect.DescribeOtherUnhealthy(otherCount))
}

// healthCell counts the members on which a workload has failed, since a narrow table may cut their names off.
func healthCell(workload *inspect.Row) screen.Text {
	cell := healthCells[workload.Health]
	if workload.Health == discovery.Failed {
		cell.Text += " on " + strconv.Itoa(workload.CountWithItsHealth())
	}
	return cell
}

// firstFew names members cheaply, for the rows that are not on screen. wordVisibleRows replaces the text in the others.
func firstFew(names []string) string { return printable.FirstFew(names, roster.MaxListed) }

// unhealthyFirst puts those whose name matches a filter before the rest. Of equally urgent workloads, that which is
// unhealthy on more members comes first.
func unhealthyFirst(workloads []inspect.Row, filter string) []*inspect.Row {
	type ranked struct {
		workload *inspect.Row
		keys     [3]int
	}
	rankings := make([]ranked, len(workloads))
	for i := range workloads {
		workload := &workloads[i]
		nameRank := 0
		if filter != "" && !screen.Matches(filter, workload.String()) {
			nameRank = 1
		}
		spread := 0
		if workload.Health != discovery.Healthy {
			spread = workload.CountWithItsHealth()
		}
		rankings[i] = ranked{workload: workload, keys: [3]int{nameRank, rankOf(workload), -spread}}
	}
	slices.SortStableFunc(rankings, func(a, b ranked) int { return slices.Compare(a.keys[:], b.keys[:]) })
	sorted := make([]*inspect.Row, len(rankings))
	for i, ranking := range rankings {
		sorted[i] = ranking.workload
	}
	return sorted
}

// rankOf is lowest for the most urgent. Jobs come after what should be serving: a failed one may be only the history
// of a CronJob, and one that is progressing is at work.
func rankOf(workload *inspect.Row) int {
	type state struct {
		health discovery.Health
		isJob  bool
	}
	order := []state{
		{health: discovery.Failed},
		{health: discovery.Progressing},
		{health: discovery.Failed, isJob: true},
		{health: discovery.HealthUnknown},
		{health: discovery.HealthUnknown, isJob: true},
		{health: discovery.Progressing, isJob: true},
	}
	if rank := slices.Index(order, state{health: workload.Health, isJob: workload.Kind == "Job"}); rank >= 0 {
		return rank
	}
	return len(order)
}
